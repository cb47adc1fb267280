//! What a checkout's files really hold.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use rustix::fs::Stat;

use super::Checkout;
use super::index::{IndexEntry, mode_of, staged};
use super::reader::FileHasher;
use super::stat::{FileTime, is_folder, stamp};
use super::survey::StatWalker;
use crate::model::content::{Edit, Entry, Mode};
use crate::model::id::Oid;
use crate::model::path::RepoPath;

/// Whether the content of files that differ from the index is written to the object database.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blobs {
    Keep,
    Discard,
}

#[derive(Clone, Debug, Default)]
pub struct Scan {
    /// How the files differ from what is staged. Untracked files count unless they are ignored.
    pub edits: Vec<Edit>,
    /// A path that a tree cannot describe: left out by a sparse checkout, a submodule with edits, or a
    /// nested repository.
    pub unfaithful: Option<RepoPath>,
    /// The latest change to any file or folder that was looked at.
    pub last_change: FileTime,
    indexed: u64,
    untracked: BTreeMap<RepoPath, u64>,
}

type Inner = (Option<Scan>, Option<Oid>);

impl Scan {
    fn include(&mut self, submodule: &RepoPath, inner: &Self) {
        if !inner.edits.is_empty() || inner.unfaithful.is_some() {
            self.unfaithful = Some(submodule.clone());
        }
        self.indexed = self.indexed.wrapping_add(inner.indexed);
        self.last_change = self.last_change.max(inner.last_change);
    }

    /// Whether no file that `earlier` saw was written since, not even to put it back as it was.
    pub fn is_undisturbed_since(&self, earlier: &Self) -> bool {
        self.indexed == earlier.indexed
            && earlier.untracked.iter().all(|(path, stamp)| self.untracked.get(path) == Some(stamp))
    }

    pub fn is_untracked(&self, path: &RepoPath) -> bool {
        self.untracked.contains_key(path)
    }
}

impl Checkout {
    pub fn scan(&self, blobs: Blobs) -> Result<Scan> {
        self.scan_with(blobs, &|path| self.scan_submodule(path))
    }

    /// `submodule` gives the scan of a submodule that is checked out, and its HEAD if that may differ.
    pub(super) fn scan_with(
        &self,
        blobs: Blobs,
        submodule: &dyn Fn(&RepoPath) -> Result<Inner>,
    ) -> Result<Scan> {
        let mut surveyor = self.surveyor();
        surveyor.plain_folders = self.cache.load("folders").unwrap_or_default();
        let survey = surveyor.survey(&self.root, self.index.entries())?;
        if survey.plain_folders.iter().any(|folder| !surveyor.plain_folders.contains(folder)) {
            self.cache.cache("folders", &survey.plain_folders);
        }
        let mut scan = Scan {
            unfaithful: survey.left_out,
            last_change: survey.last_change,
            indexed: survey.stamp,
            ..Scan::default()
        };
        let mut reader = FileHasher::new(self, blobs);
        for path in survey.doubtful {
            let known = self.indexed(&path);
            let found = match self.stat(&path) {
                Some(stat) if is_folder(&stat) && known.map(mode_of) == Some(Mode::Submodule) => {
                    let (inner, head) = submodule(&path)?;
                    if let Some(inner) = inner {
                        scan.include(&path, &inner);
                    }
                    head.map(|id| Entry { mode: Mode::Submodule, id }).or(known.and_then(staged))
                }
                Some(stat) => reader.entry(&path, &stat, known)?,
                None => None,
            };
            if found != known.and_then(staged) {
                scan.edits.push((path, found));
            }
        }
        for (path, stat) in self.untracked(survey.unknown)? {
            scan.untracked.insert(path.clone(), stamp(&stat));
            if is_folder(&stat) {
                scan.unfaithful.get_or_insert_with(|| path.clone());
            }
            scan.last_change = scan.last_change.max(FileTime::of_change(&stat));
            scan.edits.extend(reader.entry(&path, &stat, None)?.map(|entry| (path, Some(entry))));
        }
        reader.remember();
        Ok(scan)
    }

    /// The first of `paths` whose file differs from the index, found without a scan.
    pub fn first_edit_among<'p>(
        &self,
        paths: impl IntoIterator<Item = &'p RepoPath>,
    ) -> Result<Option<&'p RepoPath>> {
        let (surveyor, mut reader) = (self.surveyor(), FileHasher::new(self, Blobs::Discard));
        for path in paths {
            let differs = match (self.indexed(path), self.stat(path)) {
                (Some(known), _) if mode_of(known) == Mode::Submodule => false,
                (Some(known), Some(stat)) => {
                    !surveyor.vouches(known, &stat)
                        && reader.entry(path, &stat, Some(known))? != staged(known)
                }
                (Some(known), None) => staged(known).is_some(),
                (None, found) => {
                    found.is_some_and(|stat| !is_folder(&stat))
                        && !self.untracked(vec![path.clone()])?.is_empty()
                }
            };
            if differs {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    fn surveyor(&self) -> StatWalker<'_> {
        StatWalker::new(&self.index, self.repo.config_flag("core.ignoreCase") == Some(true))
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

    /// The files at or below `unknown` that are not ignored. A nested repository is listed as its folder.
    fn untracked(&self, mut unknown: Vec<RepoPath>) -> Result<Vec<(RepoPath, Stat)>> {
        let mut files = Vec::new();
        if unknown.is_empty() {
            return Ok(files);
        }
        let mut excludes = self.excludes()?;
        while let Some(path) = unknown.pop() {
            let file = self.root.join(path.as_path());
            let Ok(stat) = rustix::fs::lstat(&file) else { continue };
            let mode =
                if is_folder(&stat) { gix::index::entry::Mode::DIR } else { gix::index::entry::Mode::FILE };
            if excludes.at_path(path.as_path(), Some(mode))?.is_excluded() {
                continue;
            }
            if !is_folder(&stat) || file.join(".git").exists() {
                files.push((path, stat));
            } else {
                // Like git, pass over a folder that we may not read.
                let entries = fs::read_dir(&file).into_iter().flatten().flatten();
                unknown.extend(entries.map(|entry| path.join(entry.file_name().as_bytes())));
            }
        }
        Ok(files)
    }

    fn scan_submodule(&self, path: &RepoPath) -> Result<Inner> {
        let Some(repo) = self.repo.submodule(path) else { return Ok((None, None)) };
        let (checkout, head) = (Self::in_place(&repo, repo.git_dir.join("index"))?, repo.head()?);
        let mut inner = checkout.scan(Blobs::Discard)?;
        if checkout.index_tree()? != repo.tree_of(head)? {
            inner.unfaithful = Some(path.clone());
        }
        Ok((Some(inner), head))
    }
}
