//! Commands to run, and what came of them.

use std::path::Path;
use std::time::Duration;

use crate::git::GitUse;
use crate::model::clause::Command;
use crate::model::content::Snapshot;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::policy::CopySettings;

#[derive(Clone)]
pub struct Job<'a> {
    pub name: &'a str,
    pub command: &'a Command,
    /// Stands for the clause in the key of a cached pass.
    pub clause: Digest,
    pub files: Vec<RepoPath>,
    pub copy: &'a CopySettings,
    /// Places of earlier jobs to wait for.
    pub after: Vec<usize>,
}

/// What the jobs of one check share.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub snapshot: Snapshot,
    /// What `{base}` becomes.
    pub base: Oid,
    /// The commit over which a gate's own git finds the snapshot staged.
    pub staged_over: Option<Oid>,
    pub message: Option<&'a Path>,
    pub fresh: bool,
}

#[derive(Clone, Debug)]
pub struct Ran {
    /// The exit status, or why there is none.
    pub end: Result<i32, String>,
    pub output: String,
    /// Files of the snapshot that the command changed.
    pub changed: Vec<RepoPath>,
    pub cached: bool,
    pub took: Duration,
    pub(super) git: GitUse,
}

impl Ran {
    pub(super) fn new(end: Result<i32, String>) -> Self {
        Self {
            end,
            output: String::new(),
            changed: Vec::new(),
            cached: false,
            took: Duration::ZERO,
            git: GitUse::None,
        }
    }

    pub fn passed(&self, command: &Command) -> bool {
        self.end == Ok(command.exit) && self.changed.is_empty()
    }
}
