//! Taking over what format 1 kept in a ref.

use anyhow::Result;

use super::Kept;
use crate::git::ObjectList;
use crate::model::content::{Entry, Mode};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::system;

/// It names a tree, which has reviewed blobs under `reviewed/`, and snapshots and outputs under `days/DAY/`.
const FORMER_REF: &str = "refs/anchors-local/kept";
/// How the names of the outputs that came from there start.
const OUTPUT_PREFIX: &str = "format-1-";

impl Kept {
    /// Moves what format 1 kept out of its ref, which `git push --mirror` would send.
    pub fn take_over_former_ref(&self) -> Result<()> {
        let repo = &self.repo;
        let Some(tree) = repo.reference(FORMER_REF)? else { return Ok(()) };
        let mut objects = ObjectList::default();
        if let Some(reviewed) = repo.entry(tree, &RepoPath::new("reviewed"))? {
            objects.blobs.extend(repo.files(reviewed.id)?.iter().map(|(_, entry)| entry.id));
        }
        for entry in self.entries_of_all_days(tree)? {
            if entry.mode == Mode::Tree {
                let snapshot = self.objects_of(entry.id)?;
                objects.blobs.extend(snapshot.blobs);
                objects.trees.extend(snapshot.trees);
            } else {
                let file = self.outputs().path(&format!("{OUTPUT_PREFIX}{}", entry.id));
                system::replace_file(&file, &repo.blob(entry.id)?, 0o600)?;
            }
        }
        // Nothing tells which of them an open run needs, so all stay.
        self.pin(&self.pins().folder("format-1"), &tree.to_string(), &objects, None)?;
        repo.delete_ref(FORMER_REF)
    }

    fn entries_of_all_days(&self, tree: Oid) -> Result<Vec<Entry>> {
        let mut days = Vec::new();
        if let Some(folder) = self.repo.entry(tree, &RepoPath::new("days"))? {
            self.repo.for_each_child(folder.id, |_, day| days.push(day.id))?;
        }
        let mut entries = Vec::new();
        for day in days {
            self.repo.for_each_child(day, |_, entry| entries.push(entry))?;
        }
        Ok(entries)
    }

    pub(super) fn remove_former_outputs(&self) -> Result<()> {
        self.take_over_former_ref()?;
        let outputs = self.outputs();
        for name in outputs.names() {
            if name.starts_with(OUTPUT_PREFIX) {
                outputs.remove(&name);
            }
        }
        Ok(())
    }
}
