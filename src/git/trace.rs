//! Finding out whether, and how, a command used git.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::process::Command;

use bstr::ByteSlice;

/// How a command used git on the repository in which it ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GitUse {
    pub called_git: bool,
    /// It started a git other than through the wrapper that hands on a temporary index.
    pub called_plain_git: bool,
    pub asked_what_is_staged: bool,
}

/// A file in which every git below a command leaves some lines. The wrapper's gits use a second one.
pub struct GitTrace(PathBuf);

impl GitTrace {
    pub fn new() -> Self {
        // The standard library seeds each hasher from the system's randomness.
        let name = format!("git-anchors-{:016x}.trace", RandomState::new().hash_one(std::process::id()));
        let file = std::env::temp_dir().join(name);
        Self(std::path::absolute(&file).unwrap_or(file))
    }

    pub fn attach(&self, command: &mut Command) {
        command.env("GIT_TRACE2", &self.0).env("GIT_TRACE2_BRIEF", "1");
    }

    /// A test suite's own scratch repositories do not count, unless they lie below `root`.
    pub fn read(self, root: &Path) -> GitUse {
        let root = root.as_os_str().as_encoded_bytes();
        let plain = take_file(&self.0);
        let wrapped = take_file(&self.0.with_added_extension("wrapped"));
        GitUse {
            called_git: mentions_repository(&plain, root) || mentions_repository(&wrapped, root),
            called_plain_git: mentions_repository(&plain, root),
            asked_what_is_staged: asks_what_is_staged(&plain, root) || asks_what_is_staged(&wrapped, root),
        }
    }
}

fn take_file(file: &Path) -> Vec<u8> {
    let Ok(content) = std::fs::read(file) else { return Vec::new() };
    let _ = std::fs::remove_file(file);
    content
}

/// Git names the worktree that it finds, but finds none from inside `.git`.
fn mentions_repository(trace: &[u8], root: &[u8]) -> bool {
    trace.contains_str(root) || trace.contains_str(" .git")
}

fn asks_what_is_staged(trace: &[u8], root: &[u8]) -> bool {
    let mut has_flag = false;
    for line in trace.lines() {
        if line.starts_with(b"start ") {
            has_flag = line.fields().any(|word| matches!(word, b"--cached" | b"--staged"));
        } else if has_flag && line.strip_prefix(b"worktree ") == Some(root) {
            return true;
        }
    }
    false
}
