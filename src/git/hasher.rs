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
use super::{Blobs, Checkout, Repo};
use crate::model::content::{Entry, Mode};
use crate::model::id::Oid;
use crate::model::path::RepoPath;

/// Hashes files as `git add` would, and each only once for as long as it is not written again.
pub(super) struct FileHasher<'c> {
    checkout: &'c Checkout,
    blobs: Blobs,
    filters: Option<gix::filter::Pipeline<'c>>,
    started: FileTime,
    trusts_modes: bool,
    /// Blobs by the stamp of their file: from the last scan, and for the next.
    known: Option<HashMap<u64, Oid>>,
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
        let mode = match (FileType::from_raw_mode(stat.st_mode), indexed.map(mode_of)) {
            (FileType::Symlink, _) => {
                let target = fs::read_link(self.checkout.root.join(path.as_path()))?;
                let id = repo.new_blob(target.as_os_str().as_bytes().to_vec())?;
                return Ok(Some(Entry { mode: Mode::Symlink, id }));
            }
            (FileType::RegularFile, Some(Mode::Symlink))
                if repo.config_flag("core.symlinks") == Some(false) =>
            {
                Mode::Symlink
            }
            (FileType::RegularFile, Some(Mode::Executable)) if !self.trusts_modes => Mode::Executable,
            (FileType::RegularFile, _) if self.trusts_modes && stat.st_mode & 0o100 != 0 => Mode::Executable,
            (FileType::RegularFile, _) => Mode::File,
            _ => return Ok(None),
        };
        let known = self.known.get_or_insert_with(|| self.checkout.cache.load("blobs").unwrap_or_default());
        let mut id = match known.get(&stamp(stat)).copied() {
            Some(id) => id,
            None => self.read(path, Blobs::Discard)?,
        };
        if self.blobs == Blobs::Keep
            && indexed.and_then(staged).is_none_or(|staged| staged.id != id)
            && !repo.has(id)
        {
            id = self.read(path, Blobs::Keep)?;
        }
        if FileTime::of_change(stat) < self.started {
            self.seen.insert(stamp(stat), id);
        }
        Ok(Some(Entry { mode, id }))
    }

    fn read(&mut self, path: &RepoPath, blobs: Blobs) -> Result<Oid> {
        let Checkout { repo, root, index, .. } = self.checkout;
        let filters = match &mut self.filters {
            Some(filters) => filters,
            none => none.insert(self.checkout.filters(Source::WorktreeThenIdMapping)?),
        };
        let store = |length: u64, content: &mut dyn Read| match blobs {
            Blobs::Keep => repo.gix.objects.write_stream(Kind::Blob, length, &mut content.take(length)),
            Blobs::Discard => {
                let progress = &mut gix::progress::Discard;
                gix::objs::compute_stream_hash(
                    repo.gix.object_hash(),
                    Kind::Blob,
                    content,
                    length,
                    progress,
                    || false,
                )
            }
        };
        let mut read = || -> Result<gix::ObjectId> {
            Ok(
                match filters.convert_to_git(File::open(root.join(path.as_path()))?, path.as_path(), index)? {
                    ToGitOutcome::Unchanged(mut file) => store(file.metadata()?.len(), &mut file)?,
                    ToGitOutcome::Buffer(mut content) => store(content.len() as u64, &mut content)?,
                    ToGitOutcome::Process(mut stream) => {
                        let mut content = Vec::new();
                        stream.read_to_end(&mut content)?;
                        store(content.len() as u64, &mut content.as_slice())?
                    }
                },
            )
        };
        Ok(Repo::oid(&read().with_context(|| format!("cannot read {path}"))?))
    }

    pub fn remember(self) {
        if self.known.is_some_and(|known| self.seen.keys().any(|stamp| !known.contains_key(stamp))) {
            self.checkout.cache.cache("blobs", &self.seen);
        }
    }
}
