//! The machine: local files, locks, clocks and child processes. Nothing here knows of git.

pub mod ancestry;
pub mod files;
mod output;
pub mod process;
pub mod shell;
pub mod signals;
pub mod store;
mod terminal;
pub mod threads;

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

/// 128 random bits, in hex.
pub fn random_token() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| anyhow::anyhow!("no source of randomness: {error}"))?;
    Ok(hex::encode(bytes))
}

/// The time as records show it.
pub fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}

/// How long ago a file was last written; `None` if it is missing.
pub fn age(path: &Path) -> Option<Duration> {
    Some(path.symlink_metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default())
}

/// A variable of the environment, unless it is unset or empty.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The whole environment, apart from what is not text.
pub fn variables() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}

pub fn is_executable(file: &fs::Metadata) -> bool {
    file.permissions().mode() & 0o111 != 0
}

/// Replaces a file in one step, so that a kill or a loss of power leaves the old content or the new.
pub fn replace_file(path: &Path, content: &[u8], new_mode: u32) -> Result<()> {
    // Write through a symlink rather than replace it.
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    write_and_rename(&path, content, new_mode).with_context(|| format!("cannot write {}", path.display()))
}

fn write_and_rename(path: &Path, content: &[u8], new_mode: u32) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let permissions = match path.metadata() {
        Ok(existing) => existing.permissions(),
        Err(_) => fs::Permissions::from_mode(new_mode),
    };

    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    file.as_file().set_permissions(permissions)?;
    file.as_file().sync_all()?;
    file.persist(path).map_err(|failed| failed.error)?;
    Ok(())
}
