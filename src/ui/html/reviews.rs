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

/// For an exported file, which has no view of each target.
pub fn review_diffs(site: &Site, diffs: &[(&DueTarget, String)]) -> Markup {
    html! {
        @for (target, diff) in diffs {
            article {
                details id=(site.link_to_file(&target.path).id()) {
                    summary { span.path { (target.path) } " " (size(target)) }
                    (code::unified_diff(site, diff))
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
