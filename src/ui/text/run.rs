//! Runs and packets.

use anstyle::Style;

use super::{Render, check, more, rewritten, when, widest};
use crate::model::report::{CriterionReport, Packet, RunList, RunReport, RunSummary, State};
use crate::model::run::Status;
use crate::model::text::{self, variant_name};
use crate::ui::page::{BAD, BOLD, DIM, GOOD, HINT, PLAIN, Page, WARN};

const SHOWN_CLOSED: usize = 10;
const SHOWN_CLAIMS: usize = 5;
const NOTE_INDENT: &str = "      ";

fn render_criteria(page: &mut Page, criteria: &[CriterionReport]) {
    let id_width = widest(criteria.iter().map(|criterion| &criterion.id));
    let status_width = widest(criteria.iter().map(|criterion| variant_name(criterion.status)));
    let layer_width = widest(criteria.iter().map(|criterion| criterion.layer));

    for criterion in criteria {
        let (style, mark) = status_mark(criterion.status);
        let status = variant_name(criterion.status);
        page.put(style, format!("{mark} {:id_width$}  {status:status_width$}  ", criterion.id));
        page.put(DIM, format!("{:layer_width$}  ", criterion.layer));
        page.line(PLAIN, text::one_line(&criterion.text));

        for note in criterion_notes(criterion) {
            page.paragraph(NOTE_INDENT, DIM, &note);
        }
        if let Some(advice) = &criterion.advice {
            page.paragraph(NOTE_INDENT, HINT, advice);
        }
    }
}

fn status_mark(status: Status) -> (Style, &'static str) {
    match status {
        Status::Done => (GOOD, "✓"),
        Status::Open => (PLAIN, "○"),
        Status::Stale => (WARN, "~"),
        Status::Failed => (BAD, "✗"),
        Status::Superseded | Status::Rejected => (DIM, "-"),
    }
}

/// What is listed below a criterion: its command, the reason for its status, and its fields.
fn criterion_notes(criterion: &CriterionReport) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(command) = &criterion.run
        && *command != criterion.text
    {
        notes.push(format!("$ {command}"));
    }

    if let Some(name) = &criterion.test
        && criterion.text != format!("test: {name}")
    {
        notes.push(format!("test: {name}"));
    }

    if criterion.status == Status::Done
        && let Some(evidence) = &criterion.evidence
    {
        let proven = format!("proven by {} on {}", evidence.who, when(&evidence.at));
        match &evidence.verdict {
            Some(verdict) => notes.push(format!("{proven}: {verdict}")),
            None => notes.push(proven),
        }
        if let Some(how) = evidence.grounded.as_ref().and_then(|grounded| grounded.before) {
            notes.push(format!("it {how} on the code that the run started from"));
        }
    }
    if criterion.status == Status::Failed
        && let Some(failure) = criterion.failures.last()
    {
        notes.push(format!("failed by {} on {}: {}", failure.who, when(&failure.at), failure.verdict));
    }
    if !criterion.stale.is_empty() {
        notes.push(format!("changed since: {}", text::list(&criterion.stale, 5)));
    }
    if let Some(amendment) = &criterion.amended_by
        && let Some(reason) = &criterion.reason
    {
        notes.push(match &criterion.superseded_by {
            Some(successor) => format!("dropped by {amendment} in favour of {successor}: {reason}"),
            None => format!("dropped by {amendment}: {reason}"),
        });
    }

    for (name, value) in &criterion.fields {
        notes.push(format!("{name}: {value}"));
    }
    notes
}

