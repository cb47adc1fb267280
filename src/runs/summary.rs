//! One line for each run.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use crate::model::clause::Layer;
use crate::model::id::Digest;
use crate::model::record::LedgerRef;
use crate::model::report::{RunList, RunSummary};
use crate::model::run::{Criterion, Run, Status};
use crate::project::Project;

/// A run's summary as far as the ledger alone tells it.
#[derive(serde::Serialize, serde::Deserialize)]
struct CachedSummary {
    summary: RunSummary,
    /// Whether the summary depends on the worktree, and so must be worked out again.
    may_be_stale: bool,
}

impl CachedSummary {
    fn new(run: &Run) -> Self {
        let scopes_at_close = run.closed().map_or_default(|(_, close)| close.scopes.clone());
        let has_evidence = |criterion| run.unrefuted_evidence(criterion).next().is_some();
        Self {
            summary: summarise(run, &scopes_at_close),
            may_be_stale: run.is_open() && run.active().any(has_evidence),
        }
    }
}

/// Open runs, and the closed ones of the present branch, are summarised against the worktree. Others are as they closed.
pub fn summaries(project: &Project) -> Result<RunList> {
    project.ledger.require_fetched()?;
    let cached = project
        .ledger
        .derive(LedgerRef::Runs, "run-list", |note| Run::fold(&note).as_ref().map(CachedSummary::new))?;
    let current_run = project.current_run()?.map(|run| run.id);

    let on_this_branch = project.places.runs_on_current_branch()?;
    // The cached summaries know only what is in the ref.
    let mut journaled = HashMap::new();
    for run in project.ledger.journaled_notes(LedgerRef::Runs)?.iter().filter_map(Run::fold) {
        journaled.insert(run.id, CachedSummary::new(&run));
    }

    let mut summaries = Vec::with_capacity(cached.len());
    for cached in cached {
        let CachedSummary { mut summary, may_be_stale } =
            journaled.remove(&cached.summary.id).unwrap_or(cached);
        let is_still_worked_on = !summary.abandoned && on_this_branch.contains(&summary.id);
        if (may_be_stale || is_still_worked_on)
            && let Ok(Some(run)) = project.run_by_id(summary.id)
        {
            let scopes = project.content_digests(&run, project.worktree_snapshot()?.tree)?;
            summary = summarise(&run, &scopes);
        }
        summary.current = Some(summary.id) == current_run;
        summaries.push(summary);
    }
    summaries.sort_by(|a, b| a.at.cmp(&b.at));
    Ok(RunList(summaries))
}

fn summarise(run: &Run, scopes: &BTreeMap<Digest, Digest>) -> RunSummary {
    // With no scope known, the criterion's id stands in: no evidence holds for that.
    let scope = |criterion: &Criterion| scopes.get(&criterion.id).copied().unwrap_or(criterion.id);
    let count =
        |status| run.active().filter(|criterion| run.status(criterion, scope(criterion)) == status).count();
    let is_proven_by_judgment = |criterion: &Criterion| {
        let proof = run.proofs(criterion, scope(criterion)).next();
        proof.is_some_and(|(_, evidence)| evidence.layer == Layer::Judgment)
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
        dropped: run.criteria.len() - run.active().count(),
        judged: run.active().filter(|criterion| is_proven_by_judgment(criterion)).count(),
    }
}
