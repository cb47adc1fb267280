//! Resolving a finding takes a test that passes now, and that fails on the code as it was.

use anyhow::{Context, Result};

use super::findings::{advance, open_finding, step_at};
use crate::check::{Before, Evaluator, Requirement, Scope};
use crate::exec::Reuse;
use crate::model::clause::Condition;
use crate::model::content::{Entry, Snapshot};
use crate::model::finding::Finding;
use crate::model::id::Oid;
use crate::model::record::{FindingStep, Outcome};
use crate::model::report::{Decision, FindingReport, State};
use crate::model::text;
use crate::project::Project;

/// What running a finding's test has shown.
struct Assessment {
    steps: Vec<Outcome>,
    summary: String,
    next: Option<String>,
}

pub fn resolve(project: &Project, id: &str, command: &str) -> Result<FindingReport> {
    let command = text::required(command, "--run")?;
    let finding = open_finding(project, id)?;
    let current = project.worktree_snapshot()?;

    let test = run_test(project, &command, current)?;
    let Assessment { steps, summary, next } = assess_test(project, &finding, &command, current, &test)?;
    let output = if test.state == State::Passed { String::new() } else { test.output };
    let finding = advance(project, &finding, steps)?;
    Ok(FindingReport { finding, summary, output, next })
}

fn assess_test(
    project: &Project,
    finding: &Finding,
    command: &str,
    current: Snapshot,
    test: &Decision,
) -> Result<Assessment> {
    let outcome = |step| -> Result<Outcome> {
        Ok(Outcome { command: Some(command.to_owned()), ..step_at(project, finding, step, current.tree)? })
    };
    let retry = format!("git anchors resolve {} --run {}", finding.id, text::shell_word(command));

    if is_failing_test(test) {
        return Ok(Assessment {
            steps: vec![outcome(FindingStep::Failing)?],
            summary: "the test fails, which is now on record".to_owned(),
            next: Some(format!("Fix it, then: {retry}")),
        });
    }
    if test.state != State::Passed {
        return Ok(Assessment {
            steps: Vec::new(),
            summary: format!("that is no failing test: {}", test.summary),
            next: Some(format!("Correct the command, then: {retry}")),
        });
    }

    let requirement = test_requirement(project, command)?;
    let scope = test_scope(project, current)?;
    let evaluator = Evaluator::new(project, &scope);
    for code in earlier_code(project, finding, command, current)? {
        let mut tree = evaluator.with_present_tests(&requirement, code)?;
        // The finding may be about a file among the tests.
        if tree == current.tree && !finding.path.name().ends_with(b".rs") {
            let reviewed = project.repo.entry(code, &finding.path)?;
            tree = project.repo.edit(tree, &[(finding.path.clone(), reviewed)])?;
        }
        match evaluator.command_on(&requirement, tree, false)? {
            Before::Passes => {}
            Before::Fails(how) => {
                // Both steps name today's file, so that they are published with it.
                let failing = Outcome { snapshot: Some(tree), ..outcome(FindingStep::Failing)? };
                return Ok(Assessment {
                    steps: vec![failing, outcome(FindingStep::Resolved)?],
                    summary: format!("the test {how} on the earlier code, and passes now"),
                    next: None,
                });
            }
            Before::Unknown(decision) => {
                return Ok(Assessment {
                    steps: Vec::new(),
                    summary: decision.summary,
                    next: Some(format!("Remove the cause, then: {retry}")),
                });
            }
        }
    }

    let next = format!(
        "Write a test that fails without the fix, or: git anchors dismiss {} --reason TEXT",
        finding.id
    );
    Ok(Assessment {
        steps: Vec::new(),
        summary: "the test passes, but it does so on the earlier code too, so it shows nothing".to_owned(),
        next: Some(next),
    })
}

fn is_failing_test(test: &Decision) -> bool {
    test.state == State::Failed && test.exit != Some(0)
}

/// The code on which the test may fail: where its command was last seen to, and the file as it was reviewed.
fn earlier_code(project: &Project, finding: &Finding, command: &str, current: Snapshot) -> Result<Vec<Oid>> {
    let failures = finding
        .steps
        .iter()
        .filter(|step| step.step == FindingStep::Failing && step.command.as_deref() == Some(command));
    let is_other_code = |tree: &Oid| *tree != current.tree && project.repo.has(*tree);
    let mut trees = Vec::new();
    if let Some(tree) = failures.rev().find_map(|step| step.snapshot.filter(is_other_code)) {
        trees.push(project.repo.without_lost_files(current.tree, tree)?);
    }
    trees.extend(with_reviewed_file(project, finding, current)?.map(|snapshot| snapshot.tree));
    Ok(trees)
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
    let scope = test_scope(project, snapshot)?;
    let mut reports = Evaluator::new(project, &scope).evaluate(&[test_requirement(project, command)?])?;
    Ok(reports.pop().context("the test did not run")?.decision)
}

fn test_requirement(project: &Project, command: &str) -> Result<Requirement> {
    Ok(Requirement::proof(Condition::of_script("test", command)?, project.policies.on_disk_or_empty()?, None))
}

fn test_scope(project: &Project, snapshot: Snapshot) -> Result<Scope> {
    Ok(Scope { reuse: Reuse::Outputs, ..Scope::of(project, snapshot)? })
}
