//! Whether a trail leads into a piece of work.

use std::cell::OnceCell;
use std::collections::HashSet;

use anyhow::Result;

use super::places::{Written, WrittenRecord};
use super::rewrites::{Rewrites, Span};
use super::trails::{Tracker, Trail};
use super::{Project, Work};
use crate::model::id::Oid;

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
    /// The commits that those replaced by amending.
    replaced: Vec<Oid>,
    /// Both of them.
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
        let commits = trails.iter().flat_map(|trail| trail.commits.iter().chain(&trail.merges));
        self.project
            .repo
            .reachable_among(commits.filter(|commit| !self.held.contains(commit)).copied(), &[base])
    }

    pub(super) fn relation(&self, trail: &Trail, landed: &HashSet<Oid>) -> Result<Relation> {
        let work = self.work;
        let mut commits = trail.commits.iter().chain(&trail.merges);
        if commits.clone().any(|commit| landed.contains(commit)) {
            return Ok(Relation::Landed);
        }
        let is_waiting_here = trail.waiting_at.as_ref().is_some_and(|place| match &place.branch {
            _ if place.head_name != self.project.repo.own_head_name() => false,
            Some(branch) => Some(&branch.name) == work.branch.as_ref(),
            None => place.head == Some(work.tip),
        });
        let is_own = (trail.branch.is_some() && trail.branch == work.branch)
            || (is_waiting_here && work.takes_waiting)
            || commits.any(|commit| self.held.contains(commit));
        Ok(match trail.span {
            _ if is_own => Relation::Own,
            Some(span) if self.rewrites()?.has_work_of(span, &trail.commits)? => Relation::Own,
            _ => Relation::Other,
        })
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
            let is_in = |commit: Option<Oid>| {
                Ok::<_, anyhow::Error>(repo.entry(repo.tree_of(commit)?, path)?.is_some())
            };
            if !is_in(Some(self.work.tip))? && !is_in(written_at)? && !self.rewrites()?.touches(path) {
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
