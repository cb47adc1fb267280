//! Whether a trail leads into a piece of work.

use std::cell::OnceCell;
use std::collections::HashSet;

use anyhow::Result;

use super::places::{Written, WrittenRecord};
use super::rewrites::{Rewrites, Span};
use super::trails::{Tracker, Trail};
use super::{Project, Work};
use crate::model::id::Oid;

/// How a run or a record is related to a piece of work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Relation {
    Own,
    /// Its records may go, but it is earlier work: its commits are in the base.
    Landed,
    Other,
}

/// One piece of work, ready to be compared with many trails.
pub(super) struct Matcher<'a> {
    project: &'a Project,
    work: &'a Work,
    commits: &'a [Oid],
    tracker: &'a Tracker<'a>,
    /// The earlier versions of `commits`, which were amended.
    replaced: Vec<Oid>,
    /// `commits` and `replaced` together.
    held: HashSet<Oid>,
    rewrites: OnceCell<Rewrites<'a>>,
}

impl<'a> Matcher<'a> {
    pub(super) fn new(
        project: &'a Project,
        work: &'a Work,
        commits: &'a [Oid],
        tracker: &'a Tracker<'a>,
    ) -> Self {
        let amended = tracker.amended();
        let mut held: HashSet<Oid> = commits.iter().copied().collect();
        let mut replaced = Vec::new();
        for mut commit in commits {
            while let Some(earlier) = amended.get(commit)
                && held.insert(*earlier)
            {
                replaced.push(*earlier);
                commit = earlier;
            }
        }
        Self { project, work, commits, tracker, replaced, held, rewrites: OnceCell::new() }
    }

    /// Those of the trails' commits that the base has.
    pub(super) fn landed(&self, trails: &[Trail]) -> Result<HashSet<Oid>> {
        let Some(base) = self.work.base else { return Ok(HashSet::new()) };
        let commits = trails.iter().flat_map(Trail::commits_and_merges);
        self.project
            .repo
            .reachable_among(commits.filter(|commit| !self.held.contains(commit)).copied(), &[base])
    }

    pub(super) fn relation(&self, trail: &Trail, landed: &HashSet<Oid>) -> Result<Relation> {
        if trail.commits_and_merges().any(|commit| landed.contains(commit)) {
            return Ok(Relation::Landed);
        }
        let is_on_its_branch = trail.branch.is_some() && trail.branch == self.work.branch;
        if is_on_its_branch
            || (self.work.takes_waiting && self.is_waiting_here(trail))
            || trail.commits_and_merges().any(|commit| self.held.contains(commit))
        {
            return Ok(Relation::Own);
        }
        if let Some(span) = trail.span
            && self.rewrites()?.has_work_of(span, &trail.commits)?
        {
            return Ok(Relation::Own);
        }
        Ok(Relation::Other)
    }

    /// Whether the trail began in this worktree, on the work's own branch or commit, and has no commit yet.
    fn is_waiting_here(&self, trail: &Trail) -> bool {
        let Some(place) = &trail.waiting_at else { return false };
        if place.head_name != self.project.repo.own_head_name() {
            return false;
        }
        match &place.branch {
            Some(branch) => Some(&branch.name) == self.work.branch.as_ref(),
            None => place.head == Some(self.work.tip),
        }
    }

    /// Whether the work is a later version of `commits`, which come oldest first, or of any one of them.
    pub(super) fn continues(&self, commits: &[Oid]) -> Result<bool> {
        for commit in commits {
            let span = Span { first: *commit, last: *commit };
            if self.held.contains(commit) || self.rewrites()?.has_work_of(span, commits)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A record about a file that was never committed would give away what the branch itself does not.
    pub(super) fn has_files_of(&self, record: &WrittenRecord, written: &Written) -> Result<bool> {
        let repo = &self.project.repo;
        let written_at = written.places.first().and_then(|place| place.head).filter(|head| repo.has(*head));
        for path in &record.paths {
            let was_committed = repo.commit_has_path(Some(self.work.tip), path)?
                || repo.commit_has_path(written_at, path)?
                || self.rewrites()?.touches(path);
            if !was_committed {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn rewrites(&self) -> Result<&Rewrites<'a>> {
        if let Some(rewrites) = self.rewrites.get() {
            return Ok(rewrites);
        }
        let repo = &self.project.repo;
        let rewrites =
            Rewrites::among(repo, self.work.tip, self.commits, &self.replaced, &self.tracker.resolved())?;
        Ok(self.rewrites.get_or_init(|| rewrites))
    }
}
