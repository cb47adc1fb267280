//! Getting the verdicts that gates lack. The only way from a check to a model.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;

use super::{Evaluator, Requirement, Scope, background};
use crate::judgment::{self, Case, Judge, JudgePrompt, Section};
use crate::ledger::Draft;
use crate::model::id::Digest;
use crate::model::path::RepoPath;
use crate::model::policy::Policy;
use crate::model::record::{Body, FindingText, LedgerRef, Note, Tag, Verdict};
use crate::model::refusal::Kind;
use crate::model::report::{CaseReport, Decision, DryRunReport, JudgeReport, PlannedCall, State};
use crate::model::run::Run;
use crate::model::{finding, text};
use crate::project::Project;

type LabelledPrompt = (String, JudgePrompt);

/// Judgment gates, and what they are to be judged on.
pub struct JudgeSession<'a> {
    pub project: &'a Project,
    pub scope: &'a Scope,
    pub gates: &'a [Requirement],
    /// Only the targets within these, unless empty.
    pub paths: &'a [RepoPath],
    /// The run that pays, and whose plan and trail the judge reads.
    pub run: Option<&'a Run>,
    /// Take nothing that would execute the snapshot's code.
    pub runs_no_code: bool,
}

impl JudgeSession<'_> {
    /// Asks `policy`'s judge. Also returns the ids of the verdicts that it gave.
    pub fn judge(&self, policy: &Policy) -> Result<(JudgeReport, Vec<Digest>)> {
        let project = self.project;
        // Two processes must neither pay for the same verdict nor each spend the whole budget.
        let _only_judge = project
            .ledger
            .wait_for_others(|| project.repo.store().lock("judge.lock", Duration::from_hours(1)))?;
        let judge = self.open(policy)?;
        let (cases, mut decisions) = self.cases()?;
        let (places, briefs) = self.briefs(&cases, &mut decisions)?;
        if !briefs.is_empty() {
            judge.require_ready()?;
        }
        let (mut report, mut own, mut cost) = (JudgeReport::default(), Vec::new(), 0.0);
        judge.ask_all(&briefs, &*project.console, |at, judged| {
            let case = &cases[places[at]];
            let verdict = judged.verdict(case, &briefs[at].1, self.scope.heads.first().copied());
            let bodies = verdict
                .clone()
                .map(Body::Verdict)
                .into_iter()
                .chain(judged.spend(self.run.map(|run| run.id)).map(Body::Spend));
            let records = project.ledger.append(
                &judge.settings.actor(),
                bodies.map(|body| Draft::on(LedgerRef::Evidence, case.subject, body)).collect(),
                &[],
            )?;
            let decision = match verdict.zip(records.first()) {
                Some((verdict, record)) => {
                    own.push(record.id);
                    judgment::decision_of(record, &verdict, case)
                }
                None => Decision::new(State::Error, judged.answers.err().unwrap_or_default()),
            };
            let is_same = |other: &Case| {
                (other.subject, other.key) == (case.subject, case.key) && other.faults.is_empty()
            };
            cases
                .iter()
                .zip(&mut decisions)
                .filter(|(other, _)| is_same(other))
                .for_each(|(_, slot)| *slot = decision.clone());
            report.calls += usize::from(judged.usage.is_some());
            cost += judged.cost;
            Ok(())
        })?;
        report.cost = judge.settings.price.map(|_| cost);
        report.all_files = self.scope.all_files;
        report.verdicts = reports(cases, decisions);
        Ok((report, own))
    }

    pub fn dry_run(&self, policy: &Policy) -> Result<DryRunReport> {
        let judge = self.open(policy)?;
        let (cases, mut decisions) = self.cases()?;
        let (places, briefs) = self.briefs(&cases, &mut decisions)?;
        let total = |part: fn((f64, f64)) -> f64| {
            judge.settings.price.map(|_| {
                briefs.iter().filter_map(|(_, brief)| judge.estimate(brief)).map(part).fold(0.0, |a, b| a + b)
            })
        };
        let (to, sends_key) = judge.destination();
        let call = |(at, (_, brief)): (&usize, &(String, JudgePrompt))| PlannedCall {
            gate: cases[*at].gate.clone(),
            path: cases[*at].target.clone(),
            to: to.clone(),
            sends_key,
            system: brief.system(),
            prompt: brief.prompt(),
            likely_tokens: brief.input_tokens().0,
        };
        Ok(DryRunReport {
            calls: places.iter().zip(&briefs).map(call).collect(),
            likely_cost: total(|cost| cost.0),
            most_cost: total(|cost| cost.1),
        })
    }

    /// Records a verdict from someone other than the judge.
    pub fn record_verdict(&self, passed: bool, reason: &str) -> Result<JudgeReport> {
        let reason = text::required(reason, "--reason")?;
        let (cases, _) = self.cases()?;
        if cases.is_empty() {
            return Err(Kind::NotATarget
                .because("the gate has nothing to judge there")
                .suggest("name one of its targets; `git anchors map` lists them")
                .into());
        }
        let findings = if passed { Vec::new() } else { finding::parse(&reason)? };
        let verdict = |case: &Case| {
            let findings = findings.iter().map(|found| FindingText {
                path: self.paths.first().filter(|it| case.paths.contains(it)).cloned(),
                ..found.clone()
            });
            Verdict {
                passed,
                manual: true,
                findings: findings.collect(),
                reason: Some(reason.clone()),
                ..case.blank_verdict(self.scope.heads.first().copied())
            }
        };
        let drafts = cases
            .iter()
            .map(|case| Draft::on(LedgerRef::Evidence, case.subject, Body::Verdict(verdict(case))));
        self.project.ledger.append(&self.project.author(), drafts.collect(), &[])?;
        let (cases, decisions) = self.cases()?;
        Ok(JudgeReport { verdicts: reports(cases, decisions), ..JudgeReport::default() })
    }

    fn open(&self, policy: &Policy) -> Result<Judge> {
        let project = self.project;
        let notes = self
            .run
            .map(|run| project.ledger.tagged(LedgerRef::Evidence, Tag::SpentOn(run.id)))
            .transpose()?
            .unwrap_or_default();
        let spends = notes.iter().flat_map(Note::records).filter_map(|record| match record.fact.body {
            Body::Spend(spend) if spend.run_id == self.run.map(|run| run.id) => {
                Some(f64::from(u32::try_from(spend.micros).unwrap_or(u32::MAX)) / 1e6)
            }
            _ => None,
        });
        let judge = Judge::new(&project.repo, policy, spends.sum())?;
        let model = judge.settings.model();
        let mut workers =
            project.agent_model().into_iter().chain([project.author()]).filter(|_| self.run.is_none());
        if self.run.is_some_and(|run| run.is_held_by_model(model))
            || workers.any(|worker| worker.runs_on(model))
        {
            return Err(Kind::InvalidJudge
                .because(format!("`{model}` did the work, so it cannot judge it"))
                .suggest("give the policy's `judge` another model")
                .into());
        }
        Ok(judge)
    }

    /// Each case, and how it stands now.
    fn cases(&self) -> Result<(Vec<Case>, Vec<Decision>)> {
        let evaluator = Evaluator::new(self.project, self.scope);
        let mut cases = Vec::new();
        for gate in self.gates {
            if let Some(judgment) = gate
                .condition
                .clause
                .judgment()
                .filter(|_| matches!(evaluator.accepted_change(gate), Ok(None)))
            {
                cases.extend(evaluator.cases(gate, judgment)?);
            }
        }
        cases.retain(|case| case.paths.iter().any(|path| path.is_selected_by(self.paths)));
        let decisions = cases.iter().map(|case| evaluator.standing(case)).collect::<Result<_>>()?;
        Ok((cases, decisions))
    }

    /// What to send for the pending cases, and their places. Equal content is sent once.
    fn briefs(
        &self,
        cases: &[Case],
        decisions: &mut [Decision],
    ) -> Result<(Vec<usize>, Vec<LabelledPrompt>)> {
        let pending: Vec<usize> =
            (0..cases.len()).filter(|at| decisions[*at].state == State::Pending).collect();
        let about_run: Vec<Section> = self.run.iter().map(|run| background::plan(run)).collect();
        let mut with_results = about_run.clone();
        if pending.iter().any(|at| cases[*at].needs_results) {
            with_results.push(background::results(self)?);
        }
        let (mut places, mut briefs, mut asked) = (Vec::new(), Vec::new(), HashSet::new());
        for at in pending {
            let case = &cases[at];
            match case
                .brief(&self.project.repo, if case.needs_results { &with_results } else { &about_run })?
            {
                Err(why) => decisions[at] = Decision::new(State::Error, why),
                Ok(brief) if asked.insert((case.subject, case.key)) => {
                    places.push(at);
                    briefs.push((case.label(), brief));
                }
                Ok(_) => {}
            }
        }
        Ok((places, briefs))
    }
}

fn reports(cases: Vec<Case>, decisions: Vec<Decision>) -> Vec<CaseReport> {
    cases
        .into_iter()
        .zip(decisions)
        .map(|(case, decision)| CaseReport {
            gate: case.gate,
            path: case.target,
            paths: case.paths,
            decision,
        })
        .collect()
}
