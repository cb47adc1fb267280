//! Where commands run: the worktree when it holds the snapshot, else the kept copy.

mod borrow;
mod copy;
mod fix;
mod homes;
mod job;
mod passes;
mod place;
mod settle;
mod site;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

pub use self::job::{Job, Ran, Setting};
use crate::git::{Blobs, Checkout, Repo, Scan};
use crate::model::console::Console;
use crate::model::content::{Snapshot, Source};
use crate::model::id::Oid;
use crate::model::refusal::Kind;
use crate::model::text;

pub struct Workspace {
    repo: Rc<Repo>,
    console: Arc<dyn Console>,
    checkout: RefCell<Option<Rc<Checkout>>>,
    /// The latest look at the worktree.
    view: RefCell<Option<Rc<View>>>,
    /// The tree in the index that a gate's own git would read.
    ordinary_index: OnceCell<Oid>,
}

/// The worktree at one moment.
struct View {
    scan: Scan,
    tree: Oid,
    /// Whether the tree's blobs can be read.
    blobs: Blobs,
    took: Duration,
}

impl Workspace {
    pub fn new(repo: Rc<Repo>, console: Arc<dyn Console>) -> Self {
        Self {
            repo,
            console,
            checkout: RefCell::default(),
            view: RefCell::default(),
            ordinary_index: OnceCell::new(),
        }
    }

    /// The worktree, with the untracked files that are not ignored.
    pub fn worktree(&self) -> Result<Snapshot> {
        let known = self.view.borrow().clone().filter(|view| view.blobs == Blobs::Keep);
        Ok(Snapshot {
            tree: known.map_or_else(|| self.look(Blobs::Keep), Ok)?.tree,
            source: Source::Worktree,
        })
    }

    /// What git is about to commit.
    pub fn staged(&self) -> Result<Snapshot> {
        let checkout = self.checkout()?;
        match checkout.conflicts().as_slice() {
            [] => Ok(Snapshot { tree: checkout.index_tree()?, source: Source::Index }),
            paths => Err(Kind::UnmergedIndex
                .because(format!("the index has unresolved conflicts: {}", text::list(paths, 5)))
                .suggest("resolve them and `git add` them, or check the worktree with `git anchors check`")
                .into()),
        }
    }

    /// Forgets the index and the files, after something may have changed them.
    pub fn forget(&self) {
        self.checkout.take();
        self.view.take();
    }

    fn checkout(&self) -> Result<Rc<Checkout>> {
        let mut slot = self.checkout.borrow_mut();
        match &*slot {
            Some(checkout) => Ok(checkout.clone()),
            None => Ok(slot.insert(Rc::new(Checkout::of_worktree(&self.repo)?)).clone()),
        }
    }

    fn look(&self, blobs: Blobs) -> Result<Rc<View>> {
        let (checkout, start) = (self.checkout()?, Instant::now());
        let scan = checkout.scan(blobs)?;
        let tree = self.repo.edit(checkout.index_tree()?, &scan.edits)?;
        let view = Rc::new(View { scan, tree, blobs, took: start.elapsed() });
        self.view.replace(Some(view.clone()));
        Ok(view)
    }

    pub fn ordinary_index(&self) -> Result<Oid> {
        if let Some(tree) = self.ordinary_index.get() {
            return Ok(*tree);
        }
        let checkout = self.checkout()?;
        let tree = checkout.ordinary_index()?.as_ref().unwrap_or(&checkout).index_tree()?;
        Ok(*self.ordinary_index.get_or_init(|| tree))
    }
}
