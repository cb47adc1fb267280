//! How the gates stand on a commit as far as is known, without executing anything.

use anyhow::Result;

use super::evaluator::or_error;
use super::old_tests::OldTests;
use super::plan::{Action, Step};
use super::{Evaluator, Requirement, Selection};
use crate::letter;
use crate::model::clause::Layer;
use crate::model::record::{Body, GateResult, LedgerRef, Record, RewrittenTests};
use crate::model::report::{Basis, BranchGate, Decision, GateReport, State};
use crate::model::text::shell_word;
use crate::model::trust::TrustPolicy;

const SHOWN_DETAILS: usize = 5;

/// What is known of a gate's command.
struct Recalled {
    decision: Decision,
    basis: Option<Basis>,
    rewritten: Option<RewrittenTests>,
}

impl Evaluator<'_> {
    /// `trust` tells which records are signed. Those that are not count too, as said.
    pub fn recall(&self, requirements: &[Requirement], trust: &TrustPolicy) -> Result<Vec<BranchGate>> {
        let records = self.project.ledger.records(LedgerRef::Evidence, self.scope.snapshot.tree)?;
        let mut gates = Vec::new();
        for mut step in self.plan(requirements)? {
            let recalled = match &step.action {
                Action::Decided(decision) => Recalled::of(decision.clone()),
                Action::Skipped(_) => Recalled::of(Decision::new(State::Skipped, "no target changed")),
                Action::NeedsPerson => Recalled::of(or_error(self.decide_assent(step.requirement, false))),
                Action::NeedsCommand(_) | Action::NeedsMessages(_) | Action::NeedsTest(_) => {
                    match self.recorded(&step, &records, trust) {
                        Some(recalled) => recalled,
                        None => self.cached(&mut step)?,
                    }
                }
            };
            let report = self.report(&step, recalled.decision);
            let mut gate = branch_gate(step.requirement, &report);
            gate.rewritten = recalled.rewritten;
            if gate.layer != Layer::Letter || gate.state == State::Overruled {
                gate.basis = self.basis_of_answers(&report, trust)?;
            } else if recalled.basis.is_some() {
                gate.basis = recalled.basis;
            }
            gates.push(gate);
        }
        Ok(gates)
    }

    /// This clone's own result comes first, then a signed one. Of equal ones, the latest.
    fn recorded(&self, step: &Step, records: &[Record], trust: &TrustPolicy) -> Option<Recalled> {
        let requirement = step.requirement;
        let takes_base = requirement.tests().is_some()
            || requirement.command().is_some_and(|command| command.script.takes_base());
        let is_about_this = |result: &GateResult| {
            let has_same_input = if requirement.is_message_gate() {
                Some(result.commit) == self.scope.snapshot.commit()
            } else {
                Some(result.files_digest) == step.files_digest
            };
            result.definition == requirement.condition.digest
                && has_same_input
                && (!takes_base || result.base == self.scope.base)
        };
        let own = self.project.kept.results_on(self.scope.snapshot.tree);
        let results = records.iter().filter_map(|record| match &record.body {
            Body::Result(result) if is_about_this(result) => {
                Some((result, Basis::of(record, Layer::Letter, trust, own.contains(&record.id))))
            }
            _ => None,
        });
        let (result, basis) = results.max_by_key(|(_, basis)| basis.weight())?;
        Some(Recalled {
            decision: Decision::holds_if(result.passed, ""),
            basis: Some(basis),
            rewritten: result.rewritten.clone(),
        })
    }

    /// A check of the worktree or the index leaves no record, but the cache knows of it.
    fn cached(&self, step: &mut Step) -> Result<Recalled> {
        let requirement = step.requirement;
        let unchecked = |why: &str| {
            let summary = format!("{why}. To run it: {}", self.command_to_decide(requirement));
            Ok(Recalled::of(Decision::new(State::Pending, summary)))
        };
        let Action::NeedsCommand(job) = &mut step.action else {
            return unchecked("it has not run on these commits");
        };
        self.command_cache()?.look_up(job, self.scope.snapshot.tree)?;
        if job.result().is_none() && job.command.script.takes_files() {
            return unchecked(
                "it has not run on the present version of all the files that the branch changes",
            );
        }
        if job.result().is_none() {
            return unchecked("it has not run on this commit");
        }
        let decision = Decision { summary: String::new(), ..letter::decide_command(job) };
        Ok(match self.recall_old_tests(requirement)? {
            OldTests::NotRun => return unchecked("it passed, but the old tests have not run on this commit"),
            OldTests::Pass => Recalled::of(decision),
            OldTests::Fail(rewritten) => {
                Recalled { rewritten: Some(rewritten.shared()), ..Recalled::of(decision) }
            }
        })
    }

    fn command_to_decide(&self, requirement: &Requirement) -> String {
        let command = format!(
            "git anchors check{} --gate {}",
            self.scope.snapshot.rev_flag(),
            shell_word(requirement.name())
        );
        let stages = requirement.gate().map_or_default(|in_force| in_force.gate.stages.clone());
        match stages.first() {
            Some(stage) if !stages.iter().any(|stage| Selection::OF_CHECK.contains(stage)) => {
                format!("{command} --stage {stage}")
            }
            _ => command,
        }
    }

    /// Of the assents or verdicts that a decision rests on, the one that is trusted least.
    fn basis_of_answers(&self, report: &GateReport, trust: &TrustPolicy) -> Result<Option<Basis>> {
        let mut bases = Vec::new();
        for subject in &report.decision.subjects {
            let records = self.project.ledger.records(LedgerRef::Evidence, *subject)?;
            let mut answers = records.iter().filter_map(|record| match &record.body {
                Body::Assent(_) => Some(Basis::of(record, Layer::Assent, trust, false)),
                Body::Verdict(verdict) if verdict.gate == report.name => {
                    Some(Basis::of(record, Layer::Judgment, trust, false))
                }
                _ => None,
            });
            bases.extend(answers.next_back());
        }
        Ok(bases.into_iter().min_by_key(Basis::weight))
    }
}

impl Recalled {
    fn of(decision: Decision) -> Self {
        Self { decision, basis: None, rewritten: None }
    }
}

/// A gate that was decided here, as a branch's report has it.
pub fn branch_gate(requirement: &Requirement, report: &GateReport) -> BranchGate {
    let decision = &report.decision;
    let basis = match (&decision.signed_by, decision.state) {
        (Some(signer), _) => Some(Basis::Signed(signer.clone())),
        (None, State::Passed | State::Failed) => Some(Basis::Executed),
        (None, _) => None,
    };
    let mut summary = decision.summary.clone();
    if decision.fails_on_base {
        summary += ", and it fails on the base too";
    }
    BranchGate {
        name: report.name.clone(),
        layer: report.layer,
        state: decision.state,
        blocks: report.blocks,
        summary,
        run: requirement.command().map(|command| command.script.text().to_owned()),
        basis,
        rewritten: decision.rewritten.as_ref().map(|rewritten| rewritten.shared()),
        details: decision.details.iter().take(SHOWN_DETAILS).map(ToString::to_string).collect(),
    }
}
