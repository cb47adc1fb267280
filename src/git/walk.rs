//! One parallel pass over a folder's files, which compares their metadata with the index's.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use anyhow::{Context, Result};
use gix::index::entry::Flags;
use rayon::prelude::*;
use rustix::fs::{AtFlags, Dir, FileType, OFlags, Stat};
use rustix::io::Errno;

use super::index::{IndexEntry, Named, by_name, mode_of, staged};
use super::stat::{FileTime, index_stat, is_folder, stamp};
use crate::model::content::Mode;
use crate::model::path::RepoPath;

#[derive(Default)]
pub(super) struct StatWalk {
    /// Indexed paths whose metadata does not vouch for their content.
    pub doubtful: Vec<RepoPath>,
    /// What the index does not know, ignored or not. Folders are not entered.
    pub unknown: Vec<RepoPath>,
    /// An entry that a sparse checkout leaves out.
    pub left_out: Option<RepoPath>,
    /// The sum of the stamps of all indexed files.
    pub stamp: u64,
    /// Fingerprints of the folders that hold nothing but what the index lists.
    pub plain_folders: Vec<u64>,
}

impl StatWalk {
    fn add(&mut self, other: Self) {
        self.doubtful.extend(other.doubtful);
        self.unknown.extend(other.unknown);
        self.plain_folders.extend(other.plain_folders);
        self.left_out = self.left_out.take().or(other.left_out);
        self.stamp = self.stamp.wrapping_add(other.stamp);
    }
}

pub(super) struct StatWalker<'a> {
    paths: &'a [u8],
    index_written: FileTime,
    started: FileTime,
    ignore_case: bool,
    /// Whether starting threads is worth it at all.
    is_large: bool,
    /// From the last walk. A folder that has not changed since need not be listed again.
    pub plain_folders: HashSet<u64>,
}

/// Below this many entries, handing work to another thread costs more than it saves.
const SHARE_FROM: usize = 256;

impl<'a> StatWalker<'a> {
    pub fn new(index: &'a gix::index::State, ignore_case: bool) -> Self {
        let index_written = FileTime::new(index.timestamp().unix_seconds(), index.timestamp().nanoseconds());
        Self {
            paths: index.path_backing(),
            index_written,
            started: FileTime::now(),
            ignore_case,
            is_large: index.entries().len() >= 8 * SHARE_FROM,
            plain_folders: HashSet::new(),
        }
    }

    pub fn walk(&self, root: &Path, entries: &[IndexEntry]) -> Result<StatWalk> {
        let top = std::fs::File::open(root).with_context(|| format!("cannot open {}", root.display()))?;
        self.folder(top.as_fd(), &RepoPath::default(), entries)
    }

