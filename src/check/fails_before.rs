//! `fails_before`: the present tests must fail on the code that the work started from.

use anyhow::Result;

use super::swap::Swapper;
use super::trial::Trial;
use super::{Evaluator, Requirement};
use crate::exec::{CommandResult, CopyContent, Verdict};
use crate::model::clause::Clause;
use crate::model::id::Oid;
use crate::model::record::FailedBefore;
use crate::model::report::{Decision, State};
use crate::model::suite::CaseOutcome;

/// What a test that passes now does on earlier code.
pub enum Before {
    Fails(FailedBefore),
    Passes,
    /// With the reason, and what the command printed.
    Unknown(Box<Decision>),
}

impl Evaluator<'_> {
    /// Turns the pass of a criterion into a failure, unless it fails on `start`. `in_copy` is where it passed.
    pub(super) fn require_failure_before(
        &self,
        requirement: &Requirement,
        start: Oid,
        passed: Decision,
        in_copy: bool,
    ) -> Result<Decision> {
        let before = match &requirement.condition.clause {
            Clause::NamedTest(name) => self.named_test_before(requirement, name, start)?,
            _ => self.command_on(requirement, self.with_present_tests(requirement, start)?, in_copy)?,
        };
        Ok(match before {
            Before::Fails(how) => Decision { before: Some(how), ..passed },
            Before::Passes => Decision::new(
                State::Failed,
                "it passes on the code that the run started from too, so it shows nothing of the work",
            )
            .with_next("Write a test that fails without the work, then prove it again"),
            Before::Unknown(decision) => *decision,
        })
    }

    /// `code` with the snapshot's tests.
    pub fn with_present_tests(&self, requirement: &Requirement, code: Oid) -> Result<Oid> {
        let Some(command) = requirement.command() else { return Ok(code) };
        let repo = &self.project.repo;
        let swapper = if let Some(tests) = requirement.tests() {
            Swapper::for_suite(repo, command, tests.patterns.as_ref())
        } else {
            let mut tests_gates = requirement.policy.gates.iter().filter_map(|gate| gate.tests.as_ref());
            Swapper::for_any_command(repo, command, tests_gates.find_map(|tests| tests.patterns.as_ref()))
        };
        Ok(swapper.swap(code, self.scope.snapshot.tree)?.tree)
    }

    /// How a requirement's command, which has passed on the snapshot, does on `tree`.
    pub fn command_on(&self, requirement: &Requirement, tree: Oid, passed_in_copy: bool) -> Result<Before> {
        let Some(command) = requirement.command() else { return Ok(Before::Passes) };
        let files = if command.script.takes_files() { self.files_to_give(requirement)? } else { Vec::new() };
        let trial = Trial { evaluator: self, requirement, command, files: &files };
        self.try_on(&trial, tree, passed_in_copy, |result| match result.verdict {
            Verdict::Passed => None,
            _ if result.has_only_failed_to_load() => Some(FailedBefore::DidNotLoad),
            _ => Some(FailedBefore::Failed),
        })
    }

    fn named_test_before(&self, requirement: &Requirement, name: &str, start: Oid) -> Result<Before> {
        let suites = self.suite_runs(&requirement.policy)?;
        let has_test =
            |result: &CommandResult| result.tests.as_ref().is_some_and(|run| !run.named(name).is_empty());
        let Some(suite) = suites.iter().find(|suite| has_test(&suite.result)) else {
            return Ok(Before::Passes);
        };
        let Some(command) = suite.requirement.command() else { return Ok(Before::Passes) };
        let trial = Trial { evaluator: self, requirement: &suite.requirement, command, files: &suite.files };
        let tree = self.with_present_tests(&suite.requirement, start)?;
        self.try_on(&trial, tree, suite.result.ran_in_copy, |result| {
            let matches = result.tests.as_ref().map(|run| run.named(name)).unwrap_or_default();
            if matches.iter().any(|case| matches!(case.outcome, CaseOutcome::Failed(_))) {
                return Some(FailedBefore::Failed);
            }
            let not_loaded = result
                .tests
                .iter()
                .flat_map(|run| &run.cases)
                .any(|case| matches!(case.outcome, CaseOutcome::NotLoaded(_)));
            let could_not_run =
                result.verdict != Verdict::Passed && (not_loaded || result.has_only_failed_to_load());
            (matches.is_empty() && could_not_run).then_some(FailedBefore::DidNotLoad)
        })
    }

    /// `failure` tells from a result how the test failed, if it did.
    fn try_on(
        &self,
        trial: &Trial,
        tree: Oid,
        passed_in_copy: bool,
        failure: impl Fn(&CommandResult) -> Option<FailedBefore>,
    ) -> Result<Before> {
        if tree == self.scope.snapshot.tree {
            return Ok(Before::Passes);
        }
        let unknown = |why: &str, result: CommandResult| {
            let summary = format!("{why}: {}", result.verdict.summary(trial.command.exit));
            Before::Unknown(Box::new(Decision {
                output: result.output,
                copy: result.copy,
                ..Decision::new(State::Failed, summary)
            }))
        };
        let result = self.once_for_each_tree(trial, tree)?;
        if matches!(result.verdict, Verdict::Error { .. }) {
            return Ok(unknown("it could not be tried on the earlier code", result));
        }
        let Some(how) = failure(&result) else { return Ok(Before::Passes) };
        if !passed_in_copy {
            let control = self.once_for_each_tree(trial, self.scope.snapshot.tree)?;
            if matches!(control.verdict, Verdict::Error { .. }) || failure(&control).is_some() {
                return Ok(unknown(
                    "it could not be tried on the earlier code, since the kept copy fails it on this code too",
                    control,
                ));
            }
        }
        Ok(Before::Fails(how))
    }

    /// Several criteria may name tests of one suite, and failures are not cached.
    fn once_for_each_tree(&self, trial: &Trial, tree: Oid) -> Result<CommandResult> {
        let key = (trial.requirement.condition.digest, tree);
        if let Some(known) = self.trials.borrow().get(&key) {
            return Ok(known.clone());
        }
        let result = trial.run(CopyContent::whole(tree), &[])?;
        self.trials.borrow_mut().insert(key, result.clone());
        Ok(result)
    }
}
