//! Running `fix` commands, on the worktree or on what is staged.

use std::os::unix::fs::PermissionsExt;

use anyhow::Result;

use super::copy::KeptCopy;
use super::site::Site;
use super::{Job, Ran, Setting, Workspace};
use crate::model::content::{Entry, Mode};
use crate::model::path::RepoPath;
use crate::system;

#[derive(Default)]
pub struct Fixed {
    pub ran: Vec<Ran>,
    pub changed: Vec<RepoPath>,
    /// Files that were left alone, since the fix conflicts with their unstaged edits.
    pub conflicts: Vec<RepoPath>,
}

impl Workspace {
    /// Runs the jobs on the user's files, one after another since they write.
    pub fn fix_worktree(&self, jobs: &[Job], setting: &Setting) -> Result<Fixed> {
        let site = Site { root: self.repo.root()?, environment: &[], console: &*self.console };
        let ran = jobs.iter().map(|job| site.run(job, setting)).collect();
        self.forget();
        let changed = self
            .repo
            .diff(setting.snapshot.tree, self.worktree()?.tree)?
            .into_iter()
            .map(|change| change.path)
            .collect();
        Ok(Fixed { ran, changed, conflicts: Vec::new() })
    }

    /// Fixes the staged content in the kept copy, then carries each fix to the worktree and the index.
    ///
    /// Only the files in `own`, which is sorted, are fixed.
    pub fn fix_staged(&self, jobs: &[Job], setting: &Setting, own: &[RepoPath]) -> Result<Fixed> {
        if jobs.is_empty() {
            return Ok(Fixed::default());
        }
        let (ran, edits) = KeptCopy::open(self)?.transform(jobs, setting)?;
        let mut fixed = Fixed { ran, ..Fixed::default() };
        // What a killed command wrote may be half a file, and a crashed one often leaves an empty file.
        let empty = self.repo.hash_blob(&[])?;
        let emptied_a_file = edits.iter().any(|(_, after)| after.is_some_and(|after| after.id == empty));
        if emptied_a_file || fixed.ran.iter().any(|ran| !matches!(ran.end, Ok(0 | 1))) {
            return Ok(fixed);
        }
        let mut staged = Vec::new();
        // A formatter of the whole tree must not slip other files into this commit.
        let edits: Vec<_> = edits.into_iter().filter(|(path, _)| own.binary_search(path).is_ok()).collect();
        let paths: Vec<_> = edits.iter().map(|(path, _)| path.clone()).collect();
        for ((path, after), before) in
            edits.into_iter().zip(self.repo.entries(setting.snapshot.tree, &paths)?)
        {
            match (before.filter(Entry::is_file), after.filter(Entry::is_file)) {
                (Some(before), Some(after)) if self.merge_into_worktree(&path, before, after)? => {
                    staged.push((path, after));
                }
                _ => fixed.conflicts.push(path),
            }
        }
        if !staged.is_empty() {
            let checkout = self.checkout()?;
            checkout.stage(&staged)?;
            checkout.index_after_commit()?.map(|next| next.stage(&staged)).transpose()?;
            self.forget();
        }
        fixed.changed = staged.into_iter().map(|(path, _)| path).collect();
        Ok(fixed)
    }

    fn merge_into_worktree(&self, path: &RepoPath, before: Entry, after: Entry) -> Result<bool> {
        let checkout = self.checkout()?;
        let file = checkout.root().join(path.as_path());
        let Some(found) = file.symlink_metadata().ok().filter(std::fs::Metadata::is_file) else {
            return Ok(false);
        };
        let current = std::fs::read(&file)?;
        let as_file = |entry: Entry| checkout.as_file(path, &self.repo.blob(entry.id)?);
        let merged = self.repo.merge_text(&as_file(before)?, &current, &as_file(after)?)?;
        // The user may have saved the file while we merged.
        let Some(merged) = merged.filter(|_| std::fs::read(&file).is_ok_and(|now| now == current)) else {
            return Ok(false);
        };
        system::replace_file(&file, &merged, 0o644)?;
        if before.mode != after.mode {
            let mode = found.permissions().mode();
            let mode =
                if after.mode == Mode::Executable { mode | ((mode & 0o444) >> 2) } else { mode & !0o111 };
            std::fs::set_permissions(&file, PermissionsExt::from_mode(mode))?;
        }
        Ok(true)
    }
}
