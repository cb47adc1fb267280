//! What binds an action before it is taken.

use std::rc::Rc;

use anyhow::Result;

use super::{Evaluator, Scope, Selection, in_force};
use crate::model::clause::{Clause, ContentRule};
use crate::model::path::RepoPath;
use crate::model::policy::{Gate, Policy};
use crate::model::report::State;
use crate::model::run::CriterionSpec;
use crate::project::Project;

/// The policies whose grants bind the worktree: its own first, then HEAD's and the base's.
pub fn binding_policies(project: &Project) -> Result<Vec<Rc<Policy>>> {
    let head = project.repo.head()?;
    let base = project.upstream.base(head.as_slice())?;

    let mut policies = Vec::new();
    if let Ok(Some(policy)) = project.policies.on_disk() {
        policies.push(policy);
    }
    policies.extend(project.policies.readable_in(head));
    policies.extend(project.policies.readable_in(base));
    Ok(policies)
}

/// The `untouched` clause that forbids an edit of `path`. A file that is touched already may be put back.
pub fn protector(project: &Project, path: &RepoPath) -> Result<Option<String>> {
    // Most edits are nowhere near such a clause, and are let through without a look at any file.
    if !may_be_protected(project, path)? {
        return Ok(None);
    }

    let scope = Scope::of(project, project.worktree_snapshot()?)?;
    let mut requirements = in_force(project, &scope, &Selection::any())?;
    requirements.retain(|requirement| {
        requirement.is_blocking()
            && is_untouched(Some(&requirement.condition.clause))
            && requirement.condition.covers(path)
    });

    let reports = Evaluator::new(project, &scope).evaluate(&requirements)?;
    for (requirement, report) in requirements.iter().zip(reports) {
        let is_accepted = requirement.replacement().is_some() && report.decision.state == State::Overruled;
        let is_touched = report.decision.details.iter().any(|detail| detail.path == *path);
        if !is_accepted && !is_touched {
            return Ok(Some(report.name));
        }
    }
    Ok(None)
}

fn may_be_protected(project: &Project, path: &RepoPath) -> Result<bool> {
    let policies = binding_policies(project)?;
    if policies.iter().flat_map(|policy| &policy.gates).any(|gate| gate_protects(gate, path)) {
        return Ok(true);
    }
    let Some(run) = project.current_run()? else { return Ok(false) };
    Ok(run.active().any(|criterion| criterion_protects(&criterion.spec, path)))
}

fn gate_protects(gate: &Gate, path: &RepoPath) -> bool {
    gate.blocking && is_untouched(gate.clause.as_ref()) && gate.covers(path)
}

fn criterion_protects(spec: &CriterionSpec, path: &RepoPath) -> bool {
    spec.untouched.is_some() && matches!(spec.scope(), Ok(Some(globs)) if globs.matches(path))
}

fn is_untouched(clause: Option<&Clause>) -> bool {
    matches!(clause, Some(Clause::Content(ContentRule::Untouched)))
}
