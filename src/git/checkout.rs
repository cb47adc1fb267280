//! A folder of files and the index that describes it: the user's worktree, or the kept copy.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use gix::worktree::stack::state::{attributes, ignore};

use super::Repo;
use crate::model::id::{Digest, Oid};
use crate::system::store::Store;

pub struct Checkout {
    pub(super) repo: Rc<Repo>,
    /// The repository's settings, applied to this folder.
    pub(super) gix: gix::Repository,
    pub(super) root: PathBuf,
    pub(super) index: gix::index::File,
    pub(super) cache: Store,
    /// The tree of `index`, once it has been built.
    tree: Cell<Option<Oid>>,
}

impl Checkout {
    /// The worktree, with the index that git is about to commit.
    pub fn of_worktree(repo: &Rc<Repo>) -> Result<Self> {
        let index = match std::env::var_os("GIT_INDEX_FILE") {
            Some(file) => PathBuf::from(file),
            None => repo.git_dir.join("index"),
        };
        Self::in_place(repo, repo.root()?.join(index))
    }

    pub(super) fn in_place(repo: &Rc<Repo>, index: PathBuf) -> Result<Self> {
        let name = Digest::of_bytes(repo.git_dir.as_os_str().as_encoded_bytes()).short();
        Self::open(repo, repo.root()?, index, repo.cache().folder("worktrees").folder(&name))
    }

    pub(super) fn open(repo: &Rc<Repo>, root: &Path, index: PathBuf, cache: Store) -> Result<Self> {
        let mut gix = repo.gix.clone();
        gix.set_workdir(root.to_owned())?;
        // Like git, leave the checksum to fsck.
        let options = gix::index::decode::Options { thread_limit: Some(1), ..Default::default() };
        let index = gix::index::File::at_or_default(index, gix.object_hash(), true, options)
            .context("cannot read the index")?;
        Ok(Self { repo: repo.clone(), gix, root: root.to_owned(), index, cache, tree: Cell::new(None) })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn cache(&self) -> &Store {
        &self.cache
    }

    /// The tree of what is staged.
    pub fn index_tree(&self) -> Result<Oid> {
        if let Some(tree) = self.tree.get() {
            return Ok(tree);
        }
        let tree = self.build_index_tree()?;
        self.tree.set(Some(tree));
        Ok(tree)
    }

    /// Forgets the trees that the index is known to have, ours and git's.
    pub(super) fn index_to_change(&mut self) -> &mut gix::index::File {
        self.tree.set(None);
        self.index.remove_tree();
        &mut self.index
    }

    /// The file of this index, if it is one that git made for `git commit -a` or `git commit PATH`.
    pub fn temporary_index(&self) -> Option<PathBuf> {
        self.index.path().canonicalize().ok().filter(|path| *path != self.repo.git_dir.join("index"))
    }

    pub(super) fn filters(&self, source: attributes::Source) -> Result<gix::filter::Pipeline<'_>> {
        let attributes = self.gix.attributes_only(&self.index, source)?.detach();
        Ok(gix::filter::Pipeline::new(&self.gix, attributes)?)
    }

    pub(super) fn excludes(&self) -> Result<gix::AttributeStack<'_>> {
        Ok(self.gix.excludes(&self.index, None, ignore::Source::WorktreeThenIdMappingIfNotSkipped)?)
    }
}
