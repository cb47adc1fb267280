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
pub(super) struct IndexChild<'i> {
    pub name: &'i [u8],
    pub is_folder: bool,
    pub entries: &'i [IndexEntry],
}

/// Splits the entries of a folder, whose paths share their first `depth` bytes, by their next name.
pub(super) fn split_by_name<'i>(
    paths: &'i [u8],
    mut entries: &'i [IndexEntry],
    depth: usize,
) -> impl Iterator<Item = IndexChild<'i>> {
    let relative_path =
        move |entry: &IndexEntry| -> &'i [u8] { entry.path_in(paths).get(depth..).unwrap_or_default() };
    std::iter::from_fn(move || {
        let first_path = relative_path(entries.first()?);
        let name = first_component(first_path);
        // A sparse index lists a whole folder as one entry, `name/`.
        let is_folder = first_path.len() > name.len() + 1;

        let length = if is_folder {
            let prefix = &first_path[..=name.len()];
            entries.partition_point(|entry| relative_path(entry).starts_with(prefix))
        } else {
            let is_other_stage = |entry: &&IndexEntry| {
                entry.stage() != Stage::Unconflicted && relative_path(entry) == first_path
            };
            1 + entries[1..].iter().take_while(is_other_stage).count()
        };
        let (child_entries, remaining) = entries.split_at(length);
        entries = remaining;
        Some(IndexChild { name, is_folder, entries: child_entries })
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
        let mut cached_children: HashMap<&[u8], &CachedTree> = HashMap::new();
        if let Some(cached) = cached {
            if cached.num_entries.is_some_and(|count| count as usize == entries.len()) {
                return Ok(super::Repo::oid(&cached.id));
            }
            cached_children.extend(cached.children.iter().map(|tree| (tree.name.as_slice(), tree)));
        }

        let mut children = Vec::new();
        for IndexChild { name, is_folder, entries } in
            split_by_name(self.index.path_backing(), entries, depth)
        {
            let entry = if is_folder {
                let id =
                    self.folder_tree(entries, depth + name.len() + 1, cached_children.get(name).copied())?;
                (id != self.repo.empty_tree()).then_some(Entry { mode: Mode::Tree, id })
            } else {
                staged(&entries[0])
            };
            if let Some(entry) = entry {
                children.push((name, entry));
            }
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
                None => format!("0 {}\t", self.repo.null_id()),
            };
            input.extend([fields.as_bytes(), path.as_bytes(), b"\0"].concat());
        }
        let mut git = self.repo.git(["update-index", "-z", "--index-info"]);
        run_with_input(git.env("GIT_INDEX_FILE", self.index.path()), &input)?;
        Ok(())
    }

    /// `git commit PATH` commits a temporary index, and prepares a second one to replace the ordinary
    /// index afterwards. This is that second one; `None` in any other commit.
    pub fn index_after_commit(&self) -> Result<Option<Self>> {
        let file_name = self.index.path().file_name().unwrap_or_default();
        if !file_name.as_encoded_bytes().starts_with(b"next-index-") {
            return Ok(None);
        }
        Ok(Some(Self::in_place(&self.repo, self.repo.git_dir.join("index.lock"))?))
    }
}
