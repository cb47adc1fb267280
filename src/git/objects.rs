//! Reading and writing objects.

use std::collections::HashSet;
use std::io::Write as _;
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use gix::objs::{Find, Kind, Write as _};
use gix::odb::pack::data::entry::Header;
use gix::zlib::Compression;
use gix::zlib::stream::deflate;

use super::command::{run_checked, run_with_input};
use super::{Bytes, Repo};
use crate::model::content::Mode;
use crate::model::id::Oid;

/// From this many objects on, a pack is cheaper than loose files.
const MIN_OBJECTS_TO_PACK: usize = 64;
const MAX_WRITE_ATTEMPTS: usize = 5;
const MAX_CACHED_OBJECTS: usize = 1024;
/// The signature of a pack file, and its format's version.
const PACK_HEADER: &[u8] = b"PACK\0\0\0\x02";

/// An object that so far exists only in memory.
struct UnwrittenObject {
    id: Oid,
    kind: Kind,
    data: Bytes,
}

impl Repo {
    pub fn empty_tree(&self) -> Oid {
        Self::oid(&self.gix.object_hash().empty_tree())
    }

    /// Whether `id` has the length of this repository's ids.
    pub fn could_hold(&self, id: Oid) -> bool {
        id.as_bytes().len() == self.gix.object_hash().len_in_bytes()
    }

    pub fn has(&self, id: Oid) -> bool {
        id == self.empty_tree()
            || self.unwritten.borrow().contains_key(&id)
            || self.in_worktree.borrow().contains_key(&id)
            || (self.could_hold(id) && (self.is_stored(id) || self.is_kept(id)))
    }

    pub fn size(&self, id: Oid) -> Option<u64> {
        match self.gix.try_find_header(Self::gix_id(id)) {
            Ok(Some(header)) => Some(header.size()),
            _ => Some(self.worktree_file(id)?.metadata().ok()?.len()),
        }
    }

    pub fn blob(&self, id: Oid) -> Result<Vec<u8>> {
        self.read(id, Kind::Blob)
    }

    /// A blob's content, or nothing where there is no blob.
    pub fn blob_or_empty(&self, id: Option<Oid>) -> Result<Vec<u8>> {
        match id {
            Some(id) => self.blob(id),
            None => Ok(Vec::new()),
        }
    }

    pub(super) fn read(&self, id: Oid, kind: Kind) -> Result<Vec<u8>> {
        if let Some((_, data)) = self.unwritten.borrow().get(&id) {
            return Ok(data.to_vec());
        }
        let mut buffer = Vec::new();
        match self.gix.objects.try_find(&Self::gix_id(id), &mut buffer) {
            Ok(Some(found)) if found.kind == kind => Ok(buffer),
            _ if id == self.empty_tree() => Ok(Vec::new()),
            _ => match self.read_outside(id)? {
                Some(data) => Ok(data),
                // In a partial clone only git can fetch it.
                None => run_checked(&mut self.git(["cat-file", &kind.to_string(), &id.to_string()]))
                    .with_context(|| format!("cannot read the {kind} {id}")),
            },
        }
    }

    /// For commits and trees, which are read again and again.
    pub(super) fn read_cached(&self, id: Oid, kind: Kind) -> Result<Bytes> {
        if let Some(data) = self.recent.borrow().get(&(id, kind)) {
            return Ok(data.clone());
        }
        let data = Rc::new(self.read(id, kind)?);
        let mut recent = self.recent.borrow_mut();
        if recent.len() >= MAX_CACHED_OBJECTS {
            recent.clear();
        }
        recent.insert((id, kind), data.clone());
        Ok(data)
    }

    /// The id that `content` has as a blob.
    pub fn hash_blob(&self, content: &[u8]) -> Result<Oid> {
        Ok(Self::oid(&gix::objs::compute_hash(self.gix.object_hash(), Kind::Blob, content)?))
    }

    /// Makes a blob, in memory until a tree that holds it is written.
    pub fn new_blob(&self, content: Vec<u8>) -> Result<Oid> {
        self.new_object(Kind::Blob, content)
    }

    /// Makes a commit that needs no identity, in memory until it is written.
    pub fn new_commit(&self, tree: Oid, parent: Option<Oid>, message: &str) -> Result<Oid> {
        let parent_line = parent.map_or_default(|parent| format!("parent {parent}\n"));
        let signature =
            format!("git anchors <anchors@localhost> {} +0000", jiff::Timestamp::now().as_second());
        let commit =
            format!("tree {tree}\n{parent_line}author {signature}\ncommitter {signature}\n\n{message}\n");
        self.new_object(Kind::Commit, commit.into_bytes())
    }

