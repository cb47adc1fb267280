//! Getting the verdicts that gates lack. The only way from a check to a model.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;

use super::{Evaluator, Requirement, Scope, background};
use crate::judgment::{self, Case, Judge, JudgePrompt, JudgeResult};
use crate::ledger::Draft;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::policy::Policy;
use crate::model::record::{Body, LedgerRef, Note, Tag, Verdict};
use crate::model::refusal::Kind;
use crate::model::report::{CaseReport, Decision, DryRunReport, JudgeReport, PlannedCall, State};
use crate::model::run::Run;
use crate::model::{finding, text};
use crate::project::Project;

/// Something to judge, and how it stands so far.
struct CaseState {
    case: Case,
    decision: Decision,
}

impl CaseState {
    fn into_report(self) -> CaseReport {
        let Self { case, decision } = self;
        CaseReport { gate: case.gate, path: case.target, paths: case.paths, decision }
    }
}

/// One call to make to the judge.
struct PendingCall {
    /// Which of the session's cases it asks about.
    case_index: usize,
    prompt: JudgePrompt,
}

pub struct JudgeOutcome {
    pub report: JudgeReport,
    /// The records of the verdicts that the judge gave in this session.
    pub verdict_ids: Vec<Digest>,
}

/// Judgment requirements, and what they are to be judged on.
pub struct JudgeSession<'a> {
    pub project: &'a Project,
    pub scope: &'a Scope,
    pub requirements: &'a [Requirement],
    /// Only the targets within these, unless empty.
    pub paths: &'a [RepoPath],
    /// The run that pays, and whose plan and trail the judge reads.
    pub run: Option<&'a Run>,
    /// Take nothing that would execute the snapshot's code.
    pub runs_no_code: bool,
}

