//! `closed_run`: a run for this change is closed, and its criteria are done at this snapshot.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Evaluator, Requirement};
use crate::letter;
use crate::model::id::Oid;
use crate::model::record::{LedgerRef, PatchFingerprint, Tag};
use crate::model::report::{Decision, State};
use crate::model::run::{Criterion, Proof, Run};
use crate::model::text;
use crate::project::Project;

/// A close keeps the prints of this many files.
const MAX_FINGERPRINTS: usize = 200;

/// Prints of how `tree` differs from `from`.
pub fn patch_fingerprints(project: &Project, from: Oid, tree: Oid) -> Result<Vec<PatchFingerprint>> {
    letter::patch_fingerprints(&project.repo, &project.repo.diff(from, tree)?, MAX_FINGERPRINTS)
}

pub struct ClosedRun {
    pub run: Run,
    /// Whether it is for this change, rather than only likely to be once it is proven here.
    pub is_certain: bool,
}

impl std::ops::Deref for ClosedRun {
    type Target = Run;

    fn deref(&self) -> &Run {
        &self.run
    }
}

impl Evaluator<'_> {
    /// The runs that closed proven on this change.
    pub fn closed_runs(&self) -> Result<Vec<ClosedRun>> {
        let (project, base) = (self.project, self.scope.base);
        if project.ledger.tree(LedgerRef::Runs)? == project.repo.empty_tree() {
            return Ok(Vec::new());
        }
        let edits =
            letter::patch_fingerprints(&project.repo, &self.diff_from_commit(base)?, 10 * MAX_FINGERPRINTS)?;
        let tags: Vec<Tag> =
            edits.iter().map(|edit| Tag::ClosedWith(&edit.patch)).chain([Tag::ClosedOn(base)]).collect();
        let ids: BTreeSet<Oid> =
            project.ledger.subjects(LedgerRef::Runs, &tags)?.concat().into_iter().collect();
        let runs = ids
            .into_iter()
            .filter_map(|id| project.run_by_id(id).transpose())
            .collect::<Result<Vec<Run>>>()?;
        let matched = |run: Run| {
            Some(ClosedRun { is_certain: run.closed_for(base, &edits, self.scope.snapshot.tree)?, run })
        };
        Ok(runs.into_iter().filter_map(matched).collect())
    }

    pub fn not_done<'r>(&self, run: &'r Run) -> Result<Vec<&'r Criterion>> {
        self.project.unproven(run, self.scope.snapshot.tree)
    }

    pub(super) fn decide_closed_run(&self) -> Result<Decision> {
        let project = self.project;
        if project.repo.tree_of(self.scope.base)? == self.scope.snapshot.tree && !self.scope.all_files {
            return Ok(Decision::new(State::Skipped, "nothing changed"));
        }
        let decide = |run: &Run| {
            if self.scope.trust.is_local() { self.as_recorded(run) } else { self.as_verified(run) }
        };
        let mut best: Option<Decision> = None;
        for run in self.closed_runs()? {
            let decision = if run.is_certain { decide(&run)? } else { self.as_recorded(&run)? };
            if decision.state == State::Passed && !run.is_certain {
                continue;
            }
            if decision.state == State::Passed {
                return Ok(decision);
            }
            best = best.into_iter().chain([decision]).min_by_key(|decision| decision.state.exit());
        }
        let current = if self.scope.trust.is_local() { project.current_run()? } else { None };
        Ok(match (best, current) {
            (_, Some(run)) => {
                Decision::new(State::Failed, format!("the run `{}` is still open", run.anchor.slug))
                    .with_next(format!(
                        "See what it lacks: git anchors status {}",
                        project.name_of_run(&run)?
                    ))
            }
            (Some(best), None) => best,
            (None, None) => Decision::new(State::Failed, "no run was closed for this change").with_next(
                "Anchor one, prove it and close it: git anchors anchor SLUG --goal TEXT --criterion TEXT",
            ),
        })
    }

    fn as_recorded(&self, run: &Run) -> Result<Decision> {
        let stale: Vec<String> = self.not_done(run)?.iter().map(|criterion| run.name_of(criterion)).collect();
        if stale.is_empty() {
            return Ok(Decision::new(State::Passed, format!("closed: {}", run.anchor.slug)));
        }
        let revision = self.scope.snapshot.rev_flag();
        Ok(Decision::new(
            State::Failed,
            format!(
                "`{}` is closed, but not proven on this content: {}",
                run.anchor.slug,
                text::list(&stale, 10)
            ),
        )
        .with_next(format!("Refresh it: git anchors prove {}{revision}", self.project.name_of_run(run)?)))
    }

    /// Each criterion needs evidence that a trusted key signed, or must be decided here and now.
    fn as_verified(&self, run: &Run) -> Result<Decision> {
        let (project, scope) = (self.project, self.scope);
        let (mut unbelieved, mut gates, mut signers) = (Vec::new(), Vec::new(), BTreeSet::new());
        for criterion in run.active() {
            let content = project.content_digest(criterion, scope.snapshot.tree)?;
            if let Some(signer) = run
                .proofs(criterion, content)
                .find_map(|(record, evidence)| scope.trust.signer(record, evidence.layer))
            {
                signers.insert(signer);
                continue;
            }
            let command = criterion.command().zip(scope.prove);
            if let Some((command, confirmed)) = command {
                project.require_approved(criterion, command, confirmed)?;
            } else if criterion.spec.proof() != Proof::Content {
                unbelieved.push(run.name_of(criterion));
                continue;
            }
            let policy = project.policies.in_tree(scope.snapshot.tree)?.unwrap_or_default();
            gates.push(Requirement::criterion(
                run,
                criterion,
                command.map(|(command, _)| command),
                policy,
                project.start_of(run, scope.base)?,
            )?);
        }
        let reports = Evaluator::new(project, scope).evaluate(&gates)?;
        if let Some(broken) = reports.into_iter().find(|report| report.decision.state != State::Passed) {
            let state = if broken.decision.state == State::Failed { State::Failed } else { State::Error };
            return Ok(Decision {
                state,
                summary: format!("{}: {}", broken.name, broken.decision.summary),
                ..broken.decision
            });
        }
        if !unbelieved.is_empty() {
            return Ok(Decision::new(
                State::Pending,
                format!(
                    "`{}` is closed, but no trusted key signed its evidence for {}",
                    run.anchor.slug,
                    text::list(&unbelieved, 10)
                ),
            )
            .with_next(
                "Execute its commands here with `verify --prove --yes`, or sync evidence that a key in \
                 `trust` signed",
            ));
        }
        let signed_by = (!signers.is_empty()).then(|| signers.into_iter().collect::<Vec<_>>().join(", "));
        Ok(Decision { signed_by, ..Decision::new(State::Passed, format!("closed: {}", run.anchor.slug)) })
    }
}
