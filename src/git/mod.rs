//! The only code that touches gix or starts git.
//!
//! gix reads, since a hook has no time to start a process. git writes refs and talks to remotes.

mod blobs;
mod checkout;
mod command;
mod derive;
mod hasher;
mod history;
mod index;
mod objects;
mod open;
mod outside;
mod reflog;
mod refs;
mod remote;
mod renames;
mod scan;
mod scratch;
mod stat;
mod text;
mod trace;
mod tree;
mod walk;
mod worktree;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;

pub use self::blobs::BoundedBlob;
pub use self::checkout::Checkout;
pub use self::command::clear_environment;
pub use self::derive::ListingCache;
pub use self::hasher::Blobs;
pub use self::open::is_inside_repository;
pub use self::outside::{ObjectList, loose_objects};
pub use self::refs::RefUpdate;
pub use self::remote::PushOutcome;
pub use self::scan::Scan;
pub use self::scratch::{Head, ScratchRepo};
pub use self::text::{DiffRow, LineDiff};
pub use self::trace::{GitTrace, GitUse};
pub use self::worktree::{Worktree, WorktreeScan};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::refusal::Kind;
use crate::system::store::Store;

type Bytes = Rc<Vec<u8>>;

pub struct Repo {
    gix: gix::Repository,
    root: Option<PathBuf>,
    git_dir: PathBuf,
    common_dir: PathBuf,
    /// Objects that were worked out here, and are written only if something is to refer to them.
    unwritten: RefCell<HashMap<Oid, (gix::objs::Kind, Bytes)>>,
    /// Blobs of a snapshot that are nowhere but in the worktree, with their paths.
    in_worktree: RefCell<HashMap<Oid, RepoPath>>,
    /// The object database in the kept folder, opened on first use.
    kept_objects: OnceCell<gix::odb::Handle>,
    /// The commits and trees that were read lately.
    recent: RefCell<HashMap<(Oid, gix::objs::Kind), Bytes>>,
    _quarantine: Option<tempfile::TempDir>,
}

impl Repo {
    pub fn is_bare(&self) -> bool {
        self.root.is_none()
    }

    /// Whether we may not write to `.git`, as in an agent's sandbox.
    pub fn is_read_only(&self) -> bool {
        rustix::fs::access(&self.common_dir, rustix::fs::Access::WRITE_OK).is_err()
    }

    /// The top of the worktree.
    pub fn root(&self) -> Result<&Path> {
        let refusal = || {
            Kind::NotARepository
                .because("this repository has no worktree")
                .suggest("run the command in a clone")
        };
        Ok(self.root.as_deref().ok_or_else(refusal)?)
    }

    pub fn git_dir(&self) -> &Path {
        &self.git_dir
    }

    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// Local state that all worktrees share.
    pub fn store(&self) -> Store {
        Store::new(self.common_dir.join("anchors"))
    }

    /// Local state of this worktree alone.
    pub fn worktree_store(&self) -> Store {
        Store::new(self.git_dir.join("anchors").join("worktree"))
    }

    /// Outputs, and objects that git need not keep. No ref leads there, so no push can carry them.
    pub fn kept_store(&self) -> Store {
        self.store().folder("kept")
    }

    /// What only spares work, and may be deleted at any time.
    pub fn cache(&self) -> Store {
        self.store().folder("cache").folder("v1")
    }

    /// A path that the user typed, from the current folder. `None` if it lies outside the worktree.
    pub fn locate(&self, path: &Path) -> Option<RepoPath> {
        let absolute = std::env::current_dir().ok()?.join(path);
        // The file need not exist and may be a link itself; the folders that lead to it are followed.
        let start = if absolute.is_symlink() { absolute.parent()? } else { &absolute };
        let existing = start.ancestors().find(|ancestor| ancestor.exists())?;
        let remainder = absolute.strip_prefix(existing).ok()?;
        let real = existing.canonicalize().ok()?.join(remainder);

        let relative = real.strip_prefix(self.root.as_ref()?).ok()?;
        RepoPath::default().resolve(relative.as_os_str().as_bytes())
    }

    pub fn config(&self, key: &str) -> Option<String> {
        self.gix
            .config_snapshot()
            .string(key)
            .map(|value| value.to_string())
            .filter(|value| !value.is_empty())
    }

    pub fn config_flag(&self, key: &str) -> Option<bool> {
        self.gix.config_snapshot().boolean(key)
    }

    pub fn config_all(&self, key: &str) -> Vec<String> {
        let values = self.gix.config_snapshot().strings_implicit(key);
        values.into_iter().flatten().flatten().map(|value| value.to_string()).collect()
    }

    /// The id of all zeros, which stands for no object.
    fn null_id(&self) -> Oid {
        Self::oid(&self.gix.object_hash().null())
    }

    fn oid(id: &gix::oid) -> Oid {
        Oid::from_bytes(id.as_bytes())
    }

    fn gix_id(id: Oid) -> gix::ObjectId {
        gix::ObjectId::from_bytes_or_panic(id.as_bytes())
    }
}