    pub(super) fn new_object(&self, kind: Kind, data: Vec<u8>) -> Result<Oid> {
        let id = Self::oid(&gix::objs::compute_hash(self.gix.object_hash(), kind, &data)?);
        self.unwritten.borrow_mut().insert(id, (kind, Rc::new(data)));
        Ok(id)
    }

    /// Writes a tree or a blob where git can read it, without waiting for the disk.
    pub fn write(&self, root: Oid) -> Result<()> {
        for UnwrittenObject { id, kind, data } in self.unwritten_below(&[root])? {
            if !self.gix.has_object(Self::gix_id(id))? || id == self.empty_tree() {
                self.gix.objects.write_buf(kind, &data).context("cannot write to the object database")?;
            }
            self.unwritten.borrow_mut().remove(&id);
        }
        Ok(())
    }

    /// Writes commits or trees, and returns once they are on the disk.
    pub fn write_durably(&self, roots: &[Oid]) -> Result<()> {
        let objects = self.unwritten_below(roots)?;
        if objects.is_empty() {
            return Ok(());
        }

        let pack = self.build_pack(&objects)?;
        let store_command = if objects.len() < MIN_OBJECTS_TO_PACK {
            ["unpack-objects", "-q"]
        } else {
            ["index-pack", "--stdin"]
        };
        for _ in 0..MAX_WRITE_ATTEMPTS {
            let mut git =
                self.git(["-c", "core.fsync=objects,pack-metadata", "-c", "core.fsyncMethod=batch"]);
            run_with_input(git.args(store_command), &pack).context("cannot write to the object database")?;

            // Git reports success even if it dropped an object whose folder `git gc` had just removed.
            if objects.iter().all(|object| self.is_stored(object.id)) {
                let mut unwritten = self.unwritten.borrow_mut();
                for object in &objects {
                    unwritten.remove(&object.id);
                }
                return Ok(());
            }
        }
        bail!("git does not keep the objects that it is given")
    }

    /// The content of the trees in `root` that exist only in memory.
    pub(super) fn unstored_trees(&self, root: Oid) -> Result<Vec<Vec<u8>>> {
        let mut objects = self.unwritten_below(&[root])?;
        objects.retain(|object| object.kind == Kind::Tree && !self.is_stored(object.id));
        Ok(objects.iter().map(|object| object.data.to_vec()).collect())
    }

    pub(super) fn is_stored(&self, id: Oid) -> bool {
        self.gix.has_object(Self::gix_id(id)).unwrap_or(false)
    }

    fn build_pack(&self, objects: &[UnwrittenObject]) -> Result<Vec<u8>> {
        let mut pack = PACK_HEADER.to_vec();
        pack.extend(u32::try_from(objects.len())?.to_be_bytes());
        for UnwrittenObject { kind, data, .. } in objects {
            let header = match kind {
                Kind::Commit => Header::Commit,
                Kind::Tree => Header::Tree,
                Kind::Blob | Kind::Tag => Header::Blob,
            };
            header.write_to(data.len() as u64, &mut pack)?;
            let mut compressed = deflate::Write::new(&mut pack, Compression::BEST_SPEED);
            compressed.write_all(data)?;
            compressed.flush()?;
        }
        self.append_checksum(&mut pack)?;
        Ok(pack)
    }

    /// Ends a pack or an index as git does.
    pub(super) fn append_checksum(&self, bytes: &mut Vec<u8>) -> Result<()> {
        let mut checksum = gix::hash::hasher(self.gix.object_hash());
        checksum.update(bytes);
        bytes.extend(checksum.try_finalize()?.as_bytes());
        Ok(())
    }

    /// The objects in memory that `roots` need, each after those that it refers to.
    fn unwritten_below(&self, roots: &[Oid]) -> Result<Vec<UnwrittenObject>> {
        let mut objects = Vec::new();
        let mut visited = HashSet::new();
        let mut pending = roots.to_vec();
        while let Some(id) = pending.pop() {
            let Some((kind, data)) = self.unwritten.borrow().get(&id).cloned() else { continue };
            if !visited.insert(id) {
                continue;
            }

            match kind {
                Kind::Commit => pending.push(self.commit(id)?.tree),
                Kind::Tree => self.for_each_child(id, |_, entry| {
                    if entry.mode != Mode::Submodule {
                        pending.push(entry.id);
                    }
                })?,
                Kind::Blob | Kind::Tag => {}
            }
            objects.push(UnwrittenObject { id, kind, data });
        }
        objects.reverse();
        Ok(objects)
    }
}
