//! The index as a tree.

use std::collections::HashMap;

use anyhow::Result;
use gix::index::entry::{Flags, Stage};
use gix::index::extension::Tree as CachedTree;

use super::Checkout;
use super::command::run_with_input;
use super::tree::{entry_kind, first_component, mode};
use crate::model::content::{Edit, Entry, Mode};
use crate::model::id::Oid;
use crate::model::path::RepoPath;

pub(super) type IndexEntry = gix::index::Entry;

/// What one name in a folder covers in the index: a file in all its stages, or a folder's entries.
pub(super) struct Named<'i> {
    pub name: &'i [u8],
    pub is_folder: bool,
    pub entries: &'i [IndexEntry],
}

/// Splits the entries of a folder, whose paths share their first `depth` bytes, by their next name.
pub(super) fn by_name<'i>(
    paths: &'i [u8],
    mut entries: &'i [IndexEntry],
    depth: usize,
) -> impl Iterator<Item = Named<'i>> {
    let rest =
        move |entry: &IndexEntry| -> &'i [u8] { entry.path_in(paths).get(depth..).unwrap_or_default() };
    std::iter::from_fn(move || {
        let first = entries.first()?;
        let name = first_component(rest(first));
        // A sparse index lists a whole folder as one entry, `name/`.
        let is_folder = rest(first).len() > name.len() + 1;
        let length = if is_folder {
            entries.partition_point(|entry| rest(entry).starts_with(&rest(first)[..=name.len()]))
        } else {
            1 + entries[1..]
                .iter()
                .take_while(|entry| entry.stage() != Stage::Unconflicted && rest(entry) == rest(first))
                .count()
        };
        let named;
        (named, entries) = entries.split_at(length);
        Some(Named { name, is_folder, entries: named })
    })
}

/// What a commit would hold for this entry: nothing for a conflict, or for `git add -N`.
pub(super) fn staged(entry: &IndexEntry) -> Option<Entry> {
    let is_staged = entry.stage() == Stage::Unconflicted && !entry.flags.contains(Flags::INTENT_TO_ADD);
    is_staged.then(|| Entry { mode: mode_of(entry), id: super::Repo::oid(&entry.id) })
}

pub(super) fn mode_of(entry: &IndexEntry) -> Mode {
    entry.mode.to_tree_entry_mode().map_or(Mode::File, |found| mode(found.kind()))
}

impl Checkout {
    /// Builds only the folders for which git's own cache of trees is out of date.
    pub(super) fn build_index_tree(&self) -> Result<Oid> {
        self.folder_tree(self.index.entries(), 0, self.index.tree())
    }

    fn folder_tree(&self, entries: &[IndexEntry], depth: usize, cached: Option<&CachedTree>) -> Result<Oid> {
        if let Some(cached) =
            cached.filter(|cached| cached.num_entries.is_some_and(|count| count as usize == entries.len()))
        {
            return Ok(super::Repo::oid(&cached.id));
        }
        let below = cached.iter().flat_map(|cached| &cached.children);
        let below: HashMap<&[u8], &CachedTree> = below.map(|tree| (tree.name.as_slice(), tree)).collect();
        let mut children = Vec::new();
        for Named { name, is_folder, entries } in by_name(self.index.path_backing(), entries, depth) {
            let entry = if is_folder {
                let id = self.folder_tree(entries, depth + name.len() + 1, below.get(name).copied())?;
                (id != self.repo.empty_tree()).then_some(Entry { mode: Mode::Tree, id })
            } else {
                staged(&entries[0])
            };
            children.extend(entry.map(|entry| (name, entry)));
        }
        self.repo.new_tree(children)
    }

    pub fn conflicts(&self) -> Vec<RepoPath> {
        let mut paths = self.paths_where(|entry, _| entry.stage() != Stage::Unconflicted);
        paths.dedup();
        paths
    }

    /// The paths of the index, in order.
    pub fn indexed_paths(&self) -> impl Iterator<Item = &[u8]> {
        self.index.entries().iter().map(|entry| entry.path(&self.index).as_ref())
    }

    /// Whether the index has this file, or files in this folder.
    pub fn tracks(&self, path: &RepoPath) -> bool {
        let as_folder = [path.as_bytes(), b"/"].concat();
        self.index.entry_range(path.as_bytes().into()).is_some()
            || self.index.prefixed_entries(as_folder.as_slice().into()).is_some()
    }

    pub(super) fn paths_where(&self, wanted: impl Fn(&IndexEntry, &[u8]) -> bool) -> Vec<RepoPath> {
        let entries = self.index.entries().iter().filter(|entry| wanted(entry, entry.path(&self.index)));
        entries.map(|entry| RepoPath::new(entry.path(&self.index).to_vec())).collect()
    }

    /// Makes these edits in the index that this checkout was read from.
    pub fn stage(&self, edits: &[Edit]) -> Result<()> {
        let mut input = Vec::new();
        for (path, entry) in edits {
            let fields = match entry {
                Some(entry) => format!("{} {}\t", entry_kind(entry.mode).as_octal_str(), entry.id),
                None => format!("0 {}\t", self.gix.object_hash().null()),
            };
            input.extend([fields.as_bytes(), path.as_bytes(), b"\0"].concat());
        }
        let mut git = self.repo.git(["update-index", "-z", "--index-info"]);
        run_with_input(git.env("GIT_INDEX_FILE", self.index.path()), &input)?;
        Ok(())
    }

    /// The index that replaces the ordinary one after `git commit PATH`, which commits a third.
    pub fn index_after_commit(&self) -> Result<Option<Self>> {
        let is_partial = self
            .index
            .path()
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"next-index-"));
        is_partial.then(|| Self::in_place(&self.repo, self.repo.git_dir.join("index.lock"))).transpose()
    }
}
