//! Looking into trees, comparing them, and making new ones.
//!
//! gix's tree diff goes breadth first, and callers rely on changes that come in the order of their paths.
//! Its tree editor inserts into a sorted list, which takes quadratic time in a folder of many files.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, ensure};
use bstr::ByteSlice;
use gix::objs::tree::{EntryKind, name_order};
use gix::objs::{Kind, TreeRefIter};

use super::{Bytes, Repo};
use crate::model::content::{Change, Edit, Entry, Mode};
use crate::model::id::Oid;
use crate::model::path::RepoPath;

/// A name in a tree, and what it stands for.
pub(super) type Child<'a> = (&'a [u8], Entry);

/// An [`Edit`] whose path starts at the folder that is being edited.
struct RelativeEdit<'a> {
    path: &'a [u8],
    entry: Option<Entry>,
}

/// Git's own default for `core.maxTreeDepth`.
const MAX_DEPTH: usize = 2048;

impl Repo {
    pub fn entry(&self, tree: Oid, path: &RepoPath) -> Result<Option<Entry>> {
        let mut entry = Entry { mode: Mode::Tree, id: tree };
        for name in path.components() {
            if entry.mode != Mode::Tree {
                return Ok(None);
            }
            let data = self.cached_tree(entry.id)?;
            match self.children(&data)?.into_iter().find(|(child_name, _)| *child_name == name) {
                Some((_, child)) => entry = child,
                None => return Ok(None),
            }
        }
        Ok(Some(entry))
    }

    /// The entry at each of `paths`. Neighbours in the list share one reading of their folder.
    pub fn entries(&self, tree: Oid, paths: &[RepoPath]) -> Result<Vec<Option<Entry>>> {
        let mut entries = Vec::with_capacity(paths.len());
        for siblings in paths.chunk_by(|a, b| a.parent() == b.parent()) {
            let folder = self.entry(tree, &siblings[0].parent())?;
            let data = self.cached_tree(self.tree_or_empty(folder))?;
            let children: HashMap<&[u8], Entry> = self.children(&data)?.into_iter().collect();
            entries.extend(siblings.iter().map(|path| children.get(path.name()).copied()));
        }
        Ok(entries)
    }

    /// Whether `commit` has anything at `path`.
    pub fn commit_has_path(&self, commit: Option<Oid>, path: &RepoPath) -> Result<bool> {
        Ok(self.entry(self.tree_of(commit)?, path)?.is_some())
    }

    /// The blob at `path`, if there is one.
    pub fn blob_at(&self, tree: Oid, path: &RepoPath) -> Result<Option<Oid>> {
        Ok(self.entry(tree, path)?.and_then(Entry::blob))
    }

    pub fn for_each_child(&self, tree: Oid, mut visit: impl FnMut(&[u8], Entry)) -> Result<()> {
        let data = self.cached_tree(tree)?;
        for (name, entry) in self.children(&data)? {
            visit(name, entry);
        }
        Ok(())
    }

    /// Everything in `tree` but its folders.
    pub fn files(&self, tree: Oid) -> Result<Vec<(RepoPath, Entry)>> {
        let changes = self.diff(self.empty_tree(), tree)?;
        Ok(changes.into_iter().filter_map(|change| Some((change.path, change.after?))).collect())
    }

