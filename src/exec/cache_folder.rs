//! Our folder in the user's cache, which holds the kept copies and the files that commands are given.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::model::id::Digest;
use crate::model::refusal::Kind;
use crate::system::store::Store;
use crate::system::{files, replace_file, variable};

/// The folders that it may be, the preferred one first.
pub(super) fn candidates(worktree: &Path) -> Vec<PathBuf> {
    let default = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
    let chosen = variable("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let users = chosen.or_else(|| Some(std::env::home_dir()?.join(default)));
    let temporary = std::env::temp_dir().join(format!("git-anchors-{}", files::user_id()));
    let mut folders: Vec<PathBuf> = users.map(|folder| folder.join("git-anchors")).into_iter().collect();
    folders.extend(std::path::absolute(temporary));
    // Tools search parent folders for settings, so a copy never lies inside the worktree.
    folders.retain(|folder| !folder.starts_with(worktree));
    folders
}

/// The first candidate that can be written to. A container or a sandbox may have no writable home.
pub(super) fn open(worktree: &Path) -> Result<Store> {
    let mut problems = Vec::new();
    for folder in candidates(worktree) {
        match files::create_private_folder(&folder) {
            Ok(()) => return Ok(Store::new(folder.canonicalize()?)),
            Err(error) => problems.push(format!("{error:#}")),
        }
    }
    Err(Kind::Io
        .because(format!("there is no folder for the kept copy: {}", problems.join("; ")))
        .suggest("Set XDG_CACHE_HOME to a folder of your own, outside the repository")
        .into())
}

/// A folder that holds only a file with this name and content.
pub(super) fn folder_with(worktree: &Path, name: &str, content: &str) -> Result<PathBuf> {
    let folder = open(worktree)?.folder("support").path(&Digest::of(&content).short());
    if !folder.join(name).exists() {
        replace_file(&folder.join(name), content.as_bytes(), 0o644)?;
    }
    Ok(folder)
}
