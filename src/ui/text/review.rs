//! What is to review, and findings.

use super::{Render, when, widest};
use crate::model::finding::{Finding, FindingState};
use crate::model::report::{
    DiffReport, DueTarget, FindingReport, FindingsReport, PendingReport, ReviewedReport,
};
use crate::model::text::{self, counted, shell_word};
use crate::ui::page::{BAD, BOLD, DIM, GOOD, PLAIN, Page, WARN};

impl Render for PendingReport {
    const PAGED: bool = true;

    fn render(&self, page: &mut Page) {
        let Some(first) = self.targets.first() else {
            page.line(PLAIN, "Nothing is to review.");
            return;
        };
        for targets in self.targets.chunk_by(|a, b| a.gate == b.gate && a.on_branch == b.on_branch) {
            render_gate_targets(page, self, targets);
        }
        if self.pages > 1 {
            let hint = "see another with --page N, narrow it with a path or --since, or list all with --all";
            page.line(DIM, format!("Page {} of {}; {hint}", self.page, self.pages));
        }

        let path = first.path.as_argument_from(&self.folder).as_shell_word();
        let command = format!("git anchors review {path} --gate {}", shell_word(&first.gate));
        page.line(
            PLAIN,
            format!(
                "🔍 {} target(s) to review, {} of them changed on this branch",
                self.total, self.total_on_branch
            ),
        );
        page.next_step(format!("{command} --diff"));
        page.put(BOLD, "Then: ").line(PLAIN, format!("{command} --by human:NAME"));
    }
}

/// One gate's question, and the `targets` that are due under it. There is at least one.
fn render_gate_targets(page: &mut Page, report: &PendingReport, targets: &[DueTarget]) {
    let DueTarget { gate, ask, on_branch, .. } = &targets[0];
    page.put(BOLD, gate)
        .line(DIM, if *on_branch { "  changed on this branch" } else { "  from before this branch" });
    page.line(PLAIN, format!("  {ask}"));

    let width = widest(targets.iter().map(|target| target.path.as_argument_from(&report.folder)));
    for target in targets {
        page.put(WARN, format!("  {:>11}  ", counted(target.changed_lines, "line")));
        page.put(PLAIN, format!("{:width$}  ", target.path.as_argument_from(&report.folder)));
        match &target.last {
            Some(last) => page.line(DIM, format!("since {} on {}", last.by, when(&last.at))),
            None => page.line(DIM, "never reviewed"),
        }
    }
    page.end();
}

impl Render for DiffReport {
    const PAGED: bool = true;

    fn render(&self, page: &mut Page) {
        page.diff(&self.diff);
        if self.diff.is_empty() {
            page.line(PLAIN, "Nothing has changed since the last review.");
        }
    }
}

fn render_headline(page: &mut Page, finding: &Finding) {
    let style = if finding.state == FindingState::Open { BAD } else { GOOD };
    page.put(WARN, &finding.id)
        .put(style, format!(" {} ", text::variant_name(finding.state)))
        .line(BOLD, &finding.title);
}

impl Render for ReviewedReport {
    fn render(&self, page: &mut Page) {
        let paths: Vec<_> = self.reviewed.iter().map(|target| &target.path).collect();
        if paths.is_empty() {
            page.line(PLAIN, "Nothing was recorded.");
        } else {
            page.line(PLAIN, format!("Reviewed {}.", text::list(&paths, 5)));
        }

        for finding in &self.findings {
            render_headline(page, finding);
        }
        if let Some(first) = self.findings.first() {
            suggest_resolve_or_dismiss(page, first);
        }
    }
}

fn suggest_resolve_or_dismiss(page: &mut Page, finding: &Finding) {
    page.next_step(format!(
        "git anchors resolve {0} --run TEST, or git anchors dismiss {0} --reason TEXT",
        finding.id
    ));
}

impl Render for FindingsReport {
    const PAGED: bool = true;

    fn render(&self, page: &mut Page) {
        for finding in &self.findings {
            render_headline(page, finding);
            let opinion = if finding.layer.is_some() { ", as an opinion" } else { "" };
            let Finding { gate, by, .. } = finding;
            let path = finding.place();
            page.line(DIM, format!("    {path}  {gate}  by {by} on {}{opinion}", when(&finding.at)));
            page.quote(&finding.detail);
            for step in &finding.steps {
                page.paragraph(&format!("    {}: ", text::variant_name(step.step)), PLAIN, step.text());
            }
        }

        match self.findings.iter().find(|finding| finding.state == FindingState::Open) {
            Some(open) => suggest_resolve_or_dismiss(page, open),
            None => page.line(PLAIN, "No finding is open."),
        }
    }
}

impl Render for FindingReport {
    fn render(&self, page: &mut Page) {
        render_headline(page, &self.finding);
        page.quote(text::tail(&self.output, 40));
        page.paragraph("    ", PLAIN, &self.summary);
        if let Some(next) = &self.next {
            page.line(PLAIN, next);
        }
    }
}
