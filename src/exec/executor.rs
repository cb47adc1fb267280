//! What jobs are run with, in the worktree and in the kept copy alike.

use std::ops::ControlFlow;
use std::path::Path;

use anyhow::Result;

use super::environment::{Environment, search_path_in_worktree};
use super::place;
use super::runner::{Purpose, Runner};
use super::{Job, Target, Watcher};
use crate::dependencies::Installed;
use crate::git::{GitUse, Worktree};
use crate::model::clause::Command;
use crate::model::console::Console;
use crate::system::shell::can_start;

#[derive(Clone, Copy)]
pub struct Executor<'a> {
    pub worktree: &'a Worktree,
    pub installed: &'a Installed,
    pub console: &'a dyn Console,
    pub watcher: Option<Watcher<'a>>,
    /// Whether commands may keep their colours.
    pub colours: bool,
    pub target: Target<'a>,
}

impl Executor<'_> {
    /// The first program of `command`, if a shell in the worktree would not find it.
    pub fn missing_program<'c>(&self, command: &'c Command) -> Result<Option<&'c str>> {
        let Some(program) = command.script.programs().into_iter().next() else { return Ok(None) };
        let folder = self.worktree.root()?.join(command.dir.as_path());
        // In these cases only running the command would tell which program is meant.
        if command.env.contains_key("PATH") || program.contains(['$', '{', '#']) || !folder.is_dir() {
            return Ok(None);
        }
        let path =
            search_path_in_worktree(self.worktree, self.installed, self.target.snapshot.tree, &command.dir)?;
        Ok((!can_start(program, &path, &folder)?).then_some(program))
    }

    pub(super) fn runner<'r>(
        &'r self,
        root: &'r Path,
        environment: &'r Environment,
        purpose: Purpose,
    ) -> Runner<'r> {
        let Self { console, colours, target, .. } = *self;
        Runner { root, environment, console, watcher: None, colours, target, purpose }
    }

    /// Runs jobs that check, and tells the watcher of each whose result will stand.
    pub(super) fn run_checks(
        &self,
        runner: &Runner,
        jobs: &mut [&mut Job],
        stands: &dyn Fn(GitUse) -> bool,
        more_follow: bool,
    ) -> ControlFlow<()> {
        let watcher = |job: &Job, is_last: bool| match self.watcher {
            Some(watcher) if stands(git_use(job)) => watcher(job, is_last && !more_follow),
            _ => ControlFlow::Continue(()),
        };
        Runner { watcher: Some(&watcher), ..*runner }.run_all(jobs)
    }

    /// Whether a command that used git in this way must run again, with the change staged.
    pub(super) fn needs_change_staged(&self, used: GitUse) -> bool {
        place::needs_change_staged(used, self.target.snapshot.source, self.target.changed_from)
    }
}

pub(super) fn git_use(job: &Job) -> GitUse {
    job.result().map_or_default(|result| result.git)
}
