//! The kept copy: a checkout of ours in the user's cache folder, updated by difference.

use std::ffi::OsString;

use anyhow::{Context, Result, bail};

use super::site::Site;
use super::{Job, Ran, Setting, Workspace, borrow, homes};
use crate::git::{Blobs, Scan, ScratchRepo};
use crate::model::content::Edit;
use crate::model::id::Digest;
use crate::model::path::RepoPath;
use crate::model::policy::{CopySettings, Gate};
use crate::model::text;
use crate::system::store::{Lock, Store};

pub(super) struct KeptCopy<'w> {
    workspace: &'w Workspace,
    home: Store,
    scratch: ScratchRepo,
    /// Folders that mirror the worktree's installed dependencies.
    borrowed: Vec<RepoPath>,
    environment: Vec<(OsString, Option<OsString>)>,
    _lock: Lock,
}

impl<'w> KeptCopy<'w> {
    pub fn open(workspace: &'w Workspace) -> Result<Self> {
        let worktree = workspace.repo.root()?;
        let (home, lock) = homes::enter(worktree, &*workspace.console)?;
        // Some tools name a project after its folder.
        let root = home.path("copy").join(worktree.file_name().unwrap_or("worktree".as_ref()));
        let scratch = ScratchRepo::open(&workspace.repo, &root)?;
        Ok(Self { workspace, home, scratch, borrowed: Vec::new(), environment: Vec::new(), _lock: lock })
    }

    /// Runs jobs that share their settings: side by side, and `singly` once one has changed files.
    pub fn run(
        &mut self,
        jobs: &[Job],
        places: &[usize],
        setting: &Setting,
        quick: bool,
        singly: bool,
    ) -> Result<Vec<Ran>> {
        let settings = jobs[places[0]].copy;
        if quick && !singly && settings.prepare.is_none() {
            self.fill(setting, settings, &[])?;
            let start = self.scratch.settle()?;
            let ran = self.site().run_all(jobs, places, setting);
            let after = self.scan(Blobs::Discard)?;
            if after.edits.is_empty() && after.unfaithful.is_none() && after.last_change < start {
                return Ok(ran);
            }
        }
        if !singly {
            let before = self.ready(setting, settings)?;
            let mut ran = self.site().run_all(jobs, places, setting);
            let after = self.scan(Blobs::Discard)?;
            if let [only] = ran.as_mut_slice() {
                only.changed = changed_files(&after);
                return Ok(ran);
            }
            if after.edits.is_empty() && after.is_undisturbed_since(&before) {
                return Ok(ran);
            }
        }
        let mut holds_snapshot = false;
        let mut alone = |job: &Job| {
            // A job may need what those that it waited for have left.
            if job.after.is_empty() || !holds_snapshot {
                self.ready(setting, settings)?;
            }
            let ran = self.site().run(job, setting);
            let changed = changed_files(&self.scan(Blobs::Discard)?);
            holds_snapshot = changed.is_empty();
            Ok(Ran { changed, ..ran })
        };
        places.iter().map(|at| alone(&jobs[*at])).collect()
    }

    /// Runs jobs one after another, and returns what they made of the snapshot's files.
    pub fn transform(&mut self, jobs: &[Job], setting: &Setting) -> Result<(Vec<Ran>, Vec<Edit>)> {
        self.ready(setting, jobs[0].copy)?;
        let ran = jobs.iter().map(|job| self.site().run(job, setting)).collect();
        let scan = self.scan(Blobs::Keep)?;
        Ok((ran, scan.edits.iter().filter(|(path, _)| !scan.is_untracked(path)).cloned().collect()))
    }

    /// Makes the copy hold exactly the snapshot, whatever was done to it, and prepares it.
    fn ready(&mut self, setting: &Setting, settings: &CopySettings) -> Result<Scan> {
        self.fill(setting, settings, &[])?;
        let mut scan = self.repair(setting, settings)?;
        let Some(prepare) = &settings.prepare else { return Ok(scan) };
        let state = self.scratch.checkout.cache().clone();
        let key = Digest::of(&(prepare, setting.snapshot.tree, state.load::<borrow::Stamps>("borrowed")));
        if state.load("prepared") != Some(key) {
            state.remove("prepared");
            self.prepare(prepare, setting, settings)?;
            state.cache("prepared", &key);
            scan = self.repair(setting, settings)?;
        }
        Ok(scan)
    }

    fn repair(&mut self, setting: &Setting, settings: &CopySettings) -> Result<Scan> {
        // A restored .gitignore can bring more strays to light.
        for _ in 0..4 {
            let scan = self.scan(Blobs::Discard)?;
            if scan.edits.is_empty() && scan.unfaithful.is_none() {
                return Ok(scan);
            }
            let damaged: Vec<RepoPath> =
                scan.edits.into_iter().map(|(path, _)| path).chain(scan.unfaithful).collect();
            self.fill(setting, settings, &damaged)?;
        }
        bail!(
            "the kept copy cannot be made to hold the snapshot; is something writing to {}?",
            self.scratch.checkout.root().display()
        )
    }

    fn fill(&mut self, setting: &Setting, settings: &CopySettings, damaged: &[RepoPath]) -> Result<()> {
        let repo = &self.workspace.repo;
        self.scratch
            .fill(setting.snapshot.tree, setting.staged_over, damaged)
            .context("cannot update the kept copy")?;
        let loan = borrow::Loan { worktree: repo.root()?, copy: &self.scratch.checkout };
        let is_tracked =
            |path: &RepoPath| repo.entry(setting.snapshot.tree, path).is_ok_and(|entry| entry.is_some());
        self.borrowed = loan
            .mirror(&settings.link, is_tracked)
            .context("cannot lend installed dependencies to the kept copy")?;
        self.environment = loan.environment(&self.home)?;
        Ok(())
    }

    fn prepare(&self, prepare: &str, setting: &Setting, copy: &CopySettings) -> Result<()> {
        let gate = Gate::of_command("prepare", prepare)?;
        let command = gate.command().context("`prepare` is no command")?;
        let job =
            Job { name: "prepare", command, clause: gate.digest, files: Vec::new(), copy, after: Vec::new() };
        match self.site().run(&job, setting) {
            Ran { end: Ok(0), .. } => Ok(()),
            Ran { end, output, .. } => {
                bail!(
                    "`prepare` failed in the kept copy: {}\n{}",
                    end.map_or_else(|why| why, |code| format!("exit {code}")),
                    text::tail(&output, 20)
                )
            }
        }
    }

    fn scan(&self, blobs: Blobs) -> Result<Scan> {
        let mut scan = self.scratch.scan(blobs)?;
        scan.edits.retain(|(path, _)| !self.borrowed.iter().any(|folder| path.is_within(folder)));
        Ok(scan)
    }

    fn site(&self) -> Site<'_> {
        Site {
            root: self.scratch.checkout.root(),
            environment: &self.environment,
            console: &*self.workspace.console,
        }
    }
}

fn changed_files(scan: &Scan) -> Vec<RepoPath> {
    let differing = scan.edits.iter().map(|(path, _)| path).chain(&scan.unfaithful);
    differing.filter(|path| !scan.is_untracked(path)).cloned().collect()
}
