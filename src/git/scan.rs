//! What a checkout's files really hold.

use std::collections::BTreeMap;
use std::ffi::OsString;

use anyhow::Result;
use rustix::fs::Stat;

use super::Checkout;
use super::hasher::{Blobs, FileHasher};
use super::index::{IndexEntry, mode_of, staged};
use super::stat::{is_folder, stamp};
use super::walk::{StatWalk, StatWalker, name_in_git};
use crate::model::content::{Edit, Entry, Mode};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::policy::LOCAL_FILE_NAME;
use crate::system::files::names_in;

#[derive(Clone, Debug, Default)]
pub struct Scan {
    /// How the files differ from what is staged. Untracked files count unless they are ignored.
    pub edits: Vec<Edit>,
    /// Paths that are not as a checkout would make them, although git sees no edit: left out by a sparse
    /// checkout, a submodule with edits, a nested repository, or a mode that git is told to overlook.
    pub unfaithful: Vec<RepoPath>,
    /// The ignored files and folders. Those folders are not entered.
    pub ignored: Vec<RepoPath>,
    /// The sum of the stamps of the indexed files.
    indexed_stamp: u64,
    untracked_stamps: BTreeMap<RepoPath, u64>,
}

/// A submodule that is checked out.
pub(super) struct SubmoduleScan {
    pub scan: Scan,
    /// Its HEAD, if that may differ from the commit that is staged for it.
    pub head: Option<Oid>,
}

impl Scan {
    /// Whether no file that `earlier` saw was written since, not even to put it back as it was.
    pub fn is_undisturbed_since(&self, earlier: &Self) -> bool {
        self.indexed_stamp == earlier.indexed_stamp
            && earlier
                .untracked_stamps
                .iter()
                .all(|(path, stamp)| self.untracked_stamps.get(path) == Some(stamp))
    }

    pub fn is_untracked(&self, path: &RepoPath) -> bool {
        self.untracked_stamps.contains_key(path)
    }

    /// All paths that are not as a checkout of the index would make them.
    pub fn differing_paths(&self) -> Vec<RepoPath> {
        let mut paths: Vec<RepoPath> =
            self.edits.iter().map(|(path, _)| path).chain(&self.unfaithful).cloned().collect();
        paths.sort();
        paths.dedup();
        paths
    }

    fn add_submodule(&mut self, path: &RepoPath, submodule: &Self) {
        if !submodule.differing_paths().is_empty() {
            self.unfaithful.push(path.clone());
        }
        self.indexed_stamp = self.indexed_stamp.wrapping_add(submodule.indexed_stamp);
    }
}

impl Checkout {
    pub fn scan(&self, blobs: Blobs) -> Result<Scan> {
        self.scan_with(blobs, &[], &|path| self.scan_submodule(path))
    }

    pub(super) fn scan_with(
        &self,
        blobs: Blobs,
        exempt: &[RepoPath],
        scan_submodule: &dyn Fn(&RepoPath) -> Result<Option<SubmoduleScan>>,
    ) -> Result<Scan> {
        let walk = self.walk()?;
        let mut scan =
            Scan { unfaithful: Vec::from_iter(walk.left_out), indexed_stamp: walk.stamp, ..Scan::default() };
        let mut hasher = FileHasher::new(self, blobs);
        for path in walk.doubtful {
            let indexed = self.indexed(&path);
            let staged = indexed.and_then(staged);
            let found = match self.stat(&path) {
                Some(stat) if is_folder(&stat) && indexed.map(mode_of) == Some(Mode::Submodule) => {
                    match scan_submodule(&path)? {
                        Some(submodule) => {
                            scan.add_submodule(&path, &submodule.scan);
                            submodule.head.map(|id| Entry { mode: Mode::Submodule, id }).or(staged)
                        }
                        None => staged,
                    }
                }
                Some(stat) => {
                    let found = hasher.entry(&path, &stat, indexed)?;
                    if found.is_some_and(|entry| has_other_mode(entry, &stat)) {
                        scan.unfaithful.push(path.clone());
                    }
                    found
                }
                None => None,
            };
            if found != staged {
                scan.edits.push((path, found));
            }
        }
        let unknown = self.classify_unknown(walk.unknown, exempt)?;
        scan.ignored = unknown.ignored;
        for (path, stat) in unknown.untracked {
            scan.untracked_stamps.insert(path.clone(), stamp(&stat));
            if is_folder(&stat) {
                scan.unfaithful.push(path);
            } else if let Some(entry) = hasher.entry(&path, &stat, None)? {
                if has_other_mode(entry, &stat) {
                    scan.unfaithful.push(path.clone());
                }
                scan.edits.push((path, Some(entry)));
            }
        }
        hasher.remember();
        Ok(scan)
    }

    /// What the files at `paths` hold, found without a scan. An ignored file counts as missing.
    pub fn read_entries(&self, paths: &[RepoPath], blobs: Blobs) -> Result<Vec<Option<Entry>>> {
        let walker = self.walker();
        let mut hasher = FileHasher::new(self, blobs);
        let mut entries = Vec::new();
        for path in paths {
            entries.push(match (self.indexed(path), self.stat(path)) {
                (Some(indexed), _) if mode_of(indexed) == Mode::Submodule => staged(indexed),
                (Some(indexed), Some(stat)) if walker.is_unchanged(indexed, &stat) => staged(indexed),
                (None, Some(_)) if self.is_ignored(path)? => None,
                (indexed, Some(stat)) => hasher.entry(path, &stat, indexed)?,
                (_, None) => None,
            });
        }
        Ok(entries)
    }

