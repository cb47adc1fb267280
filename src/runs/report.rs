//! A run's standing at one snapshot, and the next step.

use anyhow::Result;

use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::record::{Body, Evidence, Record};
use crate::model::refusal::Kind;
use crate::model::report::{
    AmendmentReport, Closed, CriterionReport, EvidenceReport, FailureReport, PlainReport, RunReport,
    TrailEntry,
};
use crate::model::run::{Criterion, Proof, Run, Status};
use crate::model::{globs, secrets, text};
use crate::project::Project;
use crate::system;

/// How much of a command's output is shown with its evidence.
const SHOWN_LINES: usize = 20;

/// With no `tree`, as for verbs that take no snapshot, statuses are those of the last evidence.
pub fn report(project: &Project, run: &Run, tree: Option<Oid>) -> Result<RunReport> {
    let mut criteria = Vec::with_capacity(run.criteria.len());
    for criterion in &run.criteria {
        criteria.push(criterion_report(project, run, criterion, tree)?);
    }
    let next = match tree {
        Some(_) => next_step(run, &project.name_of_run(run)?, &criteria),
        None => None,
    };

    Ok(RunReport {
        slug: run.anchor.slug.clone(),
        id: run.id,
        goal: run.anchor.goal.clone(),
        rigor: run.anchor.rigor,
        plan: run.anchor.plan.clone(),
        holder: run.holder.clone(),
        snapshot: tree,
        next,
        closed: close_report(run),
        criteria,
        amendments: amendments(run),
        trail: trail(run),
        attempts: Vec::new(),
        rewritten: Vec::new(),
    })
}

fn close_report(run: &Run) -> Option<Closed> {
    let (record, close) = run.closed()?;
    Some(Closed {
        at: record.at.clone(),
        by: record.by.clone(),
        abandoned: close.reason.is_some(),
        reason: close.reason.clone(),
    })
}

fn amendments(run: &Run) -> Vec<AmendmentReport> {
    let mut amendments = Vec::new();
    for record in &run.records {
        if let Body::Amend(amend) = &record.body {
            amendments.push(AmendmentReport {
                id: amend.label.clone(),
                at: record.at.clone(),
                by: record.by.clone(),
                reason: amend.reason.clone(),
            });
        }
    }
    amendments
}

/// The run's claims, oldest first.
fn trail(run: &Run) -> Vec<TrailEntry> {
    let mut trail = Vec::new();
    for record in &run.records {
        if let Body::Claim(claim) = &record.body {
            trail.push(TrailEntry {
                at: record.at.clone(),
                by: record.by.clone(),
                claim: claim.note.clone(),
                refs: claim.refs.clone(),
            });
        }
    }
    trail.sort_by(|a, b| a.at.cmp(&b.at));
    trail
}

