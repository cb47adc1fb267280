//! Reports as HTML. `maud` escapes all text, and the only script is our own.

mod code;
mod document;
mod file;
mod findings;
mod map;
mod report;
mod requests;
mod reviews;
mod runs;
mod site;

use maud::{Markup, html};

pub use self::document::{Frame, OtherWorktree, content_policy};
pub use self::file::{Comparison, FileView, file};
pub use self::findings::{Excerpt, ShownFinding, finding, findings};
pub use self::map::{found_files, map};
pub use self::report::{ChangedFile, changed_files, gate, report};
pub use self::requests::{request_key, requests};
pub use self::reviews::{ExportedDiff, review_diffs, reviews};
pub use self::runs::{ShownRun, run, run_list};
pub use self::site::{Link, Site, View, worktree_key};
use super::text::when;
use crate::model::refusal::Refusal;

pub fn problem(refusal: &Refusal) -> Markup {
    html! {
        article.problem role="alert" {
            p.bad.text { (refusal.message) }
            @for suggestion in &refusal.suggestions { p { (suggestion) } }
        }
    }
}

/// Which commit an export is of, and when it was made.
pub fn origin(branch: Option<&str>, commit: Option<&str>, has_edits: bool, at: &str) -> Markup {
    html! {
        p.origin {
            @if let Some(branch) = branch { "Branch " code { (branch) } } @else { "No branch" }
            @if let Some(commit) = commit { ", commit " code { (commit) } }
            @if has_edits { " with uncommitted changes" }
            ". Exported " (time(at)) "."
        }
    }
}

pub fn section(view: View, content: &Markup) -> Markup {
    html! { section id=(view.title()) { h1 { (view.title()) } (content) } }
}

/// Links to the pages before and after `page`, which counts from 1.
pub fn pager(link: &Link, page: usize, pages: usize) -> Markup {
    html! {
        @if pages > 1 {
            p.pager {
                @if page > 1 && link.is_served() { a rel="prev" href=(link.clone().with("page", page - 1)) { "Previous" } }
                span.dim { "Page " (page) " of " (pages) }
                @if page < pages && link.is_served() { a rel="next" href=(link.clone().with("page", page + 1)) { "Next" } }
            }
        }
    }
}

fn badge(tone: &str, text: impl std::fmt::Display) -> Markup {
    html! { span class={ "badge " (tone) } { (text) } }
}

/// The script turns this into the reader's own time.
fn time(timestamp: &str) -> Markup {
    html! { time datetime=(timestamp) { (when(timestamp)) " UTC" } }
}
