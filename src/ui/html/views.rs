//! Assents, runs, reviews and findings.

use maud::{Markup, html};

use super::{Site, View, badge, diff};
use crate::assent::Request;
use crate::model::finding::{Finding, FindingState};
use crate::model::path::RepoPath;
use crate::model::policy::Transport;
use crate::model::report::{CriterionReport, DiffReport, DueTarget, RunReport};
use crate::model::run::Status;
use crate::model::text::{counted, shell_word, shorten, word};
use crate::ui::text::when;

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
        }
    }
}

pub fn runs(runs: &[RunReport], total: usize) -> Markup {
    html! {
        @if runs.is_empty() { p.empty { "No run has been anchored." } }
        @for run in runs {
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
        (more(total - runs.len(), "git anchors status"))
    }
}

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
            td.narrow { (badge(tone, word(criterion.status))) }
            td {
                (criterion.text)
                @if let Some(reason) = &criterion.reason { div.dim { "Dropped: " (reason) } }
                @for failure in &criterion.failures {
                    div.dim { "Failed by " (failure.who) ": " (failure.verdict) }
                }
                @if let Some(evidence) = &criterion.evidence {
                    details {
                        summary { "Evidence from " (evidence.who) ", " (when(&evidence.at)) }
                        @if let Some(seen) = &evidence.grounded {
                            pre { "$ " (seen.command) "\n" (seen.output.as_deref().unwrap_or_default()) }
                        }
                        @if let Some(verdict) = &evidence.verdict { pre { (verdict) } }
                    }
                }
            }
            td.narrow.dim { (criterion.layer) }
        }
    }
}

/// `diffs` belong to the first targets.
pub fn reviews(targets: &[DueTarget], diffs: &[DiffReport]) -> Markup {
    html! {
        @if targets.is_empty() { p.empty { "Nothing is to review." } }
        @for (at, (target, change)) in targets.iter().zip(diffs).enumerate() {
            @if at == 0 || targets[at - 1].gate != target.gate {
                h2 { (target.ask) " " span.dim { (target.gate) } }
            }
            article {
                details open[at == 0] {
                    summary {
                        strong { (target.path) } " " (badge("warn", counted(target.changed_lines, "line"))) " "
                        span.dim {
                            @if let Some(last) = &target.last { "since " (last.by) ", " (when(&last.at)) }
                            @else { "never reviewed" }
                        }
                    }
                    (diff(&shorten(&change.diff, 100_000)))
                    @let path = target.path.as_argument_from(&RepoPath::default()).as_shell_word();
                    code { "git anchors review " (path) " --gate " (shell_word(&target.gate)) }
                }
            }
        }
        (more(targets.len() - diffs.len(), "git anchors review --pending"))
    }
}

pub fn findings(findings: &[Finding]) -> Markup {
    let (open, ended): (Vec<&Finding>, Vec<&Finding>) =
        findings.iter().partition(|finding| finding.state == FindingState::Open);
    html! {
        @if open.is_empty() { p.empty { "No finding is open." } }
        @for finding in open.iter().chain(ended.iter().rev().take(100)) {
            article {
                @let tone = if finding.state == FindingState::Open { "bad" } else { "good" };
                h2 { (finding.title) " " (badge(tone, word(finding.state))) }
                p.dim {
                    code { (finding.id) } " · " (finding.path) " · " (finding.gate) " · "
                    (finding.by) ", " (when(&finding.at))
                    @if finding.layer.is_some() { " · an opinion" }
                }
                @if !finding.detail.is_empty() { p.text { (finding.detail) } }
                @for step in &finding.steps {
                    p {
                        (word(step.step)) ": " (step.text())
                    }
                }
            }
        }
    }
}
