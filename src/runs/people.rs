//! Criteria that a person or the judge decides.

use std::rc::Rc;

use anyhow::Result;

use super::reload;
use crate::assent::{self, Purpose, Request, WaitMode};
use crate::check::{Evaluator, Requirement, Scope};
use crate::ledger::{Draft, LocalObject};
use crate::model::clause::Layer;
use crate::model::console::Question;
use crate::model::content::Snapshot;
use crate::model::globs;
use crate::model::policy::{Policy, Transport};
use crate::model::record::{Body, Evidence, LedgerRef};
use crate::model::report::{Decision, GateReport, State};
use crate::model::run::{Criterion, Proof, Run, Status};
use crate::project::Project;

/// The criteria of this kind that are not done.
fn undone<'r>(
    project: &Project,
    run: &'r Run,
    snapshot: Snapshot,
    proof: Proof,
) -> Result<Vec<&'r Criterion>> {
    let unproven = project.unproven(run, snapshot.tree)?.into_iter();
    Ok(unproven.filter(|criterion| criterion.spec.proof() == proof).collect())
}

pub fn assent_requests(project: &Project, run: &Run, snapshot: Snapshot) -> Result<Vec<Request>> {
    undone(project, run, snapshot, Proof::Person)?
        .into_iter()
        .map(|criterion| request(project, run, criterion, snapshot))
        .collect()
}

fn request(project: &Project, run: &Run, criterion: &Criterion, snapshot: Snapshot) -> Result<Request> {
    let paths = criterion.spec.scope().ok().flatten();
    let mut changes =
        project.repo.diff(project.start_of(run, Scope::of(project, snapshot)?.base)?, snapshot.tree)?;
    changes.retain(|change| globs::covers(paths.as_ref(), &change.path));
    let title = format!("Assent to {} of the run {}", criterion.label, run.anchor.slug);
    let clause =
        criterion.spec.clause.as_ref().map_or_else(|| criterion.spec.describe(), |clause| clause.0.clone());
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
    let answer = |run: &Run| {
        run.records.iter().rev().find_map(|record| match &record.body {
            Body::Evidence(it)
                if (it.criterion, it.scope, it.layer) == (criterion.id, content, Layer::Assent)
                    && !record.by.is_agent() =>
            {
                Some(Decision::holds_if(
                    it.passed,
                    format!("{}: {}", record.by, it.verdict.as_deref().unwrap_or_default()),
                ))
            }
            _ => None,
        })
    };
    let is_settled = |run: &Run| {
        answer(run).filter(|it| {
            it.state == State::Failed
                || run
                    .criterion(&criterion.id.to_string())
                    .is_ok_and(|own| run.status(own, content) == Status::Done)
        })
    };
    if is_settled(run).is_none() {
        project.assent_queue().ask(&request, WaitMode::Unlimited)?;
    }
    let pending = || {
        Decision::new(State::Pending, "waits for a person")
            .with_next(assent::how_to_answer(request.transport, ""))
    };
    Ok(GateReport::of(
        &criterion.label,
        Layer::Assent,
        is_settled(&reload(project, run)?).unwrap_or_else(pending),
    ))
}

/// The run's judgment criteria that are not done, as gates.
pub fn judged_gates<'r>(
    project: &Project,
    run: &'r Run,
    scope: &Scope,
    policy: &Rc<Policy>,
) -> Result<Vec<(&'r Criterion, Requirement)>> {
    run.require_provable()?;
    let start = project.start_of(run, scope.base)?;
    let criteria = undone(project, run, scope.snapshot, Proof::Judge)?.into_iter();
    criteria
        .map(|criterion| {
            Ok((criterion, Requirement::criterion(run, criterion, None, policy.clone(), start)?))
        })
        .collect()
}

/// Turns the verdicts on those criteria into the run's evidence.
pub fn judge_criteria(
    project: &Project,
    run: &Run,
    scope: &Scope,
    judged: Vec<(&Criterion, Requirement)>,
) -> Result<()> {
    let (criteria, gates): (Vec<&Criterion>, Vec<Requirement>) = judged.into_iter().unzip();
    let Some(judge) = gates.first().and_then(|gate| gate.policy.judge.as_ref()) else { return Ok(()) };
    let (tree, mut drafts) = (scope.snapshot.tree, Vec::new());
    for (criterion, report) in criteria.into_iter().zip(Evaluator::new(project, scope).evaluate(&gates)?) {
        let Decision { state, summary, details, .. } = report.decision;
        let content = project.content_digest(criterion, tree)?;
        let is_recorded = run
            .failures(criterion)
            .any(|record| matches!(&record.body, Body::Evidence(it) if it.scope == content));
        if state == State::Skipped {
            project.console.notice(&format!(
                "{}: nothing has changed since the run began, so there is nothing to judge",
                criterion.label
            ));
        } else if state == State::Passed || (state == State::Failed && !is_recorded) {
            let verdict = details.iter().take(10).fold(summary, |said, detail| format!("{said}\n{detail}"));
            let evidence = Evidence {
                verdict: Some(verdict),
                ..Evidence::new(criterion.id, Layer::Judgment, state == State::Passed, tree, content)
            };
            drafts.push(Draft::on(LedgerRef::Runs, run.id, Body::Evidence(evidence)));
        }
    }
    project.ledger.append(&judge.actor(), drafts, &[LocalObject::Snapshot(tree)]).map(drop)
}
