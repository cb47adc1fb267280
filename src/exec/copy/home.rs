//! The folders in the user's cache that hold kept copies, one for each worktree.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use bstr::ByteSlice;

use crate::exec::cache_folder;
use crate::model::console::Console;
use crate::model::id::Digest;
use crate::system::store::{Lock, Store};
use crate::system::{self, files};

const HOMES: &str = "v1";
const LOCK_TIMEOUT: Duration = Duration::from_hours(1);
const UNUSED_FOR: Duration = Duration::from_hours(30 * 24);

/// One worktree's folder, which no other process uses while this lives.
pub(super) struct Home {
    pub store: Store,
    /// The top of the copy.
    pub root: PathBuf,
    _lock: Lock,
}

impl Home {
    pub fn enter(worktree: &Path, console: &dyn Console) -> Result<Self> {
        let owner = worktree.as_os_str().as_encoded_bytes();
        let store = cache_folder::open(worktree)?.folder(HOMES).folder(&Digest::of_bytes(owner).short());
        let lock = if let Some(lock) = store.try_lock("lock")? {
            lock
        } else {
            console.notice("waiting for another check to finish with the kept copy");
            store.lock("lock", LOCK_TIMEOUT)?
        };
        store.save("owner", &owner)?;
        // Some tools name a project after its folder.
        let root = store.path("copy").join(worktree.file_name().unwrap_or("worktree".as_ref()));
        Ok(Self { store, root, _lock: lock })
    }

    /// Removes the copy and all that was installed for it.
    pub fn empty(&self) -> Result<()> {
        self.store.remove(super::state::FILE);
        for name in self.store.names().iter().filter(|name| !["lock", "owner"].contains(&name.as_str())) {
            files::remove(&self.store.path(name))?;
        }
        Ok(())
    }
}

/// Removes the copies of worktrees that are gone, or that have not needed one for a month.
pub fn remove_unused(worktree: &Path) {
    remove_copies(worktree, &[]);
}

/// The same, and the copies of `owners` too. `worktree` is the one that we run in.
pub fn remove_copies(worktree: &Path, owners: &[PathBuf]) {
    for homes in cache_folder::candidates(worktree) {
        // Anyone can make a folder of this name among the temporary files.
        if !files::is_own_folder(&homes) {
            continue;
        }
        let homes = Store::new(homes).folder(HOMES);
        for name in homes.names() {
            let home = homes.folder(&name);
            let Some(owner) = home.load::<Vec<u8>>("owner") else { continue };
            let owner = owner.to_path_lossy();
            let is_unused = !owner.exists()
                || owners.iter().any(|named| *named == owner)
                || system::age(&home.path("owner")).is_some_and(|age| age > UNUSED_FOR);
            if is_unused && let Ok(Some(_lock)) = home.try_lock("lock") {
                // The owner goes last, so that a removal that is cut short is taken up again.
                home.remove(super::state::FILE);
                home.remove("copy");
                homes.remove(&name);
            }
        }
    }
}
