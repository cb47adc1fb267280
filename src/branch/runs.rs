//! A branch's runs, and what needs a look among them.

use anyhow::Result;

use super::sources::Branch;
use crate::check::{ClosedRun, Evaluator};
use crate::model::clause::Layer;
use crate::model::id::Oid;
use crate::model::policy::{Gate, Policy};
use crate::model::record::Body;
use crate::model::report::{Basis, BranchCriterion, BranchRun, Concern, ConcernKind, RunState};
use crate::model::run::{Criterion, Proof, Run, Status};
use crate::model::text::{self, variant_name};
use crate::project::Belongings;

impl Branch<'_> {
    /// Those that are linked or noted for the work, oldest first. Without any, those that closed on its very change.
    pub(super) fn runs(&self, belongings: &Belongings) -> Result<Vec<Run>> {
        let mut runs = Vec::new();
        for id in &belongings.own.runs {
            runs.extend(self.project.run_by_id(*id)?);
        }
        if runs.is_empty() {
            let closed = Evaluator::new(self.project, self.scope).closed_runs()?;
            runs.extend(closed.into_iter().filter(ClosedRun::is_certain).map(|closed| closed.run));
        }
        runs.sort_by(|a, b| a.at.cmp(&b.at));
        Ok(runs)
    }

    /// `is_verified` says that each criterion was just executed here, unless a trusted key had signed for it.
    pub(super) fn summarise(&self, run: &Run, is_verified: bool) -> Result<BranchRun> {
        let criteria: Vec<BranchCriterion> = run
            .active()
            .map(|criterion| self.criterion(run, criterion, is_verified))
            .collect::<Result<_>>()?;
        let state = match run.closed() {
            None => RunState::Open,
            Some((_, close)) if close.reason.is_some() => RunState::Abandoned,
            Some(_) if criteria.iter().any(|criterion| criterion.status != Status::Done) => RunState::Stale,
            Some(_) => RunState::Closed,
        };
        Ok(BranchRun {
            slug: run.anchor.slug.to_string(),
            id: run.id,
            goal: run.anchor.goal.clone(),
            holder: run.holder.to_string(),
            state,
            criteria,
        })
    }

    fn criterion(&self, run: &Run, criterion: &Criterion, is_verified: bool) -> Result<BranchCriterion> {
        let content = self.project.content_digest(criterion, self.scope.snapshot.tree)?;
        let proofs = run.proofs(criterion, content).map(|(record, evidence)| {
            let is_executed_here = self.project.kept.output(record.id).is_some();
            (evidence, Basis::of(record, evidence.layer, &self.trust, is_executed_here))
        });
        let (evidence, mut basis) = proofs.max_by_key(|(_, basis)| basis.weight()).unzip();
        let mut status = run.status(criterion, content);
        if is_verified && !matches!(basis, Some(Basis::Signed(_))) {
            status = Status::Done;
            basis = Some(Basis::Executed);
        }
        let grounded = evidence.and_then(|evidence| evidence.grounded.as_ref());
        let form = criterion.command().map_or_else(|| criterion.spec.form(), str::to_owned);
        let policy = self.project.policies.readable_in(self.scope.snapshot.commit()).unwrap_or_default();
        let verdict = match evidence {
            Some(evidence) if evidence.layer != Layer::Letter => evidence.verdict.clone(),
            _ => None,
        };
        Ok(BranchCriterion {
            id: run.name_of(criterion),
            text: criterion.spec.describe(),
            status,
            layer: evidence.map_or(criterion.spec.proof().layer(), |evidence| evidence.layer),
            run: (!form.is_empty()).then_some(form),
            tests: grounded.and_then(|grounded| grounded.tests),
            before: grounded.and_then(|grounded| grounded.before),
            verdict,
            untried: status == Status::Done && is_untried_command(run, criterion, &policy),
            basis,
        })
    }
}

/// Whether its proof is a command that the holder chose, and nothing shows that this command can fail.
fn is_untried_command(run: &Run, criterion: &Criterion, policy: &Policy) -> bool {
    criterion.spec.proof() == Proof::Frozen
        && criterion.spec.fails_before != Some(true)
        && !has_failed(run, criterion)
        && !is_command_of_gate(criterion, policy)
}

/// Whether its command has run and failed. One that could not start, or did not end, has shown nothing.
fn has_failed(run: &Run, criterion: &Criterion) -> bool {
    const NOT_EXECUTABLE: i32 = 126;
    const NOT_FOUND: i32 = 127;

    run.failures(criterion).any(|record| {
        let Body::Evidence(evidence) = &record.body else { return false };
        let exit = evidence.grounded.as_ref().and_then(|grounded| grounded.exit);
        !matches!(exit, None | Some(NOT_EXECUTABLE | NOT_FOUND))
    })
}

fn is_command_of_gate(criterion: &Criterion, policy: &Policy) -> bool {
    let Ok(condition) = criterion.spec.condition(&criterion.label, None) else { return false };
    let Some(own) = condition.clause.command() else { return false };
    policy.gates.iter().filter_map(Gate::command).any(|command| {
        command.script.text() == own.script.text()
            && command.dir == own.dir
            && command.env == own.env
            && command.exit == own.exit
    })
}

pub(super) fn concerns(run: &Run, summary: &BranchRun, commit: Oid) -> Vec<Concern> {
    let slug = &summary.slug;
    let mut concerns = Vec::new();
    for criterion in &run.criteria {
        let Some(dropped) = &criterion.dropped else { continue };
        let amendment = run.records.iter().find(|record| match &record.body {
            Body::Amend(amend) => amend.label == dropped.amendment && amend.reason == dropped.reason,
            _ => false,
        });
        let successor = run.criteria.iter().find(|other| Some(other.id) == dropped.successor);
        concerns.push(Concern {
            reason: Some(dropped.reason.clone()),
            by: amendment.map(|record| record.by.to_string()),
            details: successor
                .iter()
                .map(|successor| format!("in its place: {}", successor.spec.describe()))
                .collect(),
            ..Concern::new(ConcernKind::DroppedCriterion, slug, criterion.spec.describe())
        });
    }

    let unproven = summary.criteria.iter().filter(|criterion| criterion.status != Status::Done);
    let unproven: Vec<String> = unproven
        .map(|criterion| format!("\"{}\" is {}", criterion.text, variant_name(criterion.status)))
        .collect();
    let unproven = text::list(&unproven, 5);
    match (summary.state, run.closed()) {
        (RunState::Abandoned, Some((record, close))) => concerns.push(Concern {
            reason: close.reason.clone(),
            by: Some(record.by.to_string()),
            ..Concern::new(ConcernKind::AbandonedRun, slug, &summary.goal)
        }),
        (RunState::Open, _) => concerns.push(Concern::new(ConcernKind::OpenRun, slug, unproven)),
        (RunState::Stale, _) => concerns.push(Concern {
            details: vec![format!(
                "commit the files that it was proven on, or run: git anchors prove {slug} --rev {}",
                commit.short()
            )],
            ..Concern::new(ConcernKind::StaleRun, slug, unproven)
        }),
        _ => {}
    }
    concerns
}
