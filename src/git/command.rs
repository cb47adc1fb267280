//! Starting git, and keeping our repository away from the gits that gates start.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, bail};
use bstr::ByteSlice;

use super::Repo;
use crate::system::files;
use crate::system::process::file_with;

/// What `git rev-parse --local-env-vars` lists, and what a hook is told about the commit being made.
const LOCAL_VARIABLES: [&str; 20] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_CONFIG_COUNT",
    "GIT_OBJECT_DIRECTORY",
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_GRAFT_FILE",
    "GIT_INDEX_FILE",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_REPLACE_REF_BASE",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_COMMON_DIR",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_NAMESPACE",
    "GIT_REFLOG_ACTION",
    "GIT_AUTHOR_DATE",
];

pub fn clear_environment(command: &mut Command) {
    for name in LOCAL_VARIABLES.iter().filter(|name| std::env::var_os(name).is_some()) {
        command.env_remove(name);
    }
}

impl Repo {
    pub(super) fn git<S: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = S>) -> Command {
        let mut git = Command::new("git");
        git.arg("--git-dir").arg(&self.git_dir).arg("--no-replace-objects");
        if let Some(root) = &self.root {
            git.arg("--work-tree").arg(root).current_dir(root);
        }
        git.args(arguments).stdin(Stdio::null()).env("LC_ALL", "C");
        git
    }

    /// Changes the repository's own settings, with the arguments of `git config`.
    pub fn configure(&self, arguments: &[&str]) -> Result<()> {
        run_checked(self.git(["config", "--local"]).args(arguments)).map(drop)
    }

    /// The names of the enabled hooks that git's configuration has for `event`. `None` if this git has no such hooks.
    pub fn configured_hooks(&self, event: &str) -> Option<Vec<String>> {
        let output = run_unchecked(&mut self.git(["hook", "list", event])).ok()?;
        // It exits with 1 if there are none, and with 129 if it does not know `list`.
        if output.status.code()? > 1 || output.stderr.contains_str("not a git command") {
            return None;
        }
        Some(output.stdout.lines().map(|line| line.to_str_lossy().into_owned()).collect())
    }

    /// A setting as it is now, and not as it was when the repository was opened.
    pub fn present_config(&self, key: &str) -> Result<Option<String>> {
        self.ask_git(&["config", "--get", key])
    }

    /// The program that git would use, for `GIT_PAGER` or `GIT_EDITOR`.
    pub fn program(&self, variable: &str) -> Result<String> {
        Ok(run_checked(&mut self.git(["var", variable]))?.trim().to_str_lossy().into_owned())
    }

    /// A copy of the index in `folder`, after a `git add` with each of these arguments in its own folder.
    pub fn index_after_adding(&self, additions: &[(PathBuf, Vec<String>)], folder: &Path) -> Result<PathBuf> {
        let index = folder.join("index");
        let original = self.git_dir.join("index");
        // Git tells by the index's own time which of its entries it cannot trust.
        if let Ok(metadata) = original.metadata() {
            files::copy(&original, &index, &metadata)?;
        }
        for (folder, arguments) in additions {
            run_checked(self.git(["add"]).args(arguments).current_dir(folder).env("GIT_INDEX_FILE", &index))?;
        }
        Ok(index)
    }

    /// Where git looks for hooks, unless the environment has switched them off, as Gemini CLI's shell does.
    pub fn hooks_dir(&self) -> Result<PathBuf> {
        let mut git = self.git(["rev-parse", "--path-format=absolute", "--git-path", "hooks"]);
        if self.config("core.hooksPath").is_none() {
            git.env_remove("GIT_CONFIG_COUNT");
        }
        let path = run_checked(&mut git)?;
        Ok(path.trim_end().to_path_lossy().into_owned())
    }
}

pub(super) fn run_unchecked(git: &mut Command) -> Result<Output> {
    git.output().context("cannot start git")
}

/// The command's stdout, or its stderr as the error.
pub(super) fn run_checked(git: &mut Command) -> Result<Vec<u8>> {
    let output = run_unchecked(git)?;
    if !output.status.success() {
        bail!("git failed: {}", error_summary(&output));
    }
    Ok(output.stdout)
}

pub(super) fn run_with_input(git: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
    run_checked(git.stdin(file_with(input).context("cannot write a temporary file")?))
}

pub(super) fn error_summary(output: &Output) -> String {
    let stderr = output.stderr.to_str_lossy();
    let lines: Vec<&str> = stderr
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with("hint:"))
        .take(4)
        .collect();
    if lines.is_empty() {
        return output.status.to_string();
    }
    lines.join("; ")
}
