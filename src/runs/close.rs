//! Closing a run: proven, or abandoned.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{report, update};
use crate::assent::WaitMode;
use crate::check::{self, Evaluator, Scope, Selection};
use crate::model::id::{Digest, Oid};
use crate::model::policy::Stage;
use crate::model::record::{Body, Close};
use crate::model::refusal::{Kind, Refusal};
use crate::model::report::{Occasion, RewrittenGate, RunReport};
use crate::model::run::Run;
use crate::model::text;
use crate::project::Project;

/// With a `reason`, the run is abandoned.
pub fn close(project: &Project, name: &str, reason: Option<&str>) -> Result<RunReport> {
    let reason = match reason {
        Some(reason) => Some(text::required(reason, "--reason")?),
        None => None,
    };
    let is_abandoned = reason.is_some();
    let (run, _) = project.find_run(name)?;
    require_unclosed(&run)?;

    let scope = Scope::of(project, project.worktree_snapshot()?)?;
    let tree = scope.snapshot.tree;
    let mut edits = Vec::new();
    let mut rewritten = Vec::new();
    if !is_abandoned {
        proven_scopes(project, &run, tree)?;
        require_invariants(project, &scope.clone().asking("close", WaitMode::Unlimited))?;
        rewritten = rewritten_tests(project, &scope)?;
        edits = check::patch_fingerprints(project, project.repo.tree_of(scope.base)?, tree)?;
    }

    // The run may have changed while the invariants ran, so it is checked again under the lock.
    let (run, _) = update(project, name, |run| {
        require_unclosed(run)?;
        let scopes = if is_abandoned { BTreeMap::new() } else { proven_scopes(project, run, tree)? };
        let base = project.upstream.base(&scope.heads)?;
        Ok(Body::Close(Close { reason, snapshot: tree, base, scopes, edits }))
    })?;
    project.track_run(&run)?;
    Ok(RunReport { rewritten, ..report(project, &run, Some(tree))? })
}

/// Closes the run that `proven` reports on, unless something is left to prove.
pub fn close_if_proven(project: &Project, name: &str, mut proven: RunReport) -> Result<RunReport> {
    if proven.closed.is_some() || proven.criteria.iter().any(|criterion| criterion.status.is_unproven()) {
        if let Some(next) = &mut proven.next
            && next.starts_with("git anchors prove ")
        {
            next.push_str(" --close");
        }
        return Ok(proven);
    }
    close(&project.reopen()?, name, None)
}

/// The gates whose tests the work rewrote. Whoever reads that it is done should learn of those too.
fn rewritten_tests(project: &Project, scope: &Scope) -> Result<Vec<RewrittenGate>> {
    let evaluator = Evaluator::new(project, scope).with_old_tests();
    let reports = evaluator.evaluate(&evaluator.gates_with_changed_tests(|_| true)?)?;
    Ok(RewrittenGate::among(&reports))
}

fn require_unclosed(run: &Run) -> Result<(), Refusal> {
    let slug = &run.anchor.slug;
    run.require_open().map_err(|_| {
        Kind::AlreadyClosed
            .because(format!("`{slug}` is closed already"))
            .suggest(format!("to refresh its evidence: git anchors prove {slug}"))
    })
}

/// The content that each active criterion is proven on, if they all are.
fn proven_scopes(project: &Project, run: &Run, tree: Oid) -> Result<BTreeMap<Digest, Digest>> {
    let run_report = report(project, run, Some(tree))?;
    let unproven: Vec<String> = run_report
        .criteria
        .iter()
        .filter(|criterion| criterion.status.is_unproven())
        .map(|criterion| format!("{} is {}", criterion.id, text::variant_name(criterion.status)))
        .collect();

    if !unproven.is_empty() {
        return Err(close_blocked(run_report, &text::list(&unproven, 20)).into());
    }
    if run.active().next().is_none() {
        return Err(close_blocked(run_report, "it has no active criterion").into());
    }
    project.content_digests(run, tree)
}

fn close_blocked(run_report: RunReport, problem: &str) -> Refusal {
    let mut refusal = Kind::CloseBlocked.because(format!("`{}` cannot close: {problem}", run_report.slug));
    for advice in run_report.criteria.into_iter().filter_map(|criterion| criterion.advice) {
        refusal = refusal.suggest(advice);
    }
    if let Some(next_step) = run_report.next {
        refusal = refusal.suggest(next_step);
    }
    refusal
}

fn require_invariants(project: &Project, scope: &Scope) -> Result<()> {
    let report = check::check(project, scope, &Selection::of_hook(Stage::Action), Occasion::Commit)?;
    for gate in report.gates.iter().filter(|gate| !gate.blocks && gate.decision.next.is_some()) {
        project.console.notice(&format!("warning: the invariant {}: {}", gate.name, gate.decision.summary));
    }

    let Some(broken) = report.gates.iter().find(|gate| gate.blocks) else { return Ok(()) };
    let mut refusal = Kind::CloseBlocked
        .because(format!("the invariant {} does not hold: {}", broken.name, broken.decision.summary))
        .suggest("see why: git anchors check --stage action");
    if let Some(next_step) = &broken.decision.next {
        refusal = refusal.suggest(next_step);
    }
    Err(refusal.into())
}
