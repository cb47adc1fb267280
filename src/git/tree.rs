//! Looking into trees, comparing them, and making new ones.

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
            match self.children(&data)?.into_iter().find(|(found, _)| *found == name) {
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
            let folder = self.entry(tree, &siblings[0].parent())?.filter(|entry| entry.mode == Mode::Tree);
            let data = self.cached_tree(folder.map_or(self.empty_tree(), |folder| folder.id))?;
            let children: HashMap<&[u8], Entry> = self.children(&data)?.into_iter().collect();
            entries.extend(siblings.iter().map(|path| children.get(path.name()).copied()));
        }
        Ok(entries)
    }

    /// The blob at `path`, if there is one.
    pub fn blob_at(&self, tree: Oid, path: &RepoPath) -> Result<Option<Oid>> {
        Ok(self.entry(tree, path)?.and_then(Entry::blob))
    }

    pub fn for_each_child(&self, tree: Oid, mut visit: impl FnMut(&[u8], Entry)) -> Result<()> {
        self.children(&self.cached_tree(tree)?)?.into_iter().for_each(|(name, entry)| visit(name, entry));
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
        self.compare(&RepoPath::default(), 0, [before, after], visit)
    }

    fn compare(
        &self,
        folder: &RepoPath,
        depth: usize,
        trees: [Oid; 2],
        visit: &mut dyn FnMut(Change) -> Result<()>,
    ) -> Result<()> {
        ensure!(depth <= MAX_DEPTH, "folders are nested more than {MAX_DEPTH} deep");
        if trees[0] == trees[1] {
            return Ok(());
        }
        let data = [self.cached_tree(trees[0])?, self.cached_tree(trees[1])?];
        let (mut old, mut new) = (
            self.children(&data[0])?.into_iter().peekable(),
            self.children(&data[1])?.into_iter().peekable(),
        );
        loop {
            let order = match (old.peek(), new.peek()) {
                (Some(old), Some(new)) => in_tree_order(old, new),
                (Some(_), None) => Ordering::Less,
                (None, _) => Ordering::Greater,
            };
            let (before, after) = (old.next_if(|_| order.is_le()), new.next_if(|_| order.is_ge()));
            let Some((name, entry)) = before.or(after) else { return Ok(()) };
            if before == after {
                continue;
            }
            let (before, after) = (before.map(|child| child.1), after.map(|child| child.1));
            if entry.mode == Mode::Tree {
                let trees = [before, after].map(|side| side.map_or(self.empty_tree(), |entry| entry.id));
                self.compare(&folder.join(name), depth + 1, trees, visit)?;
            } else {
                visit(Change { path: folder.join(name), before, after })?;
            }
        }
    }

    /// `tree` with `edits` made, in memory until it is written.
    pub fn edit(&self, tree: Oid, edits: &[Edit]) -> Result<Oid> {
        if edits.is_empty() {
            return Ok(tree);
        }
        let mut edits: Vec<_> = edits.iter().map(|(path, entry)| (path.as_bytes(), *entry)).collect();
        edits.sort_by(|a, b| a.0.split(|byte| *byte == b'/').cmp(b.0.split(|byte| *byte == b'/')));
        self.edit_folder(tree, &edits)
    }

    fn edit_folder(&self, tree: Oid, edits: &[(&[u8], Option<Entry>)]) -> Result<Oid> {
        let data = self.cached_tree(tree)?;
        let mut children: BTreeMap<&[u8], Entry> = self.children(&data)?.into_iter().collect();
        for group in edits.chunk_by(|a, b| first_component(a.0) == first_component(b.0)) {
            let name = first_component(group[0].0);
            let (own, below) = group.split_at(group.partition_point(|(path, _)| path.len() == name.len()));
            let old = children.remove(name);
            let mut new = own.last().map_or(old, |(_, entry)| *entry);
            let is_file = new.is_some_and(|entry| entry.mode != Mode::Tree);
            // Removing what was below a name leaves a file of that name alone.
            if below.iter().any(|(_, entry)| !is_file || entry.is_some()) {
                let below: Vec<_> =
                    below.iter().map(|(path, entry)| (&path[name.len() + 1..], *entry)).collect();
                let id = self.edit_folder(
                    new.filter(|_| !is_file).map_or(self.empty_tree(), |entry| entry.id),
                    &below,
                )?;
                new = (id != self.empty_tree()).then_some(Entry { mode: Mode::Tree, id });
            }
            children.extend(new.map(|entry| (name, entry)));
        }
        self.new_tree(children.into_iter().collect())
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
            children.push((
                child.filename.as_bytes(),
                Entry { mode: mode(child.mode.kind()), id: Self::oid(child.oid) },
            ));
        }
        Ok(children)
    }
}

pub(super) fn first_component(path: &[u8]) -> &[u8] {
    &path[..path.find_byte(b'/').unwrap_or(path.len())]
}

fn in_tree_order(a: &Child, b: &Child) -> Ordering {
    name_order(a.0, a.1.mode == Mode::Tree, b.0, b.1.mode == Mode::Tree)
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
