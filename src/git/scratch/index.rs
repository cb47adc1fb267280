//! The index of a scratch repository.

use std::collections::BTreeSet;
use std::fs;

use anyhow::Result;
use gix::index::entry::{Flags, Stat};
use serde::{Deserialize, Serialize};

use super::{ScratchRepo, Wanted};
use crate::git::stat::stamp;
use crate::git::tree::entry_kind;
use crate::git::{Checkout, Repo};
use crate::model::content::Edit;
use crate::model::id::Oid;
use crate::system::files::remove;

/// The tree that we last staged, as edits to one that is in the object database.
#[derive(Serialize, Deserialize)]
struct StagedEdits {
    /// The stamp of the index file as we left it.
    index_stamp: Option<u64>,
    base_tree: Oid,
    edits: Vec<Edit>,
}

impl ScratchRepo {
    /// Notes that the index holds `tree`, as edits to `known`, which spares writing it to the object database.
    pub(super) fn remember(&self, known: Oid, tree: Oid) -> Result<()> {
        let changes = self.checkout.repo.diff(known, tree)?;
        let edits: Vec<Edit> = changes.into_iter().map(|change| (change.path, change.after)).collect();
        let staged = StagedEdits { index_stamp: self.index_stamp(), base_tree: known, edits };
        self.checkout.cache.cache("staged-edits", &staged);
        Ok(())
    }

    /// The tree that we last staged, unless a gate's git has written the index since.
    pub(super) fn remembered_tree(&self) -> Option<Oid> {
        let Checkout { repo, cache, .. } = &self.checkout;
        let staged: StagedEdits = cache.load("staged-edits")?;
        if staged.index_stamp != self.index_stamp() || !repo.has(staged.base_tree) {
            return None;
        }
        repo.edit(staged.base_tree, &staged.edits).ok()
    }

    fn index_stamp(&self) -> Option<u64> {
        rustix::fs::lstat(self.checkout.index.path()).ok().as_ref().map(stamp)
    }

    pub(super) fn stage(&mut self, wanted: &Wanted) {
        let index = self.checkout.index_to_change();
        let mut removed = BTreeSet::new();
        let mut added = Vec::new();
        for (path, entry) in wanted {
            // Most changes are edits, which leave the order as it is.
            if let Some(entry) = entry
                && let Ok(position) = index.entry_index_by_path(path.as_bytes().into())
                && index.entry(position).flags.is_empty()
            {
                let indexed = &mut index.entries_mut()[position];
                indexed.id = Repo::gix_id(entry.id);
                indexed.mode = entry_kind(entry.mode).into();
                continue;
            }

            if let Some(positions) = index.entry_range(path.as_bytes().into()) {
                removed.extend(positions);
            }
            if let Some(entry) = entry {
                added.push((path, entry));
            }
        }
        if removed.is_empty() && added.is_empty() {
            return;
        }

        index.remove_entries(|position, _, _| removed.contains(&position));
        for (path, entry) in added {
            let id = Repo::gix_id(entry.id);
            let mode = entry_kind(entry.mode).into();
            index.dangerously_push_entry(Stat::default(), id, Flags::empty(), mode, path.as_bytes().into());
        }
        index.sort_entries();
    }

    pub(super) fn write_index(&mut self) -> Result<()> {
        let path = self.checkout.index.path().to_owned();
        let draft = path.with_extension("draft");
        // Hashed in one piece, which is much quicker than field by field.
        let mut bytes = Vec::with_capacity(self.checkout.index.entries().len() * 128);
        let options =
            gix::index::write::Options { extensions: gix::index::write::Extensions::None, skip_hash: false };
        gix::index::State::write_to(&self.checkout.index, &mut bytes, options)?;
        self.checkout.repo.append_checksum(&mut bytes)?;

        fs::write(&draft, bytes)?;
        // Renaming over a file would make the file system flush it first.
        remove(&path)?;
        fs::rename(&draft, &path)?;
        self.checkout.index.set_timestamp(path.metadata()?.modified()?.into());
        Ok(())
    }
}