impl JudgeSession<'_> {
    /// Asks `policy`'s judge for the verdicts that are missing.
    pub fn judge(&self, policy: &Policy) -> Result<JudgeOutcome> {
        let project = self.project;
        project.places.work_on(self.scope.snapshot);
        // Two processes must neither pay for the same verdict nor each spend the whole budget.
        let _lock = project
            .ledger
            .wait_for_others(|| project.repo.store().lock("judge.lock", Duration::from_hours(1)))?;
        let judge = self.open_judge(policy)?;
        let mut states = self.case_states()?;
        let calls = self.plan_calls(&mut states)?;
        if !calls.is_empty() {
            judge.require_ready()?;
        }

        let prompts: Vec<_> =
            calls.iter().map(|call| (states[call.case_index].case.label(), call.prompt.clone())).collect();
        let mut report = JudgeReport { all_files: self.scope.all_files, ..JudgeReport::default() };
        let mut verdict_ids = Vec::new();
        let mut cost = 0.0;
        judge.ask_all(&prompts, &*project.console, |index, result| {
            report.calls += usize::from(result.usage.is_some());
            cost += result.cost;

            let call = &calls[index];
            let case = &states[call.case_index].case;
            let decision = self.record_result(&judge, case, &call.prompt, result, &mut verdict_ids)?;

            // One call answers for all the cases that ask the same about the same content.
            let answered = (case.subject, case.key);
            for state in &mut states {
                if (state.case.subject, state.case.key) == answered && state.case.faults.is_empty() {
                    state.decision = decision.clone();
                }
            }
            Ok(())
        })?;

        if judge.settings.price.is_some() {
            report.cost = Some(cost);
        }
        report.verdicts = states.into_iter().map(CaseState::into_report).collect();
        Ok(JudgeOutcome { report, verdict_ids })
    }

    /// Writes a call's verdict and cost to the ledger, and adds the verdict's id to `verdict_ids`.
    fn record_result(
        &self,
        judge: &Judge,
        case: &Case,
        prompt: &JudgePrompt,
        result: JudgeResult,
        verdict_ids: &mut Vec<Digest>,
    ) -> Result<Decision> {
        let verdict = result.verdict(case, prompt, self.head());
        let mut drafts = Vec::new();
        if let Some(verdict) = &verdict {
            drafts.push(Draft::on(LedgerRef::Evidence, case.subject, Body::Verdict(verdict.clone())));
        }
        if let Some(spend) = result.spend(self.run.map(|run| run.id)) {
            drafts.push(Draft::on(LedgerRef::Evidence, case.subject, Body::Spend(spend)));
        }
        let records = self.project.ledger.append(&judge.settings.actor(), drafts)?;

        let (Some(verdict), Some(record)) = (verdict, records.first()) else {
            return Ok(Decision::new(State::Error, result.answers.err().unwrap_or_default()));
        };
        verdict_ids.push(record.id);
        Ok(judgment::decision_of(record, &verdict, case))
    }

    pub fn dry_run(&self, policy: &Policy) -> Result<DryRunReport> {
        let judge = self.open_judge(policy)?;
        let destination = judge.destination();
        let mut states = self.case_states()?;

        let mut calls = Vec::new();
        let mut likely_cost = 0.0;
        let mut max_cost = 0.0;
        for PendingCall { case_index, prompt } in self.plan_calls(&mut states)? {
            if let Some(cost) = judge.estimate(&prompt) {
                likely_cost += cost.likely;
                // A reply that is no verdict is asked for once more.
                max_cost += 2.0 * cost.max;
            }
            let case = &states[case_index].case;
            calls.push(PlannedCall {
                gate: case.gate.clone(),
                path: case.target.clone(),
                to: destination.address.clone(),
                sends_key: destination.sends_key,
                system: prompt.system(),
                prompt: prompt.prompt(),
                likely_tokens: prompt.input_tokens().likely,
            });
        }

        let has_price = judge.settings.price.is_some();
        Ok(DryRunReport {
            calls,
            likely_cost: has_price.then_some(likely_cost),
            most_cost: has_price.then_some(max_cost),
        })
    }

    /// Records a verdict from someone other than the judge.
    pub fn record_verdict(&self, passed: bool, reason: &str) -> Result<JudgeReport> {
        let reason = text::required(reason, "--reason")?;
        let states = self.case_states()?;
        if states.is_empty() {
            return Err(Kind::NotATarget
                .because("the gate has nothing to judge there")
                .suggest("name one of its targets; `git anchors map` lists them")
                .into());
        }

        let findings = if passed { Vec::new() } else { finding::parse(&reason)? };
        let mut drafts = Vec::new();
        for CaseState { case, .. } in &states {
            let mut findings = findings.clone();
            for finding in &mut findings {
                finding.path = self.paths.first().filter(|path| case.paths.contains(path)).cloned();
            }
            let verdict = Verdict {
                passed,
                manual: true,
                findings,
                reason: Some(reason.clone()),
                ..case.blank_verdict(self.head())
            };
            drafts.push(Draft::on(LedgerRef::Evidence, case.subject, Body::Verdict(verdict)));
        }
        self.project.ledger.append(&self.project.author(), drafts)?;

        let verdicts = self.case_states()?.into_iter().map(CaseState::into_report).collect();
        Ok(JudgeReport { verdicts, ..JudgeReport::default() })
    }

    fn head(&self) -> Option<Oid> {
        self.scope.heads.first().copied()
    }

    fn open_judge(&self, policy: &Policy) -> Result<Judge> {
        let judge = Judge::new(&self.project.repo, policy, self.spent_so_far()?)?;
        let model = judge.settings.model();
        if self.is_work_of(model) {
            return Err(Kind::InvalidJudge
                .because(format!("`{model}` did the work, so it cannot judge it"))
                .suggest("give the policy's `judge` another model")
                .into());
        }
        Ok(judge)
    }

    /// What earlier calls have cost the run.
    fn spent_so_far(&self) -> Result<f64> {
        let Some(run) = self.run else { return Ok(0.0) };
        let notes = self.project.ledger.tagged(LedgerRef::Evidence, Tag::SpentOn(run.id))?;

        let mut spent = 0.0;
        for record in notes.iter().flat_map(Note::records) {
            if let Body::Spend(spend) = record.fact.body
                && spend.run_id == Some(run.id)
            {
                spent += f64::from(u32::try_from(spend.micros).unwrap_or(u32::MAX)) / 1e6;
            }
        }
        Ok(spent)
    }

    fn is_work_of(&self, model: &str) -> bool {
        if let Some(run) = self.run {
            return run.is_held_by_model(model);
        }
        self.project.agent_model().is_some_and(|agent| agent.runs_on(model))
            || self.project.author().runs_on(model)
    }

    fn case_states(&self) -> Result<Vec<CaseState>> {
        let evaluator = Evaluator::new(self.project, self.scope);
        let mut cases = Vec::new();
        for requirement in self.requirements {
            // A gate whose change or removal was accepted needs no verdict.
            if let Some(judgment) = requirement.condition.clause.judgment()
                && matches!(evaluator.accepted_change(requirement), Ok(None))
            {
                cases.extend(evaluator.cases(requirement, judgment)?);
            }
        }

        let mut states = Vec::new();
        for case in cases {
            if case.paths.iter().any(|path| path.is_selected_by(self.paths)) {
                states.push(CaseState { decision: evaluator.standing(&case)?, case });
            }
        }
        Ok(states)
    }

    /// The calls for the pending cases. Equal content is sent once. A case that cannot be sent becomes an error.
    fn plan_calls(&self, states: &mut [CaseState]) -> Result<Vec<PendingCall>> {
        let without_results = Vec::from_iter(self.run.map(background::plan));
        let mut with_results = without_results.clone();
        if states.iter().any(|state| state.decision.state == State::Pending && state.case.needs_results) {
            with_results.push(background::results(self.project, self.scope, self.run, self.runs_no_code)?);
        }
        let mut with_intent = without_results.clone();
        if states.iter().any(|state| state.decision.state == State::Pending && state.case.target.is_none()) {
            with_intent.extend(background::intent(self.project, self.scope, self.run)?);
        }

        let mut calls = Vec::new();
        let mut asked = HashSet::new();
        for (case_index, CaseState { case, decision }) in states.iter_mut().enumerate() {
            if decision.state != State::Pending {
                continue;
            }
            let background = match (case.needs_results, &case.target) {
                (true, _) => &with_results,
                (false, None) => &with_intent,
                (false, Some(_)) => &without_results,
            };
            match case.brief(&self.project.repo, background)? {
                Ok(prompt) if asked.insert((case.subject, case.key)) => {
                    calls.push(PendingCall { case_index, prompt });
                }
                Ok(_) => {}
                Err(reason) => *decision = Decision::new(State::Error, reason),
            }
        }
        Ok(calls)
    }
}
