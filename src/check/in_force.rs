//! The gates that a snapshot is checked by. A change cannot weaken them.

use std::rc::Rc;

use anyhow::Result;

use super::personal::{leave_out_skipped, local_gates};
use super::requirement::{GateInForce, Owner, Replacement};
use super::{Requirement, Scope, Selection};
use crate::model::clause::{Clause, ContentRule};
use crate::model::content::Source;
use crate::model::id::Oid;
use crate::model::policy::{Gate, Policy, Stage};
use crate::model::refusal::Kind;
use crate::model::report::Origin;
use crate::project::Project;

/// The policies that bear on one snapshot. Each may be missing.
struct Policies {
    own: Option<Rc<Policy>>,
    /// Of the commit whose gates bind the change.
    binding: Option<Rc<Policy>>,
    at_base: Option<Rc<Policy>>,
    /// HEAD's, before a commit.
    at_head: Option<Rc<Policy>>,
    /// In a merge, of where HEAD left upstream.
    inherited: Option<Rc<Policy>>,
    /// Of the commit that "changed" is measured from. For a policy that is only on disk, that one.
    unchanged: Option<Rc<Policy>>,
}

/// The selected gates and standing criteria, each after those that it waits for.
pub fn in_force(project: &Project, scope: &Scope, selection: &Selection) -> Result<Vec<Requirement>> {
    let policies = Policies::read(project, scope)?;
    if !selection.policy_optional
        && policies.own.is_none()
        && policies.binding.is_none()
        && policies.at_head.is_none()
    {
        return Err(project.policies.missing().into());
    }
    let mut criteria = Vec::new();
    if selection.stages.contains(&Stage::Action) && scope.snapshot.source == Source::Worktree {
        criteria = standing_criteria(project, scope)?;
    }
    let mut gates = policies.gates();
    if selection.with_local_gates && scope.trust.is_local() {
        gates.extend(local_gates(project, scope, policies.own.as_deref())?);
    }
    for name in
        selection.names.iter().filter(|name| criteria.iter().all(|criterion| criterion.name() != *name))
    {
        selection.require(name, &gates.iter().map(|(in_force, _)| &in_force.gate).collect::<Vec<_>>())?;
    }

    let mut requirements = Vec::new();
    for (in_force, policy) in gates.into_iter().filter(|(in_force, _)| selection.takes(&in_force.gate)) {
        if let Some(condition) = in_force.gate.condition() {
            requirements.push(Requirement { condition, policy, owner: Owner::Gate(Box::new(in_force)) });
        }
    }
    requirements.extend(criteria);
    let mut requirements = selection.pick(requirements);
    if selection.honours_skip {
        leave_out_skipped(project, &mut requirements);
    }
    Ok(requirements)
}

impl Policies {
    fn read(project: &Project, scope: &Scope) -> Result<Self> {
        let is_before_commit = scope.snapshot.commit().is_none();
        let binding = earlier_policy(project, scope, scope.rules, "base")?;
        let at_base = if scope.rules == scope.base {
            binding.clone()
        } else {
            project.policies.readable_in(scope.base)
        };
        let head = scope.heads.first().copied().filter(|head| is_before_commit && Some(*head) != scope.rules);
        let at_head = earlier_policy(project, scope, head, "HEAD")?;
        let mut unchanged = project.policies.readable_in(scope.changed_from);
        let own = match project.policies.in_tree(scope.snapshot.tree)? {
            // A policy that `init` has just written holds before it is added.
            None if is_before_commit && binding.is_none() && at_head.is_none() => {
                unchanged = project.policies.on_disk()?;
                unchanged.clone()
            }
            own => own,
        };
        let inherited = match scope.heads.as_slice() {
            [head, _, ..] => project.policies.readable_in(project.upstream.base(&[*head])?),
            _ => None,
        };
        Ok(Self { own, binding, at_base, at_head, inherited, unchanged })
    }

