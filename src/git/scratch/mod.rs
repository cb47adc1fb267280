//! A small repository of our own that borrows the user's objects, and is filled with a tree.

mod files;
mod git_dir;
mod index;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};

use super::index::mode_of;
use super::scan::SubmoduleScan;
use super::{Blobs, Checkout, Repo, Scan};
use crate::model::content::{Change, Entry, Mode};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::system::files::remove;
use crate::system::store::Store;

/// What each path is to become; `None` removes it.
type Wanted = BTreeMap<RepoPath, Option<Entry>>;

pub struct ScratchRepo {
    pub checkout: Checkout,
    submodules: BTreeMap<RepoPath, ScratchRepo>,
}

/// Where git in a scratch repository is to say that it stands.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Head {
    pub commit: Option<Oid>,
    pub branch: Option<String>,
    /// Whether a merge or a rebase that the user has in progress is in progress here too.
    pub is_the_users: bool,
    /// The file with the message of the commit that is being made.
    pub message: Option<PathBuf>,
}

impl ScratchRepo {
    pub fn open(repo: &Rc<Repo>, root: &Path) -> Result<Self> {
        let checkout = Self::open_checkout(repo, root).or_else(|_| {
            remove(root)?;
            Self::open_checkout(repo, root)
        })?;
        Ok(Self { checkout, submodules: BTreeMap::new() })
    }

    fn open_checkout(repo: &Rc<Repo>, root: &Path) -> Result<Checkout> {
        let git_dir = root.join(".git");
        for folder in ["objects/info", "refs"] {
            fs::create_dir_all(git_dir.join(folder))
                .with_context(|| format!("cannot create {}", root.display()))?;
        }
        Checkout::open(
            repo,
            &root.canonicalize()?,
            git_dir.join("index"),
            Store::new(git_dir.join("anchors-copy")),
        )
    }

    /// Scans the files, those of submodules too. Untracked files within `exempt` are passed over.
    pub fn scan(&self, blobs: Blobs, exempt: &[RepoPath]) -> Result<Scan> {
        self.checkout.scan_with(blobs, exempt, &|path| {
            let Some(submodule) = self.submodules.get(path) else { return Ok(None) };
            Ok(Some(SubmoduleScan { scan: submodule.scan(Blobs::Discard, &[])?, head: None }))
        })
    }

    /// All that the index lacks, ignored or not, and in submodules too. Folders are not entered.
    pub fn unknown_paths(&self) -> Result<Vec<RepoPath>> {
        let mut paths = self.checkout.unknown_paths()?;
        for (folder, submodule) in &self.submodules {
            paths.extend(submodule.unknown_paths()?.iter().map(|path| folder.join(path.as_bytes())));
        }
        Ok(paths)
    }

    /// Stages `tree` over `head` and writes the files that differ. Returns how it differs from the last tree.
    pub fn fill(&mut self, tree: Oid, head: &Head) -> Result<Vec<Change>> {
        let repo = self.checkout.repo.clone();
        self.write_git_dir(head)?;
        let remembered = self.remembered_tree().and_then(|staged| repo.diff(staged, tree).ok());
        let is_as_we_left_it = remembered.is_some();
        let mut changes = if let Some(changes) = remembered {
            changes
        } else {
            // The trees that a gate's git noted in the index lie among the copy's own objects.
            self.checkout.index_to_change();
            repo.diff(self.checkout.index_tree()?, tree)?
        };

        let mut wanted: Wanted = changes.iter().map(|change| (change.path.clone(), change.after)).collect();
        if wanted.keys().any(|path| path.name() == b".gitattributes") {
            wanted.extend(repo.files(tree)?.into_iter().map(|(path, entry)| (path, Some(entry))));
        }
        if !wanted.is_empty() || !is_as_we_left_it {
            self.write(&wanted, tree, head)?;
        }
        changes.extend(self.fill_submodules(tree)?);
        Ok(changes)
    }

    /// Makes `paths` as `tree` has them again. `tree` and `head` are those of the last fill.
    pub fn restore(&mut self, paths: &[RepoPath], tree: Oid, head: &Head) -> Result<()> {
        let entries = self.checkout.repo.entries(tree, paths)?;
        let files = entries.into_iter().map(|entry| entry.filter(|entry| entry.mode != Mode::Tree));
        self.write(&paths.iter().cloned().zip(files).collect(), tree, head)?;
        self.fill_submodules(tree)?;
        Ok(())
    }

    fn write(&mut self, wanted: &Wanted, tree: Oid, head: &Head) -> Result<()> {
        self.stage(wanted);
        self.write_files(wanted)?;
        self.write_index()?;
        self.remember(self.checkout.repo.tree_of(head.commit)?, tree)
    }

    fn fill_submodules(&mut self, tree: Oid) -> Result<Vec<Change>> {
        let Checkout { repo, root, .. } = &self.checkout;
        let mut changes = Vec::new();
        self.submodules.clear();
        for path in self.checkout.paths_where(|entry, _| mode_of(entry) == Mode::Submodule) {
            let Some(source) = repo.submodule(&path) else { continue };
            let Some(entry) = repo.entry(tree, &path)? else { continue };
            let pinned = source
                .commit(entry.id)
                .with_context(|| format!("the submodule {path} lacks its commit; fetch it there"))?;
            let head = Head { commit: Some(entry.id), ..Head::default() };
            let mut submodule = Self::open(&source, &root.join(path.as_path()))?;
            for change in submodule.fill(pinned.tree, &head)? {
                changes.push(Change { path: path.join(change.path.as_bytes()), ..change });
            }
            let damaged = submodule.scan(Blobs::Discard, &[])?.differing_paths();
            if !damaged.is_empty() {
                submodule.restore(&damaged, pinned.tree, &head)?;
            }
            self.submodules.insert(path, submodule);
        }
        Ok(changes)
    }
}
