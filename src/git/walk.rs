//! One parallel pass over a folder's files, which compares their metadata with the index's.

use std::borrow::Cow;
use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;

use anyhow::{Context, Result};
use gix::index::entry::Flags;
use rayon::prelude::*;
use rustix::fs::{AtFlags, Dir, FileType, OFlags, Stat};
use rustix::io::Errno;

use super::index::{IndexChild, IndexEntry, mode_of, split_by_name, staged};
use super::stat::{FileTime, index_stat, is_folder, stamp};
use crate::model::content::Mode;
use crate::model::path::RepoPath;

#[derive(Default)]
pub(super) struct StatWalk {
    /// Indexed paths whose metadata does not show that they are unchanged.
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
    /// As `core.precomposeUnicode` says.
    pub composes_names: bool,
    /// Whether starting threads is worth it at all.
    is_large: bool,
    /// From the last walk. A folder that has not changed since need not be listed again.
    pub plain_folders: HashSet<u64>,
}

/// Below this many entries, handing work to another thread costs more than it saves.
const MIN_PARALLEL_ENTRIES: usize = 256;

impl<'a> StatWalker<'a> {
    pub fn new(index: &'a gix::index::State, ignore_case: bool) -> Self {
        let index_written = FileTime::new(index.timestamp().unix_seconds(), index.timestamp().nanoseconds());
        Self {
            paths: index.path_backing(),
            index_written,
            started: FileTime::now(),
            ignore_case,
            composes_names: false,
            is_large: index.entries().len() >= 8 * MIN_PARALLEL_ENTRIES,
            plain_folders: HashSet::new(),
        }
    }

    pub fn walk(&self, root: &Path, entries: &[IndexEntry]) -> Result<StatWalk> {
        let top = std::fs::File::open(root).with_context(|| format!("cannot open {}", root.display()))?;
        self.visit_folder(top.as_fd(), &RepoPath::default(), entries)
    }

    /// Whether the metadata shows that a file still has the content of `entry`. `assume-unchanged` is not believed.
    pub fn is_unchanged(&self, entry: &IndexEntry, stat: &Stat) -> bool {
        let known = &entry.stat;
        let found = index_stat(stat);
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

    fn visit_folder(&self, folder: BorrowedFd, path: &RepoPath, entries: &[IndexEntry]) -> Result<StatWalk> {
        let depth = if path.is_top() { 0 } else { path.as_bytes().len() + 1 };
        let children: Vec<IndexChild> = split_by_name(self.paths, entries, depth).collect();
        let mut walk = self
            .find_unknown(folder, path, &children)
            .with_context(|| format!("cannot list the folder ./{path}"))?;

        if entries.len() < MIN_PARALLEL_ENTRIES || !self.is_large {
            for child in &children {
                self.visit_child(&mut walk, folder, path, child)?;
            }
            return Ok(walk);
        }

        let parts = children.par_iter().try_fold(StatWalk::default, |mut part, child| {
            self.visit_child(&mut part, folder, path, child).map(|()| part)
        });
        for part in parts.collect::<Result<Vec<_>>>()? {
            walk.add(part);
        }
        Ok(walk)
    }

    fn visit_child(
        &self,
        walk: &mut StatWalk,
        folder: BorrowedFd,
        path: &RepoPath,
        child: &IndexChild,
    ) -> Result<()> {
        if child.is_folder {
            return self.visit_subfolder(walk, folder, path.join(child.name), child);
        }
        let entry = &child.entries[0];
        if mode_of(entry) == Mode::Tree {
            walk.left_out = Some(path.join(child.name));
            return Ok(());
        }

        match rustix::fs::statat(folder, child.name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => self.visit_file(walk, entry, &stat),
            Err(Errno::NOENT) => self.note_missing(walk, child.entries),
            Err(error) => return Err(error).context(format!("cannot read {}", path.join(child.name))),
        }
        Ok(())
    }

    fn visit_subfolder(
        &self,
        walk: &mut StatWalk,
        parent: BorrowedFd,
        path: RepoPath,
        child: &IndexChild,
    ) -> Result<()> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        match rustix::fs::openat(parent, child.name, flags, rustix::fs::Mode::empty()) {
            Ok(folder) => walk.add(self.visit_folder(folder.as_fd(), &path, child.entries)?),
            // A file or a link has taken the folder's place.
            Err(Errno::NOTDIR | Errno::LOOP) => {
                walk.unknown.push(path);
                self.note_missing(walk, child.entries);
            }
            Err(Errno::NOENT) => self.note_missing(walk, child.entries),
            Err(error) => return Err(error).context(format!("cannot read {path}")),
        }
        Ok(())
    }