    /// Whether the index can be believed about this file, whatever flags the entry carries.
    pub fn vouches(&self, entry: &IndexEntry, stat: &Stat) -> bool {
        let (known, found) = (&entry.stat, index_stat(stat));
        let same_kind = match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile if stat.st_mode & 0o100 == 0 => mode_of(entry) == Mode::File,
            FileType::RegularFile => mode_of(entry) == Mode::Executable,
            FileType::Symlink => mode_of(entry) == Mode::Symlink,
            _ => false,
        };
        // A file as young as the index may have been written again within the same tick.
        let is_racy = FileTime::new(known.mtime.secs, known.mtime.nsecs) >= self.index_written
            || (known.size == 0 && !entry.id.is_empty_blob());
        let is_same = (known.mtime, known.ctime, known.size, known.ino)
            == (found.mtime, found.ctime, found.size, found.ino);
        same_kind && is_same && !is_racy && staged(entry).is_some()
    }

    fn folder(&self, folder: BorrowedFd, path: &RepoPath, entries: &[IndexEntry]) -> Result<StatWalk> {
        let depth = if path.is_top() { 0 } else { path.as_bytes().len() + 1 };
        let children: Vec<Named> = by_name(self.paths, entries, depth).collect();
        let mut walk =
            self.list(folder, path, &children).with_context(|| format!("cannot list the folder ./{path}"))?;
        if entries.len() < SHARE_FROM || !self.is_large {
            children.iter().try_for_each(|child| self.child(&mut walk, folder, path, child))?;
            return Ok(walk);
        }
        let parts = children.par_iter().try_fold(StatWalk::default, |mut part, child| {
            self.child(&mut part, folder, path, child).map(|()| part)
        });
        for part in parts.collect::<Result<Vec<_>>>()? {
            walk.add(part);
        }
        Ok(walk)
    }

    fn child(&self, walk: &mut StatWalk, folder: BorrowedFd, path: &RepoPath, child: &Named) -> Result<()> {
        let seen = if child.is_folder {
            let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            match rustix::fs::openat(folder, child.name, flags, rustix::fs::Mode::empty()) {
                Ok(below) => {
                    return self
                        .folder(below.as_fd(), &path.join(child.name), child.entries)
                        .map(|it| walk.add(it));
                }
                Err(Errno::NOTDIR | Errno::LOOP) => {
                    walk.unknown.push(path.join(child.name));
                    Err(Errno::NOENT)
                }
                Err(error) => Err(error),
            }
        } else if mode_of(&child.entries[0]) == Mode::Tree {
            walk.left_out = Some(path.join(child.name));
            Ok(())
        } else {
            let stat = rustix::fs::statat(folder, child.name, AtFlags::SYMLINK_NOFOLLOW);
            stat.map(|stat| self.file(walk, &child.entries[0], &stat))
        };
        match seen {
            Err(Errno::NOENT) => {
                child.entries.iter().for_each(|entry| self.missing(walk, entry));
                Ok(())
            }
            seen => seen.with_context(|| format!("cannot read {}", path.join(child.name))),
        }
    }

    fn file(&self, walk: &mut StatWalk, entry: &IndexEntry, stat: &Stat) {
        if !is_folder(stat) {
            walk.stamp = walk.stamp.wrapping_add(stamp(stat));
        } else if mode_of(entry) != Mode::Submodule {
            walk.unknown.push(self.path_of(entry));
        }
        if !self.vouches(entry, stat) {
            walk.doubtful.push(self.path_of(entry));
        }
    }

    fn path_of(&self, entry: &IndexEntry) -> RepoPath {
        RepoPath::new(entry.path_in(self.paths).to_vec())
    }

    fn missing(&self, walk: &mut StatWalk, entry: &IndexEntry) {
        let path = self.path_of(entry);
        if entry.flags.contains(Flags::SKIP_WORKTREE) {
            walk.left_out = Some(path);
        } else if walk.doubtful.last() != Some(&path) {
            // A conflict has several entries.
            walk.doubtful.push(path);
        }
    }

    /// Finds the names in a folder that the index lacks.
    fn list(&self, folder: BorrowedFd, path: &RepoPath, children: &[Named]) -> Result<StatWalk> {
        let stat = rustix::fs::fstat(folder)?;
        let mut walk = StatWalk::default();
        let mut hasher = DefaultHasher::new();
        stamp(&stat).hash(&mut hasher);
        for child in children {
            child.name.hash(&mut hasher);
        }
        let fingerprint = hasher.finish();
        if !self.plain_folders.contains(&fingerprint) {
            let known: HashSet<&[u8]> =
                children.iter().map(|child| child.name).chain([&b"."[..], b"..", b".git"]).collect();
            for found in Dir::read_from(folder)? {
                let found = found?;
                let name = found.file_name().to_bytes();
                if !(known.contains(name)
                    || self.ignore_case && known.iter().any(|known| known.eq_ignore_ascii_case(name)))
                {
                    walk.unknown.push(path.join(name));
                }
            }
        }
        if walk.unknown.is_empty() && FileTime::of_change(&stat) < self.started {
            walk.plain_folders.push(fingerprint);
        }
        Ok(walk)
    }
}
