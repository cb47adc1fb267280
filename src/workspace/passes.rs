//! The cache of commands that passed.

use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use anyhow::Result;

use super::site::Site;
use super::{Job, Setting, Workspace};
use crate::git::GitUse;
use crate::model::content::Source;
use crate::model::id::Digest;

const LIFETIME_SECONDS: i64 = Duration::from_hours(24).as_secs().cast_signed();
const MOST: usize = 1000;

pub(super) struct Passes<'w> {
    workspace: &'w Workspace,
    /// Each key and when it passed, oldest first. Searching that is quicker than hashing it.
    known: Vec<(Digest, i64)>,
    added: Vec<Digest>,
    removed: Vec<Digest>,
}

impl<'w> Passes<'w> {
    pub fn load(workspace: &'w Workspace) -> Self {
        let mut known: Vec<(Digest, i64)> = workspace.repo.cache().load("passes").unwrap_or_default();
        let now = jiff::Timestamp::now().as_second();
        known.retain(|(_, passed)| (0..LIFETIME_SECONDS).contains(&(now - *passed)));
        Self { workspace, known, added: Vec::new(), removed: Vec::new() }
    }

    /// `None` for a job that is never cached.
    pub fn key(&self, job: &Job, setting: &Setting) -> Result<Option<Digest>> {
        if !job.command.cache || setting.message.is_some() {
            return Ok(None);
        }
        let (repo, tree) = (&self.workspace.repo, setting.snapshot.tree);
        let content = match &job.command.inputs {
            None => Digest::of(&tree),
            Some(inputs) => {
                Digest::of(&(repo.files_matching(tree, inputs)?, repo.entries(tree, &job.files)?))
            }
        };
        let programs = job.command.script.programs().map(|program| self.identify(program, job));
        let programs = programs.collect::<Result<Vec<_>>>()?;
        Ok(Some(Digest::of(&(
            job.clause,
            job.command.script.expand(setting.base, false),
            &job.files,
            content,
            programs,
        ))))
    }

    pub fn has(&self, key: Digest, setting: &Setting) -> Result<bool> {
        // The marker spares working out git's state for the many commands that never called it.
        Ok(self.knows(key) || (self.knows(marker(key)) && self.knows(self.with_git(key, setting)?)))
    }

    fn knows(&self, key: Digest) -> bool {
        self.known.iter().any(|(known, _)| *known == key)
    }

    /// A failure also withdraws an earlier pass, such as one of a flaky test.
    pub fn record(&mut self, key: Digest, passed: bool, git: GitUse, setting: &Setting) -> Result<()> {
        match (passed, git) {
            (true, GitUse::None) => self.added.push(key),
            (true, _) => self.added.extend([marker(key), self.with_git(key, setting)?]),
            (false, _) if self.knows(key) || self.knows(marker(key)) => {
                self.removed.extend([key, marker(key)]);
            }
            (false, _) => {}
        }
        Ok(())
    }

    pub fn save(self) {
        if self.added.is_empty() && self.removed.is_empty() {
            return;
        }
        // Read again, since commands can take long and another check may have ended meanwhile.
        let mut known = Self::load(self.workspace).known;
        let now = jiff::Timestamp::now().as_second();
        known.retain(|(key, _)| !self.removed.contains(key) && !self.added.contains(key));
        known.extend(self.added.iter().map(|key| (*key, now)));
        self.workspace.repo.cache().cache("passes", &&known[known.len().saturating_sub(MOST)..]);
    }

    /// The key of a command that called git: it may have read HEAD, or what is staged over what.
    fn with_git(&self, key: Digest, setting: &Setting) -> Result<Digest> {
        let Setting { snapshot, staged_over, .. } = setting;
        let staged = if snapshot.source == Source::Worktree {
            self.workspace.ordinary_index()?
        } else {
            snapshot.tree
        };
        let head = snapshot.commit().or(self.workspace.repo.head()?);
        let over = if snapshot.source == Source::Worktree { head } else { *staged_over };
        Ok(Digest::of(&(key, head, over, staged)))
    }

    /// The size and time of the file that the shell would start for `program`.
    fn identify(&self, program: &str, job: &Job) -> Result<Option<(u64, i64, i64)>> {
        let site =
            Site { root: self.workspace.repo.root()?, environment: &[], console: &*self.workspace.console };
        let file = site.find(program, job.command).and_then(|file| file.metadata().ok());
        Ok(file.map(|file| (file.len(), file.mtime(), file.mtime_nsec())))
    }
}

fn marker(key: Digest) -> Digest {
    Digest::of(&(key, "called git"))
}
