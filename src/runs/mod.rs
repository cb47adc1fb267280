//! Runs: nothing reaches done without evidence that the tool executed on the current content.

mod anchor;
mod close;
mod evidence;
mod judged;
mod packet;
mod people;
mod prover;
mod report;
mod summary;

use anyhow::Result;

pub use self::anchor::anchor;
pub use self::close::{close, close_if_proven};
pub use self::evidence::{EvidenceInput, evidence, prove};
pub use self::judged::{judge_criteria, judged_criteria};
pub use self::packet::packet;
pub use self::people::{assent_requests, refused_requests};
pub use self::report::{latest_output, output, report};
pub use self::summary::summaries;
use crate::ledger::Draft;
use crate::model::content::Snapshot;
use crate::model::policy::{Policy, RESERVED_FIELDS};
use crate::model::record::{Body, Claim, Fail, LabelledCriterion, LedgerRef, Record, Set};
use crate::model::refusal::{Kind, Refusal};
use crate::model::report::RunReport;
use crate::model::run::{AmendBody, Criterion, Proof, Run};
use crate::model::text;
use crate::project::Project;

/// A shorter `--snapshot` could match another tree by chance.
const MIN_SNAPSHOT_PREFIX: usize = 7;

/// Adds one record to a run, with no other writer in between. Returns the updated run and what was written.
fn update(
    project: &Project,
    name: &str,
    make_body: impl FnOnce(&Run) -> Result<Body>,
) -> Result<(Run, Vec<Record>)> {
    project.ledger.with_lock(|| {
        let (run, _) = project.find_run(name)?;
        let draft = Draft::on(LedgerRef::Runs, run.id, make_body(&run)?);
        let records = project.ledger.append(&project.author(), vec![draft])?;
        Ok((reload(project, &run)?, records))
    })
}

fn reload(project: &Project, run: &Run) -> Result<Run> {
    Ok(project.run_by_id(run.id)?.unwrap_or_else(|| run.clone()))
}

/// The criteria of this kind that are not done.
fn unproven_of_kind<'r>(
    project: &Project,
    run: &'r Run,
    snapshot: Snapshot,
    proof: Proof,
) -> Result<Vec<&'r Criterion>> {
    let unproven = project.unproven(run, snapshot.tree)?.into_iter();
    Ok(unproven.filter(|criterion| criterion.spec.proof() == proof).collect())
}

pub fn status(project: &Project, name: &str) -> Result<RunReport> {
    let (run, _) = project.find_run(name)?;
    let snapshot = project.worktree_snapshot()?;
    report(project, &run, Some(snapshot.tree))
}

pub fn claim(project: &Project, name: &str, note: &str, refs: Vec<String>) -> Result<RunReport> {
    let note = text::required(note, "the claim")?;
    let (run, _) = update(project, name, |run| {
        for criterion_name in &refs {
            run.criterion(criterion_name)?;
        }
        Ok(Body::Claim(Claim { note, refs }))
    })?;
    report(project, &run, None)
}

pub fn amend(project: &Project, name: &str, body: &AmendBody) -> Result<RunReport> {
    let policy = project.policies.on_disk_or_empty()?;
    for spec in &body.add {
        spec.check(&policy)?;
    }

    // Refuse an invalid amendment before any of its commands is executed.
    let (run, _) = project.find_run(name)?;
    run.amendment(body)?;
    let snapshot = project.worktree_snapshot()?;
    anchor::require_failing(project, &policy, snapshot, &body.add)?;

    let (run, records) = update(project, name, |run| Ok(Body::Amend(run.amendment(body)?)))?;
    anchor::approve_commands(project, &records[0], &LabelledCriterion::after(0, &body.add))?;
    report(project, &run, Some(snapshot.tree))
}

pub fn fail(
    project: &Project,
    name: &str,
    id: &str,
    verdict: &str,
    expected: Option<&str>,
) -> Result<RunReport> {
    let verdict = text::required(verdict, "--verdict")?;
    let snapshot = current_snapshot(project, name, expected)?;
    let (run, _) = update(project, name, |run| {
        run.require_open()?;
        let criterion = run.active_criterion(id)?.id;
        Ok(Body::Fail(Fail { criterion, verdict, snapshot: Some(snapshot.tree) }))
    })?;
    report(project, &run, Some(snapshot.tree))
}

pub fn set(project: &Project, name: &str, id: &str, field: &str, value: &str) -> Result<RunReport> {
    let policy = project.policies.on_disk_or_empty()?;
    let value = parse_field_value(&policy, field, value)?;
    let (run, _) = update(project, name, |run| {
        Ok(Body::Set(Set { criterion: run.criterion(id)?.id, field: field.to_owned(), value }))
    })?;
    report(project, &run, None)
}

fn parse_field_value(policy: &Policy, field: &str, value: &str) -> Result<serde_json::Value, Refusal> {
    if RESERVED_FIELDS.contains(&field) {
        return Err(Kind::ReservedField
            .because(format!("`{field}` is not a custom field"))
            .suggest("only `evidence`, `fail` and `amend` change it"));
    }
    let Some(field_type) = policy.fields.get(field) else {
        return Err(Kind::UnknownField
            .because(format!("the policy declares no field `{field}`"))
            .choices(field, policy.fields.keys())
            .suggest("declare it under `fields` in .anchors.yml"));
    };

    field_type.parse(value).ok_or_else(|| {
        let type_name = text::variant_name(field_type);
        Kind::InvalidFieldValue
            .because(format!("`{value}` is no {type_name}"))
            .suggest(format!("give `{field}` a {type_name}"))
    })
}

/// The worktree's snapshot. If a validator names the one that it was handed, they must be the same.
fn current_snapshot(project: &Project, name: &str, expected: Option<&str>) -> Result<Snapshot> {
    let snapshot = project.worktree_snapshot()?;
    let Some(expected) = expected else { return Ok(snapshot) };
    if expected.len() < MIN_SNAPSHOT_PREFIX || !snapshot.tree.to_string().starts_with(expected) {
        return Err(Kind::StaleSnapshot
            .because(format!("the snapshot is now {}, not `{expected}`", snapshot.tree))
            .suggest(format!("get a new packet: git anchors validate {name}"))
            .into());
    }
    Ok(snapshot)
}
