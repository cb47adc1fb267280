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
    let earlier =
        [head, project.upstream.base(head.as_slice())?].map(|commit| project.policies.readable_in(commit));
    Ok(project.policies.on_disk().ok().flatten().into_iter().chain(earlier.into_iter().flatten()).collect())
}

/// The `untouched` clause that forbids an edit of `path`. A file that is touched already may be put back.
pub fn protector(project: &Project, path: &RepoPath) -> Result<Option<String>> {
    let protects = |gate: &Gate| gate.blocking && is_untouched(gate.clause.as_ref()) && gate.covers(path);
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

fn is_untouched(clause: Option<&Clause>) -> bool {
    matches!(clause, Some(Clause::Content(ContentRule::Untouched)))
}
