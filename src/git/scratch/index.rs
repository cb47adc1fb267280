//! The index of a scratch repository.

use std::collections::BTreeSet;
use std::fs;

use anyhow::Result;
use gix::index::entry::Flags;

use super::{ScratchRepo, Wanted};
use crate::git::stat::stamp;
use crate::git::tree::entry_kind;
use crate::git::{Checkout, Repo};
use crate::model::content::Edit;
use crate::model::id::Oid;
use crate::system::files::remove;

impl ScratchRepo {
    /// Notes that the index holds `tree`, as edits to `known`, which spares writing it to the object database.
    pub(super) fn remember(&self, known: Oid, tree: Oid) -> Result<()> {
        let changes = self.checkout.repo.diff(known, tree)?;
        let edits: Vec<Edit> = changes.into_iter().map(|change| (change.path, change.after)).collect();
        self.checkout.cache.cache("staged-edits", &(self.index_stamp(), known, edits));
        Ok(())
    }

    /// The tree that we last staged, unless a gate's git has written the index since.
    pub(super) fn remembered_tree(&self) -> Option<Oid> {
        let Checkout { repo, cache, .. } = &self.checkout;
        let (written, known, edits) = cache.load::<(Option<u64>, Oid, Vec<Edit>)>("staged-edits")?;
        (written == self.index_stamp() && repo.has(known)).then(|| repo.edit(known, &edits).ok())?
    }

    fn index_stamp(&self) -> Option<u64> {
        rustix::fs::lstat(self.checkout.index.path()).ok().as_ref().map(stamp)
    }

    pub(super) fn stage(&mut self, wanted: &Wanted) {
        let index = self.checkout.index_to_change();
        let (mut removed, mut added) = (BTreeSet::new(), Vec::new());
        for (path, entry) in wanted {
            match (index.entry_index_by_path(path.as_bytes().into()), entry) {
                // Most changes are edits, which leave the order as it is.
                (Ok(at), Some(entry)) if index.entry(at).flags.is_empty() => {
                    let known = &mut index.entries_mut()[at];
                    (known.id, known.mode) = (Repo::gix_id(entry.id), entry_kind(entry.mode).into());
                }
                _ => {
                    removed.extend(index.entry_range(path.as_bytes().into()).into_iter().flatten());
                    added.extend(entry.map(|entry| (path, entry)));
                }
            }
        }
        if removed.is_empty() && added.is_empty() {
            return;
        }
        index.remove_entries(|at, _, _| removed.contains(&at));
        for (path, entry) in added {
            let (stat, mode) = (gix::index::entry::Stat::default(), entry_kind(entry.mode).into());
            index.dangerously_push_entry(
                stat,
                Repo::gix_id(entry.id),
                Flags::empty(),
                mode,
                path.as_bytes().into(),
            );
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
