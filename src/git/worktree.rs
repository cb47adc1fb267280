//! The user's worktree, as one request sees it.

use std::cell::{Cell, OnceCell};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Result, anyhow};
use bstr::ByteSlice;

use super::{Blobs, Checkout, Repo, Scan};
use crate::model::content::{Snapshot, Source};
use crate::model::id::Oid;
use crate::model::refusal::Kind;
use crate::model::text;
use crate::system::files;

/// The index is read once, and the snapshot is taken once. After changing either, open a new project.
pub struct Worktree {
    pub repo: Rc<Repo>,
    checkout: OnceCell<Checkout>,
    snapshot: OnceCell<Oid>,
    /// The scan that the snapshot came from, until a command has needed it.
    unused_scan: Cell<Option<WorktreeScan>>,
}

/// The worktree at one moment.
pub struct WorktreeScan {
    pub files: Scan,
    /// All that it holds, with the untracked files that are not ignored.
    pub tree: Oid,
}

impl Worktree {
    pub fn new(repo: Rc<Repo>) -> Self {
        Self { repo, checkout: OnceCell::new(), snapshot: OnceCell::new(), unused_scan: Cell::new(None) }
    }

    pub fn root(&self) -> Result<&Path> {
        self.repo.root()
    }

    /// The files, with the index that git is about to commit.
    pub fn checkout(&self) -> Result<&Checkout> {
        if let Some(checkout) = self.checkout.get() {
            return Ok(checkout);
        }
        let checkout = Checkout::of_worktree(&self.repo)?;
        Ok(self.checkout.get_or_init(|| checkout))
    }

    /// Takes `index` for the one that git is about to commit. Call it before anything else.
    pub fn use_index(&self, index: PathBuf) -> Result<()> {
        let checkout = Checkout::in_place(&self.repo, index)?;
        self.checkout.set(checkout).map_err(|_| anyhow!("the index has been read already"))
    }

    /// The files as they were when this was first asked, with the untracked ones that are not ignored.
    pub fn snapshot(&self) -> Result<Snapshot> {
        if let Some(tree) = self.snapshot.get() {
            return Ok(Snapshot { tree: *tree, source: Source::Worktree });
        }
        let scan = self.scan(Blobs::Refer)?;
        let tree = *self.snapshot.get_or_init(|| scan.tree);
        self.unused_scan.set(Some(scan));
        Ok(Snapshot { tree, source: Source::Worktree })
    }

    /// What git is about to commit.
    pub fn staged(&self) -> Result<Snapshot> {
        let checkout = self.checkout()?;
        let conflicts = checkout.conflicts();
        if !conflicts.is_empty() {
            return Err(Kind::UnmergedIndex
                .because(format!("the index has unresolved conflicts: {}", text::list(&conflicts, 5)))
                .suggest("resolve them and `git add` them, or check the worktree with `git anchors check`")
                .into());
        }
        Ok(Snapshot { tree: checkout.index_tree()?, source: Source::Index })
    }

    /// The tree in `.git/index`. During `git commit -a` or `git commit PATH`, git commits another index.
    pub fn ordinary_index_tree(&self) -> Result<Oid> {
        let checkout = self.checkout()?;
        match checkout.temporary_index() {
            Some(_) => Checkout::in_place(&self.repo, self.repo.git_dir.join("index"))?.index_tree(),
            None => checkout.index_tree(),
        }
    }

    /// Looks at the files as they are now.
    pub fn scan(&self, blobs: Blobs) -> Result<WorktreeScan> {
        let checkout = self.checkout()?;
        let files = checkout.scan(blobs)?;
        let tree = self.repo.edit(checkout.index_tree()?, &files.edits)?;
        Ok(WorktreeScan { files, tree })
    }

    /// The scan that the snapshot came from, which spares the first commands another one.
    /// It is given only once, since those commands may change the files.
    pub fn take_snapshots_scan(&self) -> Option<WorktreeScan> {
        self.unused_scan.take()
    }

    /// The top folders of the repository's other worktrees.
    pub fn others(&self) -> Vec<PathBuf> {
        let Repo { common_dir, root, .. } = &*self.repo;
        let linked = common_dir.join("worktrees");
        let mut dot_gits = vec![common_dir.clone()];
        for folder in files::names_in(&linked).iter().map(|name| linked.join(name)) {
            if let Ok(pointer) = std::fs::read(folder.join("gitdir")) {
                dot_gits.push(folder.join(pointer.trim_end().to_path_lossy()));
            }
        }

        let mut others = Vec::new();
        for dot_git in dot_gits {
            // A bare repository's folder has another name, and no worktree around it.
            if dot_git.ends_with(".git")
                && let Some(top) = dot_git.parent()
                && Some(top) != root.as_deref()
                && let Ok(top) = top.canonicalize()
                && Some(&top) != root.as_ref()
            {
                others.push(top);
            }
        }
        others
    }
}
