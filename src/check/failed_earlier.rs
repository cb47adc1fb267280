//! Whether a gate that fails did so before: on the base, or when an agent began its work.

use std::collections::BTreeSet;

use anyhow::Result;

use super::plan::{Action, Step};
use super::trial::Trial;
use super::{Evaluator, Scope};
use crate::exec::{CommandResult, CopyContent, Job, Verdict};
use crate::letter;
use crate::model::clause::{Clause, ContentRule};
use crate::model::content::Snapshot;
use crate::model::id::Oid;
use crate::model::report::{Decision, Detail, Origin, State};
use crate::model::suite::{TestCase, failures_in};
use crate::model::{diagnostics, text};

/// How a failure compares with the same gate on earlier content.
enum Comparison {
    /// It passed there, or failed in a way that cannot be compared.
    Broken,
    /// It failed there too, but not for these tests or complaints.
    Worse(Vec<String>),
    /// It failed there for all that it fails for now. These were its failing tests.
    NoWorse(BTreeSet<String>),
}

impl Evaluator<'_> {
    pub(super) fn fails_on_base(&self, step: &Step) -> Result<bool> {
        let requirement = step.requirement;
        let is_the_bases = requirement.gate().is_some_and(|in_force| {
            !in_force.is_new && in_force.replaced.is_none() && in_force.origin != Origin::Local
        });
        if !is_the_bases || !requirement.is_blocking() || self.scope.base.is_none() {
            return Ok(false);
        }
        let repo = &self.project.repo;
        let tree = repo.tree_of(self.scope.base)?;
        match (&step.action, &requirement.condition.clause) {
            (Action::NeedsCommand(job), _) => {
                Ok(matches!(self.compare_command(step, job, tree, "the base")?, Comparison::NoWorse(_)))
            }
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

    /// A failure only warns if the gate failed on one of `earlier_trees` for all that it fails for now.
    pub(super) fn excuse(
        &self,
        step: &Step,
        mut decision: Decision,
        earlier_trees: &[Oid],
    ) -> Result<Decision> {
        for tree in earlier_trees {
            // Earlier content that cannot be tried excuses nothing.
            match self.compare(step, &decision, *tree).unwrap_or(Comparison::Broken) {
                Comparison::Broken => {}
                Comparison::Worse(new) => decision.new_failures = new,
                Comparison::NoWorse(failing) => {
                    let rewritten = self.rewritten_since(step.requirement, *tree, &failing)?.map(Box::new);
                    return Ok(Decision { only_warns: true, rewritten, ..decision });
                }
            }
        }
        Ok(decision)
    }

    fn compare(&self, step: &Step, now: &Decision, tree: Oid) -> Result<Comparison> {
        if let Action::NeedsCommand(job) = &step.action {
            return self.compare_command(step, job, tree, "the earlier content");
        }

        let scope =
            Scope { snapshot: Snapshot { tree, ..self.scope.snapshot }, asking: None, ..self.scope.clone() };
        let reports =
            Evaluator::new(self.project, &scope).evaluate(std::slice::from_ref(step.requirement))?;
        let before = &reports[0].decision;
        if before.state != now.state {
            return Ok(Comparison::Broken);
        }
        // A change that was too large already has other figures now.
        let is_about_size =
            matches!(step.requirement.condition.clause, Clause::Content(ContentRule::MaxChangedLines(_)));
        let is_known = |detail: &&Detail| {
            before.details.iter().any(|old| old.path == detail.path && old.text == detail.text)
        };
        let new: Vec<String> =
            now.details.iter().filter(|detail| !is_known(detail)).map(ToString::to_string).collect();
        if is_about_size || (new.is_empty() && now.details.len() <= before.details.len()) {
            return Ok(Comparison::NoWorse(BTreeSet::new()));
        }
        Ok(Comparison::Worse(new))
    }

    fn compare_command(&self, step: &Step, job: &Job, tree: Oid, name_of_tree: &str) -> Result<Comparison> {
        let Some(now) = job.result().filter(|result| !result.has_passed()) else {
            return Ok(Comparison::Broken);
        };
        let trial =
            Trial { evaluator: self, requirement: step.requirement, command: job.command, files: &job.files };
        let changes = self.project.repo.diff(tree, self.scope.snapshot.tree)?;
        let changed_files: Vec<String> = changes.iter().map(|change| change.path.to_string()).collect();

        // The earlier content tells nothing about a new file, unless the failure names only others.
        let old_files = trial.job(tree, &[])?.files;
        let names_old_file = old_files.iter().any(|path| now.output.contains(&path.to_string()));
        if (old_files.len() < job.files.len() && !names_old_file) || trial.has_passed_on(tree)? {
            return Ok(Comparison::Broken);
        }
        self.project.console.notice(&format!("{} failed, so it is tried on {name_of_tree}", job.name));
        let before = trial.run(CopyContent::whole(tree), &[])?;
        Ok(compare_results(now, &before, &changed_files))
    }
}

/// Compares a failure with an earlier result: by their tests, or else by the complaints and the files that they name.
fn compare_results(now: &CommandResult, before: &CommandResult, changed_files: &[String]) -> Comparison {
    let has_error =
        matches!(now.verdict, Verdict::Error { .. }) || matches!(before.verdict, Verdict::Error { .. });
    let tests_now = failing_tests(now);
    let tests_before = failing_tests(before);
    // Without a failing test, a suite that had some has not even run.
    if before.has_passed()
        || (has_error && now.verdict != before.verdict)
        || (tests_now.is_empty() && !tests_before.is_empty())
    {
        return Comparison::Broken;
    }

    let mut new: Vec<String> = tests_now.difference(&tests_before).cloned().collect();
    if tests_now.is_empty() && !has_error {
        let output_now = text::plain(&now.output);
        let output_before = text::plain(&before.output);
        new = diagnostics::new_in(&output_now, &output_before);
        if new.is_empty() {
            new.extend(
                changed_files
                    .iter()
                    .filter(|file| output_now.contains(*file) && !output_before.contains(*file))
                    .cloned(),
            );
        }
    }
    if new.is_empty() { Comparison::NoWorse(tests_before) } else { Comparison::Worse(new) }
}

fn failing_tests(result: &CommandResult) -> BTreeSet<String> {
    let run = result.tests.clone().unwrap_or_else(|| failures_in(&text::plain(&result.output)));
    run.failures().map(|(case, _)| TestCase::id(case)).collect()
}
