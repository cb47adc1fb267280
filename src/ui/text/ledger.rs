//! Records, and the reports of `log`, `sync` and `redact`.

use super::{Render, when};
use crate::model::record::{Body, Record};
use crate::model::report::{LogReport, RedactReport, SyncReport};
use crate::model::text::{self, counted, variant_name};
use crate::ui::page::{DIM, PLAIN, Page, WARN};

/// A record in one line.
pub fn describe(record: &Record) -> String {
    text::shorten(&text::one_line(&full_description(record)), 300)
}

fn full_description(record: &Record) -> String {
    let paths = text::list(record.body.paths(), 3);
    match &record.body {
        Body::Anchor(anchor) => format!("anchored {}: {}", anchor.slug, anchor.goal),
        Body::Claim(claim) => format!("claimed: {}", claim.note),
        Body::Amend(amend) => format!("amended: {}", amend.reason),
        Body::Evidence(evidence) => {
            let headline = format!("evidence ({}) {}", evidence.layer, passed_or_failed(evidence.passed));
            let detail = match &evidence.grounded {
                Some(grounded) => Some(grounded.command.as_str()),
                None => evidence.verdict.as_deref(),
            };
            with_detail(headline, detail)
        }
        Body::Fail(fail) => format!("failed a criterion: {}", fail.verdict),
        Body::Set(set) => format!("set {} to {}", set.field, set.value),
        Body::Close(close) => match &close.reason {
            Some(reason) => format!("abandoned the run: {reason}"),
            None => "closed the run".to_owned(),
        },
        Body::Result(result) => {
            let outcome = passed_or_failed(result.passed);
            format!("{} (letter) {outcome} on {}", result.gate, result.commit.short())
        }
        Body::Verdict(verdict) => {
            let outcome = passed_or_failed(verdict.passed);
            let headline = format!("{} (judgment, an opinion) {outcome} on {paths}", verdict.gate);
            with_detail(headline, verdict.reason.as_deref())
        }
        Body::Spend(spend) => {
            format!("spent {} input and {} output tokens", spend.input_tokens, spend.output_tokens)
        }
        Body::Assent(assent) => {
            let answer = if assent.yes { "allowed" } else { "refused" };
            let headline = format!("{} (assent, {}) {answer}", assent.gate, variant_name(assent.on));
            with_detail(headline, assent.reason.as_deref())
        }
        Body::Review(review) => {
            let blob = record.subject().short();
            let findings = counted(review.findings.len(), "finding");
            format!("reviewed {paths} at {blob} for {}: {findings}", review.gate)
        }
        Body::Outcome(outcome) => {
            let headline = format!("finding {} {}", outcome.finding.short(), variant_name(outcome.step));
            with_detail(headline, outcome.command.as_deref().or(outcome.reason.as_deref()))
        }
        Body::Link(link) => {
            let work = format!(
                "{} and {}",
                counted(link.runs.len(), "run"),
                counted(link.findings.len(), "finding")
            );
            format!("linked {work} to {}", record.subject().short())
        }
        Body::Redact(redact) => format!("redacted {}", redact.record.short()),
    }
}

fn passed_or_failed(passed: bool) -> &'static str {
    if passed { "passed" } else { "failed" }
}

fn with_detail(headline: String, detail: Option<&str>) -> String {
    match detail {
        Some(detail) => format!("{headline}: {detail}"),
        None => headline,
    }
}

pub(super) fn render_records(page: &mut Page, records: &[Record]) {
    for record in records {
        let signed = if record.signatures().next().is_some() { ", with a signature" } else { "" };
        page.put(WARN, record.id.short());
        page.put(DIM, format!(" {} ", when(&record.at)));
        page.put(PLAIN, describe(record));
        page.line(DIM, format!("  ({}{signed})", record.by));
    }
}

impl Render for LogReport {
    const PAGED: bool = true;

    fn render(&self, page: &mut Page) {
        render_records(page, &self.records);
        if self.records.is_empty() {
            page.line(PLAIN, "There are no records about that.");
        }
    }
}

impl Render for SyncReport {
    fn render(&self, page: &mut Page) {
        let fetched = if self.fetched { "new records" } else { "nothing new" };
        let published = match self.published {
            Some(count) => format!("; published {}", counted(count, "record")),
            None => String::new(),
        };
        page.line(PLAIN, format!("Fetched {fetched} from {}{published}.", self.remote));
    }
}

impl Render for RedactReport {
    fn render(&self, page: &mut Page) {
        let id = self.redacted.short();
        let message =
            format!("Redacted {id}. If it held a secret, change that too: a copy may have been made.");
        page.line(PLAIN, message);
        if !self.published {
            page.next_step("once the remote can be reached: git anchors sync");
        }
    }
}
