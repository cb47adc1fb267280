//! Finding runs, and which of them is this worktree's.

use anyhow::Result;

use super::Project;
use crate::ledger::require_readable;
use crate::model::id::Oid;
use crate::model::record::{LedgerRef, Note, Tag};
use crate::model::refusal::Kind;
use crate::model::run::{Run, Slug};
use crate::system::variable;

impl Project {
    /// The run with this slug, or with an id that starts so, and the note that it was folded from.
    pub fn find_run(&self, name: &str) -> Result<(Run, Note)> {
        let slug: Slug = name.parse()?;
        let mut notes = self.ledger.tagged(LedgerRef::Runs, Tag::Slug(slug.as_str()))?;
        if let Some(start) = name.get(..6).filter(|_| notes.is_empty()) {
            notes = self.ledger.tagged(LedgerRef::Runs, Tag::Id(start))?;
            notes.retain(|note| note.subject().to_string().starts_with(name));
        }
        let mut found: Vec<(Run, Note)> =
            notes.into_iter().filter_map(|note| Some((Run::fold(&note)?, note))).collect();
        if found.len() > 1 {
            let refusal = Kind::Ambiguous
                .because(format!("several clones each anchored `{slug}`; name the run by its hash"));
            let choice = |(run, _): &(Run, Note)| {
                format!("{}: {} ({}, {})", run.id.short(), run.anchor.goal, run.holder, run.at)
            };
            return Err(found.iter().fold(refusal, |refusal, run| refusal.suggest(choice(run))).into());
        }
        let Some((run, note)) = found.pop() else {
            let refusal = Kind::UnknownRun.because(format!("there is no run `{slug}`"));
            let unfetched = "this clone has never fetched the ledger; fetch it: git anchors sync --fetch";
            return Err(refusal
                .suggest(if self.ledger.is_unfetched()? {
                    unfetched
                } else {
                    "list the runs: git anchors status"
                })
                .into());
        };
        Ok((run, require_readable(note)?))
    }

    /// What to call a run in a command: its slug, unless another run has that too.
    pub fn name_of_run(&self, run: &Run) -> Result<String> {
        let is_taken =
            self.ledger.subjects(LedgerRef::Runs, &[Tag::Slug(run.anchor.slug.as_str())])?.concat().len() > 1;
        Ok(if is_taken { run.id.short() } else { run.anchor.slug.to_string() })
    }

    pub fn run_by_id(&self, id: Oid) -> Result<Option<Run>> {
        Ok(Run::fold(&require_readable(self.ledger.note(LedgerRef::Runs, id)?)?))
    }

    /// `ANCHORS_RUN`, or else the last run that was anchored in this worktree and is still open.
    pub fn current_run(&self) -> Result<Option<Run>> {
        if let Some(name) = variable("ANCHORS_RUN") {
            return Ok(Some(self.find_run(&name)?.0).filter(Run::is_open));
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
        runs.extend(run.is_open().then_some(run.id));
        self.repo.worktree_store().save("runs", &runs)
    }

    fn anchored_here(&self) -> Vec<Oid> {
        self.repo.worktree_store().load("runs").unwrap_or_default()
    }
}
