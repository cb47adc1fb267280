//! Having the kept copy decide what the worktree could not.

use anyhow::Result;

use super::copy::KeptCopy;
use super::{Job, Ran, Setting, Workspace};
use crate::git::GitUse;
use crate::model::content::Source;
use crate::model::path::RepoPath;
use crate::model::text;

/// What came of trying the worktree.
pub(super) enum Attempt {
    Ran(Vec<Ran>),
    /// It does not hold the snapshot at this path.
    Differs(RepoPath),
    /// Files were written while the commands ran.
    Disturbed(Vec<RepoPath>),
}

pub(super) struct Settling<'a> {
    pub workspace: &'a Workspace,
    pub jobs: &'a [Job<'a>],
    /// The places of the jobs that are to run.
    pub due: &'a [usize],
    pub quick: bool,
    pub results: &'a mut [Ran],
}

impl Settling<'_> {
    pub fn settle(&mut self, attempt: Attempt, setting: &Setting) -> Result<()> {
        // A commit is seen as HEAD, as in a fresh clone, unless a command asks what is staged.
        let as_head = Setting { staged_over: setting.snapshot.commit().or(setting.staged_over), ..*setting };
        let mut saw_it_staged = as_head.staged_over == setting.staged_over;
        match attempt {
            Attempt::Differs(path) => {
                let reason = format!("the worktree differs from the snapshot at {path}");
                self.in_copy(self.due, &as_head, false, &reason)?;
            }
            Attempt::Disturbed(paths) => {
                let reason = format!("files changed while commands ran: {}", text::list(&paths, 3));
                self.in_copy(self.due, &as_head, true, reason.trim_end_matches(": "))?;
            }
            Attempt::Ran(ran) => {
                self.take(self.due, ran);
                if self.results.iter().any(|ran| ran.git != GitUse::None) && self.misleads_git(&as_head)? {
                    let reason = "git would show a command other content here";
                    self.in_copy(&self.using(GitUse::Some), &as_head, false, reason)?;
                    saw_it_staged = false;
                }
            }
        }
        if !saw_it_staged {
            let reason = "a command needs to see the change staged";
            self.in_copy(&self.using(GitUse::Staged), setting, false, reason)?;
        }
        Ok(())
    }

    fn in_copy(&mut self, places: &[usize], setting: &Setting, singly: bool, reason: &str) -> Result<()> {
        if places.is_empty() {
            return Ok(());
        }
        self.workspace.console.notice(&format!("using the kept copy: {reason}"));
        let (mut copy, jobs) = (KeptCopy::open(self.workspace)?, self.jobs);
        for group in places.chunk_by(|a, b| jobs[*a].copy == jobs[*b].copy) {
            let ran = copy.run(jobs, group, setting, self.quick, singly)?;
            self.take(group, ran);
        }
        Ok(())
    }

    fn take(&mut self, places: &[usize], ran: Vec<Ran>) {
        places.iter().zip(ran).for_each(|(at, ran)| self.results[*at] = ran);
    }

    fn using(&self, git: GitUse) -> Vec<usize> {
        self.due.iter().copied().filter(|at| self.results[*at].git == git).collect()
    }

    /// Whether git, called in the worktree, tells of something other than the snapshot.
    fn misleads_git(&self, setting: &Setting) -> Result<bool> {
        let (Setting { snapshot, staged_over, .. }, workspace) = (*setting, self.workspace);
        Ok(snapshot.source != Source::Worktree
            && (workspace.repo.head()? != staged_over || workspace.ordinary_index()? != snapshot.tree))
    }
}
