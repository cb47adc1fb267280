//! Running the jobs of a check where they see their snapshot, and making sure afterwards that they did.

use super::Executor;
use super::copy::{self, CopyStatus, GitView, KeptCopy, Pace};
use super::environment::Environment;
use super::executor::git_use;
use super::job::with_prerequisites;
use super::place::{self, CopyReason, GitInWorktree, Place};
use super::rewriters::Rewriters;
use super::runner::Purpose;
use super::undo::undo_command;
use super::{CommandResult, CopyContent, Job, JobState, Target, Verdict};
use crate::git::{Blobs, GitUse, WorktreeScan};
use crate::model::content::{Entry, Source};
use crate::model::path::RepoPath;
use crate::model::policy::CopySettings;
use crate::model::refusal::Refusal;
use crate::model::suite::TestFiles;
use anyhow::Result;

/// The name under which we keep where the worktree last differed from the index.
const LAST_EDITS: &str = "last-edits";

impl Executor<'_> {
    /// Runs the jobs that are due, with those that they wait for. Each is then done.
    pub fn execute(&self, jobs: &mut [&mut Job]) -> Result<()> {
        let mut due = with_prerequisites(jobs, |job| matches!(job.state, JobState::Due));
        if due.is_empty() {
            return Ok(());
        }
        copy::remove_unused(self.worktree.root()?);

        let rewriters = Rewriters::load(self.worktree.checkout()?.cache());
        let place = match due.iter().find(|job| rewriters.contains(job)) {
            Some(job) => Place::Copy(CopyReason::RewritesFiles(job.name.to_owned())),
            None => self.try_worktree(&mut due)?,
        };
        let mut copy = None;
        match place {
            Place::Copy(reason) => self.run_in_copy(&mut copy, &mut due, &reason),
            Place::Worktree if due.iter().any(|job| git_use(job).called_git) => {
                let git = self.git_in_worktree()?;
                let was_misled =
                    |job: &Job| place::was_misled(git_use(job), self.target.snapshot.source, git);
                let mut again = with_prerequisites(&mut due, was_misled);
                self.run_in_copy(&mut copy, &mut again, &CopyReason::GitShowsOtherContent);
            }
            Place::Worktree => {}
        }

        let mut again = with_prerequisites(&mut due, |job| self.needs_change_staged(git_use(job)));
        self.run_in_copy(&mut copy, &mut again, &CopyReason::NeedsChangeStaged);
        rewriters.update(&due);
        Ok(())
    }

    /// Runs all of `jobs` in the kept copy, on content that is not the snapshot's as it is.
    pub fn execute_in_copy(&self, jobs: &mut [&mut Job], content: CopyContent) {
        self.run_groups(&mut None, jobs, content, GitView::AsCommitted, Pace::SideBySide);
    }

    /// Makes the kept copy hold the snapshot, as for a gate with these settings.
    pub fn try_copy(&self, settings: &CopySettings) -> Result<CopyStatus> {
        let mut copy = KeptCopy::open(*self)?;
        copy.make_ready(CopyContent::whole(self.target.snapshot.tree), GitView::AsCommitted, settings, &[])?;
        Ok(copy.status())
    }

    /// Runs the jobs in the worktree if it holds the snapshot. Says whether those results stand.
    fn try_worktree(&self, jobs: &mut [&mut Job]) -> Result<Place> {
        let before = match self.worktree.take_snapshots_scan() {
            Some(scan) => scan,
            None => match self.likely_difference()? {
                Some(path) => return Ok(Place::Copy(self.differs_at(path)?)),
                None => self.scan_and_note_edits()?,
            },
        };
        let borrowed = self.installed.node_modules.iter().find_map(|modules| modules.borrowed_sources());
        let place = place::choose(self.difference(&before)?, borrowed.map(ToOwned::to_owned));
        if place != Place::Worktree {
            return Ok(place);
        }
        if jobs.iter().any(|job| job.command.runs_tests)
            && let Some(path) = before.files.ignored.iter().find(|path| TestFiles::is_loaded_by_runners(path))
        {
            return Ok(Place::Copy(CopyReason::IgnoredTestFile(path.clone())));
        }

        self.worktree.repo.hold_worktree_files()?;
        let environment = Environment::of_worktree(self.worktree, self.installed, self.target.snapshot.tree)?;
        let runner = self.runner(self.worktree.root()?, &environment, Purpose::Check);
        let not_skipped = jobs.iter_mut().filter(|job| !matches!(job.state, JobState::Skipped));
        let mut jobs: Vec<&mut Job> = not_skipped.map(|job| &mut **job).collect();
        let stands = |used: GitUse| {
            let source = self.target.snapshot.source;
            let is_misled = used.called_git
                && self.git_in_worktree().is_ok_and(|git| place::was_misled(used, source, git));
            !is_misled && !self.needs_change_staged(used)
        };
        let _ = self.run_checks(&runner, &mut jobs, &stands, false);

        let after = self.worktree.scan(Blobs::Discard)?;
        let changes = self.worktree.repo.diff(before.tree, after.tree)?;
        if let Ok(Some(undo)) = undo_command(&self.worktree.repo, &changes) {
            self.console.notice(&format!(
                "files in your worktree changed. If a gate did that, this undoes it: {undo}"
            ));
        }
        Ok(place::after_running(jobs.len(), changes, !after.files.is_undisturbed_since(&before.files)))
    }

    /// Looks only where an edit is likeliest. Finding one spares the scan; finding none proves nothing.
    fn likely_difference(&self) -> Result<Option<RepoPath>> {
        let Target { snapshot, changed_from, .. } = self.target;
        let repo = &self.worktree.repo;
        let checkout = self.worktree.checkout()?;
        let mut paths: Vec<RepoPath> = checkout.cache().load(LAST_EDITS).unwrap_or_default();
        let changes = repo.diff(repo.tree_of(changed_from)?, snapshot.tree)?;
        paths.extend(changes.into_iter().take(256).map(|change| change.path));

        let found = checkout.read_entries(&paths, Blobs::Discard)?;
        let wanted = repo.entries(snapshot.tree, &paths)?;
        let is_file = |index: &usize| [found[*index], wanted[*index]].iter().flatten().all(Entry::is_file);
        let first = (0..paths.len()).filter(is_file).find(|index| found[*index] != wanted[*index]);
        Ok(first.map(|index| paths.swap_remove(index)))
    }

    fn scan_and_note_edits(&self) -> Result<WorktreeScan> {
        let scan = self.worktree.scan(Blobs::Discard)?;
        let edited: Vec<&RepoPath> = scan.files.edits.iter().take(16).map(|(path, _)| path).collect();
        if !edited.is_empty() {
            self.worktree.checkout()?.cache().cache(LAST_EDITS, &edited);
        }
        Ok(scan)
    }

    /// Why the worktree does not hold the snapshot, if it does not.
    fn difference(&self, scan: &WorktreeScan) -> Result<Option<CopyReason>> {
        let changes = self.worktree.repo.diff(self.target.snapshot.tree, scan.tree)?;
        let first = changes.first().map(|change| &change.path).or(scan.files.unfaithful.first());
        first.map(|path| self.differs_at(path.clone())).transpose()
    }

    fn differs_at(&self, path: RepoPath) -> Result<CopyReason> {
        let is_in_snapshot = self.worktree.repo.entry(self.target.snapshot.tree, &path)?.is_some();
        if is_in_snapshot || self.worktree.checkout()?.tracks(&path) {
            return Ok(CopyReason::Differs(path));
        }
        Ok(CopyReason::Untracked(path))
    }

    fn git_in_worktree(&self) -> Result<GitInWorktree> {
        let checkout = self.worktree.checkout()?;
        let is_worktree = self.target.snapshot.source == Source::Worktree;
        Ok(GitInWorktree {
            head: self.worktree.repo.head()?,
            index_holds_snapshot: is_worktree || checkout.index_tree()? == self.target.snapshot.tree,
            index_is_temporary: checkout.temporary_index().is_some(),
        })
    }

    fn run_in_copy<'c>(
        &'c self,
        copy: &mut Option<KeptCopy<'c>>,
        jobs: &mut [&mut Job],
        reason: &CopyReason,
    ) {
        if jobs.is_empty() {
            return;
        }
        self.console.notice(&format!("running in the kept copy, because {reason}"));
        let view =
            if *reason == CopyReason::NeedsChangeStaged { GitView::AsStaged } else { GitView::AsCommitted };
        let pace = match reason {
            CopyReason::Disturbed(_) | CopyReason::RewritesFiles(_) => Pace::OneAtATime,
            _ => Pace::SideBySide,
        };
        self.run_groups(copy, jobs, CopyContent::whole(self.target.snapshot.tree), view, pace);
    }

    /// If the copy cannot be made ready, that is the result of the jobs that needed it, and of no others.
    fn run_groups<'c>(
        &'c self,
        copy: &mut Option<KeptCopy<'c>>,
        jobs: &mut [&mut Job],
        content: CopyContent,
        view: GitView,
        pace: Pace,
    ) {
        for group in jobs.chunk_by_mut(|a, b| a.copy == b.copy) {
            let outcome = match copy {
                Some(copy) => copy.run(group, content, view, pace),
                None => KeptCopy::open(*self)
                    .and_then(|opened| copy.insert(opened).run(group, content, view, pace)),
            };
            if let Err(error) = outcome {
                let verdict = Verdict::of_refusal(Refusal::from_error(&error));
                for job in group {
                    job.state = JobState::Done(CommandResult::new(verdict.clone()));
                }
            }
        }
    }
}
