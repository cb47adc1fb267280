//! Criteria that a person decides.

use anyhow::Result;

use super::{reload, unproven_of_kind};
use crate::assent::{self, Purpose, Request, WaitMode};
use crate::check::Scope;
use crate::model::clause::Layer;
use crate::model::console::Question;
use crate::model::content::Snapshot;
use crate::model::id::Digest;
use crate::model::policy::Transport;
use crate::model::record::Body;
use crate::model::report::{Decision, GateReport, State};
use crate::model::run::{Criterion, Proof, Run, Status};
use crate::project::Project;

pub fn assent_requests(project: &Project, run: &Run, snapshot: Snapshot) -> Result<Vec<Request>> {
    unproven_of_kind(project, run, snapshot, Proof::Person)?
        .into_iter()
        .map(|criterion| request(project, run, criterion, snapshot))
        .collect()
}

/// The requests that a person has said no to, each with that answer.
pub fn refused_requests(project: &Project, run: &Run, snapshot: Snapshot) -> Result<Vec<(Request, String)>> {
    let mut refused = Vec::new();
    for criterion in unproven_of_kind(project, run, snapshot, Proof::Person)? {
        let content = project.content_digest(criterion, snapshot.tree)?;
        if let Some(answer) = standing_answer(run, criterion, content) {
            let request = request(project, run, criterion, snapshot)?;
            refused.push((request, format!("refused by {}", answer.summary)));
        }
    }
    Ok(refused)
}

fn request(project: &Project, run: &Run, criterion: &Criterion, snapshot: Snapshot) -> Result<Request> {
    let paths = criterion.spec.scope().ok().flatten();
    let start = project.start_of(run, Scope::of(project, snapshot)?.base)?;
    let mut changes = project.repo.diff(start, snapshot.tree)?;
    changes.retain(|change| paths.as_ref().is_none_or(|paths| paths.matches_change(change)));

    let title = format!("Assent to {} of the run {}", criterion.label, run.anchor.slug);
    let clause = match &criterion.spec.clause {
        Some(clause) => clause.0.clone(),
        None => criterion.spec.describe(),
    };
    Ok(Request {
        slot: project.assent_queue().slot("criterion", &criterion.id),
        question: Question { title, clause, shown: project.repo.patch(&changes)?, reason: None },
        purpose: Purpose::Criterion {
            run: run.id,
            criterion: criterion.id,
            snapshot: snapshot.tree,
            scope: project.content_digest(criterion, snapshot.tree)?,
        },
        transport: project.policies.on_disk_or_empty()?.transport.unwrap_or(Transport::Cli),
        content: project.watched_content(paths.as_ref(), snapshot)?,
    })
}

pub(super) fn ask(
    project: &Project,
    run: &Run,
    criterion: &Criterion,
    snapshot: Snapshot,
) -> Result<GateReport> {
    let request = request(project, run, criterion, snapshot)?;
    let content = project.content_digest(criterion, snapshot.tree)?;
    if standing_answer(run, criterion, content).is_none() {
        project.assent_queue().ask(&request, WaitMode::Unlimited)?;
    }

    let run = reload(project, run)?;
    let decision = standing_answer(&run, criterion, content).unwrap_or_else(|| {
        Decision::new(State::Pending, "waits for a person")
            .with_next(assent::how_to_answer(request.transport, ""))
    });
    Ok(GateReport::of(&criterion.label, Layer::Assent, decision))
}

/// A person's last answer about this content. A yes stands only while the criterion is done.
fn standing_answer(run: &Run, criterion: &Criterion, content: Digest) -> Option<Decision> {
    let answer = last_answer(run, criterion, content)?;
    if answer.state == State::Failed {
        return Some(answer);
    }
    let current = run.criterion(&criterion.id.to_string()).ok()?;
    (run.status(current, content) == Status::Done).then_some(answer)
}

fn last_answer(run: &Run, criterion: &Criterion, content: Digest) -> Option<Decision> {
    for record in run.records.iter().rev() {
        if let Body::Evidence(evidence) = &record.body
            && evidence.criterion == criterion.id
            && evidence.scope == content
            && evidence.layer == Layer::Assent
            && !record.by.is_agent()
        {
            let summary = format!("{}: {}", record.by, evidence.verdict.as_deref().unwrap_or_default());
            return Some(Decision::holds_if(evidence.passed, summary));
        }
    }
    None
}
