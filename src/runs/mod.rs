//! Runs: nothing reaches done without evidence that the tool executed on the current content.

mod anchor;
mod close;
mod evidence;
mod packet;
mod people;
mod prover;
mod report;
mod summary;

use anyhow::Result;

pub use self::anchor::anchor;
pub use self::close::close;
pub use self::evidence::{EvidenceInput, evidence, prove};
pub use self::packet::packet;
pub use self::people::{assent_requests, judge_criteria, judged_gates};
pub use self::report::report;
pub use self::summary::summaries;
use crate::ledger::Draft;
use crate::model::content::Snapshot;
use crate::model::policy::{Policy, RESERVED_FIELDS};
use crate::model::record::{Body, Claim, Fail, LabelledCriterion, LedgerRef, Record, Set};
use crate::model::refusal::Kind;
use crate::model::report::RunReport;
use crate::model::run::{AmendBody, Run};
use crate::model::text;
use crate::project::Project;

/// Adds one record to a run, with no other writer in between, and returns the run with it.
fn update(
    project: &Project,
    name: &str,
    make: impl FnOnce(&Run) -> Result<Body>,
) -> Result<(Run, Vec<Record>)> {
    project.ledger.exclusively(|| {
        let (run, _) = project.find_run(name)?;
        let records = project.ledger.append(
            &project.by(),
            vec![Draft::on(LedgerRef::Runs, run.id, make(&run)?)],
            &[],
        )?;
        Ok((reload(project, &run)?, records))
    })
}

fn reload(project: &Project, run: &Run) -> Result<Run> {
    Ok(project.run_by_id(run.id)?.unwrap_or_else(|| run.clone()))
}

pub fn status(project: &Project, name: &str) -> Result<RunReport> {
    report(project, &project.find_run(name)?.0, Some(project.worktree_snapshot()?.tree))
}

pub fn claim(project: &Project, name: &str, note: &str, refs: Vec<String>) -> Result<RunReport> {
    let note = text::required(note, "the claim")?;
    let (run, _) = update(project, name, |run| {
        refs.iter().try_for_each(|name| run.criterion(name).map(drop))?;
        Ok(Body::Claim(Claim { note, refs }))
    })?;
    report(project, &run, None)
}

pub fn amend(project: &Project, name: &str, body: &AmendBody) -> Result<RunReport> {
    let policy = project.policies.on_disk_or_empty()?;
    body.add.iter().try_for_each(|spec| spec.check(&policy))?;
    project.find_run(name)?.0.amendment(body)?;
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
        Ok(Body::Fail(Fail {
            criterion: run.active_criterion(id)?.id,
            verdict,
            snapshot: Some(snapshot.tree),
        }))
    })?;
    report(project, &run, Some(snapshot.tree))
}

pub fn set(project: &Project, name: &str, id: &str, field: &str, value: &str) -> Result<RunReport> {
    let value = field_value(&*project.policies.on_disk_or_empty()?, field, value)?;
    let (run, _) = update(project, name, |run| {
        Ok(Body::Set(Set { criterion: run.criterion(id)?.id, field: field.to_owned(), value }))
    })?;
    report(project, &run, None)
}

fn field_value(policy: &Policy, field: &str, value: &str) -> Result<serde_json::Value> {
    if RESERVED_FIELDS.contains(&field) {
        return Err(Kind::ReservedField
            .because(format!("`{field}` is not a custom field"))
            .suggest("only `evidence`, `fail` and `amend` change it")
            .into());
    }
    let unknown = || {
        Kind::UnknownField
            .because(format!("the policy declares no field `{field}`"))
            .choices(field, policy.fields.keys())
            .suggest("declare it under `fields` in .anchors.yml")
    };
    let kind = policy.fields.get(field).ok_or_else(unknown)?;
    let name = text::word(kind);
    let invalid = || {
        Kind::InvalidFieldValue
            .because(format!("`{value}` is no {name}"))
            .suggest(format!("give `{field}` a {name}"))
    };
    Ok(kind.parse(value).ok_or_else(invalid)?)
}

/// The worktree, which must still be the snapshot that a validator was handed, if it names one.
fn current_snapshot(project: &Project, name: &str, expected: Option<&str>) -> Result<Snapshot> {
    let snapshot = project.worktree_snapshot()?;
    match expected {
        Some(expected) if expected.len() < 7 || !snapshot.tree.to_string().starts_with(expected) => {
            Err(Kind::StaleSnapshot
                .because(format!("the snapshot is now {}, not `{expected}`", snapshot.tree))
                .suggest(format!("get a new packet: git anchors validate {name}"))
                .into())
        }
        _ => Ok(snapshot),
    }
}
