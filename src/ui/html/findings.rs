//! Findings, each with its code.

use maud::{Markup, html};

use super::{Site, View, badge, code, time};
use crate::git::DiffRow;
use crate::model::finding::{Finding, FindingState};
use crate::model::text::variant_name;

pub struct ShownFinding {
    pub finding: Finding,
    /// Where its line is in the file as it is now, if it is still there.
    pub line_now: Option<usize>,
    pub excerpt: Option<Excerpt>,
}

/// Some lines of a finding's file.
pub struct Excerpt {
    pub first_line: usize,
    pub lines: Vec<String>,
    /// What the reader must know of the version that they are from.
    pub remark: Option<&'static str>,
}

pub fn findings(site: &Site, findings: &[ShownFinding], has_open: bool) -> Markup {
    html! {
        @if !has_open { p.empty { "No finding is open." } }
        @for shown in findings { (finding(site, shown)) }
    }
}

pub fn finding(site: &Site, shown: &ShownFinding) -> Markup {
    let finding = &shown.finding;
    let link = site.link(View::Finding).with("id", &finding.id);
    let is_open = finding.state == FindingState::Open;
    html! {
        article.finding id=(link.id()) {
            h2 { a href=(link) { (finding.title) } " " (badge(if is_open { "bad" } else { "good" }, variant_name(finding.state))) }
            p.dim {
                (site.file(&finding.path, shown.line_now)) " · " (site.gate(&finding.gate)) " · " (finding.by) ", " (time(&finding.at))
                @if finding.layer.is_some() { " · an opinion" }
            }
            @if !finding.detail.is_empty() { p.text { (site.linked(&finding.detail)) } }
            @if let Some(excerpt) = &shown.excerpt { (lines(excerpt, finding.line)) }
            @for step in &finding.steps { p.text { (variant_name(step.step)) ": " (step.text()) } }
            @if let Some(by) = &finding.ended_by { p.dim { "Ended by " (by) "." } }
            @if is_open && site.is_served() {
                form.reasoned.answer method="post" action=(link) {
                    input name="reason" required aria-label="Reason for dismissing" placeholder="Why is this no problem?";
                    button { "Dismiss" }
                }
                p.dim { "To resolve it with a test: " code { "git anchors resolve " (finding.id) " --run CMD" } }
            }
        }
    }
}

fn lines(excerpt: &Excerpt, marked: Option<usize>) -> Markup {
    let numbered = excerpt.lines.iter().zip(excerpt.first_line..);
    let rows: Vec<DiffRow> = numbered
        .map(|(text, line)| DiffRow { old: Some(line), new: Some(line), text: text.as_bytes() })
        .collect();
    // The style marks the row that stands before this.
    let mark = |line: usize| (Some(line) == marked).then(|| html! { span.mark {} });
    html! {
        div.code.plain { (code::rows(&rows, false, &mark)) }
        @if let Some(remark) = excerpt.remark { p.dim { (remark) } }
    }
}
