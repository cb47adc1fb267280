//! Running `fix` commands, and carrying what they made to the user's files.

use anyhow::Result;

use super::copy::{GitView, KeptCopy};
use super::environment::Environment;
use super::runner::Purpose;
use super::undo::undo_command;
use super::{CommandResult, CopyContent, Executor, Job, JobState, Verdict};
use crate::git::{Blobs, Checkout};
use crate::model::content::{Change, Edit, Entry, Mode, Source};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::system::{self, files};

/// Runs fixes one after another, each on what the last one made.
///
/// Staged content is fixed in the kept copy, so a fix that fails there never touches the user's files.
pub struct Fixer<'a> {
    executor: Executor<'a>,
    copy: Option<KeptCopy<'a>>,
    /// The snapshot with the fixes so far.
    tree: Oid,
}

/// What became of the user's files.
#[derive(Default)]
pub struct FixResult {
    pub fixed: Vec<RepoPath>,
    /// Files outside the commit that were changed in the worktree, and not staged.
    pub unstaged: Vec<RepoPath>,
    /// Files that were left alone, since the fix conflicts with their unstaged edits.
    pub conflicts: Vec<RepoPath>,
    /// The command that brings back what was replaced.
    pub undo: Option<String>,
}

/// One start of a fix.
struct Attempt {
    result: CommandResult,
    /// The content that it left.
    tree: Oid,
}

impl<'a> Fixer<'a> {
    pub fn new(executor: Executor<'a>) -> Self {
        Self { executor, copy: None, tree: executor.target.snapshot.tree }
    }

    pub fn tree(&self) -> Oid {
        self.tree
    }

    /// Gives the job its result. Says whether its command passed and changed nothing on the resulting tree.
    pub fn run(&mut self, job: &mut Job) -> Result<bool> {
        let first = self.attempt(job, self.tree)?;
        let mut is_stable = first.tree == self.tree;
        let is_routine = first.result.verdict == Verdict::Passed && !self.is_staged();
        let mut last = first;
        // Many fixers exit 1 to say that they changed something. One that was killed is not among them.
        if !is_stable && matches!(last.result.verdict, Verdict::Failed { exit: ..128, .. }) {
            let second = self.attempt(job, last.tree)?;
            is_stable = second.tree == last.tree;
            last = second;
        }

        // A crash between opening a file and writing it leaves it empty, and most gates pass an empty file.
        let emptied = if is_routine { Vec::new() } else { self.emptied_files(last.tree)? };
        if let Some(change) = emptied.first() {
            last.result.verdict = Verdict::Error {
                reason: format!("it emptied {}, which was not kept", change.path),
                next: Some("If that is right, empty it yourself".to_owned()),
            };
        }
        let has_passed = last.result.verdict == Verdict::Passed;
        if !self.is_staged() {
            self.tree = self.put_back(last.tree, &emptied)?;
        } else if has_passed {
            self.tree = last.tree;
        }
        job.state = JobState::Done(last.result);
        Ok(has_passed && is_stable)
    }

    /// Takes in what a built-in fix made of [`Self::tree`].
    pub fn apply(&mut self, edits: &[Edit]) -> Result<()> {
        if edits.is_empty() {
            return Ok(());
        }
        let repo = &self.executor.worktree.repo;
        let fixed = repo.edit(self.tree, edits)?;
        if self.is_staged() {
            self.tree = fixed;
        } else {
            // What is replaced must be stored first, or it could not be brought back.
            let changes = repo.diff(self.tree, fixed)?;
            repo.hold_worktree_files()?;
            undo_command(repo, &changes)?;
            self.tree = self.write_files(self.tree, changes)?;
        }
        repo.write(self.tree)
    }

    /// Staged fixes reach the worktree now, and the index too for the paths in `own`, which is sorted.
    pub fn finish(self, own: &[RepoPath]) -> Result<FixResult> {
        let repo = &self.executor.worktree.repo;
        let changes = repo.diff(self.executor.target.snapshot.tree, self.tree)?;
        if !self.is_staged() {
            let undo = undo_command(repo, &changes)?;
            let fixed = changes.into_iter().map(|change| change.path).collect();
            return Ok(FixResult { fixed, undo, ..FixResult::default() });
        }

        let checkout = self.executor.worktree.checkout()?;
        let paths: Vec<RepoPath> = changes.iter().map(|change| change.path.clone()).collect();
        let in_worktree = checkout.read_entries(&paths, Blobs::Keep)?;
        let mut result = FixResult::default();
        let mut staged: Vec<Edit> = Vec::new();
        let mut replaced = Vec::new();
        for (change, present) in changes.into_iter().zip(in_worktree) {
            if !self.apply_to_worktree(checkout, &change, present)? {
                result.conflicts.push(change.path);
                continue;
            }
            // A formatter of the whole tree must not slip other files into this commit.
            if own.binary_search(&change.path).is_ok() {
                staged.push((change.path.clone(), change.after));
                result.fixed.push(change.path.clone());
            } else {
                result.unstaged.push(change.path.clone());
            }
            replaced.push(Change { before: present, ..change });
        }
        result.undo = undo_command(repo, &replaced)?;
        if !staged.is_empty() {
            checkout.stage(&staged)?;
            if let Some(next) = checkout.index_after_commit()? {
                next.stage(&staged)?;
            }
        }
        Ok(result)
    }

