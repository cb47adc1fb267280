//! A small repository of our own that borrows the user's objects, and is filled with a tree.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use gix::filter::plumbing::driver::apply::Delay;
use gix::filter::plumbing::pipeline::convert::to_worktree;
use gix::index::entry::Flags;
use gix::worktree::stack::state::attributes::Source;

use super::index::mode_of;
use super::survey::{Moment, index_stat, stamp};
use super::tree::entry_kind;
use super::{Blobs, Checkout, Repo, Scan};
use crate::model::content::{Entry, Mode};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::system::remove;
use crate::system::store::Store;

pub struct Scratch {
    pub checkout: Checkout,
    /// When we last wrote its files.
    pub written: Moment,
    submodules: Vec<(RepoPath, Scratch)>,
}

impl Scratch {
    pub fn open(repo: &Rc<Repo>, root: &Path) -> Result<Self> {
        let git_dir = root.join(".git");
        let open = || {
            for folder in ["objects/info", "refs", "info"] {
                fs::create_dir_all(git_dir.join(folder))
                    .with_context(|| format!("cannot create {}", root.display()))?;
            }
            Checkout::open(
                repo,
                &root.canonicalize()?,
                git_dir.join("index"),
                Store::new(git_dir.join("anchors-copy")),
            )
        };
        let checkout = open().or_else(|_| remove(root).map_err(Into::into).and_then(|()| open()))?;
        Ok(Self { checkout, written: Moment::default(), submodules: Vec::new() })
    }

    /// Scans the files, those of submodules too.
    pub fn scan(&self, blobs: Blobs) -> Result<Scan> {
        self.checkout.scan_with(blobs, &|path| {
            let inner = self
                .submodules
                .iter()
                .find(|(known, _)| known == path)
                .map(|(_, inner)| inner.scan(Blobs::Discard));
            Ok((inner.transpose()?, None))
        })
    }

    /// Stages `tree` over `head`, and rewrites the files that differ from it and those in `damaged`.
    pub fn fill(&mut self, tree: Oid, head: Option<Oid>, damaged: &[RepoPath]) -> Result<()> {
        let repo = self.checkout.repo.clone();
        repo.write(tree)?;
        self.describe(head)?;
        let changes = repo.diff(self.staged_tree()?, tree)?;
        let mut wanted: BTreeMap<RepoPath, Option<Entry>> =
            changes.into_iter().map(|change| (change.path, change.after)).collect();
        if wanted.keys().any(|path| path.name() == b".gitattributes") {
            wanted.extend(repo.files(tree)?.into_iter().map(|(path, entry)| (path, Some(entry))));
        }
        for path in damaged {
            wanted.insert(path.clone(), repo.entry(tree, path)?.filter(|entry| entry.mode != Mode::Tree));
        }
        if !wanted.is_empty() {
            self.stage(&wanted);
            self.write_files(&wanted)?;
            self.written = Moment::exact();
            self.write_index(tree)?;
        }
        self.fill_submodules(tree)
    }

    /// The tree in the index: remembered from our own last write, unless a gate's git wrote since.
    fn staged_tree(&self) -> Result<Oid> {
        match self.checkout.cache.load::<(Option<u64>, Oid)>("staged") {
            Some((written, tree)) if written == self.index_stamp() && self.checkout.repo.has(tree) => {
                Ok(tree)
            }
            _ => self.checkout.index_tree(),
        }
    }

    fn index_stamp(&self) -> Option<u64> {
        rustix::fs::lstat(self.checkout.index.path()).ok().as_ref().map(stamp)
    }

    fn stage(&mut self, wanted: &BTreeMap<RepoPath, Option<Entry>>) {
        let index = &mut self.checkout.index;
        index.remove_tree();
        let (mut removed, mut added) = (BTreeSet::new(), Vec::new());
        for (path, entry) in wanted {
            match (index.entry_index_by_path(path.as_bytes().into()), entry) {
                // Most changes are edits, which leave the order as it is.
                (Ok(at), Some(entry)) if index.entry(at).flags.is_empty() => {
                    let known = &mut index.entries_mut()[at];
                    (known.id, known.mode) = (Repo::gix_id(entry.id), entry_kind(entry.mode).into());
                }
                _ => {
                    removed.extend(index.entry_range(path.as_bytes().into()).into_iter().flatten());
                    added.extend(entry.map(|entry| (path, entry)));
                }
            }
        }
        if removed.is_empty() && added.is_empty() {
            return;
        }
        index.remove_entries(|at, _, _| removed.contains(&at));
        for (path, entry) in added {
            let (stat, mode) = (gix::index::entry::Stat::default(), entry_kind(entry.mode).into());
            index.dangerously_push_entry(
                stat,
                Repo::gix_id(entry.id),
                Flags::empty(),
                mode,
                path.as_bytes().into(),
            );
        }
        index.sort_entries();
    }

