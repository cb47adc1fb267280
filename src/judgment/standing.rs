//! What the verdicts on record make of a case, and the cases of a gate.

use anyhow::Result;

use super::Case;
use crate::ledger::Ledger;
use crate::model::clause::Layer;
use crate::model::id::Digest;
use crate::model::record::{Body, LedgerRef, Record, Verdict};
use crate::model::report::{Decision, Detail, State};
use crate::model::text::counted;
use crate::model::trust::TrustPolicy;

/// A fail stands for its content, whatever was said before or after it.
///
/// `own` are the records that this very process wrote, which need no signature.
pub fn standing(ledger: &Ledger, trust: &TrustPolicy, own: &[Digest], case: &Case) -> Result<Decision> {
    if !case.faults.is_empty() {
        let summary = format!("{}, found without a model", counted(case.faults.len(), "fault"));
        return Ok(Decision::new(State::Failed, summary).with_details(case.faults.clone()));
    }
    let records = ledger.records(LedgerRef::Evidence, case.subject)?;
    let verdicts = records.iter().filter_map(|record| match &record.body {
        Body::Verdict(verdict) if verdict.key == case.key => Some((record, verdict)),
        _ => None,
    });
    let (believed, others): (Vec<_>, Vec<_>) =
        verdicts.partition(|(record, _)| own.contains(&record.id) || trust.counts(record, Layer::Judgment));
    let deciding = believed
        .iter()
        .find(|(_, verdict)| !verdict.passed)
        .or_else(|| believed.iter().find(|(_, verdict)| !verdict.manual));
    let decision = match (deciding, believed.first(), others.first()) {
        (Some((record, verdict)), ..) => {
            let signed_by = trust.signer(record, Layer::Judgment).map(str::to_owned);
            Decision { signed_by, cached: !own.contains(&record.id), ..decision_of(record, verdict, case) }
        }
        (None, Some((record, _)), _) => Decision::new(
            State::Pending,
            format!("no verdict from the judge; the pass from {} satisfies no gate", record.by),
        ),
        (None, None, Some(_)) => Decision::new(State::Pending, "no trusted key signed its verdict"),
        (None, None, None) => Decision::new(State::Pending, "no verdict yet"),
    };
    Ok(Decision { subjects: vec![case.subject], ..decision })
}

pub fn decision_of(record: &Record, verdict: &Verdict, case: &Case) -> Decision {
    let place = case.paths.first().cloned().unwrap_or_default();
    let faults = verdict.findings.iter().map(|found| {
        Detail::new(
            found.path.as_ref().unwrap_or(&place),
            None,
            format!("{}\n{}", found.title, found.detail).trim(),
        )
    });
    let quotes = verdict
        .items
        .iter()
        .take(1)
        .map(|answer| Detail::new(&place, None, format!("cites: \"{}\"", answer.citation)));
    let summary = if verdict.manual {
        format!("the opinion of {}", record.by)
    } else {
        format!("a model's opinion ({})", record.by)
    };
    Decision::holds_if(verdict.passed, summary).with_details(if verdict.passed {
        quotes.collect()
    } else {
        faults.collect()
    })
}

/// A gate is as bad as its worst case.
pub fn combine(cases: &[Case], decisions: Vec<Decision>) -> Decision {
    let subjects = decisions.iter().flat_map(|decision| decision.subjects.clone()).collect();
    let Some(worst) = decisions.iter().max_by_key(|decision| decision.state.exit()).cloned() else {
        return Decision::new(State::Skipped, "no target changed");
    };
    let alike: Vec<_> =
        cases.iter().zip(decisions).filter(|(_, decision)| decision.state == worst.state).collect();
    let summary = if cases.len() == 1 {
        worst.summary.clone()
    } else {
        format!("{} of {} targets: {}", alike.len(), cases.len(), worst.summary)
    };
    let details = alike.into_iter().flat_map(|(case, decision)| match &case.target {
        Some(path) if decision.details.is_empty() && cases.len() > 1 => {
            vec![Detail::new(path, None, decision.summary)]
        }
        _ => decision.details,
    });
    Decision { summary, subjects, details: details.collect(), ..worst }
}
