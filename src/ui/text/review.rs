//! What is to review, and findings.

use super::{Render, when, widest};
use crate::model::finding::{Finding, FindingState};
use crate::model::report::{DiffReport, FindingReport, FindingsReport, PendingReport, ReviewedReport};
use crate::model::text::{self, counted, shell_word};
use crate::ui::page::{BAD, BOLD, DIM, GOOD, PLAIN, Page, WARN};

const SHOWN_PER_QUESTION: usize = 20;

impl Render for PendingReport {
    const PAGED: bool = true;

    fn render(&self, page: &mut Page) {
        let Some(first) = self.targets.first() else { return page.line(PLAIN, "Nothing is to review.") };
        for group in self.targets.chunk_by(|a, b| a.gate == b.gate) {
            page.put(BOLD, &group[0].gate).line(DIM, format!("  {} to review", group.len()));
            page.line(PLAIN, format!("  {}", group[0].ask));
            let shown =
                &group[..if self.show_all { group.len() } else { group.len().min(SHOWN_PER_QUESTION) }];
            let width = widest(shown.iter().map(|target| target.path.as_argument_from(&self.folder)));
            for target in shown {
                let last =
                    target.last.as_ref().map(|last| format!("since {} on {}", last.by, when(&last.at)));
                page.put(WARN, format!("  {:>11}  ", counted(target.changed_lines, "line")))
                    .put(PLAIN, format!("{:width$}  ", target.path.as_argument_from(&self.folder)));
                page.line(DIM, last.as_deref().unwrap_or("never reviewed"));
            }
            if shown.len() < group.len() {
                page.line(
                    DIM,
                    format!(
                        "  … and {} more; narrow it with a path or --since, or list them with --all",
                        group.len() - shown.len()
                    ),
                );
            }
            page.end();
        }
        let command = format!(
            "git anchors review {} --gate {}",
            first.path.as_argument_from(&self.folder).as_shell_word(),
            shell_word(&first.gate)
        );
        page.line(PLAIN, format!("🔍 {} target(s) to review", self.targets.len()));
        page.next_step(format!("{command} --diff"));
        page.put(BOLD, "Then: ").line(PLAIN, format!("{command} --by human:NAME"));
    }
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

fn headline(page: &mut Page, finding: &Finding) {
    let style = if finding.state == FindingState::Open { BAD } else { GOOD };
    page.put(WARN, &finding.id)
        .put(style, format!(" {} ", text::word(finding.state)))
        .line(BOLD, &finding.title);
}

impl Render for ReviewedReport {
    fn render(&self, page: &mut Page) {
        let paths: Vec<_> = self.reviewed.iter().map(|target| &target.path).collect();
        page.line(
            PLAIN,
            if paths.is_empty() {
                "Nothing was recorded.".to_owned()
            } else {
                format!("Reviewed {}.", text::list(&paths, 5))
            },
        );
        self.findings.iter().for_each(|finding| headline(page, finding));
        self.findings.iter().take(1).for_each(|finding| ways_out(page, finding));
    }
}

fn ways_out(page: &mut Page, finding: &Finding) {
    page.next_step(format!(
        "git anchors resolve {0} --run TEST, or git anchors dismiss {0} --reason TEXT",
        finding.id
    ));
}

impl Render for FindingsReport {
    const PAGED: bool = true;

    fn render(&self, page: &mut Page) {
        for finding in &self.findings {
            headline(page, finding);
            let opinion = if finding.layer.is_some() { ", as an opinion" } else { "" };
            page.line(
                DIM,
                format!(
                    "    {}  {}  by {} on {}{opinion}",
                    finding.path,
                    finding.gate,
                    finding.by,
                    when(&finding.at)
                ),
            );
            page.quote(&finding.detail);
            for step in &finding.steps {
                page.paragraph(&format!("    {}: ", text::word(step.step)), PLAIN, step.text());
            }
        }
        match self.findings.iter().find(|finding| finding.state == FindingState::Open) {
            Some(open) => ways_out(page, open),
            None => page.line(PLAIN, "No finding is open."),
        }
    }
}

impl Render for FindingReport {
    fn render(&self, page: &mut Page) {
        headline(page, &self.finding);
        page.quote(text::tail(&self.output, 40));
        page.paragraph("    ", PLAIN, &self.summary);
        self.next.iter().for_each(|next| page.line(PLAIN, next));
    }
}
