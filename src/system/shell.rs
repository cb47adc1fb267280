//! Finding programs as the user's shell would, and starting a shell.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, OnceLock};

use super::is_executable;
use crate::model::shell::Dialect;

static ADDED_FOLDERS: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// The shell that runs scripts: bash where there is one.
pub struct Shell {
    program: PathBuf,
    pub dialect: Dialect,
}

impl Shell {
    pub fn get() -> &'static Self {
        static SHELL: LazyLock<Shell> =
            LazyLock::new(|| match find_program("bash", users_path(), "/".as_ref()) {
                Some(program) => Shell { program, dialect: Dialect::Bash },
                None => Shell { program: "/bin/sh".into(), dialect: Dialect::Sh },
            });
        &SHELL
    }

    /// Further arguments become the script's `$1`, `$2` and so on.
    pub fn command(&self, script: &str) -> Command {
        let mut command = Command::new(&self.program);
        if self.dialect == Dialect::Bash {
            // Like `sh`, it reads none of the user's start-up files, and its `echo` knows `\n`.
            command.args(["--norc", "-p", "-O", "xpg_echo"]);
        }
        command.args(["-c", script, "sh"]);
        command
    }
}

/// The file that a shell in `folder` would start for `program`.
pub fn find_program(program: &str, path: &OsStr, folder: &Path) -> Option<PathBuf> {
    let is_program =
        |file: &PathBuf| file.metadata().is_ok_and(|found| found.is_file() && is_executable(&found));
    if program.contains('/') {
        return Some(folder.join(program)).filter(is_program);
    }
    std::env::split_paths(path).map(|entry| folder.join(entry).join(program)).find(is_program)
}

pub fn is_installed(program: &str) -> bool {
    find_program(program, users_path(), "/".as_ref()).is_some()
}

/// Whether the shell would find something to start for `program` in `folder`, be it one of its own commands.
pub fn can_start(program: impl AsRef<OsStr>, path: &OsStr, folder: &Path) -> io::Result<bool> {
    let mut shell = Shell::get().command("command -v \"$1\"");
    let output = shell.arg(program).env("PATH", path).current_dir(folder).output()?;
    Ok(output.status.success())
}

/// Has [`users_path`] end in these folders, which may start with `~/` or be relative to `root`.
///
/// They come last, so that they cannot put another program in the place of one that a gate finds.
pub fn add_to_path(folders: &[String], root: &Path) {
    let resolve = |folder: &String| match (folder.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => root.join(folder),
    };
    ADDED_FOLDERS.get_or_init(|| folders.iter().map(resolve).collect());
}

/// `PATH` as the user has it, without the folder that git puts in front for its hooks.
pub fn users_path() -> &'static OsStr {
    static PATH: LazyLock<OsString> = LazyLock::new(|| {
        let path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
        let path = without_gits_folder(&path).unwrap_or(path);
        let added = ADDED_FOLDERS.get().into_iter().flatten().cloned();
        std::env::join_paths(std::env::split_paths(&path).chain(added)).unwrap_or(path)
    });
    &PATH
}

fn without_gits_folder(path: &OsStr) -> Option<OsString> {
    let gits_folder = PathBuf::from(std::env::var_os("GIT_EXEC_PATH")?);
    let folders = std::env::split_paths(path).skip_while(|folder| *folder == gits_folder);
    let path = std::env::join_paths(folders).ok()?;
    // A bare PATH may have no other git.
    find_program("git", &path, "/".as_ref())?;
    Some(path)
}
