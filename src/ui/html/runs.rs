//! The list of runs, and one run in full.

use maud::{Markup, html};

use super::{Site, View, badge, time};
use crate::model::report::{CriterionReport, RunReport, RunSummary};
use crate::model::run::Status;
use crate::model::text::variant_name;

const SHOWN_PATHS: usize = 20;

pub struct ShownRun {
    pub report: RunReport,
    /// What each criterion's command printed last, where this clone has that.
    pub outputs: Vec<Option<String>>,
}

pub fn run_list(site: &Site, runs: &[RunSummary]) -> Markup {
    html! {
        @if runs.is_empty() {
            p.empty { "No run has been anchored." }
        } @else {
            article { ul.list { @for run in runs { li { (summary(site, run)) } } } }
        }
    }
}

fn summary(site: &Site, run: &RunSummary) -> Markup {
    let counts = [
        (run.failed, "bad", "failed"),
        (run.stale, "warn", "stale"),
        (run.open, "", "unproven"),
        (run.done, "", "done"),
        (run.dropped, "warn", "dropped"),
    ];
    html! {
        div.row {
            span { a.name href=(site.link(View::Run).with("name", run.id)) { (run.slug) } " " (state(run.closed, run.abandoned)) }
            span { @for (count, tone, word) in counts { @if count > 0 { (badge(tone, format!("{count} {word}"))) " " } } }
        }
        (run.goal) " " span.dim { (time(&run.at)) }
    }
}

fn state(is_closed: bool, is_abandoned: bool) -> Markup {
    match (is_closed, is_abandoned) {
        (_, true) => badge("bad", "abandoned"),
        (true, _) => badge("good", "closed"),
        _ => badge("warn", "open"),
    }
}

pub fn run(site: &Site, shown: &ShownRun) -> Markup {
    let run = &shown.report;
    let closed = run.closed.as_ref();
    html! {
        article id=(site.link(View::Run).with("name", &run.slug).id()) {
            h2 { (run.slug) " " (state(closed.is_some(), closed.is_some_and(|closed| closed.abandoned))) }
            p.text { (site.linked(&run.goal)) }
            p.dim { "Held by " (run.holder) "." @if let Some(closed) = closed { " Closed by " (closed.by) ", " (time(&closed.at)) "." } }
            @if let Some(reason) = closed.and_then(|closed| closed.reason.as_ref()) { p.bad.text { (reason) } }
            @if let Some(plan) = &run.plan { h3 { "Plan" } p.text { (site.linked(plan)) } }
            h3 { "Criteria" }
            ul.list {
                @for (criterion, output) in run.criteria.iter().zip(&shown.outputs) { li { (criterion_item(site, criterion, output.as_deref())) } }
            }
            @if !run.trail.is_empty() { h3 { "Claims, which prove nothing" } }
            @for entry in &run.trail { p.text { (site.linked(&entry.claim)) " " span.dim { (entry.by) ", " (time(&entry.at)) } } }
            @if let Some(next) = &run.next { p.dim { "Next: " code { (next) } } }
        }
    }
}

fn criterion_item(site: &Site, criterion: &CriterionReport, output: Option<&str>) -> Markup {
    let tone = match criterion.status {
        Status::Done => "good",
        Status::Failed => "bad",
        Status::Stale => "warn",
        Status::Open | Status::Superseded | Status::Rejected => "",
    };
    let grounded = criterion.evidence.as_ref().and_then(|evidence| evidence.grounded.as_ref());
    let output = output.or(grounded.and_then(|grounded| grounded.output.as_deref()));
    html! {
        div.row {
            span { b { (criterion.id) } " " (site.linked(&criterion.text)) }
            span { span.dim { (criterion.layer) } " " (badge(tone, variant_name(criterion.status))) }
        }
        @if let Some(command) = criterion.run.as_ref().filter(|command| **command != criterion.text) { p.detail { code { "$ " (site.linked(command)) } } }
        @if let Some(test) = &criterion.test { p.detail { "Test: " code { (test) } } }
        @if let Some(reason) = &criterion.reason { p.detail { "Dropped: " (reason) } }
        @if criterion.status == Status::Stale { (why_stale(site, criterion)) }
        @for failure in &criterion.failures { p.detail.text { "Failed by " (failure.who) ", " (time(&failure.at)) ": " (site.linked(&failure.verdict)) } }
        @if let Some(evidence) = &criterion.evidence {
            p.detail.text {
                "Proven by " (evidence.who) ", " (time(&evidence.at))
                @if let Some(verdict) = &evidence.verdict { ": " (site.linked(verdict)) }
                @if let Some(how) = grounded.and_then(|grounded| grounded.before) { "; it " (how) " before the work" }
            }
        }
        @match output {
            Some(output) if output.trim().is_empty() => p.detail { "It printed nothing." },
            Some(output) => details.detail open[criterion.status == Status::Failed] { summary { "Output" } pre.output tabindex="0" { (site.linked(output)) } },
            None if grounded.is_some() => p.detail { "Its output is not in this clone." },
            None => {}
        }
    }
}

fn why_stale(site: &Site, criterion: &CriterionReport) -> Markup {
    html! {
        p.detail {
            @if criterion.stale.is_empty() { "It was proven on other content, which this clone does not have." } @else { "Changed since it was proven: " }
            @for (index, path) in criterion.stale.iter().take(SHOWN_PATHS).enumerate() { @if index > 0 { ", " } (site.file(path, None)) }
            @if criterion.stale.len() > SHOWN_PATHS { " and " (criterion.stale.len() - SHOWN_PATHS) " more" }
            @if let Some(advice) = &criterion.advice { "; " (advice) }
        }
    }
}
