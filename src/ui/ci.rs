//! A check's report in the forms that CI services read.

use std::fmt::Write as _;
use std::io::Write as _;

use anyhow::{Context, Result};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::branch::markdown;
use super::shared_text::clean;
use crate::model::report::{
    BranchReport, CheckReport, Decision, GateReport, Rewritten, RewrittenGate, State,
};
use crate::model::text;
use crate::system::variable;

/// GitHub shows this many errors for a step, and as many warnings.
const SHOWN_ANNOTATIONS: usize = 10;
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
    status.set_message(clean(&headline(&gate.decision)));
    status.set_description(clean(&explanation(&gate.decision)));

    let mut case = TestCase::new(clean(&gate.name), status);
    case.set_classname(gate.layer.to_string());
    case
}

/// On GitHub Actions, writes annotations and the step's summary. Elsewhere it does nothing.
pub fn tell_github(report: &CheckReport, summary: impl FnOnce() -> Result<BranchReport>) -> Result<()> {
    if variable("GITHUB_ACTIONS").is_none() {
        return Ok(());
    }
    // The runner reads commands from stderr too, and stdout may be an envelope.
    std::io::stderr().write_all(annotations(report).as_bytes())?;
    if let Some(path) = variable("GITHUB_STEP_SUMMARY") {
        append_to_file(&path, &format!("{}\n", markdown(&summary()?)))
            .with_context(|| format!("cannot write {path}"))?;
    }
    Ok(())
}

fn append_to_file(path: &str, text: &str) -> std::io::Result<()> {
    let mut file = std::fs::File::options().append(true).create(true).open(path)?;
    file.write_all(text.as_bytes())
}

/// GitHub's workflow commands. It shows only the first few of each level, so every gate's own line comes first.
fn annotations(report: &CheckReport) -> String {
    let mut gates: Vec<&GateReport> = report.gates.iter().collect();
    gates.retain(|gate| !matches!(gate.decision.state, State::Passed | State::Skipped));
    let (blocking, others): (Vec<&GateReport>, Vec<&GateReport>) = gates.iter().partition(|gate| gate.blocks);

    let mut lines = String::new();
    // If not all fit, the last line names the rest.
    let fitting = if blocking.len() > SHOWN_ANNOTATIONS { SHOWN_ANNOTATIONS - 1 } else { blocking.len() };
    let (own_line, rest) = blocking.split_at(fitting);
    lines.extend(own_line.iter().map(|gate| gate_annotation(gate)));
    if !rest.is_empty() {
        let names: Vec<&str> = rest.iter().map(|gate| gate.name.as_str()).collect();
        lines += &annotation("error", &format!("{} more gates", rest.len()), "", &names.join(", "));
    }

    let rewritten = RewrittenGate::among(&report.gates);
    for index in 0..ANNOTATED_TEST_FILES {
        for RewrittenGate { gate, rewritten } in &rewritten {
            let Some(file) = rewritten.files.get(index) else { continue };
            let title = format!("{gate}: {}", rewritten.headline());
            let place = format!(",file={}", escape_property(&file.to_string()));
            lines += &annotation("warning", &title, &place, &rewritten_lines(rewritten).join("\n"));
        }
        if index == 0 {
            lines.extend(
                report.warnings.iter().map(|warning| annotation("warning", "git anchors", "", warning)),
            );
            lines.extend(others.iter().map(|gate| gate_annotation(gate)));
        }
    }

    for gate in gates {
        for detail in gate.decision.details.iter().take(SHOWN_ANNOTATIONS) {
            let place = format!(
                ",file={},line={}",
                escape_property(&detail.path.to_string()),
                detail.line.unwrap_or(1)
            );
            lines += &annotation(level(gate), &title(gate), &place, &detail.text);
        }
    }
    lines
}

fn gate_annotation(gate: &GateReport) -> String {
    let lines: Vec<String> =
        [headline(&gate.decision)].into_iter().chain(gate.decision.next.clone()).collect();
    annotation(level(gate), &title(gate), "", &lines.join("\n"))
}

fn level(gate: &GateReport) -> &'static str {
    if gate.blocks { "error" } else { "warning" }
}

fn title(gate: &GateReport) -> String {
    format!("{} ({})", gate.name, gate.layer)
}

/// `place` is further properties, already escaped.
fn annotation(level: &str, title: &str, place: &str, message: &str) -> String {
    format!("::{level} title={}{place}::{}\n", escape_property(title), escape_message(message))
}

/// The failing tests or else the end of the output; the files; and the reason.
fn rewritten_lines(rewritten: &Rewritten) -> Vec<String> {
    let failures =
        rewritten.failures.iter().take(10).map(|failure| format!("{}: {}", failure.test, failure.message));
    let found: Vec<String> = failures.chain([rewritten.output.clone()]).collect();
    let mut lines: Vec<String> =
        clean(&found.join("\n")).lines().filter(|line| !line.trim().is_empty()).map(str::to_owned).collect();
    lines.push(format!("Changed: {}", text::list(&rewritten.files, 10)));
    lines.extend(rewritten.explanation.iter().map(|reason| format!("Test-Change: {reason}")));
    lines
}

fn escape_message(text: &str) -> String {
    clean(text).replace('%', "%25").replace('\n', "%0A")
}

fn escape_property(text: &str) -> String {
    escape_message(text).replace(':', "%3A").replace(',', "%2C")
}

fn headline(decision: &Decision) -> String {
    let on_base = if decision.fails_on_base { ", and it fails on the base too" } else { "" };
    format!("{}: {}{on_base}", text::variant_name(decision.state), decision.summary)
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

    // It is masked before it is cut, since half of a key no longer looks like one.
    explanation + text::tail(&clean(&decision.output), 200)
}
