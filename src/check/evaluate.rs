//! From requirements to their reports: plan, execute, record, report.

use super::early_failures::EarlyFailures;
use super::evaluator::or_error;
use super::plan::{Action, Step};
use super::requirement::Owner;
use super::{Evaluator, Requirement};
use crate::exec::{Executor, Job, Verdict, Watcher};
use crate::letter;
use crate::model::clause::Layer;
use crate::model::id::Digest;
use crate::model::refusal::Exit;
use crate::model::report::{Decision, GateReport, Occasion, Shown, State};
use crate::model::text;
use anyhow::Result;

impl Evaluator<'_> {
    /// One report for each requirement, in their order.
    pub fn evaluate(&self, requirements: &[Requirement]) -> Result<Vec<GateReport>> {
        let mut plan = self.plan(requirements)?;
        let early = EarlyFailures::new(self, requirements);
        if early.show_decided(&plan).is_break() {
            plan.iter_mut().filter_map(Step::job_mut).for_each(Job::cancel);
        }
        self.execute_watched(&mut plan, Some(&|job, is_last| early.on_job_end(job, is_last)))?;

        let reports: Vec<Option<GateReport>> =
            plan.iter().map(|step| self.report_without_asking(step)).collect();
        // People are asked last, and only if nothing else blocks, so that no answer is wasted.
        let may_ask = reports.iter().flatten().all(|report| !report.blocks)
            || self.scope.asking.is_some_and(|asking| asking.occasion == "action");
        let ask = |step: &Step| self.report(step, or_error(self.decide_assent(step.requirement, may_ask)));
        let mut reports: Vec<GateReport> =
            plan.iter().zip(reports).map(|(step, report)| report.unwrap_or_else(|| ask(step))).collect();
        early.amend(&plan, &mut reports);
        Ok(reports)
    }

    /// Runs the plan's commands that have no cached pass, and records what came of them.
    pub(super) fn execute(&self, plan: &mut [Step]) -> Result<()> {
        self.execute_watched(plan, None)
    }

    fn execute_watched(&self, plan: &mut [Step], watcher: Option<Watcher>) -> Result<()> {
        if !plan.iter().any(|step| matches!(step.action, Action::NeedsCommand(_))) {
            return Ok(());
        }
        let mut cache = self.command_cache()?;
        let mut jobs: Vec<_> = plan.iter_mut().filter_map(Step::job_mut).collect();
        for job in &mut jobs {
            cache.look_up(job, self.scope.snapshot.tree)?;
        }
        Executor { watcher, ..self.executor()? }.execute(&mut jobs)?;
        for job in jobs.into_iter().filter(|job| !job.is_cancelled()) {
            cache.record(job, self.scope.snapshot.tree)?;
        }
        Ok(())
    }

    /// `None` for what needs a person.
    fn report_without_asking(&self, step: &Step) -> Option<GateReport> {
        let decision = match &step.action {
            Action::Decided(decision) => decision.clone(),
            Action::Skipped(job) => {
                if let Some(result) =
                    job.result().filter(|result| matches!(result.verdict, Verdict::Failed { .. }))
                {
                    let name = job.name;
                    let summary = result.verdict.summary(job.command.exit);
                    let output = text::tail(&result.output, 20);
                    self.project.console.notice(&format!("{name} ran in the kept copy for a gate that waits for it, and failed: {summary}\n{output}"));
                }
                Decision::new(State::Skipped, "no target changed")
            }
            Action::NeedsCommand(job) => letter::decide_command(job),
            Action::NeedsTest(name) => or_error(self.decide_named_test(step.requirement, name)),
            Action::NeedsMessages(messages) => or_error(self.decide_messages(step.requirement, messages)),
            Action::NeedsPerson => return None,
        };
        let mut decision = or_error(self.put_to_trial(step, decision));
        match self.occasion {
            None => {}
            Some(Occasion::Commit) => decision = or_error(self.require_program(step.requirement, decision)),
            Some(_) => decision = or_error(self.try_older_files(step, decision)),
        }
        // Only here does nobody have an overrule at hand.
        if matches!(self.occasion, Some(Occasion::Push | Occasion::Verify)) && decision.state == State::Failed
        {
            decision.fails_on_base = !decision.only_warns && self.fails_on_base(step).unwrap_or(false);
        }
        if matches!(decision.state, State::Failed | State::Error)
            && decision.rewritten.is_none()
            && !decision.only_warns
        {
            decision = or_error(self.excuse(step, decision, &self.earlier_trees));
        }
        Some(self.report(step, decision))
    }

    /// Some passes count only once their command has run on other content too.
    fn put_to_trial(&self, step: &Step, decision: Decision) -> Result<Decision> {
        let requirement = step.requirement;
        let result = match &step.action {
            Action::NeedsCommand(job) => job.result(),
            _ => None,
        };
        match (&requirement.owner, result) {
            _ if decision.state != State::Passed => Ok(decision),
            (Owner::Gate(_), Some(result)) if self.runs_old_tests => {
                self.compare_with_old_tests(requirement, decision, result)
            }
            (&Owner::Proof { since: Some(start), fails_before: true }, _) => {
                let in_copy = result.is_some_and(|result| result.ran_in_copy);
                self.require_failure_before(requirement, start, decision, in_copy)
            }
            _ => Ok(decision),
        }
    }

    pub(super) fn report(&self, step: &Step, mut decision: Decision) -> GateReport {
        let requirement = step.requirement;
        if decision.state.exit() != Exit::Yes && requirement.gate().is_some() && !decision.only_warns {
            decision = or_error(self.apply_overrule(requirement, decision));
        }
        let layer = requirement.condition.layer();
        let only_warns = decision.only_warns
            || (layer == Layer::Judgment && decision.state == State::Pending && self.scope.trust.is_local());
        GateReport {
            name: requirement.name().to_owned(),
            layer,
            blocks: requirement.is_blocking() && !only_warns && decision.state.exit() != Exit::Yes,
            decision,
            from: requirement.origin(),
            definition: requirement.condition.digest,
            shown: Shown::NotYet,
            files_digest: step.files_digest.unwrap_or_else(|| Digest::of(&())),
        }
    }
}
