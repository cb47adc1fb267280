//! Assents, runs, reviews and findings.

use maud::{Markup, html};

use super::{Site, View, badge, diff};
use crate::assent::Request;
use crate::model::finding::{Finding, FindingState};
use crate::model::path::RepoPath;
use crate::model::policy::Transport;
use crate::model::report::{CriterionReport, DiffReport, DueTarget, RunReport};
use crate::model::run::Status;
use crate::model::text::{counted, shell_word, shorten, variant_name};
use crate::ui::text::when;

const SHOWN_DIFF_BYTES: usize = 100_000;
const SHOWN_ENDED_FINDINGS: usize = 100;

pub fn assents(site: &Site, requests: &[Request]) -> Markup {
    html! {
        @if requests.is_empty() {
            p.empty { "Nothing waits for an answer. New requests appear here by themselves." }
        }
        @for request in requests {
            article {
                h2 { (request.question.title) }
                p { (request.question.clause) }
                (diff(&request.question.shown))
                @if request.transport == Transport::Cli {
                    p.dim { "This is answered on a terminal: " code { "git anchors assent" } }
                } @else {
                    (answer_forms(site, request))
                }
            }
        }
    }
}

fn answer_forms(site: &Site, request: &Request) -> Markup {
    html! {
        div.answer {
            form method="post" action=(site.link(View::Assents, None)) {
                input type="hidden" name="id" value=(request.id());
                button.yes name="answer" value="yes" { "Yes, allow it" }
            }
            form.no method="post" action=(site.link(View::Assents, None)) {
                input type="hidden" name="id" value=(request.id());
                input name="reason" required aria-label="Reason for refusing"
                    placeholder="Why not? The asker sees this.";
                button name="answer" value="no" { "No, refuse" }
            }
        }
    }
}

/// `total` also counts the runs that are not shown.
pub fn runs(runs: &[RunReport], total: usize) -> Markup {
    html! {
        @if runs.is_empty() { p.empty { "No run has been anchored." } }
        @for run in runs { (run_article(run)) }
        (more(total - runs.len(), "git anchors status"))
    }
}

fn run_article(run: &RunReport) -> Markup {
    html! {
        article {
            h2 {
                (run.slug) " "
                @match &run.closed {
                    None => (badge("warn", "open")),
                    Some(closed) if closed.abandoned => (badge("bad", "abandoned")),
                    Some(_) => (badge("good", "closed")),
                }
            }
            p { (run.goal) " " span.dim { "Held by " (run.holder) "." } }
            @if let Some(reason) = run.closed.as_ref().and_then(|closed| closed.reason.as_ref()) {
                p.bad { (reason) }
            }
            table { @for criterion in &run.criteria { (criterion_row(criterion)) } }
            @for entry in &run.trail { p.dim { "Claim, " (when(&entry.at)) ": " (entry.claim) } }
            @if let Some(next) = &run.next { p { "Next: " code { (next) } } }
        }
    }
}

/// Says how many items were left out, if any, and which command lists them.
fn more(count: usize, command: &str) -> Markup {
    html! { @if count > 0 { p.dim { "And " (count) " more; " code { (command) } " lists them." } } }
}

fn criterion_row(criterion: &CriterionReport) -> Markup {
    let tone = match criterion.status {
        Status::Done => "good",
        Status::Failed => "bad",
        Status::Stale => "warn",
        Status::Open | Status::Superseded | Status::Rejected => "",
    };
    html! {
        tr {
            th.narrow scope="row" { (criterion.id) }
            td.narrow { (badge(tone, variant_name(criterion.status))) }
            td {
                (criterion.text)
                @if let Some(reason) = &criterion.reason { div.dim { "Dropped: " (reason) } }
                @for failure in &criterion.failures {
                    div.dim { "Failed by " (failure.who) ": " (failure.verdict) }
                }
                @if let Some(evidence) = &criterion.evidence {
                    details {
                        summary { "Evidence from " (evidence.who) ", " (when(&evidence.at)) }
                        @if let Some(grounded) = &evidence.grounded {
                            @let output = grounded.output.as_deref().unwrap_or_default();
                            pre { "$ " (grounded.command) "\n" (output) }
                        }
                        @if let Some(verdict) = &evidence.verdict { pre { (verdict) } }
                    }
                }
            }
            td.narrow.dim { (criterion.layer) }
        }
    }
}

/// Shows the first targets, one for each of `diffs`, and counts the rest.
pub fn reviews(targets: &[DueTarget], diffs: &[DiffReport]) -> Markup {
    html! {
        @if targets.is_empty() { p.empty { "Nothing is to review." } }
        @for (index, (target, change)) in targets.iter().zip(diffs).enumerate() {
            @if index == 0 || targets[index - 1].gate != target.gate {
                h2 { (target.ask) " " span.dim { (target.gate) } }
            }
            article {
                details open[index == 0] {
                    summary {
                        strong { (target.path) } " " (badge("warn", counted(target.changed_lines, "line"))) " "
                        span.dim {
                            @if let Some(last) = &target.last { "since " (last.by) ", " (when(&last.at)) }
                            @else { "never reviewed" }
                        }
                    }
                    (diff(&shorten(&change.diff, SHOWN_DIFF_BYTES)))
                    @let path = target.path.as_argument_from(&RepoPath::default()).as_shell_word();
                    code { "git anchors review " (path) " --gate " (shell_word(&target.gate)) }
                }
            }
        }
        (more(targets.len() - diffs.len(), "git anchors review --pending"))
    }
}

/// Shows every open finding, then the latest of the others.
pub fn findings(findings: &[Finding]) -> Markup {
    let (open, ended): (Vec<&Finding>, Vec<&Finding>) =
        findings.iter().partition(|finding| finding.state == FindingState::Open);
    html! {
        @if open.is_empty() { p.empty { "No finding is open." } }
        @for finding in open.iter().chain(ended.iter().rev().take(SHOWN_ENDED_FINDINGS)) {
            article {
                @let tone = if finding.state == FindingState::Open { "bad" } else { "good" };
                h2 { (finding.title) " " (badge(tone, variant_name(finding.state))) }
                p.dim {
                    code { (finding.id) } " · " (finding.path) " · " (finding.gate) " · "
                    (finding.by) ", " (when(&finding.at))
                    @if finding.layer.is_some() { " · an opinion" }
                }
                @if !finding.detail.is_empty() { p.text { (finding.detail) } }
                @for step in &finding.steps {
                    p {
                        (variant_name(step.step)) ": " (step.text())
                    }
                }
            }
        }
    }
}
