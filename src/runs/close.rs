//! Closing a run: proven, or abandoned.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{report, update};
use crate::assent::WaitMode;
use crate::check::{self, Scope, Selection};
use crate::model::id::{Digest, Oid};
use crate::model::policy::Stage;
use crate::model::record::{Body, Close};
use crate::model::refusal::{Kind, Refusal};
use crate::model::report::{Occasion, RunReport};
use crate::model::run::Run;
use crate::model::text;
use crate::project::Project;

/// With a `reason`, the run is abandoned.
pub fn close(project: &Project, name: &str, reason: Option<&str>) -> Result<RunReport> {
    let reason = reason.map(|reason| text::required(reason, "--reason")).transpose()?;
    let (run, _) = project.find_run(name)?;
    require_unclosed(&run)?;
    let scope = Scope::of(project, project.worktree_snapshot()?)?;
    let tree = scope.snapshot.tree;
    let mut edits = Vec::new();
    if reason.is_none() {
        proven_scopes(project, &run, tree)?;
        require_invariants(project, &scope.clone().asking("close", WaitMode::Unlimited))?;
        edits = check::patch_fingerprints(project, project.repo.tree_of(scope.base)?, tree)?;
    }
    let (run, _) = update(project, name, |run| {
        require_unclosed(run)?;
        let scopes = if reason.is_none() { proven_scopes(project, run, tree)? } else { BTreeMap::new() };
        Ok(Body::Close(Close {
            reason,
            snapshot: tree,
            base: project.upstream.base(&scope.heads)?,
            scopes,
            edits,
        }))
    })?;
    project.track_run(&run)?;
    report(project, &run, Some(tree))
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
    let standing = report(project, run, Some(tree))?;
    let unproven = standing.criteria.iter().filter(|it| it.status.is_unproven());
    let unproven: Vec<String> =
        unproven.map(|it| format!("{} is {}", it.id, text::word(it.status))).collect();
    if !unproven.is_empty() || run.active().next().is_none() {
        let problem = if unproven.is_empty() {
            "it has no active criterion".to_owned()
        } else {
            text::list(&unproven, 20)
        };
        let next = standing.criteria.iter().filter_map(|it| it.advice.clone()).chain(standing.next);
        return Err(next
            .fold(
                Kind::CloseBlocked.because(format!("`{}` cannot close: {problem}", run.anchor.slug)),
                Refusal::suggest,
            )
            .into());
    }
    project.scopes_of(run, tree)
}

fn require_invariants(project: &Project, scope: &Scope) -> Result<()> {
    let report = check::check(project, scope, &Selection::of_hook(Stage::Action), Occasion::Commit)?;
    for gate in report.gates.iter().filter(|gate| !gate.blocks && gate.decision.next.is_some()) {
        project.console.notice(&format!("warning: the invariant {}: {}", gate.name, gate.decision.summary));
    }
    let Some(broken) = report.gates.iter().find(|gate| gate.blocks) else { return Ok(()) };
    let refusal = Kind::CloseBlocked
        .because(format!("the invariant {} does not hold: {}", broken.name, broken.decision.summary));
    Err(broken
        .decision
        .next
        .iter()
        .fold(refusal.suggest("see why: git anchors check --stage action"), Refusal::suggest)
        .into())
}