    pub fn diff(&self, before: Oid, after: Oid) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        self.for_each_change(before, after, &mut |change| {
            changes.push(change);
            Ok(())
        })?;
        Ok(changes)
    }

    /// Visits the files that differ, in the order of their paths, without looking into equal folders.
    pub fn for_each_change(
        &self,
        before: Oid,
        after: Oid,
        visit: &mut dyn FnMut(Change) -> Result<()>,
    ) -> Result<()> {
        self.compare_trees(&RepoPath::default(), 0, before, after, visit)
    }

    fn compare_trees(
        &self,
        folder: &RepoPath,
        depth: usize,
        old_tree: Oid,
        new_tree: Oid,
        visit: &mut dyn FnMut(Change) -> Result<()>,
    ) -> Result<()> {
        ensure!(depth <= MAX_DEPTH, "folders are nested more than {MAX_DEPTH} deep");
        if old_tree == new_tree {
            return Ok(());
        }

        let old_data = self.cached_tree(old_tree)?;
        let new_data = self.cached_tree(new_tree)?;
        let mut old_children = self.children(&old_data)?.into_iter().peekable();
        let mut new_children = self.children(&new_data)?.into_iter().peekable();

        // Both lists are sorted, so they are walked side by side. A file and a folder never pair up.
        loop {
            let order = match (old_children.peek(), new_children.peek()) {
                (Some(old), Some(new)) => in_tree_order(old, new),
                (Some(_), None) => Ordering::Less,
                (None, _) => Ordering::Greater,
            };
            let old_child = if order.is_le() { old_children.next() } else { None };
            let new_child = if order.is_ge() { new_children.next() } else { None };
            let Some((name, entry)) = old_child.or(new_child) else { return Ok(()) };
            if old_child == new_child {
                continue;
            }

            let path = folder.join(name);
            let before = old_child.map(|(_, entry)| entry);
            let after = new_child.map(|(_, entry)| entry);
            if entry.mode == Mode::Tree {
                self.compare_trees(
                    &path,
                    depth + 1,
                    self.tree_or_empty(before),
                    self.tree_or_empty(after),
                    visit,
                )?;
            } else {
                visit(Change { path, before, after })?;
            }
        }
    }

    /// The tree that `entry` stands for, or the empty tree if it is missing or no folder.
    fn tree_or_empty(&self, entry: Option<Entry>) -> Oid {
        match entry {
            Some(Entry { mode: Mode::Tree, id }) => id,
            _ => self.empty_tree(),
        }
    }

    /// `tree` with `edits` made, in memory until it is written.
    pub fn edit(&self, tree: Oid, edits: &[Edit]) -> Result<Oid> {
        if edits.is_empty() {
            return Ok(tree);
        }
        for edit in edits {
            self.require_valid(edit)?;
        }
        let mut edits: Vec<_> =
            edits.iter().map(|(path, entry)| RelativeEdit { path: path.as_bytes(), entry: *entry }).collect();
        // Sorting by component keeps the edits below a name together, right after those of the name itself.
        edits.sort_by(|a, b| components(a.path).cmp(components(b.path)));
        self.edit_folder(tree, &edits)
    }

    /// Edits may come from another clone's record, which can name any path and any id.
    fn require_valid(&self, (path, entry): &Edit) -> Result<()> {
        let depth = components(path.as_bytes()).count() - 1;
        ensure!(depth <= MAX_DEPTH, "folders are nested more than {MAX_DEPTH} deep");
        let Some(entry) = entry else { return Ok(()) };

        let has_valid_names = components(path.as_bytes()).all(|name| !name.is_empty() && !name.contains(&0));
        ensure!(has_valid_names, "git cannot store a file at `{path}`");
        ensure!(self.could_hold(entry.id), "{} is an id of another kind of repository", entry.id);
        Ok(())
    }

    fn edit_folder(&self, tree: Oid, edits: &[RelativeEdit]) -> Result<Oid> {
        let data = self.cached_tree(tree)?;
        let mut children: BTreeMap<&[u8], Entry> = self.children(&data)?.into_iter().collect();
        for child_edits in edits.chunk_by(|a, b| first_component(a.path) == first_component(b.path)) {
            let name = first_component(child_edits[0].path);
            let old_entry = children.remove(name);
            if let Some(new_entry) = self.edit_child(name, old_entry, child_edits)? {
                children.insert(name, new_entry);
            }
        }
        self.new_tree(children.into_iter().collect())
    }

    /// What the child `name` becomes under `edits`, which are all of that name or of paths below it.
    fn edit_child(
        &self,
        name: &[u8],
        old_entry: Option<Entry>,
        edits: &[RelativeEdit],
    ) -> Result<Option<Entry>> {
        let (direct, nested) = edits.split_at(edits.partition_point(|edit| edit.path.len() == name.len()));
        let entry = match direct.last() {
            Some(edit) => edit.entry,
            None => old_entry,
        };
        if nested.is_empty() {
            return Ok(entry);
        }

        // Removing what was below a name leaves a file of that name alone.
        let is_file = entry.is_some_and(|entry| entry.mode != Mode::Tree);
        if is_file && nested.iter().all(|edit| edit.entry.is_none()) {
            return Ok(entry);
        }

        let nested: Vec<_> = nested
            .iter()
            .map(|edit| RelativeEdit { path: &edit.path[name.len() + 1..], entry: edit.entry })
            .collect();
        let id = self.edit_folder(self.tree_or_empty(entry), &nested)?;
        // Git keeps no empty folders.
        Ok((id != self.empty_tree()).then_some(Entry { mode: Mode::Tree, id }))
    }

    pub(super) fn new_tree(&self, mut children: Vec<Child>) -> Result<Oid> {
        children.sort_by(in_tree_order);
        let mut data = Vec::with_capacity(children.len() * 48);
        for (name, entry) in children {
            for part in [entry_kind(entry.mode).as_octal_str(), &b" "[..], name, b"\0", entry.id.as_bytes()] {
                data.extend_from_slice(part);
            }
        }
        self.new_object(Kind::Tree, data)
    }

    fn cached_tree(&self, id: Oid) -> Result<Bytes> {
        if id == self.empty_tree() { Ok(Bytes::default()) } else { self.read_cached(id, Kind::Tree) }
    }

    fn children<'d>(&self, data: &'d [u8]) -> Result<Vec<Child<'d>>> {
        let mut children = Vec::with_capacity(data.len() / 29);
        for child in TreeRefIter::from_bytes(data, self.gix.object_hash()) {
            let child = child?;
            let entry = Entry { mode: mode(child.mode.kind()), id: Self::oid(child.oid) };
            children.push((child.filename.as_bytes(), entry));
        }
        Ok(children)
    }
}

