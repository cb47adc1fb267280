//! `closed_run`: a run for this change is closed, and its criteria are done at this snapshot.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Evaluator, Requirement, RunCommands};
use crate::letter;
use crate::model::id::Oid;
use crate::model::record::{LedgerRef, PatchFingerprint, Tag};
use crate::model::report::{Decision, State};
use crate::model::run::{ChangeMatch, Criterion, Proof, Run};
use crate::model::text;
use crate::project::{Project, Work};

/// A close keeps the patch fingerprints of this many files.
const MAX_FINGERPRINTS: usize = 200;

/// Fingerprints of how `tree` differs from `from`.
pub fn patch_fingerprints(project: &Project, from: Oid, tree: Oid) -> Result<Vec<PatchFingerprint>> {
    letter::patch_fingerprints(&project.repo, &project.repo.diff(from, tree)?, MAX_FINGERPRINTS)
}

/// A run that closed proven on the change being checked, or on one much like it.
pub struct ClosedRun {
    pub run: Run,
    change_match: ChangeMatch,
}

impl ClosedRun {
    /// Whether it is for this change, rather than only likely to be once it is proven here.
    pub fn is_certain(&self) -> bool {
        matches!(self.change_match, ChangeMatch::Proven | ChangeMatch::Certain)
    }
}

