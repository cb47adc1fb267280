//! Content that stays in this clone: whole outputs, worktree snapshots and reviewed blobs.

use anyhow::Result;

use super::{Ledger, note_path};
use crate::git::RefUpdate;
use crate::model::content::{Edit, Entry, Mode};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::system;

/// It names a tree, not a commit, so that `git log --all` passes over it.
const REF: &str = "refs/anchors-local/kept";
/// Snapshots and outputs are filed by day, and this many days of use are kept.
const DAYS: usize = 30;

/// Something for `git gc` to leave alone.
pub enum LocalObject {
    Snapshot(Oid),
    Output(String),
    Reviewed(Oid),
}

impl Ledger {
    pub(super) fn keep(&self, kept: &[LocalObject]) -> Result<Option<RefUpdate>> {
        if kept.is_empty() {
            return Ok(None);
        }
        let old = self.repo.reference(REF)?;
        let tree = old.unwrap_or(self.repo.empty_tree());
        let days = RepoPath::new("days");
        let today = |id: Oid| days.join(format!("{}/{id}", system::today()).as_bytes());
        let mut edits: Vec<Edit> = Vec::new();
        if let Some(folder) = self.repo.entry(tree, &days)? {
            self.repo.for_each_child(folder.id, |day, _| edits.push((days.join(day), None)))?;
            edits.truncate(edits.len().saturating_sub(DAYS));
        }
        for keep in kept {
            edits.push(match keep {
                LocalObject::Snapshot(id) => (today(*id), Some(Entry { mode: Mode::Tree, id: *id })),
                LocalObject::Output(text) => self
                    .repo
                    .new_blob(text.clone().into_bytes())
                    .map(|id| (today(id), Some(Entry::file(id))))?,
                LocalObject::Reviewed(id) => {
                    (RepoPath::new("reviewed").join(note_path(*id).as_bytes()), Some(Entry::file(*id)))
                }
            });
        }
        let new = self.repo.edit(tree, &edits)?;
        Ok((old != Some(new)).then(|| RefUpdate { name: REF.to_owned(), old, new }))
    }
}