    /// Every different gate, with the policy that it is first found in.
    fn gates(&self) -> Vec<(GateInForce, Rc<Policy>)> {
        let mut gates: Vec<(GateInForce, Rc<Policy>)> = Vec::new();
        for (policy, origin) in
            [(&self.own, Origin::Snapshot), (&self.binding, Origin::Base), (&self.at_head, Origin::Head)]
        {
            let Some(policy) = policy else { continue };
            for gate in &policy.gates {
                let is_known = gates.iter().any(|(known, _)| known.gate.digest == gate.digest);
                // In a merge, a gate that HEAD only inherited is upstream's to change.
                let is_upstreams = origin == Origin::Head && has(self.inherited.as_deref(), gate);
                if is_known || is_upstreams {
                    continue;
                }
                let is_new = !has(self.binding.as_deref(), gate) && !has(self.at_base.as_deref(), gate);
                let in_force = GateInForce {
                    gate: gate.clone(),
                    origin,
                    is_new,
                    is_just_written: is_new && !has(self.unchanged.as_deref(), gate),
                    replaced: self.replacement(gate, origin),
                    waits_for: policy.prerequisites(gate),
                };
                gates.push((in_force, policy.clone()));
            }
        }
        gates
    }

    fn replacement(&self, gate: &Gate, origin: Origin) -> Option<Replacement> {
        // A gate that upstream added after the base is not one that the change removed.
        let is_replaced =
            origin == Origin::Head || (origin == Origin::Base && has(self.at_base.as_deref(), gate));
        if !is_replaced {
            return None;
        }
        Some(match self.own.as_ref().and_then(|own| own.gate(&gate.name)) {
            Some(successor) => Replacement::By(Box::new(successor.clone())),
            None => Replacement::Removed,
        })
    }
}

fn has(policy: Option<&Policy>, gate: &Gate) -> bool {
    policy.is_some_and(|policy| policy.has(gate))
}

/// A broken policy in the past must not stop the commit that repairs it, but `verify` cannot go on.
fn earlier_policy(
    project: &Project,
    scope: &Scope,
    commit: Option<Oid>,
    whose: &str,
) -> Result<Option<Rc<Policy>>> {
    let problem = match project.policies.in_commit(commit) {
        Ok(policy) => return Ok(policy),
        Err(error) => format!("the policy at {whose} cannot be read: {error:#}"),
    };
    if scope.trust.is_local() || scope.accept_policy {
        project.console.notice(&format!("{problem}; going on without it"));
        return Ok(None);
    }
    Err(Kind::UnreadableBase
        .because(problem)
        .suggest("once a person has approved the repair: git anchors verify --accept-policy")
        .into())
}

/// The current run's `untouched` and `forbid` criteria hold on each action.
fn standing_criteria(project: &Project, scope: &Scope) -> Result<Vec<Requirement>> {
    let Some(run) = project.current_run()? else { return Ok(Vec::new()) };
    let standing: Vec<_> = run
        .active()
        .filter(|criterion| criterion.spec.untouched.is_some() || criterion.spec.forbid.is_some())
        .collect();
    if standing.is_empty() {
        return Ok(Vec::new());
    }
    let start = project.start_of(&run, scope.base)?;
    standing
        .into_iter()
        .map(|criterion| Requirement::criterion(&run, criterion, None, Rc::default(), start))
        .collect()
}

/// The tree from which a gate that the base lacks compares: that of the commit that brought it in.
///
/// `forbid` and the built-in checks also look at that commit's own lines, since nothing needs them to be there.
pub(super) fn brought_in(project: &Project, scope: &Scope, gate: &Gate) -> Result<Oid> {
    let repo = &project.repo;
    let mut first_with_gate = scope.snapshot.tree;
    let mut last_without_gate = repo.empty_tree();
    let mut next = scope.heads.first().copied();
    while let Some(commit) = next.filter(|commit| repo.has(*commit)) {
        let commit = repo.commit(commit)?;
        if !has(project.policies.in_tree(commit.tree).ok().flatten().as_deref(), gate) {
            last_without_gate = commit.tree;
            break;
        }
        first_with_gate = commit.tree;
        next = commit.parents.first().copied();
    }
    let binds_own_commit =
        matches!(gate.clause, Some(Clause::Content(ContentRule::Forbid(_)) | Clause::Check(_)));
    Ok(if binds_own_commit { last_without_gate } else { first_with_gate })
}
