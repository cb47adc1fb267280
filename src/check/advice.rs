//! What to do about a gate that does not hold, as a command that fits the very content that was blocked.

use anyhow::Result;

use super::{Evaluator, Requirement, Scope};
use crate::assent;
use crate::model::clause::Layer;
use crate::model::content::{Snapshot, Source};
use crate::model::record::AssentKind;
use crate::model::report::{Decision, State};
use crate::model::text::shell_word;
use crate::model::trust::TrustPolicy;
use crate::project::Project;

/// What `assent` is about unless told: what is staged, else the worktree.
pub fn likely_snapshot(project: &Project) -> Result<Snapshot> {
    let Project { repo, worktree, .. } = project;
    // In `git commit -a`, a hook has an index that will be gone when the person answers.
    let tree = worktree.ordinary_index_tree()?;
    if worktree.staged().is_ok() && tree != repo.tree_of(repo.head()?)? {
        return Ok(Snapshot { tree, source: Source::Index });
    }
    worktree.snapshot()
}

impl Evaluator<'_> {
    pub(super) fn advice(&self, gate: &Requirement, decision: &Decision) -> Result<Option<String>> {
        let trust = &self.scope.trust;
        if gate.replacement().is_some() {
            return self.how_to_accept(gate).map(Some);
        }
        if !trust.is_local() && self.has_unbelieved_overrule(gate)? {
            let name = shell_word(gate.name());
            return Ok(Some(format!(
                "The overrule of {name} counts here only if a key that `trust` allows assent signed it"
            )));
        }
        if decision.next.is_some() || !trust.may_count(Layer::Assent) {
            return Ok(decision.next.clone());
        }
        self.how_to_pass(gate, decision).map(Some)
    }

    /// The flags with which `assent` looks at this very change. A tree that they name is written.
    pub(super) fn naming_arguments(&self) -> Result<String> {
        let Scope { snapshot, base, .. } = *self.scope;
        let is_likely = || likely_snapshot(self.project).is_ok_and(|likely| likely.tree == snapshot.tree);
        let content = match snapshot.source {
            Source::Commit(_) => snapshot.rev_flag(),
            _ if is_likely() => String::new(),
            Source::Worktree => " --worktree".to_owned(),
            Source::Index => {
                self.project.repo.write(snapshot.tree)?;
                format!(" --tree {}", snapshot.tree.short())
            }
        };
        let usual = Scope::of(self.project, snapshot)?.base;
        let base = base.filter(|_| base != usual).map(|base| format!(" --base {}", base.short()));
        Ok(content + &base.unwrap_or_default())
    }

    fn how_to_accept(&self, gate: &Requirement) -> Result<String> {
        let how = if self.scope.trust.is_local() {
            format!("A person can accept that: git anchors assent --policy{}", self.naming_arguments()?)
        } else {
            "Once a person has approved that: git anchors verify --accept-policy".to_owned()
        };
        Ok(format!("The change alters or removes {}. {how}", shell_word(gate.name())))
    }

    fn how_to_pass(&self, gate: &Requirement, decision: &Decision) -> Result<String> {
        let (name, Snapshot { source, tree }) = (shell_word(gate.name()), self.scope.snapshot);
        let has_rewritten_files = gate.command().is_some() && !decision.details.is_empty();
        Ok(match (gate.gate().and_then(|in_force| in_force.gate.fix.as_ref()), source) {
            (Some(_), Source::Index) if self.project.worktree.ordinary_index_tree()? == tree => {
                "Repair it: git anchors fix --staged".to_owned()
            }
            (Some(_), Source::Commit(_)) => "Repair it, and commit that: git anchors fix".to_owned(),
            (Some(_), _) => "Repair it: git anchors fix".to_owned(),
            (None, _) if has_rewritten_files => format!(
                "Make those changes and stage them, or give {name} that command as `fix`, with `autofix: true`"
            ),
            (None, _) => format!(
                "A person can allow this content: git anchors assent --overrule {name} --reason TEXT{}",
                self.naming_arguments()?
            ),
        })
    }

    fn has_unbelieved_overrule(&self, gate: &Requirement) -> Result<bool> {
        let subject = self.change_subject(AssentKind::Overrule, gate, &self.target_changes(gate)?)?;
        let standing =
            assent::standing(&self.project.ledger, &TrustPolicy::Local, AssentKind::Overrule, subject);
        Ok(standing.ok().flatten().is_some_and(|decision| decision.state == State::Passed))
    }
}
