//! A check's report in the forms that CI services read.

use std::fmt::Write as _;
use std::io::Write as _;

use anyhow::{Context, Result};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::page::visible;
use crate::model::report::{CheckReport, Decision, GateReport, Rewritten, RewrittenGate, State};
use crate::model::text;
use crate::system;
use crate::system::variable;

/// GitHub shows ten warnings for a step.
const ANNOTATED_TEST_FILES: usize = 5;

/// The report as `JUnit` XML, with one test case for each gate.
pub fn junit(report: &CheckReport) -> Result<String> {
    let mut suite = TestSuite::new("git anchors verify");
    suite.add_test_cases(report.gates.iter().map(test_case));

    let mut junit = quick_junit::Report::new("git anchors");
    junit.add_test_suite(suite);
    Ok(junit.to_string()?)
}

fn test_case(gate: &GateReport) -> TestCase {
    let mut status = match gate.decision.state {
        State::Passed => TestCaseStatus::success(),
        _ if !gate.blocks => TestCaseStatus::skipped(),
        State::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        _ => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    status.set_message(headline(&gate.decision));
    status.set_description(explanation(&gate.decision));

    let mut case = TestCase::new(&gate.name, status);
    case.set_classname(gate.layer.to_string());
    case
}

/// On GitHub Actions, writes annotations and the step's summary. Elsewhere it does nothing.
pub fn tell_github(report: &CheckReport) -> Result<()> {
    if variable("GITHUB_ACTIONS").is_none() {
        return Ok(());
    }
    // The runner reads commands from stderr too, and stdout may be an envelope.
    std::io::stderr().write_all(annotations(report).as_bytes())?;
    if let Some(path) = variable("GITHUB_STEP_SUMMARY") {
        append_to_file(&path, &step_summary(report)).with_context(|| format!("cannot write {path}"))?;
    }
    Ok(())
}

fn append_to_file(path: &str, text: &str) -> std::io::Result<()> {
    let mut file = std::fs::File::options().append(true).create(true).open(path)?;
    file.write_all(text.as_bytes())
}

/// GitHub's workflow commands for each gate that neither passed nor was skipped.
fn annotations(report: &CheckReport) -> String {
    let mut lines = String::new();
    for RewrittenGate { gate, rewritten } in &RewrittenGate::among(&report.gates) {
        let title = escape_property(&format!("{gate}: {}", rewritten.headline()));
        let message = escape_message(&rewritten_lines(rewritten).join("\n"));
        for file in rewritten.files.iter().take(ANNOTATED_TEST_FILES) {
            let _ = writeln!(
                lines,
                "::warning title={title},file={}::{message}",
                escape_property(&file.to_string())
            );
        }
    }
    for GateReport { name, layer, decision, blocks, .. } in &report.gates {
        if matches!(decision.state, State::Passed | State::Skipped) {
            continue;
        }

        let level = if *blocks { "error" } else { "warning" };
        let title = escape_property(&format!("{name} ({layer})"));
        let message = escape_message(&headline(decision));
        let _ = writeln!(lines, "::{level} title={title}::{message}");

        for detail in decision.details.iter().take(10) {
            let file = escape_property(&detail.path.to_string());
            let line = detail.line.unwrap_or(1);
            let message = escape_message(&detail.text);
            let _ = writeln!(lines, "::{level} title={title},file={file},line={line}::{message}");
        }
    }
    lines
}

/// The failing tests or else the end of the output, with secrets masked; the files; and the reason.
fn rewritten_lines(rewritten: &Rewritten) -> Vec<String> {
    let failures =
        rewritten.failures.iter().take(10).map(|failure| format!("{}: {}", failure.test, failure.message));
    let found: Vec<String> = failures.chain([rewritten.output.clone()]).collect();
    let masked = text::mask(&found.join("\n"), system::variables());
    let mut lines: Vec<String> =
        masked.lines().filter(|line| !line.trim().is_empty()).map(str::to_owned).collect();
    lines.push(format!("Changed: {}", text::list(&rewritten.files, 10)));
    lines.extend(rewritten.explanation.iter().map(|reason| format!("Test-Change: {reason}")));
    lines
}

fn escape_message(text: &str) -> String {
    visible(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")).into_owned()
}

fn escape_property(text: &str) -> String {
    escape_message(text).replace(':', "%3A").replace(',', "%2C")
}

/// A Markdown table of the gates.
fn step_summary(report: &CheckReport) -> String {
    let mut table = String::from("### git anchors\n\n");
    for RewrittenGate { gate, rewritten } in &RewrittenGate::among(&report.gates) {
        let _ = writeln!(table, "**{}**\n", escape_cell(&format!("{gate}: {}", rewritten.headline())));
        for line in rewritten_lines(rewritten) {
            let _ = writeln!(table, "- {}", escape_cell(&line));
        }
        table.push('\n');
    }
    table += "| gate | layer | state | |\n|---|---|---|---|\n";
    for GateReport { name, layer, decision, .. } in &report.gates {
        let name = escape_cell(name);
        let state = text::variant_name(decision.state);
        let summary = match &decision.signed_by {
            Some(signer) => escape_cell(&format!("{} signed by {signer}", decision.summary)),
            None => escape_cell(&decision.summary),
        };
        let _ = writeln!(table, "| {name} | {layer} | {state} | {summary} |");
    }

    if report.to_review > 0 {
        let _ = writeln!(table, "\n🔍 {} target(s) to review", report.to_review);
    }
    table + "\n"
}

/// Writes punctuation as character references, so that Markdown gives it no meaning.
fn escape_cell(text: &str) -> String {
    let mut cell = String::new();
    for c in text::one_line(text).chars() {
        if c.is_ascii_punctuation() {
            let _ = write!(cell, "&#{};", u32::from(c));
        } else {
            cell.push(c);
        }
    }
    cell
}

fn headline(decision: &Decision) -> String {
    format!("{}: {}", text::variant_name(decision.state), decision.summary)
}

/// The details of a decision, and the end of its command's output.
fn explanation(decision: &Decision) -> String {
    let mut explanation = String::new();
    if let Some(rewritten) = &decision.rewritten {
        let _ = writeln!(explanation, "{}\n{}", rewritten.headline(), rewritten_lines(rewritten).join("\n"));
    }
    for detail in decision.details.iter().take(100) {
        let _ = writeln!(explanation, "{detail}");
    }

    // An artifact may be read by more people than the log, so secrets are masked.
    let output = text::mask(&decision.output, system::variables());
    explanation + text::tail(&output, 200)
}
