//! Recording the letter results of checks on commits, without their output.

use anyhow::Result;

use crate::ledger::Draft;
use crate::model::clause::Layer;
use crate::model::record::{Body, GateResult, LedgerRef, Record};
use crate::model::report::{CheckReport, GateReport, Occasion, State};
use crate::project::Project;

/// The check stands whether or not this works, so a failure is only mentioned.
pub fn record(project: &Project, report: &CheckReport) {
    let write = |drafts| match report.occasion {
        Occasion::Push => project.ledger.append_to_journal(&project.author(), drafts),
        _ => project.ledger.append(&project.author(), drafts, &[]).map(drop),
    };
    if let Err(error) = drafts(project, report).and_then(write) {
        project.console.notice(&format!("the results were not recorded: {error:#}"));
    }
}

/// The results that say something new.
fn drafts(project: &Project, report: &CheckReport) -> Result<Vec<Draft>> {
    let results: Vec<GateResult> = report.gates.iter().filter_map(|gate| result_of(report, gate)).collect();
    if results.is_empty() {
        return Ok(Vec::new());
    }
    let (by, signs) = (project.author(), project.ledger.signing_key().is_some());
    let mut known = project.ledger.records(LedgerRef::Evidence, report.snapshot)?;
    known.retain(|record| record.by == by);
    let is_new = |result: &GateResult| {
        latest_alike(&known, result).is_none_or(|(record, last)| {
            last.passed != result.passed || record.signatures().next().is_some() != signs
        })
    };
    let draft = |result| Draft::on(LedgerRef::Evidence, report.snapshot, Body::Result(result));
    Ok(results.into_iter().filter(is_new).map(draft).collect())
}

/// The last of `records` that answers the same question as `result`, either way.
fn latest_alike<'r>(records: &'r [Record], result: &GateResult) -> Option<(&'r Record, &'r GateResult)> {
    records.iter().rev().find_map(|record| match &record.body {
        Body::Result(known) if GateResult { passed: result.passed, ..known.clone() } == *result => {
            Some((record, known))
        }
        _ => None,
    })
}

fn result_of(report: &CheckReport, gate: &GateReport) -> Option<GateResult> {
    let is_own_fact = gate.layer == Layer::Letter
        && gate.decision.signed_by.is_none()
        && matches!(gate.decision.state, State::Passed | State::Failed);
    Some(GateResult {
        gate: gate.name.clone(),
        definition: gate.definition,
        commit: report.commit.filter(|_| is_own_fact)?,
        base: report.base,
        files_digest: gate.files_digest,
        passed: gate.decision.state == State::Passed,
    })
}
