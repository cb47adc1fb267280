//! Running the hook that was there before ours.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::hook_files::read_or_empty;
use crate::model::policy::HookRunner;
use crate::model::report::EarlierHookFailed;
use crate::project::Project;
use crate::system::is_executable;
use crate::system::process::file_with;

/// Holds the path of the earlier hook while it runs. If that hook calls us, we must not start it again.
const RUNNING_HOOK_VARIABLE: &str = "ANCHORS_INSIDE";

/// The user's own hook, which runs before our gates.
#[derive(Clone, Copy)]
pub enum EarlierHook<'a> {
    /// The file to which `init` moved it, if there was one.
    Moved(&'a Path),
    /// A shell script with our line in it.
    Wrapping(&'a Path),
}

impl EarlierHook<'_> {
    pub fn run(
        self,
        project: &Project,
        arguments: &[OsString],
        input: &[u8],
    ) -> Result<Option<EarlierHookFailed>> {
        let mut shell = Command::new("/bin/sh");
        let file = match self {
            Self::Moved(file) => {
                if !should_run(file) || is_replaced(project, file) {
                    return Ok(None);
                }
                // Like git, the shell also starts a script that has no `#!` line.
                shell.args(["-c", "\"$0\" \"$@\""]);
                std::path::absolute(file)?
            }
            Self::Wrapping(file) => {
                shell.arg("-e");
                file.to_owned()
            }
        };
        shell.arg(&file).args(arguments).env(RUNNING_HOOK_VARIABLE, &file).stdin(file_with(input)?);

        let status = shell.status().with_context(|| format!("cannot start {}", file.display()))?;
        if status.success() {
            return Ok(None);
        }
        Ok(Some(EarlierHookFailed { hook: file.display().to_string(), exit: status.code() }))
    }
}

/// Whether we were started by a hook that we started ourselves, and so will decide the gates after it.
pub fn is_inside_earlier_hook(project: &Project) -> bool {
    let Some(running) = std::env::var_os(RUNNING_HOOK_VARIABLE).map(PathBuf::from) else { return false };
    let folder = running.parent().and_then(|folder| folder.parent()?.canonicalize().ok());
    folder.is_some() && folder == project.repo.common_dir().canonicalize().ok()
}

/// This goes by the policy that is checked out, so that an older branch keeps its checks.
fn is_replaced(project: &Project, moved_hook: &Path) -> bool {
    // pre-commit's hook also runs the one that it displaced.
    if moved_hook.with_added_extension("legacy").exists() {
        return false;
    }
    let Some(runner) = HookRunner::of_hook(&read_or_empty(moved_hook)) else { return false };
    project
        .policies
        .on_disk()
        .is_ok_and(|policy| policy.is_some_and(|policy| policy.replaces.contains(&runner)))
}

fn should_run(moved_hook: &Path) -> bool {
    moved_hook.metadata().is_ok_and(|metadata| is_executable(&metadata))
        && !is_running(moved_hook)
        && !is_reinstalled(moved_hook)
}

fn is_running(moved_hook: &Path) -> bool {
    let running_hook = std::env::var_os(RUNNING_HOOK_VARIABLE).map(PathBuf::from);
    std::path::absolute(moved_hook).ok() == running_hook
}

/// Whether the hook's tool has put it back where git looks for it. Then git has started it already.
fn is_reinstalled(moved_hook: &Path) -> bool {
    let Some(backup_folder) = moved_hook.parent() else { return false };
    let Some(name) = moved_hook.file_name() else { return false };

    let hooks_folder = backup_folder.with_extension("");
    let Ok(installed) = fs::read(hooks_folder.join(name)) else { return false };
    fs::read(moved_hook).is_ok_and(|moved| moved == installed)
}
