//! A small repository of our own that borrows the user's objects, and is filled with a tree.

mod files;
mod git_dir;
mod index;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result};

use super::index::mode_of;
use super::{Blobs, Checkout, FileTime, Repo, Scan};
use crate::model::content::{Entry, Mode};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::system::remove;
use crate::system::store::Store;

/// What each path is to become; `None` removes it.
type Wanted = BTreeMap<RepoPath, Option<Entry>>;

pub struct ScratchRepo {
    pub checkout: Checkout,
    /// When we last wrote its files.
    written: FileTime,
    submodules: Vec<(RepoPath, ScratchRepo)>,
}

impl ScratchRepo {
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
        Ok(Self { checkout, written: FileTime::default(), submodules: Vec::new() })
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
        self.describe(head)?;
        let remembered = self.remembered_tree().and_then(|staged| repo.diff(staged, tree).ok());
        let is_as_we_left_it = remembered.is_some();
        if !is_as_we_left_it {
            // The trees that a gate's git noted in the index lie among the copy's own objects.
            self.checkout.index_to_change();
        }
        let changes = remembered.map_or_else(|| repo.diff(self.checkout.index_tree()?, tree), Ok)?;
        let mut wanted: Wanted = changes.into_iter().map(|change| (change.path, change.after)).collect();
        if wanted.keys().any(|path| path.name() == b".gitattributes") {
            wanted.extend(repo.files(tree)?.into_iter().map(|(path, entry)| (path, Some(entry))));
        }
        for (path, entry) in damaged.iter().zip(repo.entries(tree, damaged)?) {
            wanted.insert(path.clone(), entry.filter(|entry| entry.mode != Mode::Tree));
        }
        if !wanted.is_empty() || !is_as_we_left_it {
            self.stage(&wanted);
            self.write_files(&wanted)?;
            self.written = FileTime::exact();
            self.write_index()?;
            self.remember(repo.tree_of(head)?, tree)?;
        }
        self.fill_submodules(tree)
    }

    /// Waits until whatever is written next can be told from our own writes. Nothing will bear an earlier time.
    pub fn settle(&self) -> Result<FileTime> {
        Ok(self.written.passed_for(&File::create(self.checkout.root.join(".git/anchors-clock"))?)?)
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
