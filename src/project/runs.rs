//! Finding runs, and which of them is this worktree's.

use anyhow::Result;

use super::Project;
use crate::ledger::require_readable;
use crate::model::id::Oid;
use crate::model::record::{LedgerRef, Note, Tag};
use crate::model::refusal::{Kind, Refusal};
use crate::model::run::{Run, Slug};
use crate::system::variable;

/// The ledger indexes a run under this many characters of its id.
const INDEXED_ID_LENGTH: usize = 6;

impl Project {
    /// The run whose slug is `name` or whose id starts with it, and the note that it was folded from.
    pub fn find_run(&self, name: &str) -> Result<(Run, Note)> {
        let slug: Slug = name.parse()?;
        let mut notes = self.ledger.tagged(LedgerRef::Runs, Tag::Slug(slug.as_str()))?;
        if notes.is_empty()
            && let Some(id_prefix) = name.get(..INDEXED_ID_LENGTH)
        {
            notes = self.ledger.tagged(LedgerRef::Runs, Tag::Id(id_prefix))?;
            notes.retain(|note| note.subject().to_string().starts_with(name));
        }

        let mut candidates = Vec::new();
        for note in notes {
            if let Some(run) = Run::fold(&note) {
                candidates.push((run, note));
            }
        }
        if candidates.len() > 1 {
            return Err(ambiguous_run(&slug, candidates.iter().map(|(run, _)| run)).into());
        }

        match candidates.pop() {
            Some((run, note)) => Ok((run, require_readable(note)?)),
            None => Err(self.unknown_run(&slug)?.into()),
        }
    }

    fn unknown_run(&self, slug: &Slug) -> Result<Refusal> {
        let next_step = if self.ledger.is_unfetched()? {
            "this clone has never fetched the ledger; fetch it: git anchors sync --fetch"
        } else {
            "list the runs: git anchors status"
        };
        Ok(Kind::UnknownRun.because(format!("there is no run `{slug}`")).suggest(next_step))
    }

    /// What to call a run in a command: its slug, unless another run has that too.
    pub fn name_of_run(&self, run: &Run) -> Result<String> {
        let slug = &run.anchor.slug;
        let runs_with_slug = self.ledger.subjects(LedgerRef::Runs, &[Tag::Slug(slug.as_str())])?.concat();
        Ok(if runs_with_slug.len() > 1 { run.id.short() } else { slug.to_string() })
    }

    pub fn run_by_id(&self, id: Oid) -> Result<Option<Run>> {
        Ok(Run::fold(&require_readable(self.ledger.note(LedgerRef::Runs, id)?)?))
    }

    /// `ANCHORS_RUN`, or else the last run that was anchored in this worktree and is still open.
    pub fn current_run(&self) -> Result<Option<Run>> {
        if let Some(name) = variable("ANCHORS_RUN") {
            let (run, _) = self.find_run(&name)?;
            return Ok(run.is_open().then_some(run));
        }
        for id in self.anchored_here().into_iter().rev() {
            if let Some(run) = self.run_by_id(id)?.filter(Run::is_open) {
                return Ok(Some(run));
            }
        }
        Ok(None)
    }

    /// Makes `run` the current one if it is open, and forgets it here if it is not.
    pub fn track_run(&self, run: &Run) -> Result<()> {
        let mut runs = self.anchored_here();
        runs.retain(|id| *id != run.id);
        if run.is_open() {
            runs.push(run.id);
        } else {
            self.repo.worktree_store().save("closed", &run.id)?;
        }
        self.repo.worktree_store().save("runs", &runs)
    }

    /// The id of the last run that was closed in this worktree.
    pub fn last_closed_run(&self) -> Option<Oid> {
        self.repo.worktree_store().load("closed")
    }

    fn anchored_here(&self) -> Vec<Oid> {
        self.repo.worktree_store().load("runs").unwrap_or_default()
    }
}

fn ambiguous_run<'r>(slug: &Slug, candidates: impl Iterator<Item = &'r Run>) -> Refusal {
    let mut refusal =
        Kind::Ambiguous.because(format!("several clones each anchored `{slug}`; name the run by its hash"));
    for run in candidates {
        refusal =
            refusal.suggest(format!("{}: {} ({}, {})", run.id.short(), run.anchor.goal, run.holder, run.at));
    }
    refusal
}
