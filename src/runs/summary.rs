//! One line for each run.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::model::clause::Layer;
use crate::model::id::Digest;
use crate::model::record::LedgerRef;
use crate::model::report::{RunList, RunSummary};
use crate::model::run::{Criterion, Run, Status};
use crate::project::Project;

/// A run as its last evidence left it, and what that evidence holds for.
#[derive(serde::Serialize, serde::Deserialize)]
struct Listed {
    summary: RunSummary,
    /// Whether a change to the worktree can change the summary.
    may_be_stale: bool,
}

/// Open runs stand as of the worktree; closed ones as of their close.
pub fn summaries(project: &Project) -> Result<RunList> {
    project.ledger.require_fetched()?;
    let listed = project.ledger.derive(LedgerRef::Runs, "runs", |note| {
        let run = Run::fold(&note)?;
        let at_close = run.closed().map(|(_, close)| close.scopes.clone()).unwrap_or_default();
        let may_be_stale =
            run.is_open() && run.active().any(|criterion| run.undefeated(criterion).next().is_some());
        Some(Listed { summary: summarise(&run, &at_close), may_be_stale })
    })?;
    let current = project.current_run()?.map(|run| run.id);
    let mut summaries = Vec::with_capacity(listed.len());
    for Listed { mut summary, may_be_stale } in listed {
        if let Some(run) = may_be_stale.then(|| project.run_by_id(summary.id).ok()?).flatten() {
            summary = summarise(&run, &project.scopes_of(&run, project.worktree_snapshot()?.tree)?);
        }
        summaries.push(RunSummary { current: Some(summary.id) == current, ..summary });
    }
    summaries.sort_by(|a, b| a.at.cmp(&b.at));
    Ok(RunList(summaries))
}

fn summarise(run: &Run, scopes: &BTreeMap<Digest, Digest>) -> RunSummary {
    let scope = |criterion: &Criterion| scopes.get(&criterion.id).copied().unwrap_or(criterion.id);
    let count =
        |status| run.active().filter(|criterion| run.status(criterion, scope(criterion)) == status).count();
    let is_opinion = |criterion: &&Criterion| {
        run.proofs(criterion, scope(criterion))
            .next()
            .is_some_and(|(_, evidence)| evidence.layer == Layer::Judgment)
    };
    RunSummary {
        slug: run.anchor.slug.clone(),
        id: run.id,
        goal: run.anchor.goal.clone(),
        rigor: run.anchor.rigor,
        at: run.at.clone(),
        closed: !run.is_open(),
        abandoned: run.closed().is_some_and(|(_, close)| close.reason.is_some()),
        current: false,
        open: count(Status::Open),
        stale: count(Status::Stale),
        failed: count(Status::Failed),
        done: count(Status::Done),
        judged: run.active().filter(is_opinion).count(),
    }
}
