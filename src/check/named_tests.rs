//! Criteria that name a test. The tests gates' own reports decide them, so their holder chooses no command.

use std::rc::Rc;

use anyhow::Result;

use super::evaluator::SuiteRun;
use super::plan::Action;
use super::{Evaluator, Requirement, Scope, Selection, in_force};
use crate::exec::{CommandResult, Verdict};
use crate::letter;
use crate::model::policy::Policy;
use crate::model::record::TestCounts;
use crate::model::report::{Decision, Origin, State};
use crate::model::suite::{CaseOutcome, TestCase, TestRun};
use crate::model::text;

impl Evaluator<'_> {
    pub(super) fn decide_named_test(&self, requirement: &Requirement, name: &str) -> Result<Decision> {
        let suites = self.suite_runs(&requirement.policy)?;
        let mut matches: Vec<&TestCase> = Vec::new();
        for suite in suites.iter() {
            matches.extend(suite.result.trusted_tests().into_iter().flat_map(|run| run.named(name)));
        }
        if let Some(case) = matches.iter().find(|case| case.outcome != CaseOutcome::Passed) {
            let summary = match &case.outcome {
                CaseOutcome::Failed(message) | CaseOutcome::NotLoaded(message) => {
                    format!("{} failed: {message}", case.id())
                }
                _ => format!("{} was skipped, which proves nothing{}", case.id(), near_names(&suites, name)),
            };
            return Ok(Decision::new(State::Failed, summary));
        }
        if let Some(broken) = suites.iter().find(|suite| suite.result.trusted_tests().is_none()) {
            let summary = format!(
                "the gate {} gave no report to go by: {}",
                broken.requirement.name(),
                broken.decision.summary
            );
            return Ok(Decision { state: State::Failed, summary, ..broken.decision.clone() });
        }
        if matches.is_empty() {
            let mut summary = format!("no test is named `{name}`{}", near_names(&suites, name));
            let mut all_cases =
                suites.iter().filter_map(|suite| suite.result.tests.as_ref()).flat_map(|run| &run.cases);
            if let Some(file) = all_cases.find(|case| matches!(case.outcome, CaseOutcome::NotLoaded(_))) {
                summary = format!("{summary}; {} did not load", file.id());
            }
            return Ok(Decision::new(State::Failed, summary));
        }
        let ids: Vec<String> = matches.iter().map(|case| case.id()).collect();
        let summary = format!("passed: {}", text::list(&ids, 5));
        let tests = Some(TestCounts { passed: ids.len(), ..TestCounts::default() });
        Ok(Decision {
            output: summary.clone(),
            exit: Some(0),
            tests,
            ..Decision::new(State::Passed, summary)
        })
    }

    /// Runs each such gate once, however many criteria ask.
    pub(super) fn suite_runs(&self, policy: &Policy) -> Result<Rc<Vec<SuiteRun>>> {
        if let Some(known) = self.suite_runs.get() {
            return Ok(known.clone());
        }
        let names: Vec<String> =
            policy.require_reporting_gates()?.iter().map(|gate| gate.name.clone()).collect();
        let scope = Scope { all_files: true, ..self.scope.clone() };
        let evaluator = Evaluator::new(self.project, &scope);
        let mut requirements = in_force(self.project, &scope, &Selection::named(&names))?;
        requirements.retain(|requirement| {
            requirement.origin() == Origin::Snapshot && requirement.command().is_some()
        });

        let mut plan = evaluator.plan_commands(&requirements)?;
        evaluator.execute(&mut plan)?;
        let mut runs = Vec::new();
        for step in plan.iter().filter(|step| names.contains(&step.requirement.condition.name)) {
            if let Action::NeedsCommand(job) = &step.action
                && let Some(result) = job.result()
            {
                runs.push(SuiteRun {
                    requirement: step.requirement.clone(),
                    files: job.files.clone(),
                    result: result.clone(),
                    decision: letter::decide_command(job),
                });
            }
        }
        Ok(self.suite_runs.get_or_init(|| Rc::new(runs)).clone())
    }
}

impl CommandResult {
    /// The report, unless it is at odds with how the command ended.
    pub(super) fn trusted_tests(&self) -> Option<&TestRun> {
        let run = self.tests.as_ref()?;
        let has_failure = run.failures().next().is_some();
        let agrees = match self.verdict {
            Verdict::Passed | Verdict::Unproven(_) => !has_failure,
            Verdict::Failed { .. } => has_failure,
            Verdict::Error { .. } | Verdict::Cancelled => false,
        };
        (agrees && self.changed.is_empty()).then_some(run)
    }
}

fn near_names(suites: &[SuiteRun], name: &str) -> String {
    let runs = suites.iter().filter_map(|suite| suite.result.tests.as_ref());
    let near: Vec<&str> = runs.flat_map(|run| run.names_near(name)).collect();
    if near.is_empty() { String::new() } else { format!("; did you mean {}", text::list(&near, 6)) }
}
