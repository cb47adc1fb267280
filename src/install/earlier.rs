//! Running the hook that was there before ours.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::model::report::EarlierHookFailed;
use crate::system::is_executable;
use crate::system::process::file_with;

/// Names the earlier hook while it runs, since it may in turn call us.
const INSIDE: &str = "ANCHORS_INSIDE";

#[derive(Clone, Copy)]
pub enum EarlierHook<'a> {
    /// The file to which `init` moved it, if there was one.
    Aside(&'a Path),
    /// A shell script with our line in it.
    Around(&'a Path),
}

impl EarlierHook<'_> {
    pub fn run(self, arguments: &[OsString], input: &[u8]) -> Result<Option<EarlierHookFailed>> {
        let (file, flags): (_, &[&str]) = match self {
            Self::Aside(file) if !is_due(file) => return Ok(None),
            // Like git, the shell also starts a script that has no `#!` line.
            Self::Aside(file) => (std::path::absolute(file)?, &["-c", "\"$0\" \"$@\""]),
            Self::Around(file) => (file.to_owned(), &["-e"]),
        };
        let mut shell = Command::new("/bin/sh");
        shell.args(flags).arg(&file).args(arguments).env(INSIDE, &file).stdin(file_with(input)?);
        let status = shell.status().with_context(|| format!("cannot start {}", file.display()))?;
        Ok((!status.success())
            .then(|| EarlierHookFailed { hook: file.display().to_string(), exit: status.code() }))
    }
}

fn is_due(moved: &Path) -> bool {
    let is_inside = || std::path::absolute(moved).ok() == std::env::var_os(INSIDE).map(Into::into);
    // Its tool may have installed it again, in front of ours. Then git has started it already.
    let is_in_front = || {
        let place =
            moved.parent().zip(moved.file_name()).map(|(aside, name)| aside.with_extension("").join(name));
        place
            .and_then(|place| fs::read(place).ok())
            .is_some_and(|front| fs::read(moved).is_ok_and(|it| it == front))
    };
    moved.metadata().is_ok_and(|found| is_executable(&found)) && !is_inside() && !is_in_front()
}
