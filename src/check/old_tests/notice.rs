//! What is told of old tests that did not pass.

use std::collections::BTreeSet;

use crate::check::swap::Swap;
use crate::exec::{CommandResult, Verdict};
use crate::model::report::{Rewritten, TestFailure};
use crate::model::suite::{TestRun, failures_in};
use crate::model::text;

const KEPT_FAILURES: usize = 200;
const KEPT_OUTPUT_LINES: usize = 20;

/// The notice if the copy, and not the code, is why the `old` tests did not all pass. `control` ran the new ones there.
pub fn blame_copy(
    swap: &Swap,
    old: &CommandResult,
    control: &CommandResult,
    on_snapshot: &CommandResult,
) -> Option<Rewritten> {
    const REMEDY: &str = "Give it what they need with the policy's `link` or `prepare`";
    let not_compared = |why: String, output: String| Rewritten {
        output,
        not_compared: Some(format!("{why}. {REMEDY}")),
        files: swap.files.clone(),
        ..Rewritten::default()
    };
    if control.verdict != Verdict::Passed {
        let why = format!("the kept copy cannot run the new tests either{}", lacking(control));
        return Some(not_compared(why, end_of_output(control)));
    }
    let skipped = skipped_only_in(control, on_snapshot);
    let mut failures = old.tests.iter().flat_map(TestRun::failures);
    if skipped.is_empty() || failures.any(|(case, _)| !skipped.contains(&case.id())) {
        return None;
    }
    let why = format!("the kept copy skips {} that your worktree runs", text::counted(skipped.len(), "test"));
    Some(not_compared(why, text::list(&Vec::from_iter(skipped), 3)))
}

pub fn skipped_only_in(result: &CommandResult, other: &CommandResult) -> BTreeSet<String> {
    match (&result.tests, &other.tests) {
        (Some(run), Some(other)) => run.skipped_unlike(other),
        _ => BTreeSet::new(),
    }
}

pub fn describe(swap: &Swap, result: &CommandResult, not_compared: Option<String>) -> Rewritten {
    let is_only_printed = result.tests.is_none() && not_compared.is_none();
    let printed = is_only_printed.then(|| failures_in(&text::plain(&result.output)));
    let failures: Vec<TestFailure> = result
        .tests
        .iter()
        .chain(&printed)
        .flat_map(TestRun::failures)
        .map(|(case, message)| TestFailure { test: case.id(), message: message.to_owned() })
        .collect();
    Rewritten {
        tests: failures.iter().map(|failure| failure.test.clone()).collect(),
        output: if failures.is_empty() { end_of_output(result) } else { String::new() },
        failures: failures.into_iter().take(KEPT_FAILURES).collect(),
        not_compared,
        files: swap.files.clone(),
        ..Rewritten::default()
    }
}

fn end_of_output(result: &CommandResult) -> String {
    let output = text::plain(&result.output);
    // Of Rust's compiler, only the errors themselves and their places.
    let is_error = |line: &&str| line.starts_with("error[") || line.trim_start().starts_with("--> ");
    let errors: Vec<&str> =
        output.lines().skip_while(|line| !line.starts_with("error[")).filter(is_error).collect();
    let shown = if errors.is_empty() { output.clone() } else { errors.join("\n") };
    let end = text::tail(&shown, KEPT_OUTPUT_LINES).to_owned();
    match &result.verdict {
        Verdict::Unproven(reason) => format!("{end}\n{reason}"),
        _ => end,
    }
}

fn lacking(result: &CommandResult) -> String {
    match &result.copy {
        Some(note) if !note.ignored.is_empty() => format!("; it lacks {}", text::list(&note.ignored, 2)),
        _ => String::new(),
    }
}
