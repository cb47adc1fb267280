//! How a command's variables differ from ours.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::cache_folder;
use crate::dependencies::Installed;
use crate::git::{self, Worktree};
use crate::system::shell::{find_program, users_path};

const PYTHON_REDIRECT: &str = include_str!("sitecustomize.py");
const GIT_WRAPPER: &str = include_str!("git-wrapper");

/// Variables to set, or with `None` to remove.
#[derive(Clone)]
pub(super) struct Environment(BTreeMap<OsString, Option<OsString>>);

impl Environment {
    /// As in the user's own shell.
    pub fn new() -> Self {
        Self(BTreeMap::from([("PATH".into(), Some(users_path().to_owned()))]))
    }

    /// For commands in the worktree.
    pub fn of_worktree(worktree: &Worktree, installed: &Installed) -> Result<Self> {
        let root = worktree.root()?;
        let mut environment = Self::new();
        if installed.manifests.has_python_sources && !installed.other_worktrees.is_empty() {
            environment.redirect_python(root, root, &installed.other_worktrees)?;
        }
        if let Some(index) = worktree.checkout()?.temporary_index() {
            environment.wrap_git(worktree, &index)?;
        }
        Ok(environment)
    }

    pub fn get(&self, name: impl AsRef<OsStr>) -> Option<OsString> {
        match self.0.get(name.as_ref()) {
            Some(changed) => changed.clone(),
            None => std::env::var_os(name),
        }
    }

    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.0.insert(name.into(), Some(value.into()));
    }

    pub fn remove(&mut self, name: &str) {
        self.0.insert(name.into(), None);
    }

    pub fn changes(&self) -> impl Iterator<Item = (&OsStr, Option<&OsStr>)> {
        self.0.iter().map(|(name, value)| (name.as_os_str(), value.as_deref()))
    }

    pub fn apply_to(&self, command: &mut Command) {
        git::clear_environment(command);
        for (name, value) in self.changes() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }

    /// Has any Python import from `checkout` what it would import from the sources in `others`.
    pub fn redirect_python(&mut self, worktree: &Path, checkout: &Path, others: &[PathBuf]) -> Result<()> {
        self.put_first(
            "PYTHONPATH",
            cache_folder::folder_with(worktree, "sitecustomize.py", PYTHON_REDIRECT)?,
        )?;
        self.set("ANCHORS_CHECKOUT", checkout);
        let others: Vec<&OsStr> = others.iter().map(|other| other.as_os_str()).collect();
        self.set("ANCHORS_OTHER_CHECKOUTS", others.join(OsStr::new("\n")));
        Ok(())
    }

    /// `GIT_INDEX_FILE` itself would also reach the repositories that a test makes, and damage both.
    fn wrap_git(&mut self, worktree: &Worktree, index: &Path) -> Result<()> {
        let root = worktree.root()?;
        // Without the wrapper, a gate that calls git runs again in the copy.
        let Ok(folder) = cache_folder::folder_with(root, "git", GIT_WRAPPER) else { return Ok(()) };
        let others =
            std::env::join_paths(std::env::split_paths(users_path()).filter(|entry| *entry != folder))?;
        let Some(git) = find_program("git", &others, root) else { return Ok(()) };
        self.put_first("PATH", folder)?;
        self.set("ANCHORS_GIT", git);
        self.set("ANCHORS_GIT_DIR", worktree.repo.git_dir());
        self.set("ANCHORS_INDEX", index);
        Ok(())
    }

    fn put_first(&mut self, name: &str, folder: PathBuf) -> Result<()> {
        let mut folders = vec![folder];
        if let Some(present) = self.get(name).filter(|present| !present.is_empty()) {
            folders.extend(std::env::split_paths(&present));
        }
        self.set(name, std::env::join_paths(folders)?);
        Ok(())
    }
}
