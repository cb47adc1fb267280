//! The old tests on the new code: whether editing the tests is what made a tests gate pass.

mod explanation;
mod notice;

use std::collections::BTreeSet;

use anyhow::Result;

use self::notice::{blame_copy, describe, skipped_only_in};
use super::swap::{Failure, Swap, Swapper};
use super::trial::Trial;
use super::{Evaluator, Requirement, Selection, in_force};
use crate::exec::{CommandResult, CopyContent, Verdict};
use crate::model::clause::{Clause, Command, Condition};
use crate::model::globs::Globs;
use crate::model::id::{Digest, Oid};
use crate::model::report::{Decision, Rewritten, State};
use crate::model::suite::{TestChanges, TestsGate};
use crate::model::text;

/// A tests gate whose test files differ from the base's.
struct Comparison<'r> {
    command: &'r Command,
    tests: &'r TestsGate,
    /// The tree that has the old tests.
    base: Oid,
    swapper: Swapper<'r>,
    swap: Swap,
}

/// What the cache knows of a base's tests on the snapshot's code.
pub(super) enum OldTests {
    /// Also where no test has changed.
    Pass,
    Fail(Box<Rewritten>),
    NotRun,
}

impl Evaluator<'_> {
    /// The `wanted` tests gates whose test files differ from the base's, with those that they wait for.
    pub fn gates_with_changed_tests(&self, wanted: impl Fn(&TestsGate) -> bool) -> Result<Vec<Requirement>> {
        let mut names = Vec::new();
        for requirement in in_force(self.project, self.scope, &Selection::any())? {
            if requirement.tests().is_some_and(&wanted) && self.comparison(&requirement)?.is_some() {
                names.push(requirement.condition.name);
            }
        }
        if names.is_empty() {
            return Ok(Vec::new());
        }
        in_force(self.project, self.scope, &Selection::named(&names))
    }

    /// Adds what the old tests show to the decision of a gate that passed.
    pub(super) fn compare_with_old_tests(
        &self,
        requirement: &Requirement,
        passed: Decision,
        on_snapshot: &CommandResult,
    ) -> Result<Decision> {
        let compare = |earlier: Oid| -> Result<_> {
            let Some(comparison) = self.comparison_with(requirement, earlier)? else { return Ok(None) };
            let files = self.files_to_give(requirement, comparison.command)?;
            let trial = Trial { evaluator: self, requirement, command: comparison.command, files: &files };
            Ok(self.run_old_tests(&trial, &comparison, on_snapshot)?.map(|rewritten| (comparison, rewritten)))
        };
        let base = self.project.repo.tree_of(self.scope.base)?;
        let Some((comparison, mut rewritten)) = compare(base)? else {
            // An agent also answers for the tests that it found and that the base lacks.
            let Some(found) = self.earlier_trees.last().filter(|found| **found != base) else {
                return Ok(passed);
            };
            return Ok(Decision {
                rewritten: compare(*found)?.map(|(_, rewritten)| Box::new(rewritten)),
                ..passed
            });
        };

        rewritten.explanation = self.explanation(&comparison.swapper)?;
        let decision = match comparison.tests.on_change {
            TestChanges::Explain if rewritten.explanation.is_none() => {
                Decision::new(State::Failed, "its old tests do not pass, and no commit says why").with_next(
                    "If that is meant, say why when you commit the tests, or after that: \
                     git commit --allow-empty --trailer 'Test-Change: REASON'",
                )
            }
            TestChanges::Report | TestChanges::Explain => passed,
            TestChanges::Assent => self.decide_assent(&assent_to(requirement, &rewritten)?, true)?,
        };
        Ok(Decision { rewritten: Some(Box::new(rewritten)), ..decision })
    }

    /// For a suite that is red in any case: the tests of `earlier` that fail on the new code, but for those `failing` then.
    pub(super) fn rewritten_since(
        &self,
        requirement: &Requirement,
        earlier: Oid,
        failing: &BTreeSet<String>,
    ) -> Result<Option<Rewritten>> {
        let (Some(tests), Some(command)) = (requirement.tests(), requirement.command()) else {
            return Ok(None);
        };
        let snapshot = self.scope.snapshot.tree;
        let swap = Swapper::for_suite(&self.project.repo, command, tests.patterns.as_ref())
            .swap(snapshot, earlier)?;
        if swap.files.is_empty() || failing.is_empty() {
            return Ok(None);
        }
        let files = self.files_to_give(requirement, command)?;
        let trial = Trial { evaluator: self, requirement, command, files: &files };
        let result = trial.run(CopyContent { tree: swap.tree, dependencies_of: snapshot }, &swap.files)?;

        let mut rewritten = describe(&swap, &result, None);
        rewritten.tests.retain(|test| !failing.contains(test));
        rewritten.failures.retain(|failure| !failing.contains(&failure.test));
        Ok((!rewritten.tests.is_empty()).then_some(rewritten))
    }

    pub(super) fn recall_old_tests(&self, requirement: &Requirement) -> Result<OldTests> {
        let Some(comparison) = self.comparison(requirement)? else { return Ok(OldTests::Pass) };
        let Swap { tree, files: changed, .. } = &comparison.swap;
        let files = self.files_to_give(requirement, comparison.command)?;
        let trial = Trial { evaluator: self, requirement, command: comparison.command, files: &files };
        if let Some(known) = self.command_cache()?.rewritten(&trial.job(*tree, changed)?, *tree)? {
            let explanation = self.explanation(&comparison.swapper)?;
            return Ok(OldTests::Fail(Box::new(Rewritten { explanation, ..known })));
        }
        Ok(if trial.has_passed_on(*tree)? { OldTests::Pass } else { OldTests::NotRun })
    }

    fn comparison<'r>(&'r self, requirement: &'r Requirement) -> Result<Option<Comparison<'r>>> {
        self.comparison_with(requirement, self.project.repo.tree_of(self.scope.base)?)
    }

    fn comparison_with<'r>(
        &'r self,
        requirement: &'r Requirement,
        base: Oid,
    ) -> Result<Option<Comparison<'r>>> {
        let repo = &self.project.repo;
        let Some(tests) = requirement.tests() else { return Ok(None) };
        let Some(command) = requirement.command() else { return Ok(None) };
        let swapper = Swapper::for_suite(repo, command, tests.patterns.as_ref());
        let swap = swapper.swap(self.scope.snapshot.tree, base)?;
        if swap.files.is_empty() {
            return Ok(None);
        }
        // A runner fails where it finds no test, so a project's first tests have nothing to be compared with.
        if !swapper.has_tests(base)? && !swapper.restores_examples(self.scope.snapshot.tree, &swap)? {
            return Ok(None);
        }
        Ok(Some(Comparison { command, tests, base, swapper, swap }))
    }

    /// `None` if the old tests pass.
    fn run_old_tests(
        &self,
        trial: &Trial,
        comparison: &Comparison,
        on_snapshot: &CommandResult,
    ) -> Result<Option<Rewritten>> {
        let swap = &comparison.swap;
        let job = trial.job(swap.tree, &swap.files)?;
        if job.files.is_empty() && trial.command.script.takes_files() {
            return Ok(None);
        }
        let mut cache = self.command_cache()?;
        if let Some(known) = cache.rewritten(&job, swap.tree)? {
            return Ok(Some(Rewritten { files: swap.files.clone(), ..known }));
        }

        let run =
            |tree| trial.run(CopyContent { tree, dependencies_of: self.scope.snapshot.tree }, &swap.files);
        let first = run(swap.tree)?;
        let is_in_doubt =
            first.verdict != Verdict::Passed || !skipped_only_in(&first, on_snapshot).is_empty();
        if is_in_doubt
            && !on_snapshot.ran_in_copy
            && let Some(not_compared) = blame_copy(swap, &first, &trial.run_on_snapshot()?, on_snapshot)
        {
            return Ok(Some(not_compared));
        }
        if first.verdict == Verdict::Passed {
            return Ok(None);
        }
        let failure = if first.has_only_failed_to_load() { Failure::DidNotLoad } else { Failure::Ran };
        if failure == Failure::DidNotLoad
            && comparison.swapper.only_follows_dependencies(
                comparison.base,
                self.scope.snapshot.tree,
                swap,
            )?
        {
            return Ok(None);
        }
        let tree = comparison.swapper.following_the_code(self.scope.snapshot.tree, swap, failure)?;
        if tree != swap.tree && run(tree)?.verdict == Verdict::Passed {
            return Ok(None);
        }
        // A test that fails only now and then was not rewritten. One that hangs is not waited for twice.
        let is_error = matches!(first.verdict, Verdict::Error { .. });
        let last = if is_error { first } else { run(swap.tree)? };
        let rewritten = match &last.verdict {
            Verdict::Passed => return Ok(None),
            Verdict::Error { reason, .. } => {
                return Ok(Some(describe(swap, &last, Some(format!("the old tests did not end: {reason}")))));
            }
            _ if last.has_only_failed_to_load() => {
                describe(swap, &last, Some("the old tests do not load or compile".to_owned()))
            }
            _ => describe(swap, &last, None),
        };
        cache.record_rewritten(&job, swap.tree, &rewritten)?;
        Ok(Some(rewritten))
    }
}

/// What a person is asked about a gate's rewritten tests.
pub fn assent_to(requirement: &Requirement, rewritten: &Rewritten) -> Result<Requirement> {
    let mut clause =
        "These changes to the tests are meant, although the old tests do not pass on this code".to_owned();
    if !rewritten.tests.is_empty() {
        clause = format!("{clause}: {}", text::list(&rewritten.tests, 5));
    }
    let condition = Condition {
        name: requirement.name().to_owned(),
        digest: Digest::of(&(requirement.condition.digest, "rewritten tests")),
        clause: Clause::Assent(clause + "."),
        paths: Some(Globs::of_paths(&rewritten.files).map_err(anyhow::Error::msg)?),
        types: None,
    };
    Ok(Requirement { condition, ..requirement.clone() })
}
