//! The gates that a snapshot is checked by. A change cannot weaken them.

use std::rc::Rc;

use anyhow::Result;

use super::{Scope, Selection};
use crate::model::clause::{Clause, ContentRule};
use crate::model::content::Source;
use crate::model::id::Oid;
use crate::model::policy::{Gate, Policy, Stage};
use crate::model::refusal::{Kind, Refusal};
use crate::model::report::Origin;
use crate::model::run::{Criterion, Run};
use crate::project::Project;

#[derive(Clone)]
pub struct InForce {
    pub gate: Gate,
    /// The policy whose settings it uses.
    pub policy: Rc<Policy>,
    pub origin: Origin,
    /// The tree that it compares with, if not the base's.
    pub since: Option<Oid>,
    /// Whether the base lacks it.
    pub is_new: bool,
    /// For a gate that the change itself alters or removes: what takes its place.
    pub replaced: Option<Replacement>,
}

#[derive(Clone)]
pub enum Replacement {
    Removed,
    By(Box<Gate>),
}

impl std::ops::Deref for InForce {
    type Target = Gate;

    fn deref(&self) -> &Gate {
        &self.gate
    }
}

impl InForce {
    /// A criterion for the evaluator, comparing from `start`.
    pub fn criterion(
        run: &Run,
        criterion: &Criterion,
        command: Option<&str>,
        policy: Rc<Policy>,
        start: Oid,
    ) -> Result<Self> {
        let gate = criterion
            .spec
            .to_gate(&format!("{}/{}", run.anchor.slug, run.name_of(criterion)), command)
            .map_err(Refusal::from)?;
        Ok(Self::apart(gate, policy, Some(start)))
    }

    /// A clause that is no gate of `policy`, but uses its settings. No person can overrule it.
    pub fn apart(gate: Gate, policy: Rc<Policy>, since: Option<Oid>) -> Self {
        Self { gate, policy, origin: Origin::Run, since, is_new: false, replaced: None }
    }
}

/// The selected gates that have a clause, each after those that it waits for.
pub fn in_force(project: &Project, scope: &Scope, selection: &Selection) -> Result<Vec<InForce>> {
    let mut gates = all_gates(project, scope, selection.policy_optional)?;
    if selection.stages.contains(&Stage::Action) && scope.snapshot.source == Source::Worktree {
        gates.extend(standing_criteria(project, scope)?);
    }
    selection.pick(gates)
}

fn all_gates(project: &Project, scope: &Scope, optional: bool) -> Result<Vec<InForce>> {
    let before_commit = scope.snapshot.commit().is_none();
    let binding = earlier_policy(project, scope, scope.rules, "base")?;
    let at_base =
        if scope.rules == scope.base { binding.clone() } else { project.policies.readable_in(scope.base) };
    let head = scope.heads.first().copied().filter(|head| before_commit && Some(*head) != scope.rules);
    let at_head = earlier_policy(project, scope, head, "HEAD")?;
    let own = match project.policies.in_tree(scope.snapshot.tree)? {
        // A policy that `init` has just written holds before it is added.
        None if before_commit && binding.is_none() && at_head.is_none() => project.policies.on_disk()?,
        own => own,
    };
    if !optional && own.is_none() && binding.is_none() && at_head.is_none() {
        return Err(project.policies.missing().into());
    }
    // In a merge, a gate that HEAD only inherited is upstream's to change.
    let inherited = match scope.heads.as_slice() {
        [head, _, ..] => project.policies.readable_in(project.upstream.base(&[*head])?),
        _ => None,
    };
    let has = |policy: &Option<Rc<Policy>>, gate| policy.as_ref().is_some_and(|policy| policy.has(gate));
    let mut gates: Vec<InForce> = Vec::new();
    for (policy, origin) in [(&own, Origin::Snapshot), (&binding, Origin::Base), (&at_head, Origin::Head)] {
        let Some(policy) = policy else { continue };
        for gate in &policy.gates {
            if gates.iter().any(|known| known.digest == gate.digest)
                || (origin == Origin::Head && has(&inherited, gate))
            {
                continue;
            }
            // A gate that upstream added after the base is not one that the change removed.
            let is_replaced = origin == Origin::Head || (origin == Origin::Base && has(&at_base, gate));
            let successor = own
                .as_ref()
                .and_then(|own| own.gate(&gate.name))
                .map(|gate| Replacement::By(Box::new(gate.clone())));
            let replaced = is_replaced.then(|| successor.unwrap_or(Replacement::Removed));
            let is_new = !has(&binding, gate) && !has(&at_base, gate);
            gates.push(InForce {
                gate: gate.clone(),
                policy: policy.clone(),
                origin,
                since: None,
                is_new,
                replaced,
            });
        }
    }
    Ok(gates)
}

/// A broken policy in the past must not stop the commit that repairs it, but `verify` cannot go on.
fn earlier_policy(
    project: &Project,
    scope: &Scope,
    commit: Option<Oid>,
    whose: &str,
) -> Result<Option<Rc<Policy>>> {
    project.policies.in_commit(commit).or_else(|error| {
        let problem = format!("the policy at {whose} cannot be read: {error:#}");
        if scope.trust.is_local() || scope.accept_policy {
            project.console.notice(&format!("{problem}; going on without it"));
            return Ok(None);
        }
        Err(Kind::UnreadableBase
            .because(problem)
            .suggest("once a person has approved the repair: git anchors verify --accept-policy")
            .into())
    })
}

/// The current run's `untouched` and `forbid` criteria hold on each action.
fn standing_criteria(project: &Project, scope: &Scope) -> Result<Vec<InForce>> {
    let Some(run) = project.current_run()? else { return Ok(Vec::new()) };
    let standing: Vec<&Criterion> =
        run.active().filter(|it| it.spec.untouched.is_some() || it.spec.forbid.is_some()).collect();
    let Some(start) = standing.first().map(|_| project.start_of(&run, scope.base)).transpose()? else {
        return Ok(Vec::new());
    };
    let at_action = |criterion| {
        let mut gate = InForce::criterion(&run, criterion, None, Rc::default(), start)?;
        gate.gate.stages = vec![Stage::Action];
        Ok(gate)
    };
    standing.into_iter().map(at_action).collect()
}

/// The tree from which a gate that the base lacks compares: that of the commit that brought it in.
///
/// `forbid` also looks at that commit's own lines, since nothing needs them to be there.
pub fn brought_in(project: &Project, scope: &Scope, gate: &Gate) -> Result<Oid> {
    let repo = &project.repo;
    let has_gate = |tree| project.policies.in_tree(tree).is_ok_and(|it| it.is_some_and(|it| it.has(gate)));
    let (mut first, mut before) = (scope.snapshot.tree, repo.empty_tree());
    let mut next = scope.heads.first().copied();
    while let Some(commit) = next.filter(|commit| repo.has(*commit)) {
        let commit = repo.commit(commit)?;
        if !has_gate(commit.tree) {
            before = commit.tree;
            break;
        }
        (first, next) = (commit.tree, commit.parents.first().copied());
    }
    Ok(if matches!(gate.clause, Some(Clause::Content(ContentRule::Forbid(_)))) { before } else { first })
}
