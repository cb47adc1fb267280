//! Recording the letter results of checks on commits, without their output.

use anyhow::Result;

use crate::ledger::Draft;
use crate::model::clause::Layer;
use crate::model::record::{Body, GateResult, LedgerRef, Record};
use crate::model::report::{CheckReport, GateReport, Occasion, Origin, State};
use crate::project::Project;

/// The check stands whether or not this works, so a failure is only mentioned.
pub fn record(project: &Project, report: &CheckReport) {
    if let Err(error) = try_record(project, report) {
        project.console.notice(&format!("the results were not recorded: {error:#}"));
    }
}

fn try_record(project: &Project, report: &CheckReport) -> Result<()> {
    let drafts = new_results(project, report)?;
    if report.occasion != Occasion::Verify {
        return project.ledger.append_to_journal(&project.author(), drafts);
    }
    project.ledger.append(&project.author(), drafts)?;
    Ok(())
}

/// The results that say something new.
fn new_results(project: &Project, report: &CheckReport) -> Result<Vec<Draft>> {
    let results: Vec<GateResult> = report.gates.iter().filter_map(|gate| result_of(report, gate)).collect();
    if results.is_empty() {
        return Ok(Vec::new());
    }

    let author = project.author();
    let will_sign = project.ledger.signing_key().is_some();
    let mut earlier_records = project.ledger.records(LedgerRef::Evidence, report.snapshot)?;
    earlier_records.retain(|record| record.by == author);

    let mut drafts = Vec::new();
    for result in results {
        if let Some((record, earlier)) = latest_alike(&earlier_records, &result)
            && *earlier == result
            && record.signatures().next().is_some() == will_sign
        {
            continue;
        }
        drafts.push(Draft::on(LedgerRef::Evidence, report.snapshot, Body::Result(result)));
    }
    Ok(drafts)
}

/// The last of `records` that answers the same question as `result`, either way.
fn latest_alike<'r>(records: &'r [Record], result: &GateResult) -> Option<(&'r Record, &'r GateResult)> {
    records.iter().rev().find_map(|record| match &record.body {
        Body::Result(known)
            if GateResult { passed: result.passed, rewritten: result.rewritten.clone(), ..known.clone() }
                == *result =>
        {
            Some((record, known))
        }
        _ => None,
    })
}

fn result_of(report: &CheckReport, gate: &GateReport) -> Option<GateResult> {
    let was_decided_here = gate.layer == Layer::Letter
        && gate.from != Origin::Local
        && gate.decision.signed_by.is_none()
        && !gate.decision.only_warns
        && matches!(gate.decision.state, State::Passed | State::Failed);
    if !was_decided_here {
        return None;
    }

    Some(GateResult {
        gate: gate.name.clone(),
        definition: gate.definition,
        commit: report.commit?,
        base: report.base,
        files_digest: gate.files_digest,
        passed: gate.decision.state == State::Passed,
        rewritten: gate.decision.rewritten.as_ref().map(|rewritten| rewritten.shared()),
    })
}
