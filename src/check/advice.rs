//! What to do about a requirement that does not hold: a command for the content that was blocked.

use std::fmt::Write;

use anyhow::Result;

use super::{Evaluator, Requirement, Scope};
use crate::assent;
use crate::model::ci::Landing;
use crate::model::clause::Layer;
use crate::model::content::{Snapshot, Source};
use crate::model::record::AssentKind;
use crate::model::report::{Decision, Origin, State};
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
    pub(super) fn advice(&self, requirement: &Requirement, decision: &Decision) -> Result<Option<String>> {
        let trust = &self.scope.trust;
        if requirement.replacement().is_some() {
            return self.how_to_accept(requirement).map(Some);
        }
        if !trust.is_local() && self.has_untrusted_overrule(requirement)? {
            let name = shell_word(requirement.name());
            return Ok(Some(format!(
                "The overrule of {name} counts here only if a key that `trust` allows assent signed it"
            )));
        }
        if decision.fails_on_base {
            return self.how_to_pass_in_ci(requirement).map(Some);
        }
        if !trust.may_count(Layer::Assent) {
            return Ok(decision.next.clone());
        }
        match &decision.next {
            // Rewriting history is not always worth it, nor always allowed.
            Some(next) if requirement.reads_every_commit() && decision.state == State::Failed => {
                return Ok(Some(format!("{next}. {}", self.how_to_overrule(requirement)?)));
            }
            Some(next) => return Ok(Some(next.clone())),
            None => {}
        }
        self.how_to_pass(requirement, decision).map(Some)
    }

    /// The flags that make `assent` look at the same change as this check.
    pub(super) fn naming_arguments(&self) -> Result<String> {
        // Only CI has the merge that a forge makes of a pull request. The request's head makes the same change.
        if let Some(commit) = self.scope.snapshot.commit()
            && !self.scope.trust.is_local()
            && self.scope.landing == Landing::Proposed
            && let [target, head] = self.project.repo.commit(commit)?.parents[..]
            && Some(target) == self.scope.base
        {
            return Ok(format!(" --rev {}", head.short()));
        }
        let mut arguments = self.snapshot_argument()?;
        let default_base = Scope::of(self.project, self.scope.snapshot)?.base;
        if let Some(base) = self.scope.base
            && Some(base) != default_base
        {
            write!(arguments, " --base {}", base.short())?;
        }
        Ok(arguments)
    }

    fn snapshot_argument(&self) -> Result<String> {
        let snapshot = self.scope.snapshot;
        let is_default = || likely_snapshot(self.project).is_ok_and(|likely| likely.tree == snapshot.tree);
        Ok(match snapshot.source {
            Source::Commit(_) => snapshot.rev_flag(),
            _ if is_default() => String::new(),
            Source::Worktree => " --worktree".to_owned(),
            Source::Index => {
                // The tree may exist only in memory, and a later command has to find it.
                self.project.repo.write(snapshot.tree)?;
                format!(" --tree {}", snapshot.tree.short())
            }
        })
    }

    fn how_to_accept(&self, requirement: &Requirement) -> Result<String> {
        let how = if self.scope.trust.is_local() {
            format!("A person can accept that: git anchors assent --policy{}", self.naming_arguments()?)
        } else {
            "Once a person has approved that: git anchors verify --accept-policy".to_owned()
        };
        Ok(format!("The change alters or removes {}. {how}", shell_word(requirement.name())))
    }

    fn how_to_pass(&self, requirement: &Requirement, decision: &Decision) -> Result<String> {
        if requirement.gate().is_some_and(|in_force| in_force.gate.fix.is_some()) {
            return Ok(self.how_to_fix()?.to_owned());
        }

        let name = shell_word(requirement.name());
        let has_rewritten_files = requirement.command().is_some() && !decision.details.is_empty();
        if has_rewritten_files {
            return Ok(format!(
                "Make those changes and stage them, or give {name} that command as `fix`, with `autofix: true`"
            ));
        }
        self.how_to_overrule(requirement)
    }

    fn how_to_overrule(&self, requirement: &Requirement) -> Result<String> {
        let name = shell_word(requirement.name());
        if requirement.origin() == Origin::Local {
            return Ok(format!("To leave your own gate out of a hook, set SKIP={name}"));
        }
        let arguments = self.naming_arguments()?;
        Ok(format!(
            "A person can allow this content: git anchors assent --overrule {name} --reason TEXT{arguments}"
        ))
    }

    /// For a gate that the base fails too. `verify` believes no overrule without a trusted signature.
    fn how_to_pass_in_ci(&self, requirement: &Requirement) -> Result<String> {
        let name = shell_word(requirement.name());
        let in_ci = TrustPolicy::Signed(self.project.policies.trust_in(self.scope.rules));
        if in_ci.may_count(Layer::Assent) {
            let arguments = self.naming_arguments()?;
            return Ok(format!(
                "To land this without repairing {name}, a person whose key in `trust` may assent signs and shares \
                 an overrule: git anchors assent --overrule {name} --reason TEXT{arguments} && git anchors sync"
            ));
        }
        Ok(format!(
            "To land this without repairing {name}, commit `blocking: false` for it. A person accepts that for the \
             push with `git anchors assent --policy`, and for CI with: git anchors verify --accept-policy"
        ))
    }

    fn how_to_fix(&self) -> Result<&'static str> {
        let snapshot = self.scope.snapshot;
        Ok(match snapshot.source {
            Source::Index if self.project.worktree.ordinary_index_tree()? == snapshot.tree => {
                "Repair it: git anchors fix --staged"
            }
            Source::Commit(_) => "Repair it, and commit that: git anchors fix",
            Source::Index | Source::Worktree => "Repair it: git anchors fix",
        })
    }

    fn has_untrusted_overrule(&self, requirement: &Requirement) -> Result<bool> {
        let subject =
            self.change_subject(AssentKind::Overrule, requirement, &self.target_changes(requirement)?)?;
        let standing =
            assent::standing(&self.project.ledger, &TrustPolicy::Local, AssentKind::Overrule, subject);
        Ok(standing.ok().flatten().is_some_and(|decision| decision.state == State::Passed))
    }
}
