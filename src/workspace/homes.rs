//! The folders in the user's cache that hold kept copies, one for each worktree.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::model::console::Console;
use crate::model::id::Digest;
use crate::system::store::{Lock, Store};
use crate::system::{self, variable};

const PATIENCE: Duration = Duration::from_hours(1);
const UNUSED_FOR: Duration = Duration::from_hours(30 * 24);

/// The folder for `worktree`, once no other process uses it.
pub fn enter(worktree: &Path, console: &dyn Console) -> Result<(Store, Lock)> {
    let (copies, owner) = (copies_folder(worktree)?, worktree.as_os_str().as_encoded_bytes());
    let home = copies.folder(&Digest::of_bytes(owner).short());
    let wait = || {
        console.notice("waiting for another check to finish with the kept copy");
        home.lock("lock", PATIENCE)
    };
    let lock = home.try_lock("lock")?.map_or_else(wait, Ok)?;
    if !home.has("owner") {
        remove_unused(&copies);
    }
    home.save("owner", &owner)?;
    Ok((home, lock))
}

/// Tools search parent folders for settings, so a copy never lies inside the worktree.
fn copies_folder(worktree: &Path) -> Result<Store> {
    let default = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    let chosen = variable("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let folder = chosen
        .or_else(|| Some(std::env::home_dir()?.join(default)))
        .filter(|folder| !folder.starts_with(worktree));
    let private =
        || std::env::temp_dir().join(format!("git-anchors-{}", rustix::process::geteuid().as_raw()));
    let folder = folder.map_or_else(private, |folder| folder.join("git-anchors"));
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)
        .with_context(|| format!("cannot create {}", folder.display()))?;
    if rustix::fs::stat(&folder)?.st_uid != rustix::process::geteuid().as_raw() {
        bail!("{} belongs to another user; set XDG_CACHE_HOME to a folder of your own", folder.display());
    }
    Ok(Store::new(folder.join("v1")))
}

/// Removes the copies of worktrees that are gone, or that have not needed one for a month.
fn remove_unused(copies: &Store) {
    for name in copies.names() {
        let home = copies.folder(&name);
        let is_gone = home
            .load::<Vec<u8>>("owner")
            .is_some_and(|owner| !PathBuf::from(OsString::from_vec(owner)).exists());
        let is_unused = is_gone || system::age(&home.path("owner")).is_some_and(|age| age > UNUSED_FOR);
        if let Some(Ok(Some(_lock))) = is_unused.then(|| home.try_lock("lock")) {
            copies.remove(&name);
        }
    }
}
