//! Records, and their travels.

use super::{Render, when};
use crate::model::record::{Body, Record};
use crate::model::report::{LogReport, RedactReport, SyncReport};
use crate::model::text::{self, counted, word};
use crate::ui::page::{DIM, PLAIN, Page, WARN};

/// A record in one line.
pub fn describe(record: &Record) -> String {
    let outcome = |passed: bool| if passed { "passed" } else { "failed" };
    let because =
        |reason: &Option<String>| reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    let paths = text::list(record.body.paths(), 3);
    let said = match &record.body {
        Body::Anchor(anchor) => format!("anchored {}: {}", anchor.slug, anchor.goal),
        Body::Claim(claim) => format!("claimed: {}", claim.note),
        Body::Amend(amend) => format!("amended: {}", amend.reason),
        Body::Evidence(it) => format!(
            "evidence ({}) {}{}",
            it.layer,
            outcome(it.passed),
            because(&it.grounded.as_ref().map(|it| it.command.clone()).or(it.verdict.clone()))
        ),
        Body::Fail(fail) => format!("failed a criterion: {}", fail.verdict),
        Body::Set(set) => format!("set {} to {}", set.field, set.value),
        Body::Close(close) => format!(
            "{} the run{}",
            if close.reason.is_some() { "abandoned" } else { "closed" },
            because(&close.reason)
        ),
        Body::Result(result) => {
            format!("{} (letter) {} on {}", result.gate, outcome(result.passed), result.commit.short())
        }
        Body::Verdict(it) => format!(
            "{} (judgment, an opinion) {} on {paths}{}",
            it.gate,
            outcome(it.passed),
            because(&it.reason)
        ),
        Body::Spend(spend) => {
            format!("spent {} input and {} output tokens", spend.input_tokens, spend.output_tokens)
        }
        Body::Assent(it) => format!(
            "{} (assent, {}) {}{}",
            it.gate,
            word(it.on),
            if it.yes { "allowed" } else { "refused" },
            because(&it.reason)
        ),
        Body::Review(review) => format!(
            "reviewed {paths} at {} for {}: {}",
            record.subject().short(),
            review.gate,
            counted(review.findings.len(), "finding")
        ),
        Body::Outcome(it) => format!(
            "finding {} {}{}",
            it.finding.short(),
            word(it.step),
            because(&it.command.clone().or(it.reason.clone()))
        ),
        Body::Redact(redact) => format!("redacted {}", redact.record.short()),
    };
    text::shorten(&text::one_line(&said), 300)
}

pub(super) fn records(page: &mut Page, records: &[Record]) {
    for record in records {
        let signed = if record.signatures().next().is_some() { ", with a signature" } else { "" };
        page.put(WARN, record.id.short())
            .put(DIM, format!(" {} ", when(&record.at)))
            .put(PLAIN, describe(record));
        page.line(DIM, format!("  ({}{signed})", record.by));
    }
}

impl Render for LogReport {
    const PAGED: bool = true;

    fn render(&self, page: &mut Page) {
        records(page, &self.records);
        if self.records.is_empty() {
            page.line(PLAIN, "There are no records about that.");
        }
    }
}

impl Render for SyncReport {
    fn render(&self, page: &mut Page) {
        let published = self
            .published
            .map(|count| format!("; published {}", counted(count, "record")))
            .unwrap_or_default();
        page.line(
            PLAIN,
            format!(
                "Fetched {} from {}{published}.",
                if self.fetched { "new records" } else { "nothing new" },
                self.remote
            ),
        );
    }
}

impl Render for RedactReport {
    fn render(&self, page: &mut Page) {
        page.line(
            PLAIN,
            format!(
                "Redacted {}. If it held a secret, change that too: a copy may have been made.",
                self.redacted.short()
            ),
        );
        page.next_step("git anchors sync");
    }
}
