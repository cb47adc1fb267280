//! Reports for a person: what happened, how far to trust it, and what to do next.

mod check;
mod judge;
mod ledger;
mod map;
mod review;
mod rewritten;
mod run;

pub(super) use self::check::gate_line;
pub use self::ledger::describe;
use super::page::{BAD, DIM, GOOD, HINT, PLAIN, Page, WARN};
use crate::model::report::{Health, PlainReport, SetupReport};

/// A report that can be written as text.
pub trait Render {
    /// Whether it can be long enough for a pager.
    const PAGED: bool = false;

    fn render(&self, page: &mut Page);
}

impl Render for PlainReport {
    fn render(&self, page: &mut Page) {
        page.0.clone_from(&self.text);
    }
}

impl Render for SetupReport {
    fn render(&self, page: &mut Page) {
        for step in &self.steps {
            match step.state {
                Health::Ok => page.put(GOOD, "✓ "),
                Health::Warning => page.put(WARN, "! "),
                Health::Problem => page.put(BAD, "✗ "),
            };
            page.paragraph("", PLAIN, &step.text);
            if let Some(fix) = &step.fix {
                page.paragraph("    ", HINT, fix);
            }
        }
        if let Some(next) = &self.next {
            page.next_step(next);
        }
    }
}

/// A record's time to the minute, in UTC.
pub fn when(timestamp: &str) -> String {
    timestamp.get(.."YYYY-MM-DDTHH:MM".len()).unwrap_or(timestamp).replace('T', " ")
}

/// Says how many items of a list were left out, if any.
fn more(page: &mut Page, lead: &str, total: usize, shown: usize) {
    if total > shown {
        page.line(DIM, format!("{lead}… and {} more", total - shown));
    }
}

/// The width of a column for `items`. It is capped, so that one long item does not widen every line.
fn widest<T: std::fmt::Display>(items: impl IntoIterator<Item = T>) -> usize {
    const MAX_WIDTH: usize = 48;

    let widths = items.into_iter().map(|item| item.to_string().chars().count());
    widths.max().unwrap_or(0).min(MAX_WIDTH)
}
