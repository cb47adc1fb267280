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

pub fn resolve(project: &Project, id: &str, command: &str) -> Result<FindingReport> {
    let command = text::required(command, "--run")?;
    let finding = open_finding(project, id)?;
    let now = project.worktree_snapshot()?;
    let step = |step, tree| {
        anyhow::Ok(Outcome { command: Some(command.clone()), ..step_at(project, &finding, step, tree)? })
    };
    let again = format!("git anchors resolve {} --run {}", finding.id, text::shell_word(&command));
    let test = run(project, &command, now)?;
    let (steps, summary, next) = match test.state {
        State::Failed if is_failing_test(&test) => (
            vec![step(FindingStep::Failing, now.tree)?],
            "the test fails, which is now on record".to_owned(),
            Some(format!("Fix it, then: {again}")),
        ),
        State::Passed if finding.failed_elsewhere(&command, now.tree) => (
            vec![step(FindingStep::Resolved, now.tree)?],
            "the test failed before and passes now".to_owned(),
            None,
        ),
        State::Passed => match put_back(project, &finding, now)? {
            Some(then) if is_failing_test(&run(project, &command, then)?) => {
                // Both steps name today's file, so that they are published with it.
                let failing = Outcome { snapshot: Some(then.tree), ..step(FindingStep::Failing, now.tree)? };
                (
                    vec![failing, step(FindingStep::Resolved, now.tree)?],
                    "the test fails on the reviewed content and passes now".to_owned(),
                    None,
                )
            }
            _ => {
                let next = format!(
                    "Write a test that fails without the fix, or: git anchors dismiss {} --reason TEXT",
                    finding.id
                );
                (
                    Vec::new(),
                    "the test passes, but was never seen to fail, so it shows nothing".to_owned(),
                    Some(next),
                )
            }
        },
        _ => (
            Vec::new(),
            format!("that is no failing test: {}", test.summary),
            Some(format!("Correct the command, then: {again}")),
        ),
    };
    let output = if test.state == State::Passed { String::new() } else { test.output };
    Ok(FindingReport { finding: advance(project, &finding, steps)?, summary, output, next })
}

fn is_failing_test(test: &Decision) -> bool {
    test.state == State::Failed && test.exit != Some(0)
}

/// The worktree with the finding's file as it was reviewed, if that is something else and is here.
fn put_back(project: &Project, finding: &Finding, now: Snapshot) -> Result<Option<Snapshot>> {
    if !project.repo.has(finding.subject) {
        return Ok(None);
    }
    let entry = project
        .repo
        .entry(now.tree, &finding.path)?
        .filter(Entry::is_file)
        .unwrap_or(Entry::file(finding.subject));
    let tree = project
        .repo
        .edit(now.tree, &[(finding.path.clone(), Some(Entry { id: finding.subject, ..entry }))])?;
    Ok((tree != now.tree).then_some(Snapshot { tree, ..now }))
}

fn run(project: &Project, command: &str, snapshot: Snapshot) -> Result<Decision> {
    let gate = Requirement::proof(
        Condition::of_script("test", command)?,
        project.policies.on_disk_or_empty()?,
        None,
    );
    let scope = Scope { reuse: Reuse::Outputs, ..Scope::of(project, snapshot)? };
    Ok(Evaluator::new(project, &scope).evaluate(&[gate])?.pop().context("the test did not run")?.decision)
}
