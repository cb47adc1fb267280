//! Deciding a case from the verdicts on record, and a gate from its cases.

use anyhow::Result;

use super::Case;
use crate::ledger::Ledger;
use crate::model::clause::Layer;
use crate::model::id::Digest;
use crate::model::record::{Body, LedgerRef, Record, Verdict};
use crate::model::report::{Decision, Detail, State};
use crate::model::text::counted;
use crate::model::trust::TrustPolicy;

/// A verdict, and the record that holds it.
struct RecordedVerdict<'a> {
    record: &'a Record,
    verdict: &'a Verdict,
}

/// How `case` stands by the verdicts on record.
///
/// `written_here` are the records that this very process wrote, which need no signature.
pub fn standing(
    ledger: &Ledger,
    trust: &TrustPolicy,
    written_here: &[Digest],
    case: &Case,
) -> Result<Decision> {
    if !case.faults.is_empty() {
        let summary = format!("{}, found without a model", counted(case.faults.len(), "fault"));
        return Ok(Decision::new(State::Failed, summary).with_details(case.faults.clone()));
    }

    let records = ledger.records(LedgerRef::Evidence, case.subject)?;
    let mut trusted = Vec::new();
    let mut has_untrusted = false;
    for record in &records {
        let Body::Verdict(verdict) = &record.body else { continue };
        if verdict.key != case.key {
            continue;
        }
        if written_here.contains(&record.id) || trust.counts(record, Layer::Judgment) {
            trusted.push(RecordedVerdict { record, verdict });
        } else {
            has_untrusted = true;
        }
    }

    let decision = if let Some(RecordedVerdict { record, verdict }) = deciding_verdict(&trusted) {
        Decision {
            signed_by: trust.signer(record, Layer::Judgment).map(str::to_owned),
            cached: !written_here.contains(&record.id),
            ..decision_of(record, verdict, case)
        }
    } else if let Some(manual_pass) = trusted.first() {
        let author = &manual_pass.record.by;
        let summary = format!("no verdict from the judge; the pass from {author} satisfies no gate");
        Decision::new(State::Pending, summary)
    } else if has_untrusted {
        Decision::new(State::Pending, "no trusted key signed its verdict")
    } else {
        Decision::new(State::Pending, "no verdict yet")
    };
    Ok(Decision { subjects: vec![case.subject], ..decision })
}

/// Anyone's fail stands for its content, whatever came before or after it. Only the judge can pass it.
fn deciding_verdict<'a>(verdicts: &'a [RecordedVerdict<'a>]) -> Option<&'a RecordedVerdict<'a>> {
    if let Some(fail) = verdicts.iter().find(|recorded| !recorded.verdict.passed) {
        return Some(fail);
    }
    verdicts.iter().find(|recorded| !recorded.verdict.manual)
}

/// A pass shows its first citation, and a fail its findings.
pub fn decision_of(record: &Record, verdict: &Verdict, case: &Case) -> Decision {
    let summary = if verdict.manual {
        format!("the opinion of {}", record.by)
    } else {
        format!("a model's opinion ({})", record.by)
    };

    let first_path = case.paths.first().cloned().unwrap_or_default();
    let mut details = Vec::new();
    if verdict.passed {
        if let Some(answer) = verdict.items.iter().find(|answer| !answer.citation.is_empty()) {
            details.push(Detail::new(&first_path, None, format!("cites: \"{}\"", answer.citation)));
        }
    } else {
        for finding in &verdict.findings {
            let path = finding.path.as_ref().unwrap_or(&first_path);
            let text = format!("{}\n{}", finding.title, finding.detail);
            details.push(Detail::new(path, finding.line, text.trim()));
        }
    }
    Decision::holds_if(verdict.passed, summary).with_details(details)
}

/// A gate is as bad as its worst case. `decisions` holds one for each of `cases`, in order.
pub fn combine(cases: &[Case], decisions: Vec<Decision>) -> Decision {
    let Some(worst) = decisions.iter().max_by_key(|decision| decision.state.exit()).cloned() else {
        return Decision::new(State::Skipped, "no target changed");
    };
    let subjects = decisions.iter().flat_map(|decision| decision.subjects.clone()).collect();

    let mut worst_count = 0;
    let mut details = Vec::new();
    for (case, decision) in cases.iter().zip(decisions) {
        if decision.state != worst.state {
            continue;
        }
        worst_count += 1;

        // Among several targets, one without details would otherwise go unnamed.
        if let Some(path) = &case.target
            && decision.details.is_empty()
            && cases.len() > 1
        {
            details.push(Detail::new(path, None, decision.summary));
        } else {
            details.extend(decision.details);
        }
    }

    let summary = if cases.len() == 1 {
        worst.summary.clone()
    } else {
        format!("{worst_count} of {} targets: {}", cases.len(), worst.summary)
    };
    Decision { summary, details, subjects, ..worst }
}