impl Evaluator<'_> {
    /// The runs that closed proven on this change.
    pub fn closed_runs(&self) -> Result<Vec<ClosedRun>> {
        let project = self.project;
        if project.ledger.tree(LedgerRef::Runs)? == project.repo.empty_tree() {
            return Ok(Vec::new());
        }

        let base = self.scope.base;
        let changes = self.diff_from_commit(base)?;
        let edits = letter::patch_fingerprints(&project.repo, &changes, 10 * MAX_FINGERPRINTS)?;
        let mut tags: Vec<Tag> = edits.iter().map(|edit| Tag::ClosedWith(&edit.patch)).collect();
        tags.push(Tag::ClosedOn(base));
        let run_ids: BTreeSet<Oid> =
            project.ledger.subjects(LedgerRef::Runs, &tags)?.into_iter().flatten().collect();

        let mut closed_runs = Vec::new();
        for id in run_ids {
            let Some(run) = project.run_by_id(id)? else { continue };
            let change_match = run.closed_for(base, &edits, self.scope.snapshot.tree);
            if change_match != ChangeMatch::Unrelated {
                closed_runs.push(ClosedRun { run, change_match });
            }
        }
        self.without_other_work(closed_runs)
    }

    /// Another branch's run is this change's only if its very patches are here, as after a squash.
    fn without_other_work(&self, closed_runs: Vec<ClosedRun>) -> Result<Vec<ClosedRun>> {
        let Self { project, scope, .. } = *self;
        let is_in_doubt = |closed: &ClosedRun| closed.change_match != ChangeMatch::Certain;
        let Some(tip) = scope.heads.first() else { return Ok(closed_runs) };
        if !closed_runs.iter().any(is_in_doubt) {
            return Ok(closed_runs);
        }
        let work = project.work(*tip, scope.base, project.repo.branch_of(scope.snapshot)?)?;
        let belongings = project.belongings(&Work { takes_waiting: true, ..work })?;
        let mut own = Vec::new();
        for closed in closed_runs {
            // Work that is about to be committed for the first time is on no branch yet.
            let is_uncommitted =
                scope.snapshot.commit().is_none() && belongings.unplaced_runs.contains(&closed.run.id);
            if !is_in_doubt(&closed)
                || is_uncommitted
                || !project.is_of_other_work(closed.run.id, &belongings)?
            {
                own.push(closed);
            }
        }
        Ok(own)
    }

    pub fn not_done<'r>(&self, run: &'r Run) -> Result<Vec<&'r Criterion>> {
        self.project.unproven(run, self.scope.snapshot.tree)
    }

    pub(super) fn decide_closed_run(&self) -> Result<Decision> {
        let project = self.project;
        if project.repo.tree_of(self.scope.base)? == self.scope.snapshot.tree && !self.scope.all_files {
            return Ok(Decision::new(State::Skipped, "nothing changed"));
        }

        let mut closest: Option<Decision> = None;
        for closed in self.closed_runs()? {
            let decision = if closed.is_certain() && !self.scope.trust.is_local() {
                self.verify_run(&closed.run)?
            } else {
                self.decide_from_records(&closed.run)?
            };
            if decision.state == State::Passed {
                if closed.is_certain() {
                    return Ok(decision);
                }
            } else if closest.as_ref().is_none_or(|closest| decision.state.exit() < closest.state.exit()) {
                closest = Some(decision);
            }
        }

        if self.scope.trust.is_local()
            && let Some(run) = project.current_run()?
        {
            let summary = format!("the run `{}` is still open", run.anchor.slug);
            let next = format!("See what it lacks: git anchors status {}", project.name_of_run(&run)?);
            return Ok(Decision::new(State::Failed, summary).with_next(next));
        }
        if let Some(decision) = closest {
            return Ok(decision);
        }
        let next = "Anchor one, prove it and close it: git anchors anchor SLUG --goal TEXT --run CMD";
        Ok(Decision::new(State::Failed, "no run was closed for this change").with_next(next))
    }

    fn decide_from_records(&self, run: &Run) -> Result<Decision> {
        let slug = &run.anchor.slug;
        let stale: Vec<String> = self.not_done(run)?.iter().map(|criterion| run.name_of(criterion)).collect();
        if stale.is_empty() {
            return Ok(Decision::new(State::Passed, format!("closed: {slug}")));
        }

        let summary =
            format!("`{slug}` is closed, but not proven on this content: {}", text::list(&stale, 10));
        let revision = self.scope.snapshot.rev_flag();
        let next = format!("Refresh it: git anchors prove {}{revision}", self.project.name_of_run(run)?);
        Ok(Decision::new(State::Failed, summary).with_next(next))
    }

    /// Each criterion needs evidence that a trusted key signed, or must be decided here and now.
    fn verify_run(&self, run: &Run) -> Result<Decision> {
        let mut signers = BTreeSet::new();
        let mut requirements = Vec::new();
        let mut unverified = Vec::new();
        for criterion in run.active() {
            let content = self.project.content_digest(criterion, self.scope.snapshot.tree)?;
            let signer = run
                .proofs(criterion, content)
                .find_map(|(record, evidence)| self.scope.trust.signer(record, evidence.layer));
            if let Some(signer) = signer {
                signers.insert(signer);
            } else if let Some(requirement) = self.requirement_to_prove(run, criterion)? {
                requirements.push(requirement);
            } else {
                unverified.push(run.name_of(criterion));
            }
        }

        let reports = Evaluator::new(self.project, self.scope).evaluate(&requirements)?;
        if let Some(report) = reports.into_iter().find(|report| report.decision.state != State::Passed) {
            let state = if report.decision.state == State::Failed { State::Failed } else { State::Error };
            let summary = format!("{}: {}", report.name, report.decision.summary);
            return Ok(Decision { state, summary, ..report.decision });
        }

        let slug = &run.anchor.slug;
        if !unverified.is_empty() {
            let names = text::list(&unverified, 10);
            let summary = format!("`{slug}` is closed, but no trusted key signed its evidence for {names}");
            return Ok(Decision::new(State::Pending, summary).with_next(
                "Execute its commands here with `verify --prove --yes`, or sync evidence that a key in \
                 `trust` signed",
            ));
        }

        let mut decision = Decision::new(State::Passed, format!("closed: {slug}"));
        decision.subjects.push(run.id);
        if !signers.is_empty() {
            decision.signed_by = Some(Vec::from_iter(signers).join(", "));
        }
        Ok(decision)
    }

    /// What would prove `criterion` here. `None` if it takes a person, a model or a command that may not run.
    fn requirement_to_prove(&self, run: &Run, criterion: &Criterion) -> Result<Option<Requirement>> {
        let project = self.project;
        let command = match criterion.command() {
            Some(command) if self.scope.run_commands != RunCommands::Never => {
                project.require_approved(
                    criterion,
                    command,
                    self.scope.run_commands == RunCommands::Always,
                )?;
                Some(command)
            }
            // The policy's own gate runs a named test, so that needs no confirmation.
            _ if matches!(criterion.spec.proof(), Proof::Content | Proof::Test) => None,
            _ => return Ok(None),
        };

        let policy = project.policies.in_tree(self.scope.snapshot.tree)?.unwrap_or_default();
        let start = project.start_of(run, self.scope.base)?;
        Ok(Some(Requirement::criterion(run, criterion, command, policy, start)?))
    }
}
