//! The kept copy: a clean clone with its own dependencies, in the user's cache, updated by difference.

mod cargo;
mod cmake;
mod home;
mod moves;
mod needs;
mod node;
mod outputs;
mod provision;
mod python;
mod python_install;
mod ready;
mod state;
mod supply;
mod transfer;
mod uv;
mod variables;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;

use self::home::Home;
pub use self::home::{remove_copies, remove_unused};
use self::state::CopyState;
use super::environment::Environment;
use super::runner::{Purpose, Runner};
use super::{CopyContent, Executor, Job, Reuse, Verdict};
use crate::git::{Blobs, Scan, ScratchRepo};
use crate::model::path::RepoPath;
use crate::model::refusal::{Kind, Refusal};
use crate::model::report::CopyNote;
use crate::model::text::shell_word;
use crate::system::files;

/// How many paths of each kind a note on a failure holds.
const NOTED_PATHS: usize = 100;

pub(super) struct KeptCopy<'a> {
    executor: Executor<'a>,
    home: Home,
    scratch: ScratchRepo,
    state: CopyState,
    environment: Environment,
    must_drop_outputs: bool,
}

/// How git in the copy shows a snapshot that is a commit. Any other is always staged.
#[derive(Clone, Copy)]
pub(super) enum GitView {
    AsCommitted,
    AsStaged,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    /// Until one of them changes files.
    SideBySide,
    /// So that each change is known to be one job's.
    OneAtATime,
}

/// Where the copy is, and the bytes that it takes.
pub struct CopyStatus {
    pub root: PathBuf,
    pub size: u64,
}

impl<'a> KeptCopy<'a> {
    pub fn open(executor: Executor<'a>) -> Result<Self> {
        let worktree = executor.worktree.root()?;
        let open = || {
            let home = Home::enter(worktree, executor.console)?;
            let state =
                if executor.target.reuse == Reuse::Nothing { None } else { home.store.load(state::FILE) };
            if state.is_none() {
                home.empty()?;
            }
            Ok(Self {
                executor,
                scratch: ScratchRepo::open(&executor.worktree.repo, &home.root)?,
                home,
                state: state.unwrap_or_default(),
                environment: Environment::new(),
                must_drop_outputs: executor.target.reuse == Reuse::Dependencies,
            })
        };
        open().map_err(|error| with_next_step(error, "the user's cache".as_ref()))
    }

    /// Runs jobs that share their settings on `content`, and gives each its result.
    pub fn run(
        &mut self,
        jobs: &mut [&mut Job],
        content: CopyContent,
        view: GitView,
        pace: Pace,
    ) -> Result<()> {
        let settings = jobs[0].copy;
        let folders: Vec<&RepoPath> = jobs.iter().map(|job| &job.command.dir).collect();

        if pace == Pace::SideBySide && jobs.len() > 1 {
            let before = self.make_ready(content, view, settings, &folders)?;
            let _ = self.run_checks(jobs, view, false);
            let after = self.scan(Blobs::Discard)?;
            if after.edits.is_empty() && after.is_undisturbed_since(&before) {
                return self.complete_results(jobs);
            }
        }
        // A scan after the last job, if that left the snapshot as it was.
        let mut intact: Option<Scan> = None;
        let mut is_stopped = false;
        let last = jobs.len() - 1;
        for (index, job) in jobs.iter_mut().enumerate() {
            if is_stopped {
                job.cancel();
                continue;
            }
            let before = match intact.take() {
                // A job may need what those that it waited for have left.
                Some(scan) if !job.after.is_empty() => scan,
                _ => self.make_ready(content, view, settings, &folders)?,
            };
            is_stopped = self.run_checks(&mut [&mut **job], view, index < last).is_break();
            let after = self.scan(Blobs::Discard)?;
            let mut changed = after.differing_paths();
            changed.retain(|path| !after.is_untracked(path));
            let rewrote_files = !after.is_undisturbed_since(&before);
            if changed.is_empty() {
                intact = Some(after);
            }
            if let Some(result) = job.result_mut() {
                result.changed = changed;
                result.rewrote_files = rewrote_files;
            }
        }
        self.complete_results(jobs)
    }

    fn run_checks(&self, jobs: &mut [&mut Job], view: GitView, more_follow: bool) -> ControlFlow<()> {
        let stands = |used| matches!(view, GitView::AsStaged) || !self.executor.needs_change_staged(used);
        self.executor.run_checks(&self.runner(Purpose::Check), jobs, &stands, more_follow)
    }

    pub fn runner(&self, purpose: Purpose) -> Runner<'_> {
        self.executor.runner(&self.home.root, &self.environment, purpose)
    }

    /// How the files differ from the snapshot.
    pub fn scan(&self, blobs: Blobs) -> Result<Scan> {
        self.scratch.scan(blobs, &self.state.supplied_paths())
    }

    pub fn status(&self) -> CopyStatus {
        CopyStatus { root: self.home.root.clone(), size: files::disk_usage(&self.home.store.path("")) }
    }

    /// A gate that passes by hand and fails here most often lacks a file that only the worktree has.
    fn complete_results(&self, jobs: &mut [&mut Job]) -> Result<()> {
        for result in jobs.iter_mut().filter_map(|job| job.result_mut()) {
            result.ran_in_copy = true;
        }
        let mut failed: Vec<_> = jobs
            .iter_mut()
            .filter_map(|job| job.result_mut())
            .filter(|result| !matches!(result.verdict, Verdict::Passed | Verdict::Cancelled))
            .collect();
        if failed.is_empty() {
            return Ok(());
        }
        let worktree = self.executor.worktree;
        let changes =
            worktree.repo.diff(self.executor.target.snapshot.tree, worktree.scan(Blobs::Discard)?.tree)?;
        let mut ignored = worktree.checkout()?.ignored_paths()?;
        ignored.retain(|path| {
            !path.name().contains_str("cache") && !self.home.root.join(path.as_path()).exists()
        });
        ignored.truncate(NOTED_PATHS);

        let script = self.home.store.path("enter.sh");
        std::fs::write(&script, variables::entry_script(&self.environment, &self.home.root)?)?;
        let note = CopyNote {
            path: self.home.root.to_string_lossy().into_owned(),
            enter: format!("sh {}", shell_word(&script.to_string_lossy())),
            differing: changes.into_iter().take(NOTED_PATHS).map(|change| change.path).collect(),
            ignored,
        };
        for result in &mut failed {
            result.copy = Some(Box::new(note.clone()));
        }
        Ok(())
    }
}

/// An error that has no next step of its own is the disk's.
fn with_next_step(error: anyhow::Error, place: &Path) -> anyhow::Error {
    if error.is::<Refusal>() {
        return error;
    }
    let next = format!(
        "Remove the cause, such as a full disk under {}, and try again. XDG_CACHE_HOME moves the kept copy elsewhere",
        place.display()
    );
    Kind::Io.because(format!("{error:#}")).suggest(next).into()
}