    fn is_staged(&self) -> bool {
        self.executor.target.snapshot.source == Source::Index
    }

    fn attempt(&mut self, job: &mut Job, tree: Oid) -> Result<Attempt> {
        let executor = self.executor;
        let repo = &executor.worktree.repo;
        // An earlier fix may have removed a file.
        let mut entries = repo.entries(tree, &job.files)?.into_iter();
        job.files.retain(|_path| entries.next().flatten().is_some());
        if job.files.is_empty() && job.command.script.takes_files() {
            return Ok(Attempt { result: CommandResult::new(Verdict::Passed), tree });
        }

        if !self.is_staged() {
            repo.hold_worktree_files()?;
            let environment = Environment::of_worktree(executor.worktree, executor.installed, tree)?;
            let result = executor.runner(executor.worktree.root()?, &environment, Purpose::Fix).run(job);
            return Ok(Attempt { result, tree: executor.worktree.scan(Blobs::Keep)?.tree });
        }
        let copy = match &mut self.copy {
            Some(copy) => copy,
            unopened => unopened.insert(KeptCopy::open(executor)?),
        };
        copy.make_ready(CopyContent::whole(tree), GitView::AsCommitted, job.copy, &[&job.command.dir])?;
        let result = copy.runner(Purpose::Fix).run(job);
        Ok(Attempt { result, tree: repo.edit(tree, &copy.scan(Blobs::Keep)?.edits)? })
    }

    /// The files that hold more than white space now, and nothing in `fixed`.
    fn emptied_files(&self, fixed: Oid) -> Result<Vec<Change>> {
        let repo = &self.executor.worktree.repo;
        let empty = repo.hash_blob(&[])?;
        let mut emptied = Vec::new();
        for change in repo.diff(self.tree, fixed)? {
            if change.blob_after() == Some(empty)
                && !repo.blob_or_empty(change.blob_before())?.trim_ascii().is_empty()
            {
                emptied.push(change);
            }
        }
        Ok(emptied)
    }

    /// Undoes `changes` in the worktree, which holds `tree`, and returns what it holds then.
    fn put_back(&self, tree: Oid, changes: &[Change]) -> Result<Oid> {
        let reversed = |change: &Change| Change {
            path: change.path.clone(),
            before: change.after,
            after: change.before,
        };
        self.write_files(tree, changes.iter().map(reversed).collect())
    }

    /// Makes `changes` in the worktree, which holds `tree`, and returns what it holds then.
    fn write_files(&self, tree: Oid, changes: Vec<Change>) -> Result<Oid> {
        let checkout = self.executor.worktree.checkout()?;
        let mut edits = Vec::new();
        for change in changes {
            if self.apply_to_worktree(checkout, &change, change.before)? {
                edits.push((change.path, change.after));
            }
        }
        self.executor.worktree.repo.edit(tree, &edits)
    }

    /// Merges `change` into the file, which holds `present`. Says no if that would lose an edit.
    fn apply_to_worktree(
        &self,
        checkout: &Checkout,
        change: &Change,
        present: Option<Entry>,
    ) -> Result<bool> {
        let repo = &self.executor.worktree.repo;
        let file = checkout.root().join(change.path.as_path());
        if present == change.after {
            return Ok(true);
        }
        let is_behind_link = repo.locate(&file).as_ref() != Some(&change.path);
        if is_behind_link
            || [change.before, present, change.after].iter().flatten().any(|entry| !entry.is_file())
        {
            return Ok(false);
        }
        let (content, after) = match (change.before, present, change.after) {
            (_, _, None) if present == change.before => {
                files::remove(&file)?;
                return Ok(true);
            }
            (None, None, Some(after)) if file.symlink_metadata().is_err() => {
                (checkout.as_file(&change.path, &repo.blob(after.id)?)?, after)
            }
            (Some(before), Some(present), Some(after)) => {
                // The file may have other line ends than a checkout gives it, so git's own forms are merged.
                let merged = if present.id == before.id {
                    Some(repo.blob(after.id)?)
                } else {
                    repo.merge_text(&repo.blob(before.id)?, &repo.blob(present.id)?, &repo.blob(after.id)?)?
                };
                let Some(merged) = merged else { return Ok(false) };
                let content = checkout.as_file(&change.path, &merged)?;
                // The user may have saved the file since we read it.
                if checkout.read_entries(std::slice::from_ref(&change.path), Blobs::Discard)?
                    != [Some(present)]
                {
                    return Ok(false);
                }
                (content, after)
            }
            _ => return Ok(false),
        };
        system::replace_file(&file, &content, 0o644)?;
        if change.before.map(|before| before.mode) != Some(after.mode) {
            files::set_executable(&file, after.mode == Mode::Executable)?;
        }
        Ok(true)
    }
}
