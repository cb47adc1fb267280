//! What changed, as each kind of requirement counts it.

use std::rc::Rc;

use anyhow::Result;

use super::in_force::brought_in;
use super::{Evaluator, Requirement};
use crate::letter;
use crate::model::clause::Command;
use crate::model::content::Change;
use crate::model::id::Oid;
use crate::model::path::RepoPath;

impl Evaluator<'_> {
    /// Everything that differs from the base, or from where a criterion's run began.
    pub(super) fn changes(&self, requirement: &Requirement) -> Result<Rc<Vec<Change>>> {
        match requirement.since() {
            Some(since) => self.diff(since),
            None => self.diff_from_commit(self.scope.base),
        }
    }

    pub(super) fn target_changes(&self, requirement: &Requirement) -> Result<Vec<Change>> {
        let changes = self.changes(requirement)?;
        let targets = letter::changed_targets(&self.project.repo, &requirement.condition, changes.iter())?;
        Ok(targets.into_iter().cloned().collect())
    }

    /// The targets among `changes`. If the user named paths, only those within them.
    pub(super) fn named_targets(&self, requirement: &Requirement, changes: &[Change]) -> Result<Vec<Change>> {
        let named = changes.iter().filter(|change| change.path.is_selected_by(&self.scope.only));
        let targets = letter::changed_targets(&self.project.repo, &requirement.condition, named)?;
        Ok(targets.into_iter().cloned().collect())
    }

    /// How the targets differ from the base, but for a gate that the base lacks only since it came in.
    pub(super) fn target_changes_under_rule(&self, requirement: &Requirement) -> Result<Vec<Change>> {
        self.under_rule(requirement, &self.changes(requirement)?)
    }

    /// The same for [`Self::own_changes`].
    pub(super) fn own_targets_under_rule(&self, requirement: &Requirement) -> Result<Vec<Change>> {
        self.under_rule(requirement, &self.own_changes()?)
    }

    fn under_rule(&self, requirement: &Requirement, changes: &[Change]) -> Result<Vec<Change>> {
        let changes = self.named_targets(requirement, changes)?;
        match requirement.gate() {
            Some(in_force) if in_force.is_new && !changes.is_empty() => {
                // What differs from the gate's start only because upstream moved is not the change's doing.
                let since_start = self.diff(brought_in(self.project, self.scope, &in_force.gate)?)?;
                Ok(also_in(&since_start, &changes))
            }
            _ => Ok(changes),
        }
    }

    /// What a merge brings in counts here, since it may break what was there.
    pub(super) fn has_changed_target(&self, requirement: &Requirement) -> Result<bool> {
        let from = if self.scope.all_files { None } else { self.scope.changed_from };
        Ok(!self.named_targets(requirement, &self.diff_from_commit(from)?)?.is_empty())
    }

    /// What `{files}` becomes: plain files, and no links or submodules. Empty if `command` has no `{files}`.
    pub(super) fn files_to_give(
        &self,
        requirement: &Requirement,
        command: &Command,
    ) -> Result<Vec<RepoPath>> {
        if !command.script.takes_files() {
            return Ok(Vec::new());
        }
        let changed = match requirement.since() {
            Some(since) => self.files_among(requirement, &self.diff(since)?)?,
            None => self.files_among(requirement, &self.own_changes()?)?,
        };
        // A criterion is never skipped, so with nothing changed it takes every target.
        if self.scope.all_files || (changed.is_empty() && requirement.gate().is_none()) {
            return self.all_targets(requirement);
        }
        Ok(changed)
    }

    pub(super) fn all_targets(&self, requirement: &Requirement) -> Result<Vec<RepoPath>> {
        self.files_among(requirement, &self.diff_from_commit(None)?)
    }

    /// The targets that `changes` leave as plain files.
    fn files_among(&self, requirement: &Requirement, changes: &[Change]) -> Result<Vec<RepoPath>> {
        let mut targets = self.named_targets(requirement, changes)?;
        targets.retain(|change| change.after.is_some_and(|entry| entry.is_file()));
        Ok(targets.into_iter().map(|change| change.path).collect())
    }

    /// In a merge, a file that is as the base has it came from upstream, and is not the commit's own.
    pub(super) fn own_changes(&self) -> Result<Rc<Vec<Change>>> {
        let changes = self.diff_from_commit(self.scope.changed_from)?;
        if self.scope.heads.len() < 2 {
            return Ok(changes);
        }
        Ok(Rc::new(also_in(&changes, &self.diff_from_commit(self.scope.base)?)))
    }

    /// From no commit, every file is added.
    pub(super) fn diff_from_commit(&self, commit: Option<Oid>) -> Result<Rc<Vec<Change>>> {
        self.diff(self.project.repo.tree_of(commit)?)
    }

    fn diff(&self, from: Oid) -> Result<Rc<Vec<Change>>> {
        if let Some(known) = self.diffs.borrow().get(&from) {
            return Ok(known.clone());
        }
        let changes = Rc::new(self.project.repo.diff(from, self.scope.snapshot.tree)?);
        self.diffs.borrow_mut().insert(from, changes.clone());
        Ok(changes)
    }
}

/// Those of `changes` whose path `others`, which are sorted, change too.
fn also_in(changes: &[Change], others: &[Change]) -> Vec<Change> {
    let is_shared = |change: &&Change| others.binary_search_by(|other| other.path.cmp(&change.path)).is_ok();
    changes.iter().filter(is_shared).cloned().collect()
}