fn criterion_report(
    project: &Project,
    run: &Run,
    criterion: &Criterion,
    tree: Option<Oid>,
) -> Result<CriterionReport> {
    let latest = run.unrefuted_evidence(criterion).next();
    let scope = match (latest, tree) {
        // Without evidence the scope makes no difference, so it is not worked out.
        (None, _) => criterion.id,
        (Some(_), Some(tree)) => project.content_digest(criterion, tree)?,
        (Some((_, evidence)), None) => evidence.scope,
    };
    let status = run.status(criterion, scope);
    let shown = run.proofs(criterion, scope).next().or(latest);

    let mut stale = Vec::new();
    let mut advice = None;
    if status == Status::Stale
        && let Some((_, evidence)) = shown
        && let Some(tree) = tree
    {
        stale = paths_changed_since(project, criterion, evidence, tree)?;
        advice = gitignore_advice(evidence, &stale);
    }

    let dropped = criterion.dropped.as_ref();
    let successor_id = dropped.and_then(|dropped| dropped.successor);
    let successor = successor_id.and_then(|id| run.criteria.iter().find(|other| other.id == id));
    Ok(CriterionReport {
        id: run.name_of(criterion),
        hash: criterion.id,
        text: criterion.spec.describe(),
        status,
        layer: shown.map_or(criterion.spec.proof().layer(), |(_, evidence)| evidence.layer),
        run: criterion.command().map(str::to_owned),
        test: criterion.spec.test.as_ref().map(|name| name.trim().to_owned()),
        judgment: criterion.spec.proof() == Proof::Prose,
        gate: criterion.spec.gate.clone(),
        setup: criterion.spec.setup.clone(),
        evidence: shown.map(|(record, evidence)| evidence_report(project, record, evidence)),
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

/// The files in the criterion's scope that differ between the evidence's snapshot and `tree`.
fn paths_changed_since(
    project: &Project,
    criterion: &Criterion,
    evidence: &Evidence,
    tree: Oid,
) -> Result<Vec<RepoPath>> {
    // Another clone's worktree snapshot is not here to compare with.
    if !project.repo.has(evidence.snapshot) {
        return Ok(Vec::new());
    }
    let changes = project.repo.diff(evidence.snapshot, tree)?;
    let scope = criterion.spec.scope().ok().flatten();
    Ok(changes
        .into_iter()
        .map(|change| change.path)
        .filter(|path| globs::covers(scope.as_ref(), path))
        .collect())
}

/// A command that leaves files in the worktree makes its own evidence stale.
fn gitignore_advice(evidence: &Evidence, changed_paths: &[RepoPath]) -> Option<String> {
    let leftovers: Vec<_> = evidence.left.iter().filter(|path| changed_paths.contains(path)).collect();
    if leftovers.is_empty() {
        return None;
    }
    Some(format!("the command itself left {}; add that to .gitignore", text::list(&leftovers, 5)))
}

fn evidence_report(project: &Project, record: &Record, evidence: &Evidence) -> EvidenceReport {
    let mut grounded = evidence.grounded.clone();
    if let Some(grounded) = &mut grounded
        && let Some(output) = project.kept.output(record.id)
    {
        grounded.output = Some(text::tail(&readable(&output), SHOWN_LINES).to_owned());
    }
    EvidenceReport {
        by: "validator",
        who: record.by.clone(),
        snapshot: evidence.snapshot,
        grounded,
        verdict: evidence.verdict.clone(),
        at: record.at.clone(),
        record: record.id,
    }
}

/// All that the latest command of a criterion printed, whether it passed or failed.
pub fn output(project: &Project, name: &str, id: &str) -> Result<PlainReport> {
    let (run, _) = project.find_run(name)?;
    let criterion = run.criterion(id)?;
    let Some(output) = latest_output(project, &run, criterion.id) else {
        return Err(Kind::UnknownRecord
            .because(format!("this clone has no output for {id}"))
            .suggest(format!("run its command here: git anchors evidence {name} {id}"))
            .into());
    };
    Ok(PlainReport { text: format!("{}\n", output.trim_end()) })
}

/// `None` if no command has run, or if that was in another clone.
pub fn latest_output(project: &Project, run: &Run, criterion: Digest) -> Option<String> {
    for record in run.records.iter().rev() {
        if let Body::Evidence(evidence) = &record.body
            && evidence.criterion == criterion
        {
            return project.kept.output(record.id).map(|output| readable(&output));
        }
    }
    None
}

/// Without terminal escapes, and with secrets masked.
fn readable(output: &str) -> String {
    secrets::mask(&text::plain(output), system::variables())
}

fn failure_report(record: &Record) -> Option<FailureReport> {
    let verdict = match &record.body {
        Body::Fail(fail) => fail.verdict.clone(),
        Body::Evidence(evidence) => match (&evidence.grounded, &evidence.verdict) {
            (Some(grounded), Some(verdict)) => format!("{}: {verdict}", grounded.command),
            (Some(grounded), None) => grounded.command.clone(),
            (None, verdict) => verdict.clone().unwrap_or_default(),
        },
        _ => return None,
    };
    Some(FailureReport { who: record.by.clone(), at: record.at.clone(), verdict })
}

fn next_step(run: &Run, name: &str, reports: &[CriterionReport]) -> Option<String> {
    let mut unproven = Vec::new();
    for (criterion, report) in run.criteria.iter().zip(reports) {
        if report.status.is_unproven() {
            unproven.push(criterion);
        }
    }

    if run.require_provable().is_err() || (unproven.is_empty() && !run.is_open()) {
        return None;
    }
    Some(format!("git anchors {}", next_subcommand(run, name, &unproven)))
}

/// What can be done without anybody else comes first.
fn next_subcommand(run: &Run, name: &str, unproven: &[&Criterion]) -> String {
    let first_needing =
        |proofs: &[Proof]| unproven.iter().find(|criterion| proofs.contains(&criterion.spec.proof()));

    if run.active().next().is_none() {
        return format!("amend {name}");
    }
    let has_command = unproven.iter().any(|criterion| criterion.command().is_some());
    if has_command || first_needing(&[Proof::Content, Proof::Test]).is_some() {
        return format!("prove {name}");
    }
    if let Some(criterion) = first_needing(&[Proof::Chosen, Proof::Prose]) {
        return match &criterion.spec.gate {
            Some(gate) => format!("validate {name} --gate {}", text::shell_word(gate)),
            None => format!("validate {name}"),
        };
    }
    if first_needing(&[Proof::Judge]).is_some() {
        return format!("judge --run {name}");
    }
    if let Some(criterion) = first_needing(&[Proof::Person]) {
        return format!("evidence {name} {}", run.name_of(criterion));
    }
    format!("close {name}")
}
