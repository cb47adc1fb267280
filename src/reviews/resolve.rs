//! Resolving a finding takes a test that was seen to fail, and then to pass.

use anyhow::{Context, Result};

use super::findings::{advance, open_finding, step_at};
use crate::check::{Evaluator, Requirement, Scope};
use crate::exec::Reuse;
use crate::model::clause::Condition;
use crate::model::content::{Entry, Snapshot};
use crate::model::finding::Finding;
use crate::model::record::{FindingStep, Outcome};
use crate::model::report::{Decision, FindingReport, State};
use crate::model::text;
use crate::project::Project;

/// What running a finding's test has shown.
struct Progress {
    steps: Vec<Outcome>,
    summary: String,
    next: Option<String>,
}

pub fn resolve(project: &Project, id: &str, command: &str) -> Result<FindingReport> {
    let command = text::required(command, "--run")?;
    let finding = open_finding(project, id)?;
    let current = project.worktree_snapshot()?;

    let test = run_test(project, &command, current)?;
    let Progress { steps, summary, next } = assess_test(project, &finding, &command, current, &test)?;
    let output = if test.state == State::Passed { String::new() } else { test.output };
    Ok(FindingReport { finding: advance(project, &finding, steps)?, summary, output, next })
}

fn assess_test(
    project: &Project,
    finding: &Finding,
    command: &str,
    current: Snapshot,
    test: &Decision,
) -> Result<Progress> {
    let outcome = |step| -> Result<Outcome> {
        Ok(Outcome { command: Some(command.to_owned()), ..step_at(project, finding, step, current.tree)? })
    };
    let retry = format!("git anchors resolve {} --run {}", finding.id, text::shell_word(command));

    if is_failing_test(test) {
        return Ok(Progress {
            steps: vec![outcome(FindingStep::Failing)?],
            summary: "the test fails, which is now on record".to_owned(),
            next: Some(format!("Fix it, then: {retry}")),
        });
    }
    if test.state != State::Passed {
        return Ok(Progress {
            steps: Vec::new(),
            summary: format!("that is no failing test: {}", test.summary),
            next: Some(format!("Correct the command, then: {retry}")),
        });
    }
    if finding.failed_elsewhere(command, current.tree) {
        return Ok(Progress {
            steps: vec![outcome(FindingStep::Resolved)?],
            summary: "the test failed before and passes now".to_owned(),
            next: None,
        });
    }

    if let Some(reviewed) = with_reviewed_file(project, finding, current)?
        && is_failing_test(&run_test(project, command, reviewed)?)
    {
        // Both steps name today's file, so that they are published with it.
        let failing = Outcome { snapshot: Some(reviewed.tree), ..outcome(FindingStep::Failing)? };
        return Ok(Progress {
            steps: vec![failing, outcome(FindingStep::Resolved)?],
            summary: "the test fails on the reviewed content and passes now".to_owned(),
            next: None,
        });
    }

    let next = format!(
        "Write a test that fails without the fix, or: git anchors dismiss {} --reason TEXT",
        finding.id
    );
    Ok(Progress {
        steps: Vec::new(),
        summary: "the test passes, but was never seen to fail, so it shows nothing".to_owned(),
        next: Some(next),
    })
}

fn is_failing_test(test: &Decision) -> bool {
    test.state == State::Failed && test.exit != Some(0)
}

/// The worktree with the finding's file as it was reviewed. `None` if that blob is missing, or is there already.
fn with_reviewed_file(project: &Project, finding: &Finding, current: Snapshot) -> Result<Option<Snapshot>> {
    if !project.repo.has(finding.subject) {
        return Ok(None);
    }
    let entry = match project.repo.entry(current.tree, &finding.path)? {
        Some(entry) if entry.is_file() => Entry { id: finding.subject, ..entry },
        _ => Entry::file(finding.subject),
    };
    let tree = project.repo.edit(current.tree, &[(finding.path.clone(), Some(entry))])?;
    Ok((tree != current.tree).then_some(Snapshot { tree, ..current }))
}

fn run_test(project: &Project, command: &str, snapshot: Snapshot) -> Result<Decision> {
    let condition = Condition::of_script("test", command)?;
    let requirement = Requirement::proof(condition, project.policies.on_disk_or_empty()?, None);
    let scope = Scope { reuse: Reuse::Outputs, ..Scope::of(project, snapshot)? };
    let mut reports = Evaluator::new(project, &scope).evaluate(&[requirement])?;
    Ok(reports.pop().context("the test did not run")?.decision)
}
