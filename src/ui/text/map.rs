//! The map: a tree with totals for each folder, or one target's stamps.

use super::Render;
use super::check::mark;
use super::ledger::records;
use crate::model::report::{MapReport, MapTarget, Stamp, Totals, by_folder};
use crate::model::text::{counted, word};
use crate::ui::page::{BAD, BOLD, DIM, GOOD, PLAIN, Page, WARN};

/// The tree is opened as deep as fits in this many lines.
const MOST_LINES: usize = 200;

impl Render for MapReport {
    const PAGED: bool = true;

    fn render(&self, page: &mut Page) {
        if let Some(history) = &self.history {
            page.line(BOLD, &self.path);
            self.targets
                .iter()
                .flat_map(|target| &target.stamps)
                .for_each(|stamp| stamp_in_full(page, stamp));
            page.line(DIM, if history.is_empty() { "No records yet." } else { "History:" });
            return records(page, history);
        }
        let depth = self.path.components().count();
        let levels = (2..=32)
            .take_while(|levels| lines(&self.targets, depth, *levels) <= MOST_LINES)
            .last()
            .unwrap_or(1);
        page.put(BOLD, if self.path.is_top() { "./".to_owned() } else { format!("{}/", self.path) });
        totals(page, &self.targets);
        tree(page, &self.targets, depth, levels, "");
        if self.targets.iter().any(|target| target.path.components().count() > depth + levels) {
            page.line(DIM, "Open a folder or a file with: git anchors map PATH");
        }
    }
}

fn lines(targets: &[MapTarget], depth: usize, levels: usize) -> usize {
    by_folder(targets, depth)
        .map(|(_, is_folder, below)| {
            1 + if is_folder && levels > 1 { lines(below, depth + 1, levels - 1) } else { 0 }
        })
        .sum()
}

fn tree(page: &mut Page, targets: &[MapTarget], depth: usize, levels: usize, indent: &str) {
    let mut children = by_folder(targets, depth).peekable();
    while let Some((name, is_folder, below)) = children.next() {
        let (branch, trunk) =
            if children.peek().is_some() { ("├── ", "│   ") } else { ("└── ", "    ") };
        page.put(DIM, format!("{indent}{branch}"));
        if is_folder {
            totals(page.put(BOLD, format!("{name}/")), below);
            if levels > 1 {
                tree(page, below, depth + 1, levels - 1, &format!("{indent}{trunk}"));
            }
        } else {
            page.put(PLAIN, name);
            below[0].stamps.iter().for_each(|stamp| stamp_in_short(page, stamp));
            open_findings(page, below[0].open_findings);
        }
    }
}

fn totals(page: &mut Page, targets: &[MapTarget]) {
    let Totals { targets, reviewed, due, judged_pass, judged_fail, open_findings: open } =
        Totals::of(targets);
    page.put(DIM, format!("  {}", counted(targets, "target")));
    for (count, style, words) in [
        (reviewed, GOOD, "reviewed"),
        (due, WARN, "to review"),
        (judged_pass, GOOD, "judged pass"),
        (judged_fail, BAD, "judged fail"),
    ] {
        if count > 0 {
            page.put(style, format!("  {count} {words}"));
        }
    }
    open_findings(page, open);
}

fn open_findings(page: &mut Page, count: usize) {
    if count > 0 {
        page.put(BAD, format!("  {}", counted(count, "open finding")));
    }
    page.end();
}

fn stamp_in_short(page: &mut Page, stamp: &Stamp) {
    page.put(DIM, format!("  {}", stamp.gate));
    if let Some(verdict) = &stamp.verdict {
        page.put(mark(verdict.state).0, format!(" opinion: {}", word(verdict.state)));
    }
    if let Some(reviewed) = stamp.reviewed {
        page.put(if reviewed { GOOD } else { WARN }, if reviewed { " reviewed" } else { " to review" });
    }
}

fn stamp_in_full(page: &mut Page, stamp: &Stamp) {
    stamp_in_short(page, stamp);
    page.line(DIM, stamp.layer.map(|layer| format!(" ({layer})")).unwrap_or_default());
    stamp
        .verdict
        .iter()
        .flat_map(|verdict| &verdict.notes)
        .for_each(|note| page.paragraph("      ", PLAIN, note));
}
