//! Running the hook that was there before ours.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::model::report::EarlierHookFailed;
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
    pub fn run(self, arguments: &[OsString], input: &[u8]) -> Result<Option<EarlierHookFailed>> {
        let mut shell = Command::new("/bin/sh");
        let file = match self {
            Self::Moved(file) => {
                if !should_run(file) {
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
