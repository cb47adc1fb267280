//! Commands to run, what they run on, and which of them wait for which.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::Path;

use super::{CommandResult, Verdict};
use crate::model::clause::Command;
use crate::model::content::Snapshot;
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::policy::CopySettings;

pub struct Job<'a> {
    pub name: &'a str,
    pub command: &'a Command,
    /// What `{files}` becomes.
    pub files: Vec<RepoPath>,
    /// What `{message}` becomes, if not the target's message.
    pub message: Option<&'a Path>,
    pub copy: &'a CopySettings,
    /// The names of all the jobs that it waits for, also through others. They come before it in the list.
    pub after: &'a [String],
    pub state: JobState,
}

pub enum JobState {
    /// It must run.
    Due,
    /// Its gate is skipped. It runs only in the copy, which lacks what it built earlier in the worktree.
    Skipped,
    /// From the cache or from a run. It runs again if a job that waits for it does.
    Done(CommandResult),
}

/// Hears of each job as it ends, and whether that was the last. By breaking, it has the others stopped.
pub type Watcher<'a> = &'a dyn Fn(&Job, bool) -> ControlFlow<()>;

/// What the jobs of one check run on.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub snapshot: Snapshot,
    /// What `{base}` becomes.
    pub base: Oid,
    /// The commit over which a command that asks what is staged finds the snapshot staged.
    pub changed_from: Option<Oid>,
    /// The file that holds the commit message.
    pub message: Option<&'a Path>,
    pub reuse: Reuse,
}

/// Content that is made up for one trial, and so can only be in the kept copy.
#[derive(Clone, Copy)]
pub struct CopyContent {
    pub tree: Oid,
    /// The tree whose manifests decide what is installed.
    pub dependencies_of: Oid,
}

impl CopyContent {
    pub fn whole(tree: Oid) -> Self {
        Self { tree, dependencies_of: tree }
    }
}

/// How much of earlier work a check may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reuse {
    /// Cached passes too.
    Results,
    /// Commands run, in a copy that has its build outputs.
    Outputs,
    /// For `verify`: the copy keeps its dependencies, but has no outputs and no `.env`.
    Dependencies,
    /// For `--fresh`: the copy starts empty.
    Nothing,
}

impl Job<'_> {
    pub fn result(&self) -> Option<&CommandResult> {
        match &self.state {
            JobState::Done(result) => Some(result),
            JobState::Due | JobState::Skipped => None,
        }
    }

    pub fn result_mut(&mut self) -> Option<&mut CommandResult> {
        match &mut self.state {
            JobState::Done(result) => Some(result),
            JobState::Due | JobState::Skipped => None,
        }
    }

    pub fn cancel(&mut self) {
        self.state = JobState::Done(CommandResult::new(Verdict::Cancelled));
    }

    pub fn is_cancelled(&self) -> bool {
        self.result().is_some_and(|result| result.verdict == Verdict::Cancelled)
    }

    pub fn waits_for(&self, other: &Job) -> bool {
        self.after.iter().any(|name| name == other.name)
    }
}

/// The jobs that are `wanted` and those that they wait for, since those may build something for them.
pub(super) fn with_prerequisites<'j, 'a>(
    jobs: &'j mut [&mut Job<'a>],
    wanted: impl Fn(&Job) -> bool,
) -> Vec<&'j mut Job<'a>> {
    let mut awaited: HashSet<&str> = HashSet::new();
    let mut selected = Vec::new();
    for job in jobs.iter_mut().rev() {
        if wanted(job) || awaited.contains(job.name) {
            awaited.extend(job.after.iter().map(String::as_str));
            selected.push(&mut **job);
        }
    }
    selected.reverse();
    selected
}
