//! Deciding where jobs run, and making sure afterwards that they saw their snapshot.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::passes::Passes;
use super::settle::{Attempt, Settling};
use super::site::Site;
use super::{Job, Ran, Setting, View, Workspace};
use crate::git::Blobs;
use crate::model::id::Digest;
use crate::model::path::RepoPath;

/// With fewer files than this, a second scan costs too little to bet against.
const LARGE: usize = 1000;
/// A bet that wins spares a scan, and one that loses wastes a run. It loses only to an edit that is news to us.
const ODDS: u32 = 10;

/// What earlier checks in this worktree showed. It picks the quickest route, and never a result.
#[derive(Default, Serialize, Deserialize)]
struct Experience {
    /// Where the worktree last differed from the index.
    edited: Vec<RepoPath>,
    scan: Duration,
    /// How long each clause took when it last passed.
    clauses: HashMap<Digest, Duration>,
}

impl Experience {
    /// Whether the jobs are over so soon that scanning only after them is the cheaper bet.
    ///
    /// That one scan sees both what the files hold and that none was written since the jobs began.
    fn are_quick(&self, jobs: &[Job], places: &[usize]) -> bool {
        let times: Option<Vec<Duration>> =
            places.iter().map(|at| self.clauses.get(&jobs[*at].clause).copied()).collect();
        let worthwhile = (self.scan * ODDS).min(Duration::from_millis(50));
        times.and_then(|times| times.into_iter().max()).is_some_and(|longest| longest < worthwhile)
    }

    fn learn<'a>(&mut self, view: Option<&View>, ran: impl Iterator<Item = (&'a Job<'a>, &'a Ran)>) {
        if let Some(view) = view {
            self.edited = view.scan.edits.iter().take(16).map(|(path, _)| path.clone()).collect();
            self.scan = view.took;
        }
        if self.clauses.len() > 1000 {
            self.clauses.clear();
        }
        for (job, ran) in ran {
            self.clauses.insert(job.clause, if ran.passed(job.command) { ran.took } else { Duration::MAX });
        }
    }
}

impl Workspace {
    /// Runs each job on exactly the snapshot, unless it has passed on it already.
    pub fn run(&self, jobs: &[Job], setting: &Setting) -> Result<Vec<Ran>> {
        if jobs.is_empty() {
            return Ok(Vec::new());
        }
        let mut passes = Passes::load(self);
        let keys = jobs.iter().map(|job| passes.key(job, setting)).collect::<Result<Vec<_>>>()?;
        let mut is_due = vec![false; jobs.len()];
        for at in (0..jobs.len()).rev() {
            is_due[at] |= setting.fresh || !keys[at].map_or(Ok(false), |key| passes.has(key, setting))?;
            // What a job waits for may be there to build something for it.
            if is_due[at] {
                jobs[at].after.iter().for_each(|earlier| is_due[*earlier] = true);
            }
        }
        let due: Vec<usize> = (0..jobs.len()).filter(|at| is_due[*at]).collect();
        let mut results: Vec<Ran> =
            jobs.iter().map(|job| Ran { cached: true, ..Ran::new(Ok(job.command.exit)) }).collect();
        if !due.is_empty() {
            self.place(jobs, &due, setting, &mut results)?;
        }
        for at in due {
            if let Some(key) = keys[at] {
                passes.record(key, results[at].passed(jobs[at].command), results[at].git, setting)?;
            }
        }
        passes.save();
        Ok(results)
    }

    fn place(&self, jobs: &[Job], due: &[usize], setting: &Setting, results: &mut [Ran]) -> Result<()> {
        let cache = self.checkout()?.cache().clone();
        let mut experience: Experience = cache.load("experience").unwrap_or_default();
        let quick = self.checkout()?.file_count() >= LARGE && experience.are_quick(jobs, due);
        let attempt = self.in_worktree(jobs, due, setting, &experience.edited)?;
        Settling { workspace: self, jobs, due, quick, results }.settle(attempt, setting)?;
        experience.learn(self.view.borrow().as_deref(), due.iter().map(|at| (&jobs[*at], &results[*at])));
        cache.cache("experience", &experience);
        Ok(())
    }

    fn in_worktree(
        &self,
        jobs: &[Job],
        due: &[usize],
        setting: &Setting,
        edited: &[RepoPath],
    ) -> Result<Attempt> {
        let checkout = self.checkout()?;
        let site = Site { root: checkout.root(), environment: &[], console: &*self.console };
        let before = self.view.borrow().clone();
        if before.is_none() && checkout.index_tree()? == setting.snapshot.tree {
            // The changed files are the likeliest to have unstaged edits.
            let changes = self.repo.diff(self.repo.tree_of(setting.staged_over)?, setting.snapshot.tree)?;
            let likeliest = changes.iter().take(256).map(|change| &change.path);
            if let Some(path) = checkout.first_edit_among(edited.iter().chain(likeliest))? {
                return Ok(Attempt::Differs(path.clone()));
            }
        }
        let before = before.map_or_else(|| self.look(Blobs::Discard), Ok)?;
        if let Some(path) = self.difference(&before, setting)? {
            return Ok(Attempt::Differs(path));
        }
        let ran = site.run_all(jobs, due, setting);
        let after = self.look(before.blobs)?;
        let changes = self.repo.diff(before.tree, after.tree)?;
        // A file that one command leaves is no fault of its own, but another may have passed thanks to it.
        let is_harmless = changes.iter().all(|change| change.before.is_none() && due.len() == 1);
        if is_harmless && after.scan.is_undisturbed_since(&before.scan) {
            return Ok(Attempt::Ran(ran));
        }
        Ok(Attempt::Disturbed(changes.into_iter().map(|change| change.path).collect()))
    }

    /// A path at which the worktree does not hold the snapshot.
    fn difference(&self, view: &View, setting: &Setting) -> Result<Option<RepoPath>> {
        let first = self.repo.diff(setting.snapshot.tree, view.tree)?.into_iter().next();
        Ok(first.map(|change| change.path).or_else(|| view.scan.unfaithful.clone()))
    }
}
