//! Whether a gate that fails did so before the change.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Evaluator;
use super::plan::{Action, Step};
use super::trial::Trial;
use crate::exec::{CommandResult, CopyContent, Job, Verdict};
use crate::letter;
use crate::model::clause::{Clause, ContentRule};
use crate::model::id::Oid;
use crate::model::report::State;
use crate::model::suite::{TestCase, failures_in};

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
            (Action::NeedsCommand(job), _) => self.command_fails_on(step, job, tree),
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

    fn command_fails_on(&self, step: &Step, job: &Job, tree: Oid) -> Result<bool> {
        let Some(now) = job.result().filter(|result| !result.has_passed()) else { return Ok(false) };
        let trial =
            Trial { evaluator: self, requirement: step.requirement, command: job.command, files: &job.files };
        // The base tells nothing about a file that the change adds.
        let has_new_file = trial.job(tree, &[])?.files.len() < job.files.len();
        if has_new_file || trial.has_passed_on(tree)? {
            return Ok(false);
        }
        self.project.console.notice(&format!("{} failed, so it is tried on the base", job.name));
        let before = trial.run(CopyContent::whole(tree), &[])?;
        let has_failed = !before.has_passed() && !matches!(before.verdict, Verdict::Error { .. });
        Ok(has_failed && failing_tests(now).is_subset(&failing_tests(&before)))
    }
}

fn failing_tests(result: &CommandResult) -> BTreeSet<String> {
    let run = result.tests.clone().unwrap_or_else(|| failures_in(&result.output));
    run.failures().map(|(case, _)| TestCase::id(case)).collect()
}
