//! The one evaluator of clauses, for gates and criteria alike.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result};

use super::in_force::brought_in;
use super::{InForce, Scope};
use crate::model::clause::{Clause, ContentRule, Judgment, Layer};
use crate::model::content::Change;
use crate::model::id::{Digest, Oid};
use crate::model::refusal::{Exit, Refusal};
use crate::model::report::{Decision, GateReport, Origin, State};
use crate::project::Project;
use crate::{judgment, letter};

pub struct Evaluator<'a> {
    pub(super) project: &'a Project,
    pub(super) scope: &'a Scope,
    /// The snapshot's differences from each tree that was asked about.
    diffs: RefCell<HashMap<Oid, Rc<Vec<Change>>>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(project: &'a Project, scope: &'a Scope) -> Self {
        Self { project, scope, diffs: RefCell::default() }
    }

    /// People are asked last, and only if nothing else blocks, so that no answer is wasted.
    pub fn evaluate(&self, gates: &[InForce]) -> Result<Vec<GateReport>> {
        let mut decisions: Vec<Option<Decision>> =
            gates.iter().map(|gate| or_error(self.decide_at_once(gate).transpose()?).into()).collect();
        let files_digest = self.run_commands(gates, &mut decisions)?;
        let mut reports: Vec<Option<GateReport>> = Vec::new();
        for ((gate, decision), files_digest) in gates.iter().zip(decisions).zip(files_digest) {
            reports.push(decision.map(|decision| self.report(gate, decision, files_digest)));
        }
        let may_ask = reports.iter().flatten().all(|report| !report.blocks)
            || self.scope.asking.is_some_and(|it| it.occasion == "action");
        let ask = |gate| self.report(gate, or_error(self.decide_assent(gate, may_ask)), Digest::of(&()));
        Ok(gates.iter().zip(reports).map(|(gate, report)| report.unwrap_or_else(|| ask(gate))).collect())
    }

    /// `None` for what takes a command or a person.
    fn decide_at_once(&self, gate: &InForce) -> Result<Option<Decision>> {
        if let Some(accepted) = self.accepted_change(gate)? {
            return Ok(Some(accepted));
        }
        let has_targets =
            gate.paths.is_some() || gate.command().is_some_and(|command| command.script.takes_files());
        let may_skip = has_targets && gate.origin != Origin::Run && !self.scope.all_files;
        Ok(match &gate.clause {
            Some(Clause::Judgment(judgment)) => Some(self.decide_judgment(gate, judgment)?),
            Some(Clause::Assent(_)) => None,
            _ if may_skip && !self.concerns(gate)? => {
                Some(Decision::new(State::Skipped, "no target changed"))
            }
            Some(Clause::Content(form)) => Some(self.decide_content(gate, form)?),
            Some(Clause::ClosedRun) => Some(self.decide_closed_run()?),
            Some(Clause::Run(_)) | None => None,
        })
    }

    fn decide_content(&self, gate: &InForce, form: &ContentRule) -> Result<Decision> {
        let Scope { snapshot, fresh, .. } = *self.scope;
        let mut changes = if form.needs_base() { self.target_changes(gate)? } else { Vec::new() };
        if gate.is_new && !changes.is_empty() {
            // What differs from the gate's start only because upstream moved is not the change's doing.
            let since_start = self.diff(brought_in(self.project, self.scope, gate)?)?;
            changes = also_in(&since_start, &changes);
        }
        letter::decide(
            form,
            letter::Facts {
                repo: &self.project.repo,
                condition: &gate.condition().context("no clause")?,
                tree: snapshot.tree,
                changes,
                fresh,
            },
        )
    }

    fn decide_judgment(&self, gate: &InForce, judgment: &Judgment) -> Result<Decision> {
        let cases = self.cases(gate, judgment)?;
        let decisions = cases.iter().map(|case| self.standing(case)).collect::<Result<_>>()?;
        let decision = judgment::combine(&cases, decisions);
        Ok(match (decision.state, self.scope.trust.is_local()) {
            (State::Pending, true) => decision
                .with_next(format!("Ask the judge: git anchors judge{}", self.scope.snapshot.rev_flag())),
            (State::Pending, false) => decision.with_next(
                "Ask the judge here with `verify --judge`, or sync a verdict that a key in `trust` signed",
            ),
            _ => decision,
        })
    }

    pub fn cases(&self, gate: &InForce, judgment: &Judgment) -> Result<Vec<judgment::Case>> {
        let judge = gate.policy.judge.as_ref().context("the policy has no judge")?;
        let (changes, tree) = (self.changes(gate)?, self.scope.snapshot.tree);
        let all_files = self.scope.all_files || (gate.origin == Origin::Run && gate.paths.is_some());
        judgment::cases(
            judgment,
            judgment::Facts {
                repo: &self.project.repo,
                condition: &gate.condition().context("no clause")?,
                judge,
                tree,
                changes: &changes,
                all_files,
            },
        )
    }

    pub fn standing(&self, case: &judgment::Case) -> Result<Decision> {
        judgment::standing(&self.project.ledger, &self.scope.trust, &self.scope.own, case)
    }

    fn report(&self, gate: &InForce, decision: Decision, files_digest: Digest) -> GateReport {
        let layer = gate.layer().unwrap_or(Layer::Letter);
        let stands_in_the_way = decision.state.exit() != Exit::Yes && gate.origin != Origin::Run;
        let decision =
            if stands_in_the_way { or_error(self.apply_overrule(gate, decision)) } else { decision };
        let only_warns =
            layer == Layer::Judgment && decision.state == State::Pending && self.scope.trust.is_local();
        let blocks = gate.blocking && !only_warns && decision.state.exit() != Exit::Yes;
        GateReport {
            name: gate.name.clone(),
            layer,
            decision,
            blocks,
            from: gate.origin,
            definition: gate.digest,
            files_digest,
        }
    }

    /// Everything that differs from the base, or from where a criterion's run began.
    pub(super) fn changes(&self, gate: &InForce) -> Result<Rc<Vec<Change>>> {
        self.diff(gate.since.map_or_else(|| self.project.repo.tree_of(self.scope.base), Ok)?)
    }

    pub(super) fn target_changes(&self, gate: &InForce) -> Result<Vec<Change>> {
        Ok(self.changes(gate)?.iter().filter(|change| gate.covers(&change.path)).cloned().collect())
    }

    /// Whether any target changed. What a merge brings in counts, since it may break what is here.
    fn concerns(&self, gate: &InForce) -> Result<bool> {
        let changes = self.diff(self.project.repo.tree_of(self.scope.changed_from)?)?;
        Ok(changes.iter().any(|change| gate.covers(&change.path)))
    }

    /// What counts as changed when filling `{files}`.
    pub(super) fn changed(&self, gate: &InForce) -> Result<Rc<Vec<Change>>> {
        gate.since.map_or_else(|| self.own_changes(), |since| self.diff(since))
    }

    /// In a merge, a file that is as the base has it came from upstream, and is not the commit's own.
    pub(super) fn own_changes(&self) -> Result<Rc<Vec<Change>>> {
        let repo = &self.project.repo;
        let changes = self.diff(repo.tree_of(self.scope.changed_from)?)?;
        if self.scope.heads.len() < 2 {
            return Ok(changes);
        }
        let ours = self.diff(repo.tree_of(self.scope.base)?)?;
        Ok(Rc::new(also_in(&changes, &ours)))
    }

    pub(super) fn diff(&self, from: Oid) -> Result<Rc<Vec<Change>>> {
        if let Some(known) = self.diffs.borrow().get(&from) {
            return Ok(known.clone());
        }
        let changes = Rc::new(self.project.repo.diff(from, self.scope.snapshot.tree)?);
        self.diffs.borrow_mut().insert(from, changes.clone());
        Ok(changes)
    }
}

/// Those of `changes` whose path `others`, which are sorted, change too.
fn also_in(changes: &[Change], others: &[Change]) -> Vec<Change> {
    let is_shared = |change: &&Change| others.binary_search_by(|other| other.path.cmp(&change.path)).is_ok();
    changes.iter().filter(is_shared).cloned().collect()
}

/// One gate that cannot be decided does not hide how the others came out.
fn or_error(decision: Result<Decision>) -> Decision {
    decision.unwrap_or_else(|error| {
        let Refusal { message, suggestions, .. } = Refusal::from_error(&error);
        Decision { next: suggestions.into_iter().next(), ..Decision::new(State::Error, message) }
    })
}
