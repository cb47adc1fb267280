//! Runs and packets.

use super::{Render, check, when, widest};
use crate::model::policy::Instructions;
use crate::model::report::{CriterionReport, Packet, RunList, RunReport, RunSummary, State};
use crate::model::run::Status;
use crate::model::text::{self, word};
use crate::ui::page::{BAD, BOLD, DIM, GOOD, HINT, PLAIN, Page, WARN};

const SHOWN_CLOSED: usize = 10;

fn criteria(page: &mut Page, criteria: &[CriterionReport]) {
    let (ids, statuses, layers) = (
        widest(criteria.iter().map(|it| &it.id)),
        widest(criteria.iter().map(|it| word(it.status))),
        widest(criteria.iter().map(|it| it.layer)),
    );
    for criterion in criteria {
        let (style, mark) = match criterion.status {
            Status::Done => (GOOD, "✓"),
            Status::Open => (PLAIN, "○"),
            Status::Stale => (WARN, "~"),
            Status::Failed => (BAD, "✗"),
            Status::Superseded | Status::Rejected => (DIM, "-"),
        };
        page.put(style, format!("{mark} {:ids$}  {:statuses$}  ", criterion.id, word(criterion.status)))
            .put(DIM, format!("{:layers$}  ", criterion.layer));
        page.line(PLAIN, text::one_line(&criterion.text));
        let proof = criterion.evidence.as_ref().filter(|_| criterion.status == Status::Done);
        let failure = criterion.failures.last().filter(|_| criterion.status == Status::Failed);
        let successor =
            criterion.superseded_by.as_ref().map(|id| format!(" in favour of {id}")).unwrap_or_default();
        let notes = [
            criterion.run.as_ref().filter(|run| **run != criterion.text).map(|run| format!("$ {run}")),
            proof.map(|it| {
                format!(
                    "proven by {} on {}{}",
                    it.who,
                    when(&it.at),
                    it.verdict.as_ref().map(|said| format!(": {said}")).unwrap_or_default()
                )
            }),
            failure.map(|it| format!("failed by {} on {}: {}", it.who, when(&it.at), it.verdict)),
            (!criterion.stale.is_empty())
                .then(|| format!("changed since: {}", text::list(&criterion.stale, 5))),
            criterion
                .amended_by
                .as_ref()
                .zip(criterion.reason.as_ref())
                .map(|(amendment, reason)| format!("dropped by {amendment}{successor}: {reason}")),
        ];
        let fields = criterion.fields.iter().map(|(name, value)| format!("{name}: {value}"));
        notes.into_iter().flatten().chain(fields).for_each(|note| page.paragraph("      ", DIM, &note));
        criterion.advice.iter().for_each(|advice| page.paragraph("      ", HINT, advice));
    }
}

impl Render for RunReport {
    fn render(&self, page: &mut Page) {
        let unproven: Vec<_> =
            self.attempts.iter().filter(|attempt| attempt.decision.state != State::Passed).cloned().collect();
        if !unproven.is_empty() {
            check::gates(page, &unproven);
            page.end();
        }
        let state = match &self.closed {
            None => "open".to_owned(),
            Some(closed) => closed
                .reason
                .as_ref()
                .map_or(format!("closed on {}", when(&closed.at)), |reason| format!("abandoned: {reason}")),
        };
        page.put(BOLD, &self.slug)
            .put(PLAIN, format!("  {state}"))
            .line(DIM, format!("  held by {}", self.holder));
        page.paragraph("", PLAIN, &self.goal);
        page.end();
        criteria(page, &self.criteria);
        for entry in &self.trail[self.trail.len().saturating_sub(5)..] {
            page.paragraph(&format!("claim, {}: ", when(&entry.at)), DIM, &entry.claim);
        }
        match unproven.iter().find_map(|attempt| attempt.decision.next.as_ref()) {
            Some(next) => page.line(PLAIN, next),
            None => self.next.iter().for_each(|next| page.next_step(next)),
        }
    }
}

impl Render for RunList {
    const PAGED: bool = true;

    fn render(&self, page: &mut Page) {
        let (closed, open): (Vec<&RunSummary>, Vec<&RunSummary>) = self.0.iter().partition(|run| run.closed);
        let earlier = closed.len().saturating_sub(SHOWN_CLOSED);
        if earlier > 0 {
            page.line(DIM, format!("… {earlier} earlier closed runs; --json lists them"));
        }
        let shown = || closed[earlier..].iter().chain(&open);
        let width = widest(shown().map(|run| &run.slug));
        for run in shown() {
            let (style, state) = if run.abandoned {
                (BAD, "abandoned")
            } else if run.closed {
                (GOOD, "closed")
            } else {
                (WARN, "open")
            };
            page.put(BOLD, format!("{} {:width$}  ", if run.current { "*" } else { " " }, run.slug))
                .put(style, format!("{state:9}  "));
            page.put(PLAIN, format!("{}/{} done  ", run.done, run.done + run.open + run.stale + run.failed))
                .line(DIM, text::shorten(&text::one_line(&run.goal), 70));
        }
        match open.iter().rev().max_by_key(|run| run.current) {
            Some(run) => page.next_step(format!("git anchors status {}", run.slug)),
            None => page.line(
                PLAIN,
                "No run is open. Start one: git anchors anchor SLUG --goal TEXT --criterion TEXT",
            ),
        }
    }
}

impl Render for Packet {
    fn render(&self, page: &mut Page) {
        page.put(BOLD, &self.slug)
            .line(DIM, format!("  snapshot {}, rigor {}", self.snapshot.short(), word(self.rigor)));
        page.paragraph("", PLAIN, &self.goal);
        page.end();
        criteria(page, &self.criteria);
        page.end();
        let setup = &self.setup.setup;
        let own = setup.validator.as_ref().and_then(|validator| validator.instructions.as_deref());
        let own = [
            setup.before.as_ref().map(Instructions::text),
            own,
            setup.after.as_ref().map(Instructions::text),
        ];
        own.into_iter()
            .flatten()
            .chain(self.instructions.iter().map(String::as_str))
            .for_each(|line| page.paragraph("", PLAIN, line));
    }
}
