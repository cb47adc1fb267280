//! Reports for a person: what happened, how far to trust it, and what to do next.

mod check;
mod judge;
mod ledger;
mod map;
mod review;
mod run;

pub use self::ledger::describe;
use super::page::{BAD, DIM, GOOD, HINT, PLAIN, Page, WARN};
use crate::model::report::{Health, PlainReport, SetupReport};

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
            step.fix.iter().for_each(|fix| page.paragraph("    ", HINT, fix));
        }
        self.next.iter().for_each(|next| page.next_step(next));
    }
}

/// A record's time to the minute, in UTC.
pub fn when(at: &str) -> String {
    at.get(..16).unwrap_or(at).replace('T', " ")
}

fn more(page: &mut Page, lead: &str, total: usize, shown: usize) {
    if total > shown {
        page.line(DIM, format!("{lead}… and {} more", total - shown));
    }
}

fn widest<T: std::fmt::Display>(items: impl IntoIterator<Item = T>) -> usize {
    items.into_iter().map(|item| item.to_string().chars().count()).max().unwrap_or(0).min(48)
}
