//! What binds an action before it is taken.

use std::rc::Rc;

use anyhow::Result;

use super::{Evaluator, InForce, Scope, Selection, in_force};
use crate::model::clause::{Clause, ContentRule};
use crate::model::path::RepoPath;
use crate::model::policy::{Gate, Policy};
use crate::model::report::{GateReport, State};
use crate::model::run::CriterionSpec;
use crate::project::Project;

/// The policies whose grants bind the worktree: its own first, then HEAD's and the base's.
pub fn binding_policies(project: &Project) -> Result<Vec<Rc<Policy>>> {
    let head = project.repo.head()?;
    let earlier =
        [head, project.upstream.base(head.as_slice())?].map(|commit| project.policies.readable_in(commit));
    Ok(project.policies.on_disk().ok().flatten().into_iter().chain(earlier.into_iter().flatten()).collect())
}

/// The `untouched` clause that forbids an edit of `path`. A file that is touched already may be put back.
pub fn protector(project: &Project, path: &RepoPath) -> Result<Option<String>> {
    let protects = |gate: &Gate| {
        gate.blocking
            && matches!(gate.clause, Some(Clause::Content(ContentRule::Untouched)))
            && gate.covers(path)
    };
    // Most edits are nowhere near such a clause, and are let through without a look at any file.
    let in_policy = binding_policies(project)?.iter().flat_map(|policy| &policy.gates).any(protects);
    let guards = |spec: &CriterionSpec| {
        spec.untouched.is_some() && spec.scope().is_ok_and(|paths| paths.is_some_and(|it| it.matches(path)))
    };
    if !in_policy
        && !project.current_run()?.is_some_and(|run| run.active().any(|criterion| guards(&criterion.spec)))
    {
        return Ok(None);
    }
    let scope = Scope::of(project, project.worktree_snapshot()?)?;
    let mut gates = in_force(project, &scope, &Selection::any())?;
    gates.retain(|gate| protects(gate));
    let reports = Evaluator::new(project, &scope).evaluate(&gates)?;
    let binds = |(gate, report): &(&InForce, GateReport)| {
        let is_accepted = gate.replaced.is_some() && report.decision.state == State::Overruled;
        !is_accepted && report.decision.details.iter().all(|detail| detail.path != *path)
    };
    Ok(gates.iter().zip(reports).find(binds).map(|(gate, _)| gate.name.clone()))
}
