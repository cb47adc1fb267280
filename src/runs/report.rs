//! A run's standing at one snapshot, and the next step.

use anyhow::Result;

use crate::model::id::Oid;
use crate::model::record::{Body, Evidence, Record};
use crate::model::report::{
    AmendmentReport, Closed, CriterionReport, EvidenceReport, FailureReport, RunReport, TrailEntry,
};
use crate::model::run::{Criterion, Proof, Run, Status};
use crate::model::{globs, text};
use crate::project::Project;

/// With no `tree`, as for verbs that take no snapshot, statuses are those of the last evidence.
pub fn report(project: &Project, run: &Run, tree: Option<Oid>) -> Result<RunReport> {
    let criteria = run
        .criteria
        .iter()
        .map(|criterion| criterion_report(project, run, criterion, tree))
        .collect::<Result<Vec<_>>>()?;
    let (mut amendments, mut trail) = (Vec::new(), Vec::new());
    for record in &run.records {
        let (at, by) = (record.at.clone(), record.by.clone());
        match &record.body {
            Body::Amend(amend) => amendments.push(AmendmentReport {
                id: amend.label.clone(),
                at,
                by,
                reason: amend.reason.clone(),
            }),
            Body::Claim(claim) => {
                trail.push(TrailEntry { at, by, claim: claim.note.clone(), refs: claim.refs.clone() });
            }
            _ => {}
        }
    }
    trail.sort_by(|a, b| a.at.cmp(&b.at));
    let closed = run.closed().map(|(record, close)| Closed {
        at: record.at.clone(),
        by: record.by.clone(),
        abandoned: close.reason.is_some(),
        reason: close.reason.clone(),
    });
    Ok(RunReport {
        slug: run.anchor.slug.clone(),
        id: run.id,
        goal: run.anchor.goal.clone(),
        rigor: run.anchor.rigor,
        plan: run.anchor.plan.clone(),
        holder: run.holder.clone(),
        snapshot: tree,
        next: tree
            .map(|_| project.name_of_run(run))
            .transpose()?
            .and_then(|name| next_step(run, &name, &criteria)),
        closed,
        criteria,
        amendments,
        trail,
        attempts: Vec::new(),
    })
}

fn criterion_report(
    project: &Project,
    run: &Run,
    criterion: &Criterion,
    tree: Option<Oid>,
) -> Result<CriterionReport> {
    let latest = run.undefeated(criterion).next();
    let scope = match (tree, latest) {
        (Some(tree), Some(_)) => project.scope_of(criterion, tree)?,
        (_, latest) => latest.map_or(criterion.id, |(_, evidence)| evidence.scope),
    };
    let status = run.status(criterion, scope);
    let shown = run.proofs(criterion, scope).next().or(latest);
    let (mut stale, mut advice) = (Vec::new(), None);
    if let (Status::Stale, Some((_, evidence)), Some(tree)) = (status, shown, tree) {
        // Another clone's worktree snapshot is not here to compare with.
        let changes = if project.repo.has(evidence.snapshot) {
            project.repo.diff(evidence.snapshot, tree)?
        } else {
            Vec::new()
        };
        let paths = criterion.spec.scope().ok().flatten();
        stale = changes
            .into_iter()
            .map(|change| change.path)
            .filter(|path| globs::covers(paths.as_ref(), path))
            .collect();
        let left: Vec<_> = evidence.left.iter().filter(|path| stale.contains(path)).collect();
        advice = (!left.is_empty())
            .then(|| format!("the command itself left {}; add that to .gitignore", text::list(&left, 5)));
    }
    let dropped = criterion.dropped.as_ref();
    let successor =
        dropped.and_then(|dropped| run.criteria.iter().find(|other| Some(other.id) == dropped.successor));
    Ok(CriterionReport {
        id: run.name_of(criterion),
        hash: criterion.id,
        text: criterion.spec.describe(),
        status,
        layer: shown.map_or(criterion.spec.proof().layer(), |(_, evidence)| evidence.layer),
        run: criterion.command().map(str::to_owned),
        judgment: criterion.spec.proof() == Proof::Prose,
        gate: criterion.spec.gate.clone(),
        setup: criterion.spec.setup.clone(),
        evidence: shown.map(|(record, evidence)| evidence_report(record, evidence)),
        failures: run.failures(criterion).filter_map(failure_report).collect(),
        stale,
        advice,
        superseded_by: successor.map(|successor| run.name_of(successor)),
        amended_by: dropped.map(|dropped| dropped.amendment.clone()),
        added_by: criterion.added_by.clone(),
        reason: dropped.map(|dropped| dropped.reason.clone()),
        fields: criterion.fields.clone(),
    })
}

fn evidence_report(record: &Record, evidence: &Evidence) -> EvidenceReport {
    let Evidence { snapshot, grounded, verdict, .. } = evidence.clone();
    EvidenceReport {
        by: "validator",
        who: record.by.clone(),
        snapshot,
        grounded,
        verdict,
        at: record.at.clone(),
        record: record.id,
    }
}

fn failure_report(record: &Record) -> Option<FailureReport> {
    let verdict = match &record.body {
        Body::Fail(fail) => fail.verdict.clone(),
        Body::Evidence(evidence) => evidence
            .grounded
            .iter()
            .map(|it| &it.command)
            .chain(&evidence.verdict)
            .cloned()
            .collect::<Vec<_>>()
            .join(": "),
        _ => return None,
    };
    Some(FailureReport { who: record.by.clone(), at: record.at.clone(), verdict })
}

/// What can be done without anybody else comes first.
fn next_step(run: &Run, name: &str, reports: &[CriterionReport]) -> Option<String> {
    let undone: Vec<&Criterion> = run
        .criteria
        .iter()
        .zip(reports)
        .filter(|(_, report)| report.status.is_unproven())
        .map(|(criterion, _)| criterion)
        .collect();
    let first = |wanted: &[Proof]| undone.iter().find(|criterion| wanted.contains(&criterion.spec.proof()));
    let step = if run.require_provable().is_err() || (undone.is_empty() && !run.is_open()) {
        return None;
    } else if run.active().next().is_none() {
        format!("amend {name}")
    } else if undone.iter().any(|criterion| criterion.command().is_some())
        || first(&[Proof::Content]).is_some()
    {
        format!("prove {name}")
    } else if let Some(criterion) = first(&[Proof::Chosen, Proof::Prose]) {
        format!(
            "validate {name}{}",
            criterion
                .spec
                .gate
                .as_ref()
                .map(|gate| format!(" --gate {}", text::shell_word(gate)))
                .unwrap_or_default()
        )
    } else if first(&[Proof::Judge]).is_some() {
        format!("judge --run {name}")
    } else if let Some(criterion) = first(&[Proof::Person]) {
        format!("evidence {name} {}", run.name_of(criterion))
    } else {
        format!("close {name}")
    };
    Some(format!("git anchors {step}"))
}