impl Render for RunReport {
    fn render(&self, page: &mut Page) {
        for found in &self.rewritten {
            rewritten::notice(page, &found.gate, &found.rewritten);
            page.end();
        }
        let unproven: Vec<_> =
            self.attempts.iter().filter(|attempt| attempt.decision.state != State::Passed).cloned().collect();
        if !unproven.is_empty() {
            check::gates(page, &unproven);
            page.end();
        }

        page.put(BOLD, &self.slug);
        page.put(PLAIN, format!("  {}", run_state(self)));
        page.line(DIM, format!("  held by {}", self.holder));
        page.paragraph("", PLAIN, &self.goal);
        page.end();

        render_criteria(page, &self.criteria);
        let hidden_claims = self.trail.len().saturating_sub(SHOWN_CLAIMS);
        for entry in &self.trail[hidden_claims..] {
            page.paragraph(&format!("claim, {}: ", when(&entry.at)), DIM, &entry.claim);
        }

        if let Some(next) = unproven.iter().find_map(|attempt| attempt.decision.next.as_ref()) {
            page.line(PLAIN, next);
        } else if let Some(next) = &self.next {
            page.next_step(next);
        }
    }
}

fn run_state(run: &RunReport) -> String {
    let Some(closed) = &run.closed else { return "open".to_owned() };
    match &closed.reason {
        Some(reason) => format!("abandoned: {reason}"),
        None => format!("closed on {}", when(&closed.at)),
    }
}

impl Render for RunList {
    const PAGED: bool = true;

    fn render(&self, page: &mut Page) {
        let (closed, open): (Vec<&RunSummary>, Vec<&RunSummary>) = self.0.iter().partition(|run| run.closed);
        let hidden = closed.len().saturating_sub(SHOWN_CLOSED);
        if hidden > 0 {
            page.line(DIM, format!("… {hidden} earlier closed runs; --json lists them"));
        }

        let shown = [&closed[hidden..], &open].concat();
        let slug_width = widest(shown.iter().map(|run| &run.slug));
        for run in shown {
            render_summary(page, run, slug_width);
        }

        let current = open.iter().find(|run| run.current);
        match current.or(open.first()) {
            Some(run) => page.next_step(format!("git anchors status {}", run.slug)),
            None => {
                page.line(PLAIN, "No run is open. Start one: git anchors anchor SLUG --goal TEXT --run CMD");
            }
        }
    }
}

fn render_summary(page: &mut Page, run: &RunSummary, slug_width: usize) {
    let marker = if run.current { "*" } else { " " };
    let (style, state) = if run.abandoned {
        (BAD, "abandoned")
    } else if run.closed {
        (GOOD, "closed")
    } else {
        (WARN, "open")
    };
    let total = run.done + run.open + run.stale + run.failed;

    page.put(BOLD, format!("{marker} {:slug_width$}  ", run.slug));
    page.put(style, format!("{state:9}  "));
    page.put(PLAIN, format!("{}/{total} done  ", run.done));
    for (count, what) in [(run.failed, "failed"), (run.stale, "stale"), (run.dropped, "dropped")] {
        if count > 0 {
            page.put(WARN, format!("{count} {what}  "));
        }
    }
    page.line(DIM, text::shorten(&text::one_line(&run.goal), 70));
}

impl Render for Packet {
    fn render(&self, page: &mut Page) {
        page.put(BOLD, &self.slug);
        page.line(DIM, format!("  snapshot {}, rigor {}", self.snapshot.short(), variant_name(self.rigor)));
        page.paragraph("", PLAIN, &self.goal);
        page.end();

        render_criteria(page, &self.criteria);
        page.end();

        if self.changed_count > 0 {
            page.line(PLAIN, format!("Changed: {}", text::list(&self.changed, self.changed.len())));
            more(page, "    ", self.changed_count, self.changed.len());
        }
        if let Some(command) = &self.diff {
            page.line(PLAIN, format!("To read the change: {command}"));
        }

        let setup = &self.setup.setup;
        if let Some(before) = &setup.before {
            page.paragraph("", PLAIN, before.text());
        }
        if let Some(validator) = &setup.validator
            && let Some(instructions) = &validator.instructions
        {
            page.paragraph("", PLAIN, instructions);
        }
        if let Some(after) = &setup.after {
            page.paragraph("", PLAIN, after.text());
        }
        for instruction in &self.instructions {
            page.paragraph("", PLAIN, instruction);
        }
    }
}
