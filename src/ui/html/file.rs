//! One file: its change, its findings, and the form that records a review.

use maud::{Markup, html};

use super::{Link, ShownFinding, Site, View, badge, code, finding, map, time};
use crate::git::DiffRow;
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::record::Record;
use crate::model::report::FileQuestion;
use crate::model::text::counted;
use crate::ui::text::describe;

/// How many unchanged lines stay in sight on each side of a change.
const CONTEXT: usize = 4;
/// Fewer unchanged lines than this are not worth folding.
const MIN_FOLDED: usize = 6;

/// What a file is compared with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    LastReview,
    Base,
}

pub struct FileView<'a> {
    pub path: &'a RepoPath,
    /// `None` if the branch has deleted it.
    pub blob: Option<Oid>,
    /// Its lines, or why they are not shown.
    pub rows: Result<Vec<DiffRow<'a>>, String>,
    pub comparison: Comparison,
    /// Whether it can be compared with its last review.
    pub has_last_review: bool,
    pub questions: &'a [FileQuestion],
    /// The one that a review would answer.
    pub question: Option<&'a FileQuestion>,
    /// The open ones.
    pub findings: Vec<ShownFinding>,
    pub history: Vec<Record>,
}

pub fn file(site: &Site, view: &FileView) -> Markup {
    let mut link = site.link_to_file(view.path);
    let mut onward = site.link(View::Next).with("path", view.path);
    if let Some(question) = view.question {
        link = link.with("gate", &question.gate);
        onward = onward.with("gate", &question.gate);
    }
    html! {
        h1.path { (map::breadcrumbs(site, view.path)) @if view.blob.is_none() { " " (badge("bad", "deleted")) } }
        @for question in view.questions { (question_line(site, view, question)) }
        @for shown in view.findings.iter().filter(|shown| shown.line_now.is_none() || view.rows.is_err()) { (finding(site, shown)) }
        @match &view.rows {
            Ok(rows) => { (tabs(view, rows, &link)) (lines(site, view, rows)) }
            Err(reason) => p.empty { (reason) },
        }
        @if !view.history.is_empty() { (history(site, &view.history)) }
        form #review.bar method="post" action=(link) {
            @if let (Some(_), Some(blob), Ok(_)) = (view.question, view.blob, &view.rows) {
                input type="hidden" name="blob" value=(blob);
                textarea name="finding" rows="1" aria-label="A finding about the whole file" placeholder="A finding about the whole file" {}
                button.main data-key="r" { "Mark reviewed" }
            }
            a.button data-key="p" href=(onward.clone().with("back", "yes")) { "Previous" }
            a.button data-key="n" href=(onward) { "Next" }
            p.keys.dim {
                kbd { "j" } kbd { "k" } " line " kbd { "]" } kbd { "[" } " change " kbd { "w" } " whole file "
                @if view.question.is_some() && view.rows.is_ok() { kbd { "c" } " finding on this line " kbd { "r" } " record and go on " }
                kbd { "n" } kbd { "p" } " next, previous file"
            }
        }
    }
}

fn question_line(site: &Site, view: &FileView, question: &FileQuestion) -> Markup {
    let is_chosen = view.question.is_some_and(|chosen| chosen.gate == question.gate);
    html! {
        p.question {
            @if is_chosen { strong { (question.ask) } } @else { a href=(site.link_to_file(view.path).with("gate", &question.gate)) { (question.ask) } }
            " " @if question.is_due { (badge("warn", "to review")) } @else { (badge("good", "reviewed")) } " "
            span.dim {
                (site.gate(&question.gate))
                @if let Some(last) = &question.last { " · last reviewed by " (last.by) ", " (time(&last.at)) } @else if question.is_due { " · never reviewed" }
            }
        }
    }
}

fn tabs(view: &FileView, rows: &[DiffRow], link: &Link) -> Markup {
    let added = rows.iter().filter(|row| row.old.is_none()).count();
    let removed = rows.iter().filter(|row| row.new.is_none()).count();
    let tab = |comparison: Comparison, since: &str, label: &str| {
        html! { a href=(link.clone().with("since", since)) aria-current=[(view.comparison == comparison).then_some("page")] { (label) } }
    };
    html! {
        nav.tabs aria-label="Compared with" {
            @if view.has_last_review { (tab(Comparison::LastReview, "review", "Since the last review")) }
            (tab(Comparison::Base, "base", "On this branch"))
            span.dim { @if added + removed == 0 { "no line changed" } @else { span.good { "+" (added) } " " span.bad { "−" (removed) } } }
            button #unfold type="button" data-key="w" hidden { "Whole file" }
        }
    }
}

/// Unchanged stretches are folded, unless the review is to cover them.
fn lines(site: &Site, view: &FileView, rows: &[DiffRow]) -> Markup {
    let at = |line: usize| view.findings.iter().filter(move |shown| shown.line_now == Some(line));
    let below =
        |line: usize| at(line).next().map(|_| html! { @for shown in at(line) { (finding(site, shown)) } });

    let is_change = |row: &DiffRow| row.old.is_none() || row.new.is_none();
    let shows_all = (view.question.is_some_and(|question| question.is_due) && !view.has_last_review)
        || !rows.iter().any(is_change);
    let mut in_sight = vec![shows_all; rows.len()];
    for (index, row) in rows.iter().enumerate() {
        if is_change(row) || row.new.is_some_and(|line| at(line).next().is_some()) {
            in_sight[index.saturating_sub(CONTEXT)..rows.len().min(index + CONTEXT + 1)].fill(true);
        }
    }

    // Short stretches stay in sight, so that the groups of rows are few and large.
    for stretch in in_sight.chunk_by_mut(|a, b| a == b).filter(|stretch| stretch.len() < MIN_FOLDED) {
        stretch.fill(true);
    }
    let mut rest = rows;
    let stretches = in_sight
        .chunk_by(|a, b| a == b)
        .map(|stretch| (stretch[0], rest.split_off(..stretch.len()).unwrap_or_default()));
    html! {
        div #lines.code {
            @for (is_in_sight, stretch) in stretches {
                @if is_in_sight {
                    (code::rows(stretch, true, &below))
                } @else {
                    details { summary.gap { (counted(stretch.len(), "unchanged line")) } (code::rows(stretch, true, &below)) }
                }
            }
        }
    }
}

fn history(site: &Site, records: &[Record]) -> Markup {
    html! {
        article {
            details {
                summary { "History: " (counted(records.len(), "record")) }
                ul.list {
                    @for record in records.iter().rev() {
                        li { (site.linked(&describe(record))) div.dim { (record.by) ", " (time(&record.at)) } }
                    }
                }
            }
        }
    }
}
