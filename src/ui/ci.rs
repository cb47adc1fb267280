//! A check's report in the forms that CI services read.

use std::fmt::Write as _;
use std::io::Write as _;

use anyhow::{Context, Result};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use crate::model::report::{CheckReport, Decision, GateReport, State};
use crate::model::text;
use crate::system;
use crate::system::variable;

pub fn junit(report: &CheckReport) -> Result<String> {
    let case = |GateReport { name, layer, decision, blocks, .. }: &GateReport| {
        let mut status = match decision.state {
            State::Passed => TestCaseStatus::success(),
            _ if !blocks => TestCaseStatus::skipped(),
            State::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
            _ => TestCaseStatus::non_success(NonSuccessKind::Error),
        };
        status
            .set_message(format!("{}: {}", text::word(decision.state), decision.summary))
            .set_description(explanation(decision));
        let mut case = TestCase::new(name, status);
        case.set_classname(layer.to_string());
        case
    };
    let (mut suite, mut junit) =
        (TestSuite::new("git anchors verify"), quick_junit::Report::new("git anchors"));
    suite.add_test_cases(report.gates.iter().map(case));
    Ok(junit.add_test_suite(suite).to_string()?)
}

/// On GitHub Actions, writes annotations and the step's summary. Elsewhere it does nothing.
pub fn tell_github(report: &CheckReport) -> Result<()> {
    if variable("GITHUB_ACTIONS").is_none() {
        return Ok(());
    }
    // The runner reads commands from stderr too, and stdout may be an envelope.
    std::io::stderr().write_all(annotations(report).as_bytes())?;
    if let Some(path) = variable("GITHUB_STEP_SUMMARY") {
        let file = std::fs::File::options().append(true).create(true).open(&path);
        file.and_then(|mut file| file.write_all(summary(report).as_bytes()))
            .with_context(|| format!("cannot write {path}"))?;
    }
    Ok(())
}

fn annotations(report: &CheckReport) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let mut lines = String::new();
    for GateReport { name, layer, decision, blocks, .. } in &report.gates {
        if !matches!(decision.state, State::Passed | State::Skipped) {
            let start = format!(
                "::{} title={}",
                if *blocks { "error" } else { "warning" },
                property(&format!("{name} ({layer})"))
            );
            let _ = writeln!(
                lines,
                "{start}::{}",
                data(&format!("{}: {}", text::word(decision.state), decision.summary))
            );
            for detail in decision.details.iter().take(10) {
                let _ = writeln!(
                    lines,
                    "{start},file={},line={}::{}",
                    property(&detail.path.to_string()),
                    detail.line.unwrap_or(1),
                    data(&detail.text)
                );
            }
        }
    }
    lines
}

fn summary(report: &CheckReport) -> String {
    let cell = |text: &str| {
        text::one_line(text)
            .chars()
            .map(|c| if c.is_ascii_punctuation() { format!("&#{};", c as u32) } else { c.to_string() })
            .collect::<String>()
    };
    let mut table = String::from("### git anchors\n\n| gate | layer | state | |\n|---|---|---|---|\n");
    for GateReport { name, layer, decision, .. } in &report.gates {
        let signed =
            decision.signed_by.as_ref().map(|signer| format!(" signed by {signer}")).unwrap_or_default();
        let _ = writeln!(
            table,
            "| {} | {layer} | {} | {} |",
            cell(name),
            text::word(decision.state),
            cell(&(decision.summary.clone() + &signed))
        );
    }
    if report.to_review > 0 {
        let _ = writeln!(table, "\n🔍 {} target(s) to review", report.to_review);
    }
    table + "\n"
}

/// An artifact may be read by more people than the log, so secrets are masked.
fn explanation(decision: &Decision) -> String {
    let details =
        decision.details.iter().take(100).map(|detail| format!("{detail}\n")).collect::<Vec<_>>().concat();
    details + text::tail(&text::mask(&decision.output, system::variables()), 200)
}