    fn write_files(&mut self, wanted: &BTreeMap<RepoPath, Option<Entry>>) -> Result<()> {
        let Checkout { repo, root, .. } = &self.checkout;
        let mut filters = self.checkout.filters(Source::IdMapping)?;
        let mut stats = Vec::new();
        let mut ready = PathBuf::new();
        let removals_first = wanted
            .iter()
            .filter(|(_, entry)| entry.is_none())
            .chain(wanted.iter().filter(|(_, entry)| entry.is_some()));
        for (path, entry) in removals_first {
            let is_safe = |part: &[u8]| part != b".." && !part.eq_ignore_ascii_case(b".git");
            ensure!(
                path.components().all(is_safe) && path.as_path().is_relative(),
                "refusing to write the path {path}"
            );
            let file = root.join(path.as_path());
            if file.parent() != Some(&ready) {
                ready = make_folder(root, &path.parent())?;
            }
            let written_before = file.symlink_metadata().and_then(|old| old.modified()).ok();
            if !(entry.is_some_and(|entry| entry.mode == Mode::Submodule) && file.join(".git").is_dir()) {
                remove(&file)?;
            }
            match entry {
                None => {
                    let _ = file
                        .ancestors()
                        .skip(1)
                        .take_while(|folder| folder != root)
                        .try_for_each(fs::remove_dir);
                    ready.clear();
                    continue;
                }
                Some(Entry { mode: Mode::Submodule | Mode::Tree, .. }) => fs::create_dir_all(&file)?,
                Some(Entry { mode: Mode::Symlink, id }) => {
                    std::os::unix::fs::symlink(OsStr::from_bytes(&repo.blob(*id)?), &file)?;
                }
                Some(Entry { mode, id }) => {
                    let permissions = if *mode == Mode::Executable { 0o777 } else { 0o666 };
                    let mut out =
                        File::options().write(true).create_new(true).mode(permissions).open(&file)?;
                    smudge(&mut filters, path, &repo.blob(*id)?, &mut out)?;
                    // Python trusts a compiled file while its source keeps its size and its second.
                    if let Some(next) = written_before
                        .map(|time| time + Duration::from_secs(1))
                        .filter(|next| *next > SystemTime::now())
                    {
                        out.set_modified(next)?;
                    }
                }
            }
            stats.push((path, index_stat(&rustix::fs::lstat(&file)?)));
        }
        drop(filters);
        for (path, stat) in stats {
            if let Ok(at) = self.checkout.index.entry_index_by_path(path.as_bytes().into()) {
                self.checkout.index.entries_mut()[at].stat = stat;
            }
        }
        Ok(())
    }

    fn write_index(&mut self, tree: Oid) -> Result<()> {
        let path = self.checkout.index.path().to_owned();
        let draft = path.with_extension("draft");
        // Hashed in one piece, which is much quicker than field by field.
        let mut bytes = Vec::with_capacity(self.checkout.index.entries().len() * 128);
        let options =
            gix::index::write::Options { extensions: gix::index::write::Extensions::None, skip_hash: false };
        gix::index::State::write_to(&self.checkout.index, &mut bytes, options)?;
        self.checkout.repo.append_checksum(&mut bytes)?;
        fs::write(&draft, bytes)?;
        // Renaming over a file would make the file system flush it first.
        remove(&path)?;
        fs::rename(&draft, &path)?;
        self.checkout.index.set_timestamp(path.metadata()?.modified()?.into());
        self.checkout.cache.cache("staged", &(self.index_stamp(), tree));
        Ok(())
    }

    fn fill_submodules(&mut self, tree: Oid) -> Result<()> {
        let Checkout { repo, root, .. } = &self.checkout;
        self.submodules.clear();
        for path in self.checkout.paths_where(|entry, _| mode_of(entry) == Mode::Submodule) {
            let (Some(source), Some(entry)) = (repo.submodule(&path), repo.entry(tree, &path)?) else {
                continue;
            };
            let pinned = source
                .commit(entry.id)
                .with_context(|| format!("the submodule {path} lacks its commit; fetch it there"))?;
            let mut inner = Self::open(&source, &root.join(path.as_path()))?;
            inner.fill(pinned.tree, Some(entry.id), &[])?;
            let damaged: Vec<RepoPath> =
                inner.scan(Blobs::Discard)?.edits.into_iter().map(|(path, _)| path).collect();
            inner.fill(pinned.tree, Some(entry.id), &damaged)?;
            self.submodules.push((path, inner));
        }
        Ok(())
    }
}

/// Writes a blob as a checkout would, through filters and with the configured line ends.
fn smudge(
    filters: &mut gix::filter::Pipeline,
    path: &RepoPath,
    blob: &[u8],
    out: &mut impl Write,
) -> Result<()> {
    let options = to_worktree::Options {
        can_delay: Delay::Forbid,
        unknown_encoding: to_worktree::UnknownEncoding::Ignore,
    };
    let mut write = || -> Result<u64> {
        Ok(std::io::copy(&mut filters.convert_to_worktree(blob, path.as_bytes().into(), options)?, out)?)
    };
    write().map(drop).with_context(|| format!("cannot write {path}"))
}

impl Checkout {
    /// A blob as it would stand in a file at `path`.
    pub fn as_file(&self, path: &RepoPath, blob: &[u8]) -> Result<Vec<u8>> {
        let mut content = Vec::new();
        smudge(&mut self.filters(Source::WorktreeThenIdMapping)?, path, blob, &mut content)?;
        Ok(content)
    }
}

/// Makes every step to `folder` a real folder, so that nothing is written through a link.
fn make_folder(root: &Path, folder: &RepoPath) -> Result<PathBuf> {
    let mut path = root.to_owned();
    for name in folder.components() {
        path.push(OsStr::from_bytes(name));
        if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            remove(&path)?;
            fs::create_dir(&path)?;
        }
    }
    Ok(path)
}
