//! Knowing which records the remote once had, so that they go back after it was rewound or deleted.

use anyhow::Result;

use super::Ledger;
use super::note_file::read_note_at;
use crate::model::id::Oid;
use crate::model::record::{LedgerRef, Note};

/// How many of the remote's commits are remembered that are not in each other's history.
const MAX_REMEMBERED: usize = 8;

impl Ledger {
    /// `local` is the ref's commit before `fetched` is merged into it.
    pub(super) fn remember_remote(
        &self,
        ledger_ref: LedgerRef,
        local: Option<Oid>,
        fetched: Oid,
    ) -> Result<()> {
        let mut remembered = self.remembered(ledger_ref);
        // With nothing noted yet, the parent of the local commit is the remote's last one.
        if remembered.is_empty()
            && let Some(local) = local
        {
            remembered.extend(self.repo.commit(local)?.parents.first());
        }
        let mut commits = vec![fetched];
        for commit in remembered {
            if !self.repo.is_ancestor(commit, fetched)? {
                commits.push(commit);
            }
        }
        commits.truncate(MAX_REMEMBERED);
        self.repo.store().save(&file_name(ledger_ref), &commits)
    }

    /// The trees that the remote has had, other than that of its commit `now`.
    pub(super) fn earlier_remote_trees(&self, ledger_ref: LedgerRef, now: Option<Oid>) -> Result<Vec<Oid>> {
        let earlier = self.remembered(ledger_ref).into_iter().filter(|commit| Some(*commit) != now);
        earlier.map(|commit| self.repo.tree_of(Some(commit))).collect()
    }

    /// All that `trees` hold on `subject`.
    pub(super) fn note_in_any(&self, trees: &[Oid], subject: Oid) -> Result<Note> {
        let mut note = Note::parse(subject, &[]);
        for tree in trees {
            note.merge(&read_note_at(&self.repo, *tree, subject)?, |_| true);
        }
        Ok(note)
    }

    fn remembered(&self, ledger_ref: LedgerRef) -> Vec<Oid> {
        let mut commits: Vec<Oid> = self.repo.store().load(&file_name(ledger_ref)).unwrap_or_default();
        commits.retain(|commit| self.repo.has(*commit));
        commits
    }
}

fn file_name(ledger_ref: LedgerRef) -> String {
    format!("remote-{}", ledger_ref.name())
}
