//! Whether a gate that fails did so before: on the base, or when an agent began its work.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::plan::{Action, Step};
use super::trial::Trial;
use super::{Evaluator, Scope};
use crate::exec::{CommandResult, CopyContent, Job, Verdict};
use crate::letter;
use crate::model::clause::{Clause, ContentRule};
use crate::model::content::Snapshot;
use crate::model::id::Oid;
use crate::model::report::{Decision, Detail, State};
use crate::model::suite::{TestCase, failures_in};
use crate::model::text;

/// How linters and compilers name a place: `a.py:3`, `a.ts(3,5)`, or `3:5` below the file's name.
static PLACE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\w\.\w+(:\d+|\(\d+,\d+\))|^\s+\d+:\d+\s").expect("it is valid"));

impl Evaluator<'_> {
    pub(super) fn fails_on_base(&self, step: &Step) -> Result<bool> {
        let requirement = step.requirement;
        let is_the_bases =
            requirement.gate().is_some_and(|in_force| !in_force.is_new && in_force.replaced.is_none());
        if !is_the_bases || !requirement.is_blocking() || self.scope.base.is_none() {
            return Ok(false);
        }
        let repo = &self.project.repo;
        let tree = repo.tree_of(self.scope.base)?;
        match (&step.action, &requirement.condition.clause) {
            (Action::NeedsCommand(job), _) => self.command_fails_on(step, job, tree, "the base"),
            (_, Clause::Content(rule @ ContentRule::Count { .. })) => {
                let facts = letter::Facts {
                    repo,
                    condition: &requirement.condition,
                    tree,
                    changes: Vec::new(),
                    fresh: true,
                };
                Ok(letter::decide(rule, facts)?.state == State::Failed)
            }
            _ => Ok(false),
        }
    }

    /// Whether the gate fails on the earlier content `tree` for all that it fails for now.
    pub(super) fn failed_already(&self, step: &Step, now: &Decision, tree: Oid) -> Result<bool> {
        if tree == self.scope.snapshot.tree {
            return Ok(true);
        }
        if let Action::NeedsCommand(job) = &step.action {
            return self.command_fails_on(step, job, tree, "the earlier content");
        }

        let scope =
            Scope { snapshot: Snapshot { tree, ..self.scope.snapshot }, asking: None, ..self.scope.clone() };
        let reports =
            Evaluator::new(self.project, &scope).evaluate(std::slice::from_ref(step.requirement))?;
        let before = &reports[0].decision;
        // A change that was too large already has other figures now.
        if matches!(step.requirement.condition.clause, Clause::Content(ContentRule::MaxChangedLines(_))) {
            return Ok(before.state == now.state);
        }
        let is_known = |detail: &Detail| {
            before.details.iter().any(|old| old.path == detail.path && old.text == detail.text)
        };
        Ok(before.state == now.state
            && now.details.len() <= before.details.len()
            && now.details.iter().all(is_known))
    }

    fn command_fails_on(&self, step: &Step, job: &Job, tree: Oid, name_of_tree: &str) -> Result<bool> {
        let Some(now) = job.result().filter(|result| !result.has_passed()) else { return Ok(false) };
        let trial =
            Trial { evaluator: self, requirement: step.requirement, command: job.command, files: &job.files };
        let changes = self.project.repo.diff(tree, self.scope.snapshot.tree)?;
        let changed_files: Vec<String> = changes.iter().map(|change| change.path.to_string()).collect();

        // The earlier content tells nothing about a new file, unless the failure names only others.
        let old_files = trial.job(tree, &[])?.files;
        let names_old_file = old_files.iter().any(|path| now.output.contains(&path.to_string()));
        if (old_files.len() < job.files.len() && !names_old_file) || trial.has_passed_on(tree)? {
            return Ok(false);
        }
        self.project.console.notice(&format!("{} failed, so it is tried on {name_of_tree}", job.name));
        let before = trial.run(CopyContent::whole(tree), &[])?;
        Ok(!before.has_passed() && is_no_worse(now, &before, &changed_files))
    }
}

/// Compares two failures of one command: by their tests, or else by the places and files that they name.
fn is_no_worse(now: &CommandResult, before: &CommandResult, changed_files: &[String]) -> bool {
    if matches!(now.verdict, Verdict::Error { .. }) || matches!(before.verdict, Verdict::Error { .. }) {
        return now.verdict == before.verdict;
    }
    let tests_now = failing_tests(now);
    let tests_before = failing_tests(before);
    if !tests_now.is_empty() || !tests_before.is_empty() {
        return !tests_now.is_empty() && tests_now.is_subset(&tests_before);
    }

    let output_now = text::plain(&now.output);
    let output_before = text::plain(&before.output);
    let places = |output: &str| output.lines().filter(|line| PLACE.is_match(line)).count();
    let is_newly_named = |file: &String| output_now.contains(file) && !output_before.contains(file);
    places(&output_now) <= places(&output_before) && !changed_files.iter().any(is_newly_named)
}

fn failing_tests(result: &CommandResult) -> BTreeSet<String> {
    let run = result.tests.clone().unwrap_or_else(|| failures_in(&text::plain(&result.output)));
    run.failures().map(|(case, _)| TestCase::id(case)).collect()
}
