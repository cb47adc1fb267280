//! Objects that are not in the repository's database: in the worktree's files, or in our own kept folder.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use gix::objs::{Find, Kind, Write};

use super::Repo;
use crate::model::content::{Edit, Mode};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::refusal;
use crate::system::files::names_in;

/// A larger file is not held in memory while commands run, and so cannot be brought back if one overwrites it.
const MAX_HELD_BYTES: u64 = 64 << 20;
const MAX_HELD_BYTES_IN_ALL: u64 = 512 << 20;

impl Repo {
    pub(super) fn worktree_file(&self, id: Oid) -> Option<PathBuf> {
        Some(self.root.as_ref()?.join(self.in_worktree.borrow().get(&id)?.as_path()))
    }

    /// `None` if the object is in neither place.
    pub(super) fn read_outside(&self, id: Oid) -> Result<Option<Vec<u8>>> {
        let mut buffer = Vec::new();
        if let Some(kept) = self.kept_database()
            && let Ok(Some(_)) = kept.try_find(&Self::gix_id(id), &mut buffer)
        {
            return Ok(Some(buffer));
        }
        let Some(path) = self.in_worktree.borrow().get(&id).cloned() else { return Ok(None) };
        let mut content = std::fs::read(self.root()?.join(path.as_path())).unwrap_or_default();
        if self.hash_blob(&content)? != id {
            content = self.as_blob(&path, &content)?;
            if self.hash_blob(&content)? != id {
                return Err(refusal::Kind::StaleSnapshot
                    .because(format!("{path} changed while it was being checked"))
                    .suggest("try again")
                    .into());
            }
        }
        Ok(Some(content))
    }

    /// A file's content through its filters, as `git add` would store it.
    fn as_blob(&self, path: &RepoPath, content: &[u8]) -> Result<Vec<u8>> {
        let (mut filters, index) = self.gix.filter_pipeline(None)?;
        let mut blob = Vec::new();
        filters.convert_to_git(content, path.as_path(), &index)?.read_to_end(&mut blob)?;
        Ok(blob)
    }

    /// Reads the snapshot's edited files into memory, since a command is about to run that may overwrite them.
    pub fn hold_worktree_files(&self) -> Result<()> {
        let ids: Vec<Oid> = self.in_worktree.borrow().keys().copied().collect();
        let mut total = 0;
        for id in ids {
            if self.unwritten.borrow().contains_key(&id) || self.is_stored(id) {
                continue;
            }
            let size = self.size(id).unwrap_or(0);
            if size <= MAX_HELD_BYTES && total + size <= MAX_HELD_BYTES_IN_ALL {
                total += size;
                self.new_blob(self.blob(id)?)?;
            }
        }
        Ok(())
    }

    pub fn kept_objects_folder(&self) -> PathBuf {
        self.kept_store().path("objects")
    }

    fn kept_database(&self) -> Option<&gix::odb::Handle> {
        if let Some(database) = self.kept_objects.get() {
            return Some(database);
        }
        let database = gix::odb::at(self.kept_objects_folder(), self.gix.object_hash()).ok()?;
        Some(self.kept_objects.get_or_init(|| database))
    }

    pub(super) fn is_kept(&self, id: Oid) -> bool {
        loose_file(&self.kept_objects_folder(), id).exists()
    }

    /// Copies objects to the kept folder, in their order. All get one and the same time, so that they expire together.
    pub fn keep(&self, objects: &ObjectList) -> Result<()> {
        let folder = self.kept_objects_folder();
        self.copy_objects(objects, &folder)?;
        let now = SystemTime::now();
        for id in objects.ids() {
            std::fs::File::open(loose_file(&folder, id))?.set_modified(now)?;
        }
        Ok(())
    }

    /// Writes objects as loose ones under `folder`, unless they are there already.
    pub(super) fn copy_objects(&self, objects: &ObjectList, folder: &Path) -> Result<()> {
        std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        let database = gix::odb::at(folder, self.gix.object_hash())?;
        for (kind, ids) in [(Kind::Blob, &objects.blobs), (Kind::Tree, &objects.trees)] {
            for id in ids.iter().filter(|id| !loose_file(folder, **id).exists()) {
                let content = self.read(*id, kind)?;
                database
                    .write_buf(kind, &content)
                    .with_context(|| format!("cannot write to {}", folder.display()))?;
            }
        }
        Ok(())
    }

    /// The objects of `tree` that `base` lacks, and of its blobs only the `wanted` ones.
    pub fn objects_beyond(
        &self,
        base: Oid,
        tree: Oid,
        wanted: impl Fn(&RepoPath, Oid) -> bool,
    ) -> Result<ObjectList> {
        let mut objects = ObjectList::default();
        let mut folders = BTreeSet::new();
        for change in self.diff(base, tree)? {
            objects.blobs.extend(change.blob_after().filter(|blob| wanted(&change.path, *blob)));
            let mut folder = change.path;
            while !folder.is_top() && folders.insert(folder.parent()) {
                folder = folder.parent();
            }
        }
        // A folder comes after those in it.
        for folder in folders.iter().rev() {
            let entry = self.entry(tree, folder)?.filter(|entry| entry.mode == Mode::Tree);
            objects.trees.extend(entry.map(|entry| entry.id));
        }
        Ok(objects)
    }

    /// A kept snapshot without the files that were too large to keep, and have changed since. `base` lacks those.
    pub fn without_lost_files(&self, base: Oid, snapshot: Oid) -> Result<Oid> {
        let mut changes = self.diff(base, snapshot)?;
        changes.retain(|change| change.blob_after().is_some_and(|blob| !self.has(blob)));
        let edits: Vec<Edit> = changes.into_iter().map(|change| (change.path, change.before)).collect();
        self.edit(snapshot, &edits)
    }
}

#[derive(Default)]
pub struct ObjectList {
    pub blobs: Vec<Oid>,
    pub trees: Vec<Oid>,
}

impl ObjectList {
    pub fn of_blobs(blobs: Vec<Oid>) -> Self {
        Self { blobs, trees: Vec::new() }
    }

    pub fn ids(&self) -> impl Iterator<Item = Oid> {
        self.blobs.iter().chain(&self.trees).copied()
    }
}

fn loose_file(folder: &Path, id: Oid) -> PathBuf {
    let hex = id.to_string();
    folder.join(&hex[..2]).join(&hex[2..])
}

/// The loose objects under `folder`, each with its file.
pub fn loose_objects(folder: &Path) -> Vec<(Oid, PathBuf)> {
    let mut objects = Vec::new();
    for start in names_in(folder) {
        for rest in names_in(&folder.join(&start)) {
            if let Ok(id) = format!("{}{}", start.display(), rest.display()).parse() {
                objects.push((id, folder.join(&start).join(rest)));
            }
        }
    }
    objects
}
