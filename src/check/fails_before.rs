//! `fails_before`: the present tests must fail on the code that the work started from.

use anyhow::{Context, Result};

use super::swap::Swapper;
use super::trial::Trial;
use super::{Evaluator, Requirement};
use crate::exec::{CommandResult, CopyContent, Verdict};
use crate::model::clause::Clause;
use crate::model::id::Oid;
use crate::model::record::FailedBefore;
use crate::model::report::{Decision, State};
use crate::model::suite::{CaseOutcome, TestCase, TestRun, shows_load_failure, shows_no_test_found};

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
        let command = requirement.command().context("only a command can fail before")?;
        let files = self.files_to_give(requirement, command)?;
        let trial = Trial { evaluator: self, requirement, command, files: &files };
        self.try_on(&trial, tree, passed_in_copy, |result| match result.verdict {
            Verdict::Passed => Before::Passes,
            _ if shows_no_test_found(&result.output) => unknown(
                "no test was found on the earlier code; add its files to the patterns of a gate's `tests`",
                result,
            ),
            _ if result.has_only_failed_to_load() => Before::Fails(FailedBefore::DidNotLoad),
            _ => Before::Fails(FailedBefore::Failed),
        })
    }

    fn named_test_before(&self, requirement: &Requirement, name: &str, start: Oid) -> Result<Before> {
        let suites = self.suite_runs(&requirement.policy)?;
        let (suite, present) = suites
            .iter()
            .filter_map(|suite| Some((suite, suite.result.tests.as_ref()?)))
            .find(|(_, run)| !run.named(name).is_empty())
            .context("no report has the test")?;
        let command = suite.requirement.command().context("the tests gate has no command")?;
        let trial = Trial { evaluator: self, requirement: &suite.requirement, command, files: &suite.files };
        let tree = self.with_present_tests(&suite.requirement, start)?;
        self.try_on(&trial, tree, suite.result.ran_in_copy, |result| named_test_in(result, name, present))
    }

    /// `assess` tells from a result how the test did.
    fn try_on(
        &self,
        trial: &Trial,
        tree: Oid,
        passed_in_copy: bool,
        assess: impl Fn(&CommandResult) -> Before,
    ) -> Result<Before> {
        if tree == self.scope.snapshot.tree {
            return Ok(Before::Passes);
        }
        let result = self.once_for_each_tree(trial, tree)?;
        if let Verdict::Error { reason, .. } = &result.verdict {
            return Ok(unknown(&format!("it could not be tried on the earlier code: {reason}"), &result));
        }
        let before = assess(&result);
        if matches!(before, Before::Fails(_)) && !passed_in_copy {
            let control = self.once_for_each_tree(trial, self.scope.snapshot.tree)?;
            if matches!(control.verdict, Verdict::Error { .. }) || !matches!(assess(&control), Before::Passes)
            {
                let why = "it could not be tried on the earlier code, since the kept copy fails it on this code too";
                return Ok(unknown(why, &control));
            }
        }
        Ok(before)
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

/// How the test `name` did in `result`. `present` is the report on the snapshot, which has that test.
fn named_test_in(result: &CommandResult, name: &str, present: &TestRun) -> Before {
    let matches = result.tests.as_ref().map_or_default(|run| run.named(name));
    if matches.iter().any(|case| matches!(case.outcome, CaseOutcome::Failed(_))) {
        return Before::Fails(FailedBefore::Failed);
    }
    if matches.iter().any(|case| case.outcome == CaseOutcome::Passed) {
        return Before::Passes;
    }

    let cases = result.tests.iter().flat_map(|run| &run.cases);
    let not_loaded: Vec<&TestCase> =
        cases.filter(|case| matches!(case.outcome, CaseOutcome::NotLoaded(_))).collect();
    if !matches.is_empty() || (not_loaded.is_empty() && !shows_load_failure(&result.output)) {
        return unknown("it did not run on the earlier code", result);
    }
    let own = present.named(name);
    let is_of_other_tests = |file: &&TestCase| {
        present.cases.iter().any(|case| case.is_in(file)) && !own.iter().any(|case| case.is_in(file))
    };
    if !not_loaded.is_empty() && not_loaded.iter().all(is_of_other_tests) {
        let why = "it did not run on the earlier code, where another file does not load; \
            pytest goes on with --continue-on-collection-errors";
        return unknown(why, result);
    }
    Before::Fails(FailedBefore::DidNotLoad)
}

fn unknown(why: &str, result: &CommandResult) -> Before {
    Before::Unknown(Box::new(Decision {
        output: result.output.clone(),
        copy: result.copy.clone(),
        ..Decision::new(State::Failed, why)
    }))
}
