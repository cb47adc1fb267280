//! Turning files into blobs.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result};
use gix::filter::plumbing::pipeline::convert::ToGitOutcome;
use gix::objs::{Kind, Write};
use gix::worktree::stack::state::attributes::Source;
use rustix::fs::{FileType, Stat};

use super::index::{IndexEntry, mode_of, staged};
use super::stat::{FileTime, stamp};
use super::{Checkout, Repo};
use crate::model::content::{Entry, Mode};
use crate::model::id::Oid;
use crate::model::path::RepoPath;

/// What becomes of the content of files that differ from the index.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blobs {
    /// It is written to the object database.
    Keep,
    /// It is read from the worktree when it is needed, for as long as it is there.
    Refer,
    /// Only its id is worked out.
    Discard,
}

/// Hashes files as `git add` would, and each only once for as long as it is not written again.
pub(super) struct FileHasher<'c> {
    checkout: &'c Checkout,
    blobs: Blobs,
    filters: Option<gix::filter::Pipeline<'c>>,
    started: FileTime,
    trusts_modes: bool,
    /// The last scan's blobs, by the stamp of their file. Loaded on first use.
    known: Option<HashMap<u64, Oid>>,
    /// The same from this scan, for the next.
    seen: HashMap<u64, Oid>,
}

impl<'c> FileHasher<'c> {
    pub fn new(checkout: &'c Checkout, blobs: Blobs) -> Self {
        let trusts_modes = checkout.repo.config_flag("core.fileMode") != Some(false);
        Self {
            checkout,
            blobs,
            filters: None,
            started: FileTime::now(),
            trusts_modes,
            known: None,
            seen: HashMap::new(),
        }
    }

    pub fn entry(
        &mut self,
        path: &RepoPath,
        stat: &Stat,
        indexed: Option<&IndexEntry>,
    ) -> Result<Option<Entry>> {
        let repo = &self.checkout.repo;
        let mode = match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile => self.regular_file_mode(stat, indexed),
            FileType::Symlink => {
                let target = fs::read_link(self.checkout.root.join(path.as_path()))?;
                let id = repo.new_blob(target.as_os_str().as_bytes().to_vec())?;
                return Ok(Some(Entry { mode: Mode::Symlink, id }));
            }
            _ => return Ok(None),
        };

        let known = self.known.get_or_insert_with(|| self.checkout.cache.load("blobs").unwrap_or_default());
        let mut id = match known.get(&stamp(stat)).copied() {
            Some(id) => id,
            None => self.hash_file(path, Blobs::Discard)?,
        };
        if self.blobs == Blobs::Keep
            && indexed.and_then(staged).is_none_or(|staged| staged.id != id)
            && !repo.has(id)
        {
            id = self.hash_file(path, Blobs::Keep)?;
        }

        if self.blobs == Blobs::Refer {
            repo.in_worktree.borrow_mut().insert(id, path.clone());
        }

        // A file that changed in this very tick could change again and keep its stamp.
        if FileTime::of_change(stat) < self.started {
            self.seen.insert(stamp(stat), id);
        }
        Ok(Some(Entry { mode, id }))
    }

    /// Where the file system cannot tell links or executables, the index does.
    fn regular_file_mode(&self, stat: &Stat, indexed: Option<&IndexEntry>) -> Mode {
        match indexed.map(mode_of) {
            Some(Mode::Symlink) if self.checkout.repo.config_flag("core.symlinks") == Some(false) => {
                Mode::Symlink
            }
            Some(Mode::Executable) if !self.trusts_modes => Mode::Executable,
            _ if self.trusts_modes && stat.st_mode & 0o100 != 0 => Mode::Executable,
            _ => Mode::File,
        }
    }

    fn hash_file(&mut self, path: &RepoPath, blobs: Blobs) -> Result<Oid> {
        let filters = match &mut self.filters {
            Some(filters) => filters,
            unset => unset.insert(self.checkout.filters(Source::WorktreeThenIdMapping)?),
        };
        hash_filtered(self.checkout, filters, path, blobs).with_context(|| format!("cannot read {path}"))
    }

    pub fn remember(self) {
        let Some(known) = &self.known else { return };
        if self.seen.keys().any(|stamp| !known.contains_key(stamp)) {
            self.checkout.cache.cache("blobs", &self.seen);
        }
    }
}

fn hash_filtered(
    checkout: &Checkout,
    filters: &mut gix::filter::Pipeline,
    path: &RepoPath,
    blobs: Blobs,
) -> Result<Oid> {
    let Checkout { repo, root, index, .. } = checkout;
    let file = File::open(root.join(path.as_path()))?;
    match filters.convert_to_git(file, path.as_path(), index)? {
        ToGitOutcome::Unchanged(mut file) => hash_stream(repo, file.metadata()?.len(), &mut file, blobs),
        ToGitOutcome::Buffer(mut content) => hash_stream(repo, content.len() as u64, &mut content, blobs),
        ToGitOutcome::Process(mut stream) => {
            let mut content = Vec::new();
            stream.read_to_end(&mut content)?;
            hash_stream(repo, content.len() as u64, &mut content.as_slice(), blobs)
        }
    }
}

fn hash_stream(repo: &Repo, length: u64, content: &mut dyn Read, blobs: Blobs) -> Result<Oid> {
    let id = match blobs {
        Blobs::Keep => repo.gix.objects.write_stream(Kind::Blob, length, &mut content.take(length))?,
        Blobs::Refer | Blobs::Discard => {
            let hash = repo.gix.object_hash();
            let progress = &mut gix::progress::Discard;
            gix::objs::compute_stream_hash(hash, Kind::Blob, content, length, progress, || false)?
        }
    };
    Ok(Repo::oid(&id))
}
