//! The records that are about a push, and so go with it. Nothing of other work may leave.

use std::collections::HashSet;

use anyhow::Result;

use crate::check::{Evaluator, Scope};
use crate::model::id::{Digest, Oid};
use crate::model::record::{Body, LedgerRef, Note, Record};
use crate::model::report::CheckReport;
use crate::model::run::Run;
use crate::project::Project;

#[derive(Default)]
pub(super) struct PushedRecords {
    commits: HashSet<Oid>,
    trees: HashSet<Oid>,
    /// The pushed tips, which the remote may have already.
    tips: Vec<Oid>,
    /// Blobs of the pushed content, and the subjects that its gates' decisions rest on.
    subjects: HashSet<Oid>,
    runs: HashSet<Oid>,
    /// Findings, each with the command of a test or none.
    steps: HashSet<(Digest, Option<String>)>,
}

impl PushedRecords {
    pub fn collect(project: &Project, scopes: &[Scope], checks: &[&CheckReport]) -> Result<Self> {
        let repo = &project.repo;
        let mut records = Self::default();
        for scope in scopes {
            records.commits.extend(repo.commits(&scope.heads, scope.base.as_slice())?);
            records.tips.extend(&scope.heads);
        }
        records.trees =
            records.commits.iter().map(|commit| repo.tree_of(Some(*commit))).collect::<Result<_>>()?;
        let gates = checks.iter().flat_map(|check| &check.gates);
        records.subjects.extend(gates.flat_map(|gate| &gate.decision.subjects));

        if project.ledger.has_unpublished(LedgerRef::Runs)? {
            records.add_runs(project, scopes)?;
        }
        if project.ledger.has_unpublished(LedgerRef::Reviews)? {
            records.add_blobs(project, scopes)?;
            records.add_steps(project)?;
        }
        Ok(records)
    }

    pub fn includes(&self, ledger_ref: LedgerRef, record: &Record) -> bool {
        match (ledger_ref, &record.body) {
            (LedgerRef::Runs, _) => self.runs.contains(&record.subject()),
            (_, Body::Result(result)) => {
                self.commits.contains(&result.commit) || self.tips.contains(&result.commit)
            }
            (_, Body::Outcome(step)) => self.steps.contains(&(step.finding, step.command.clone())),
            _ => self.subjects.contains(&record.subject()),
        }
    }

    /// The runs that are proven on a tip, or that closed proven before later work on the same branch.
    fn add_runs(&mut self, project: &Project, scopes: &[Scope]) -> Result<()> {
        for scope in scopes {
            let evaluator = Evaluator::new(project, scope);
            for closed in evaluator.closed_runs()? {
                if closed.is_certain() && evaluator.not_done(&closed.run)?.is_empty() {
                    self.runs.insert(closed.run.id);
                }
            }
        }

        for run in project.ledger.unpublished(LedgerRef::Runs)?.iter().filter_map(Run::fold) {
            if let Some((_, close)) = run.closed()
                && close.reason.is_none()
                && self.trees.contains(&close.snapshot)
            {
                self.runs.insert(run.id);
            }
        }
        Ok(())
    }

    /// What was reviewed on the way is about the push too.
    fn add_blobs(&mut self, project: &Project, scopes: &[Scope]) -> Result<()> {
        for scope in scopes {
            self.subjects.extend(project.repo.files(scope.snapshot.tree)?.iter().map(|(_, entry)| entry.id));
        }
        for commit in &self.commits {
            let changes = project.repo.changes_of(*commit)?;
            self.subjects.extend(
                changes.iter().flat_map(|change| [change.blob_before(), change.blob_after()]).flatten(),
            );
        }
        Ok(())
    }

    /// A test's command belongs to the content that it ran on, which may be a private branch's.
    ///
    /// Once any of its steps goes, all do: a pass resolves nothing without the failure before it.
    fn add_steps(&mut self, project: &Project) -> Result<()> {
        for record in project.ledger.unpublished(LedgerRef::Reviews)?.iter().flat_map(Note::records) {
            if let Body::Outcome(step) = record.fact.body
                && (step.blob.is_some_and(|blob| self.subjects.contains(&blob))
                    || step.snapshot.is_some_and(|tree| self.trees.contains(&tree)))
            {
                self.steps.insert((step.finding, step.command));
            }
        }
        Ok(())
    }
}
