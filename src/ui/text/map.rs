//! The map: a tree with totals for each folder, or one target's stamps.

use super::Render;
use super::check::mark;
use super::ledger::render_records;
use crate::model::record::Record;
use crate::model::report::{MapReport, MapTarget, Stamp, Totals, folder_entries};
use crate::model::text::{counted, variant_name};
use crate::ui::page::{BAD, BOLD, DIM, GOOD, PLAIN, Page, WARN};

/// The tree is opened as deep as fits in this many lines.
const MAX_LINES: usize = 200;
const MAX_LEVELS: usize = 32;

impl Render for MapReport {
    const PAGED: bool = true;

    fn render(&self, page: &mut Page) {
        match &self.history {
            Some(history) => render_file(page, self, history),
            None => render_folder(page, self),
        }
    }
}

fn render_file(page: &mut Page, report: &MapReport, history: &[Record]) {
    page.line(BOLD, &report.path);
    for stamp in report.targets.iter().flat_map(|target| &target.stamps) {
        render_stamp(page, stamp);
    }

    page.line(DIM, if history.is_empty() { "No records yet." } else { "History:" });
    render_records(page, history);
}

fn render_folder(page: &mut Page, report: &MapReport) {
    let title = if report.path.is_top() { "./".to_owned() } else { format!("{}/", report.path) };
    page.put(BOLD, title);
    put_totals(page, &report.targets);
    page.end();

    let depth = report.path.components().count();
    let levels = levels_that_fit(&report.targets, depth);
    render_tree(page, &report.targets, depth, levels, "");

    let has_hidden_targets =
        report.targets.iter().any(|target| target.path.components().count() > depth + levels);
    if has_hidden_targets {
        page.line(DIM, "Open a folder or a file with: git anchors map PATH");
    }
}

/// How many levels of the tree to show. The first is shown however long it is.
fn levels_that_fit(targets: &[MapTarget], depth: usize) -> usize {
    let mut levels = 1;
    while levels < MAX_LEVELS && count_lines(targets, depth, levels + 1) <= MAX_LINES {
        levels += 1;
    }
    levels
}

/// How many lines [`render_tree`] would write.
fn count_lines(targets: &[MapTarget], depth: usize, levels: usize) -> usize {
    let mut lines = 0;
    for entry in folder_entries(targets, depth) {
        lines += 1;
        if entry.is_folder && levels > 1 {
            lines += count_lines(entry.targets, depth + 1, levels - 1);
        }
    }
    lines
}

fn render_tree(page: &mut Page, targets: &[MapTarget], depth: usize, levels: usize, indent: &str) {
    let mut entries = folder_entries(targets, depth).peekable();
    while let Some(entry) = entries.next() {
        let is_last = entries.peek().is_none();
        let branch = if is_last { "└── " } else { "├── " };
        page.put(DIM, format!("{indent}{branch}"));

        if entry.is_folder {
            page.put(BOLD, format!("{}/", entry.name));
            put_totals(page, entry.targets);
            page.end();
            if levels > 1 {
                let trunk = if is_last { "    " } else { "│   " };
                render_tree(page, entry.targets, depth + 1, levels - 1, &format!("{indent}{trunk}"));
            }
        } else {
            let target = &entry.targets[0];
            page.put(PLAIN, entry.name);
            for stamp in &target.stamps {
                put_stamp(page, stamp);
            }
            put_open_findings(page, target.open_findings);
            page.end();
        }
    }
}

fn put_totals(page: &mut Page, targets: &[MapTarget]) {
    let totals = Totals::of(targets);
    page.put(DIM, format!("  {}", counted(totals.targets, "target")));
    for (count, style, words) in [
        (totals.reviewed, GOOD, "reviewed"),
        (totals.due, WARN, "to review"),
        (totals.judged_pass, GOOD, "judged pass"),
        (totals.judged_fail, BAD, "judged fail"),
    ] {
        if count > 0 {
            page.put(style, format!("  {count} {words}"));
        }
    }
    put_open_findings(page, totals.open_findings);
}

fn put_open_findings(page: &mut Page, count: usize) {
    if count > 0 {
        page.put(BAD, format!("  {}", counted(count, "open finding")));
    }
}

/// Adds a stamp to the current line.
fn put_stamp(page: &mut Page, stamp: &Stamp) {
    page.put(DIM, format!("  {}", stamp.gate));
    if let Some(verdict) = &stamp.verdict {
        let (style, _) = mark(verdict.state);
        page.put(style, format!(" opinion: {}", variant_name(verdict.state)));
    }
    if let Some(reviewed) = stamp.reviewed {
        if reviewed {
            page.put(GOOD, " reviewed");
        } else {
            page.put(WARN, " to review");
        }
    }
}

/// A stamp on a line of its own, with its layer and the judge's notes.
fn render_stamp(page: &mut Page, stamp: &Stamp) {
    put_stamp(page, stamp);
    if let Some(layer) = stamp.layer {
        page.put(DIM, format!(" ({layer})"));
    }
    page.end();

    if let Some(verdict) = &stamp.verdict {
        for note in &verdict.notes {
            page.paragraph("      ", PLAIN, note);
        }
    }
}
