//! How a command's variables differ from ours.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::cache_folder;
use crate::dependencies::Installed;
use crate::git::{self, Worktree};
use crate::model::text::shell_word;
use crate::system::files;
use crate::system::shell::{find_program, users_path};

const PYTHON_REDIRECT: &str = include_str!("sitecustomize.py");
const GIT_WRAPPER: &str = include_str!("git-wrapper");

/// Variables to set, or with `None` to remove.
#[derive(Clone)]
pub(super) struct Environment {
    changes: BTreeMap<OsString, Option<OsString>>,
    /// The folder of the wrapper for git, which lasts as long as this does.
    wrapper: Option<Rc<TempDir>>,
}

impl Environment {
    /// As in the user's own shell.
    pub fn new() -> Self {
        Self { changes: BTreeMap::from([("PATH".into(), Some(users_path().to_owned()))]), wrapper: None }
    }

    /// For commands in the worktree.
    pub fn of_worktree(worktree: &Worktree, installed: &Installed) -> Result<Self> {
        let root = worktree.root()?;
        let mut environment = Self::new();
        if installed.manifests.has_python_sources && !installed.other_worktrees.is_empty() {
            environment.redirect_python(root, root, &installed.other_worktrees)?;
        }
        if let Some(index) = worktree.checkout()?.temporary_index() {
            // Without the wrapper, a gate that calls git runs again in the copy.
            let _ = environment.wrap_git(worktree, &index);
        }
        Ok(environment)
    }

    pub fn get(&self, name: impl AsRef<OsStr>) -> Option<OsString> {
        match self.changes.get(name.as_ref()) {
            Some(changed) => changed.clone(),
            None => std::env::var_os(name),
        }
    }

    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.changes.insert(name.into(), Some(value.into()));
    }

    pub fn remove(&mut self, name: &str) {
        self.changes.insert(name.into(), None);
    }

    pub fn changes(&self) -> impl Iterator<Item = (&OsStr, Option<&OsStr>)> {
        self.changes.iter().map(|(name, value)| (name.as_os_str(), value.as_deref()))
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
        let git = find_program("git", users_path(), root).context("there is no git on PATH")?;
        let word = |path: &Path| shell_word(&path.to_string_lossy());
        let script = GIT_WRAPPER
            .replace("@GIT@", &word(&git))
            .replace("@GIT_DIR@", &word(worktree.repo.git_dir()))
            .replace("@INDEX@", &word(index));
        let folder = TempDir::with_prefix_in("git-", cache_folder::open(root)?.path(""))?;
        std::fs::write(folder.path().join("git"), script)?;
        files::set_executable(&folder.path().join("git"), true)?;
        self.put_first("PATH", folder.path().to_owned())?;
        self.wrapper = Some(Rc::new(folder));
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
