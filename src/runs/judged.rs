//! Criteria that the judge decides.

use std::rc::Rc;

use anyhow::Result;

use super::unproven_of_kind;
use crate::check::{Evaluator, Requirement, Scope};
use crate::ledger::Draft;
use crate::model::clause::Layer;
use crate::model::id::Digest;
use crate::model::policy::Policy;
use crate::model::record::{Body, Evidence, LedgerRef};
use crate::model::report::{Decision, State};
use crate::model::run::{Criterion, Proof, Run};
use crate::project::Project;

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
