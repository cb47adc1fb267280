//! The files that are to review.

use maud::{Markup, html};

use super::{Link, Site, badge, code, pager, time};
use crate::model::report::{DueTarget, PendingReport};
use crate::model::text::counted;

/// `link` is the address of this list, without its page.
pub fn reviews(site: &Site, report: &PendingReport, link: &Link) -> Markup {
    let groups = report.targets.chunk_by(|a, b| a.gate == b.gate && a.on_branch == b.on_branch);
    html! {
        @if let Some(first) = report.targets.first() {
            div.row {
                p { (counted(report.total, "file")) " to review, " (report.total_on_branch) " of them changed on this branch." }
                @if site.is_served() { a.button.main href=(link_to(site, first)) { "Start" } }
            }
        } @else {
            p.empty { "Nothing is to review." }
        }
        @for targets in groups {
            article {
                h2 { (targets[0].ask) }
                p.dim {
                    (site.gate(&targets[0].gate)) " · "
                    @if targets[0].on_branch { "changed on this branch" } @else { "from before this branch" }
                }
                ul.list { @for target in targets { li.row { a.path href=(link_to(site, target)) { (target.path) } (size(target)) } } }
            }
        }
        (pager(link, report.page, report.pages))
    }
}

/// The start of a target's diff.
pub struct ExportedDiff<'a> {
    pub target: &'a DueTarget,
    pub diff: String,
    /// How many lines follow.
    pub left_out: usize,
}

/// For an exported file, which has no view of each target.
pub fn review_diffs(site: &Site, diffs: &[ExportedDiff]) -> Markup {
    html! {
        @for ExportedDiff { target, diff, left_out } in diffs {
            article {
                details id=(site.link_to_file(&target.path).id()) {
                    summary { span.path { (target.path) } " " (size(target)) }
                    (code::unified_diff(site, diff))
                    @if *left_out > 0 { p.warn { "This export leaves out the other " (left_out) " lines of the diff." } }
                }
            }
        }
    }
}

fn link_to(site: &Site, target: &DueTarget) -> Link {
    site.link_to_file(&target.path).with("gate", &target.gate)
}

fn size(target: &DueTarget) -> Markup {
    html! {
        span {
            span.dim { @if let Some(last) = &target.last { "since " (time(&last.at)) } @else { "never reviewed" } }
            " " (badge("warn", counted(target.changed_lines, "line")))
        }
    }
}
