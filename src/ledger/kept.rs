//! Content that stays in this clone: whole outputs, worktree snapshots and reviewed blobs.

use anyhow::Result;

use super::Ledger;
use super::note_file::note_path;
use crate::git::RefUpdate;
use crate::model::content::{Edit, Entry, Mode};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::system;

/// It names a tree, not a commit, so that `git log --all` skips it.
const KEPT_REF: &str = "refs/anchors-local/kept";
/// Snapshots and outputs are filed in one folder a day, below this one.
const DAYS_FOLDER: &str = "days";
/// How many of those folders are kept. A day without use has none, and so does not count.
const DAYS_KEPT: usize = 30;

/// Something for `git gc` to leave alone.
pub enum LocalObject {
    /// The tree of a worktree snapshot.
    Snapshot(Oid),
    /// The whole output of a command.
    Output(String),
    /// A blob that was reviewed. It never expires.
    Reviewed(Oid),
}

impl Ledger {
    /// The ref update that keeps `objects` reachable, if one is needed.
    pub(super) fn update_to_keep(&self, objects: &[LocalObject]) -> Result<Option<RefUpdate>> {
        if objects.is_empty() {
            return Ok(None);
        }
        let old = self.repo.reference(KEPT_REF)?;
        let tree = old.unwrap_or(self.repo.empty_tree());

        let mut edits = self.edits_to_expire_days(tree)?;
        for object in objects {
            edits.push(self.edit_to_keep(object)?);
        }

        let new = self.repo.edit(tree, &edits)?;
        if old == Some(new) {
            return Ok(None);
        }
        Ok(Some(RefUpdate { name: KEPT_REF.to_owned(), old, new }))
    }

    fn edits_to_expire_days(&self, tree: Oid) -> Result<Vec<Edit>> {
        let days = RepoPath::new(DAYS_FOLDER);
        let Some(folder) = self.repo.entry(tree, &days)? else { return Ok(Vec::new()) };

        // The folders are named by date, so the oldest come first.
        let mut removals: Vec<Edit> = Vec::new();
        self.repo.for_each_child(folder.id, |day, _| removals.push((days.join(day), None)))?;
        removals.truncate(removals.len().saturating_sub(DAYS_KEPT));
        Ok(removals)
    }

    fn edit_to_keep(&self, object: &LocalObject) -> Result<Edit> {
        match object {
            LocalObject::Snapshot(tree) => {
                Ok((path_for_today(*tree), Some(Entry { mode: Mode::Tree, id: *tree })))
            }
            LocalObject::Output(text) => {
                let blob = self.repo.new_blob(text.clone().into_bytes())?;
                Ok((path_for_today(blob), Some(Entry::file(blob))))
            }
            LocalObject::Reviewed(blob) => {
                let path = RepoPath::new("reviewed").join(note_path(*blob).as_bytes());
                Ok((path, Some(Entry::file(*blob))))
            }
        }
    }
}

fn path_for_today(id: Oid) -> RepoPath {
    RepoPath::new(DAYS_FOLDER).join(format!("{}/{id}", system::today()).as_bytes())
}