pub(super) fn first_component(path: &[u8]) -> &[u8] {
    &path[..path.find_byte(b'/').unwrap_or(path.len())]
}

fn components(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split(|byte| *byte == b'/')
}

fn in_tree_order((a_name, a_entry): &Child, (b_name, b_entry): &Child) -> Ordering {
    name_order(a_name, a_entry.mode == Mode::Tree, b_name, b_entry.mode == Mode::Tree)
}

pub(super) fn mode(kind: EntryKind) -> Mode {
    match kind {
        EntryKind::Blob => Mode::File,
        EntryKind::BlobExecutable => Mode::Executable,
        EntryKind::Link => Mode::Symlink,
        EntryKind::Commit => Mode::Submodule,
        EntryKind::Tree => Mode::Tree,
    }
}

pub(super) fn entry_kind(mode: Mode) -> EntryKind {
    match mode {
        Mode::File => EntryKind::Blob,
        Mode::Executable => EntryKind::BlobExecutable,
        Mode::Symlink => EntryKind::Link,
        Mode::Submodule => EntryKind::Commit,
        Mode::Tree => EntryKind::Tree,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_that_no_tree_can_hold_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let repo = Repo::new(gix::init_bare(folder.path()).unwrap()).unwrap();
        let file = Entry::file(repo.new_blob(Vec::new()).unwrap());
        let add = |path: &str, entry| repo.edit(repo.empty_tree(), &[(RepoPath::new(path), Some(entry))]);

        assert!(add("a/b", file).is_ok());
        for path in ["", "/a", "a//b", "a/", "a\0b", &("a/".repeat(100_000) + "b")] {
            assert!(add(path, file).is_err());
        }
        assert!(add("a", Entry::file(Oid::from_bytes(&[1; 32]))).is_err());
    }
}
