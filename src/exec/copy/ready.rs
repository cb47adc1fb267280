//! Making the kept copy hold exactly a snapshot, with its dependencies, whatever was done to it before.

use anyhow::{Context, Result, bail};

use super::moves::Moves;
use super::provision::Provisioner;
use super::supply::{Generator, Sites};
use super::{GitView, KeptCopy, needs, state, variables};
use crate::dependencies::Manifests;
use crate::exec::CopyContent;
use crate::git::{Blobs, Head, Scan};
use crate::model::content::Change;
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::policy::CopySettings;

impl KeptCopy<'_> {
    /// `folders` are where commands are to start. Returns a scan that found the copy to hold `content`.
    pub fn make_ready(
        &mut self,
        content: CopyContent,
        view: GitView,
        settings: &CopySettings,
        folders: &[&RepoPath],
    ) -> Result<Scan> {
        let ready =
            self.head(view).and_then(|head| self.fill_and_provision(content, &head, settings, folders));
        ready.map_err(|error| super::with_next_step(error, &self.home.root))
    }

    fn fill_and_provision(
        &mut self,
        content: CopyContent,
        head: &Head,
        settings: &CopySettings,
        folders: &[&RepoPath],
    ) -> Result<Scan> {
        let mut tree = content.dependencies_of;
        let was_settled = std::mem::take(&mut self.state.is_settled);
        self.home.store.save(state::FILE, &self.state)?;
        let changes = self.scratch.fill(tree, head).context("cannot update the kept copy")?;
        if !was_settled || changes.iter().any(|change| change.before.is_none()) {
            self.state.generated.clear();
        }
        // An install must not see what a gate, or a kill, did to the sources.
        let mut scan = self.repair(tree, head)?;

        let moves = Moves::new(self.executor.worktree.root()?, self.executor.installed, &self.home);
        let supplied = self.supply(tree, settings, folders, &moves, &changes, was_settled)?;
        let mut has_lost_files = false;
        if content.tree != tree {
            tree = content.tree;
            let changes = self.scratch.fill(tree, head).context("cannot update the kept copy")?;
            has_lost_files = changes.iter().any(|change| change.after.is_none());
            self.state.generated.clear();
        }
        if supplied.has_changed_files || tree != content.dependencies_of {
            scan = self.repair(tree, head)?;
        }

        let for_installs = variables::for_installs(&self.environment, &self.home)?;
        let mut provisioner = Provisioner {
            executor: self.executor,
            home: &self.home,
            scratch: &self.scratch,
            moves: &moves,
            state: &mut self.state,
        };
        if has_lost_files {
            provisioner.remove_outputs()?;
        }
        let mut has_run = false;
        for generator in &supplied.generators {
            has_run |= provisioner.generate(generator, tree, &for_installs)?;
        }
        if let Some(script) = &settings.prepare {
            has_run |= provisioner.prepare(script, tree, &self.environment)?;
        }
        if has_run {
            scan = self.repair(tree, head)?;
        }

        self.state.is_settled = true;
        self.home.store.save(state::FILE, &self.state)?;
        Ok(scan)
    }

    /// Brings the supplies and the variables up to date, and drops the outputs that could mislead a gate.
    fn supply(
        &mut self,
        tree: Oid,
        settings: &CopySettings,
        folders: &[&RepoPath],
        moves: &Moves,
        changes: &[Change],
        was_settled: bool,
    ) -> Result<Supplied> {
        let sites = Sites {
            repo: &self.executor.worktree.repo,
            worktree: self.executor.worktree.checkout()?,
            installed: self.executor.installed,
            copy: &self.scratch.checkout,
            home: &self.home.store,
            tree,
            manifests: Manifests::of(&self.scratch.checkout),
        };
        let mut needs = needs::gather(&sites, settings, folders, self.executor.target.reuse)?;
        let mut provisioner = Provisioner {
            executor: self.executor,
            home: &self.home,
            scratch: &self.scratch,
            moves,
            state: &mut self.state,
        };

        // Most builds add and update outputs, and never remove one whose source is gone.
        let lost: Vec<&RepoPath> =
            changes.iter().filter(|change| change.after.is_none()).map(|change| &change.path).collect();
        let lost_a_dependency = provisioner.remove_outdated(&needs.supplies, &lost)?;
        needs.supplies.retain(|supply| !provisioner.state.supplies.contains_key(&supply.name));
        let must_drop_outputs = std::mem::take(&mut self.must_drop_outputs)
            || !was_settled
            || !lost.is_empty()
            || lost_a_dependency
            || needs.supplies.iter().any(|supply| supply.is_dependency);
        if must_drop_outputs {
            provisioner.remove_outputs()?;
        }

        let has_changed_files = must_drop_outputs || !needs.supplies.is_empty();
        for supply in needs.supplies {
            let for_gates = variables::for_gates(&sites, moves, &self.home)?;
            provisioner.place(supply, &variables::for_installs(&for_gates, &self.home)?)?;
        }
        self.environment = variables::for_gates(&sites, moves, &self.home)?;
        Ok(Supplied { generators: needs.generators, has_changed_files })
    }

    fn head(&self, view: GitView) -> Result<Head> {
        let target = self.executor.target;
        let commit = match view {
            GitView::AsCommitted => target.snapshot.commit().or(target.changed_from),
            GitView::AsStaged => target.changed_from,
        };
        Ok(Head {
            commit,
            branch: self.executor.worktree.repo.branch_of(target.snapshot)?,
            is_the_users: target.snapshot.commit().is_none(),
            message: target.message.map(ToOwned::to_owned),
        })
    }

    /// Undoes edits, and removes files that are neither ignored nor supplied.
    fn repair(&mut self, tree: Oid, head: &Head) -> Result<Scan> {
        // A restored .gitignore can bring more strays to light.
        for _ in 0..4 {
            let scan = self.scan(Blobs::Discard)?;
            let damaged = scan.differing_paths();
            if damaged.is_empty() {
                return Ok(scan);
            }
            self.scratch.restore(&damaged, tree, head).context("cannot update the kept copy")?;
        }
        bail!(
            "the kept copy cannot be made to hold the snapshot; is something writing to {}?",
            self.home.root.display()
        )
    }
}

struct Supplied {
    generators: Vec<Generator>,
    has_changed_files: bool,
}
