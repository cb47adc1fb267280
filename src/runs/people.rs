//! Criteria that a person or the judge decides.

use std::rc::Rc;

use anyhow::Result;

use super::reload;
use crate::assent::{self, Purpose, Request, WaitMode};
use crate::check::{Evaluator, Requirement, Scope};
use crate::ledger::Draft;
use crate::model::clause::Layer;
use crate::model::console::Question;
use crate::model::content::Snapshot;
use crate::model::id::Digest;
use crate::model::policy::{Policy, Transport};
use crate::model::record::{Body, Evidence, LedgerRef};
use crate::model::report::{Decision, GateReport, State};
use crate::model::run::{Criterion, Proof, Run, Status};
use crate::project::Project;

/// The criteria of this kind that are not done.
fn unproven_of_kind<'r>(
    project: &Project,
    run: &'r Run,
    snapshot: Snapshot,
    proof: Proof,
) -> Result<Vec<&'r Criterion>> {
    let unproven = project.unproven(run, snapshot.tree)?.into_iter();
    Ok(unproven.filter(|criterion| criterion.spec.proof() == proof).collect())
}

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
        if let Some(answer) =
            standing_answer(run, criterion, project.content_digest(criterion, snapshot.tree)?)
        {
            refused.push((
                request(project, run, criterion, snapshot)?,
                format!("refused by {}", answer.summary),
            ));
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

/// A criterion that the judge decides, and the requirement that it is judged as.
pub struct JudgedCriterion<'r> {
    criterion: &'r Criterion,
    pub requirement: Requirement,
}

/// The run's judgment criteria that are not done.
pub fn judged_criteria<'r>(
    project: &Project,
    run: &'r Run,
    scope: &Scope,
    policy: &Rc<Policy>,
) -> Result<Vec<JudgedCriterion<'r>>> {
    run.require_provable()?;
    let start = project.start_of(run, scope.base)?;

    let mut criteria = Vec::new();
    for criterion in unproven_of_kind(project, run, scope.snapshot, Proof::Judge)? {
        let requirement = Requirement::criterion(run, criterion, None, policy.clone(), start)?;
        criteria.push(JudgedCriterion { criterion, requirement });
    }
    Ok(criteria)
}

/// Turns the verdicts on those criteria into the run's evidence.
pub fn judge_criteria(
    project: &Project,
    run: &Run,
    scope: &Scope,
    criteria: &[JudgedCriterion],
) -> Result<()> {
    let Some(first) = criteria.first() else { return Ok(()) };
    let Some(judge) = &first.requirement.policy.judge else { return Ok(()) };
    let requirements: Vec<_> = criteria.iter().map(|judged| judged.requirement.clone()).collect();
    let reports = Evaluator::new(project, scope).evaluate(&requirements)?;

    let tree = scope.snapshot.tree;
    let mut drafts = Vec::new();
    for (&JudgedCriterion { criterion, .. }, report) in criteria.iter().zip(reports) {
        let content = project.content_digest(criterion, tree)?;
        let passed = match report.decision.state {
            State::Passed => true,
            State::Failed if !has_failed_on(run, criterion, content) => false,
            State::Skipped => {
                project.console.notice(&format!(
                    "{}: nothing has changed since the run began, so there is nothing to judge",
                    criterion.label
                ));
                continue;
            }
            _ => continue,
        };
        let evidence = Evidence {
            verdict: Some(verdict_text(&report.decision)),
            ..Evidence::new(criterion.id, Layer::Judgment, passed, tree, content)
        };
        drafts.push(Draft::on(LedgerRef::Runs, run.id, Body::Evidence(evidence)));
    }

    project.ledger.append(&judge.actor(), drafts)?;
    Ok(())
}

fn has_failed_on(run: &Run, criterion: &Criterion, content: Digest) -> bool {
    run.failures(criterion)
        .any(|record| matches!(&record.body, Body::Evidence(evidence) if evidence.scope == content))
}

fn verdict_text(decision: &Decision) -> String {
    let mut lines = vec![decision.summary.clone()];
    lines.extend(decision.details.iter().take(10).map(ToString::to_string));
    lines.join("\n")
}