    /// All that the index lacks, ignored or not. Folders are not entered.
    pub fn unknown_paths(&self) -> Result<Vec<RepoPath>> {
        let mut paths = self.walk()?.unknown;
        paths.sort();
        Ok(paths)
    }

    /// The ignored files and folders. Those folders are not entered.
    pub fn ignored_paths(&self) -> Result<Vec<RepoPath>> {
        let mut ignored = self.classify_unknown(self.walk()?.unknown, &[])?.ignored;
        ignored.sort();
        Ok(ignored)
    }

    /// Whether there is something at `path` that is ignored and not tracked.
    pub fn is_ignored(&self, path: &RepoPath) -> Result<bool> {
        let Ok(stat) = rustix::fs::lstat(self.root.join(path.as_path())) else { return Ok(false) };
        Ok(!self.tracks(path) && is_excluded(&mut self.excludes()?, path, &stat)?)
    }

    fn walk(&self) -> Result<StatWalk> {
        let mut walker = self.walker();
        walker.plain_folders = self.cache.load("folders").unwrap_or_default();
        let walk = walker.walk(&self.root, self.index.entries())?;
        if walk.plain_folders.iter().any(|folder| !walker.plain_folders.contains(folder)) {
            self.cache.cache("folders", &walk.plain_folders);
        }
        Ok(walk)
    }

    fn walker(&self) -> StatWalker<'_> {
        let mut walker = StatWalker::new(&self.index, self.repo.config_flag("core.ignoreCase") == Some(true));
        walker.composes_names = self.composes_names();
        walker
    }

    /// Like git, we heed the setting only on macOS. Elsewhere the composed name would open no file.
    fn composes_names(&self) -> bool {
        cfg!(target_os = "macos") && self.repo.config_flag("core.precomposeUnicode") == Some(true)
    }

    fn indexed(&self, path: &RepoPath) -> Option<&IndexEntry> {
        Some(self.index.entry(self.index.entry_range(path.as_bytes().into())?.start))
    }

    /// `None` also for what could only be reached through a link.
    fn stat(&self, path: &RepoPath) -> Option<Stat> {
        let folder = self.root.join(path.parent().as_path());
        let stat = rustix::fs::lstat(self.root.join(path.as_path())).ok()?;
        (path.parent().is_top() || folder.canonicalize().ok()? == folder).then_some(stat)
    }

    /// Splits what the index lacks into untracked and ignored paths, entering the folders that are not ignored.
    fn classify_unknown(&self, mut unknown: Vec<RepoPath>, exempt: &[RepoPath]) -> Result<UnknownPaths> {
        let mut classified = UnknownPaths::default();
        if unknown.is_empty() {
            return Ok(classified);
        }
        let mut excludes = self.excludes()?;
        while let Some(path) = unknown.pop() {
            if exempt.iter().any(|folder| path.is_within(folder)) {
                continue;
            }
            let file = self.root.join(path.as_path());
            let Ok(stat) = rustix::fs::lstat(&file) else { continue };
            if is_excluded(&mut excludes, &path, &stat)? {
                classified.ignored.push(path);
            } else if !is_folder(&stat) || file.join(".git").exists() {
                classified.untracked.push((path, stat));
            } else {
                // Like git, pass over a folder that we may not read.
                let child =
                    |name: &OsString| path.join(&name_in_git(name.as_encoded_bytes(), self.composes_names()));
                unknown.extend(names_in(&file).iter().map(child));
            }
        }
        Ok(classified)
    }

    fn scan_submodule(&self, path: &RepoPath) -> Result<Option<SubmoduleScan>> {
        let Some(repo) = self.repo.submodule(path) else { return Ok(None) };
        let checkout = Self::in_place(&repo, repo.git_dir.join("index"))?;
        let head = repo.head()?;
        let mut scan = checkout.scan(Blobs::Discard)?;
        if checkout.index_tree()? != repo.tree_of(head)? {
            scan.unfaithful.push(path.clone());
        }
        Ok(Some(SubmoduleScan { scan, head }))
    }
}

#[derive(Default)]
struct UnknownPaths {
    /// Files that are not ignored. A nested repository is listed as its folder.
    untracked: Vec<(RepoPath, Stat)>,
    ignored: Vec<RepoPath>,
}

/// With `core.fileMode` off, a file can be executable here and not in a clone.
fn has_other_mode(entry: Entry, stat: &Stat) -> bool {
    entry.is_file() && (entry.mode == Mode::Executable) != (stat.st_mode & 0o100 != 0)
}

fn is_excluded(excludes: &mut gix::AttributeStack, path: &RepoPath, stat: &Stat) -> Result<bool> {
    if path.as_bytes() == LOCAL_FILE_NAME.as_bytes() {
        return Ok(true);
    }
    let mode = if is_folder(stat) { gix::index::entry::Mode::DIR } else { gix::index::entry::Mode::FILE };
    Ok(excludes.at_path(path.as_path(), Some(mode))?.is_excluded())
}
