//! Showing a failure while other commands still run, and stopping them if that was asked for.

use std::cell::RefCell;
use std::ops::ControlFlow;

use super::plan::{Action, Step};
use super::{Evaluator, Requirement};
use crate::exec::Job;
use crate::letter;
use crate::model::refusal::Exit;
use crate::model::report::{Decision, GateReport, Occasion, Shown, State};

pub(super) struct EarlyFailures<'a> {
    evaluator: &'a Evaluator<'a>,
    requirements: &'a [Requirement],
    shown: RefCell<Vec<GateReport>>,
}

impl<'a> EarlyFailures<'a> {
    pub fn new(evaluator: &'a Evaluator<'a>, requirements: &'a [Requirement]) -> Self {
        Self { evaluator, requirements, shown: RefCell::default() }
    }

    /// Shows what has failed before any command starts, if there is a command to wait for.
    pub fn show_decided(&self, plan: &[Step]) -> ControlFlow<()> {
        if !plan.iter().any(|step| matches!(step.action, Action::NeedsCommand(_))) {
            return ControlFlow::Continue(());
        }
        for step in plan {
            if let Action::Decided(decision) = &step.action
                && decision.state == State::Failed
            {
                self.on_failure(step.requirement, decision.clone(), true)?;
            }
        }
        ControlFlow::Continue(())
    }

    /// Marks what need not be shown again. A command that was stopped blocks only if nothing else does.
    pub fn amend(&self, plan: &[Step], reports: &mut [GateReport]) {
        let was_stopped =
            |step: &Step| matches!(&step.action, Action::NeedsCommand(job) if job.is_cancelled());
        let has_failure =
            plan.iter().zip(&*reports).any(|(step, report)| report.blocks && !was_stopped(step));
        for (step, report) in plan.iter().zip(reports) {
            if was_stopped(step) && has_failure {
                report.decision = Decision::new(State::Skipped, "stopped at the first failure");
                report.blocks = false;
            }
            if let Some(early) =
                self.shown.borrow().iter().rfind(|early| early.definition == report.definition)
            {
                report.shown = Shown::of(&report.decision, &early.decision);
            }
        }
    }

    fn on_failure(&self, requirement: &Requirement, decision: Decision, is_awaited: bool) -> ControlFlow<()> {
        let evaluator = self.evaluator;
        if evaluator.occasion.is_none() {
            return ControlFlow::Continue(());
        }
        let step = Step { requirement, action: Action::Decided(decision.clone()), files_digest: None };
        let report = evaluator.report(&step, decision);
        if !report.blocks {
            return ControlFlow::Continue(());
        }
        let name_width =
            self.requirements.iter().map(|other| other.name().chars().count()).max().unwrap_or(0);
        let mut shown = self.shown.borrow_mut();
        let heading = if shown.is_empty() { evaluator.scope.heading.as_deref() } else { None };
        if is_awaited && evaluator.project.console.show_failure(heading, &report, name_width) {
            shown.push(report);
        }
        if evaluator.scope.fail_fast { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    pub fn on_job_end(&self, job: &Job, is_last: bool) -> ControlFlow<()> {
        let decision = letter::decide_command(job);
        let is_its_own = |requirement: &&Requirement| {
            requirement.command().is_some_and(|own| std::ptr::eq(own, job.command))
        };
        let Some(requirement) = self.requirements.iter().find(is_its_own) else {
            return ControlFlow::Continue(());
        };
        if decision.state.exit() == Exit::Yes {
            return ControlFlow::Continue(());
        }
        // At a push, what failed is then tried on the base, which takes as long again.
        let is_tried_again = matches!(self.evaluator.occasion, Some(Occasion::Push | Occasion::Verify));
        self.on_failure(requirement, decision, !is_last || is_tried_again)
    }
}