    fn visit_file(&self, walk: &mut StatWalk, entry: &IndexEntry, stat: &Stat) {
        if !is_folder(stat) {
            walk.stamp = walk.stamp.wrapping_add(stamp(stat));
        } else if mode_of(entry) != Mode::Submodule {
            walk.unknown.push(self.path_of(entry));
        }
        if !self.is_unchanged(entry, stat) {
            walk.doubtful.push(self.path_of(entry));
        }
    }

    fn path_of(&self, entry: &IndexEntry) -> RepoPath {
        RepoPath::new(entry.path_in(self.paths).to_vec())
    }

    fn note_missing(&self, walk: &mut StatWalk, entries: &[IndexEntry]) {
        for entry in entries {
            let path = self.path_of(entry);
            if entry.flags.contains(Flags::SKIP_WORKTREE) {
                walk.left_out = Some(path);
            } else if walk.doubtful.last() != Some(&path) {
                // A conflict has several entries.
                walk.doubtful.push(path);
            }
        }
    }

    /// Finds the names in a folder that the index lacks.
    fn find_unknown(&self, folder: BorrowedFd, path: &RepoPath, children: &[IndexChild]) -> Result<StatWalk> {
        let stat = rustix::fs::fstat(folder)?;
        let fingerprint = folder_fingerprint(&stat, children);

        let mut walk = StatWalk::default();
        if !self.plain_folders.contains(&fingerprint) {
            let names = children.iter().map(|child| child.name).chain([&b"."[..], b"..", b".git"]);
            let known: HashSet<Cow<[u8]>> = names.map(|name| self.fold_case(name)).collect();
            for found in Dir::read_from(folder)? {
                let found = found?;
                let name = &*name_in_git(found.file_name().to_bytes(), self.composes_names);
                if !known.contains(&*self.fold_case(name)) {
                    walk.unknown.push(path.join(name));
                }
            }
        }

        // A folder that changed in this very tick could change again and keep its stamp.
        if walk.unknown.is_empty() && FileTime::of_change(&stat) < self.started {
            walk.plain_folders.push(fingerprint);
        }
        Ok(walk)
    }

    fn fold_case<'n>(&self, name: &'n [u8]) -> Cow<'n, [u8]> {
        if self.ignore_case { name.to_ascii_lowercase().into() } else { name.into() }
    }
}

/// On macOS, git composes the accents in the names that it finds, and the file system takes either form.
pub(super) fn name_in_git(name: &[u8], composes: bool) -> Cow<'_, [u8]> {
    match str::from_utf8(name) {
        Ok(text) if composes && !text.is_ascii() => {
            gix::utils::str::precompose(text.into()).into_owned().into_bytes().into()
        }
        _ => name.into(),
    }
}

/// Changes when a name is added to or removed from the folder, on disk or in the index.
fn folder_fingerprint(stat: &Stat, children: &[IndexChild]) -> u64 {
    let mut hasher = DefaultHasher::new();
    stamp(stat).hash(&mut hasher);
    for child in children {
        child.name.hash(&mut hasher);
    }
    hasher.finish()
}
