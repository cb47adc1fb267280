//! What a runner without a report has printed. It only tells in what way a failed command failed.

use super::{CaseOutcome, TestCase, TestRun};
use crate::model::text;

/// What runners print when tests cannot be compiled or imported.
const LOAD_FAILURES: [&str; 11] = [
    "error: could not compile",
    "[build failed]",
    "[setup failed]",
    "Failed to import test module",
    "during collection",
    "ImportError while loading conftest",
    "Test suite failed to run",
    "Cannot find module",
    "does not provide an export named",
    "can't open file",
    "Missing script",
];

const NO_TEST_FOUND: [&str; 6] = [
    "error: no test target named",
    "file or directory not found",
    "no tests ran",
    "NO TESTS RAN",
    "No test files found",
    "No tests found",
];
/// How far after a failure's heading its message is looked for.
const SEARCHED_LINES: usize = 100;

const MAX_MESSAGE_BYTES: usize = 200;

/// The first line of a failure. Rust's assertions have their two values on the lines below, which join it.
pub fn message_in<'t>(lines: impl IntoIterator<Item = &'t str>) -> String {
    let mut lines = lines.into_iter().map(str::trim);
    let first = lines.next().unwrap_or("failed");
    let values = lines.take_while(|line| line.starts_with("left: ") || line.starts_with("right: "));
    let parts: Vec<&str> = [first].into_iter().chain(values).collect();
    text::shorten(&parts.join(", "), MAX_MESSAGE_BYTES)
}

pub fn shows_load_failure(output: &str) -> bool {
    LOAD_FAILURES.iter().any(|text| output.contains(text)) || shows_no_test_found(output)
}

pub fn shows_no_test_found(output: &str) -> bool {
    NO_TEST_FOUND.iter().any(|text| output.contains(text))
}

/// The failures that Rust's test harness, `go test`, `unittest`, jest or pytest has printed.
pub fn failures_in(output: &str) -> TestRun {
    let lines: Vec<&str> = output.lines().collect();
    let mut cases = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let following = &lines[index + 1..lines.len().min(index + 1 + SEARCHED_LINES)];
        if let Some((name, message)) = failure_at(line, following) {
            let outcome = CaseOutcome::Failed(message);
            cases.push(TestCase { group: String::new(), name: name.to_owned(), outcome });
        }
        // Jest prints each failure again after this.
        if *line == "Summary of all failing tests" {
            cases.clear();
        }
    }
    TestRun { cases }
}

/// The test's name and the first line of its failure, if `line` is the heading of one.
fn failure_at<'t>(line: &'t str, following: &[&'t str]) -> Option<(&'t str, String)> {
    let mut following = following.iter().copied().filter(|line| !line.trim().is_empty());
    // Rust: `---- NAME stdout ----`
    if let Some(name) = line.strip_prefix("---- ").and_then(|rest| rest.strip_suffix(" stdout ----")) {
        let own = following.take_while(|line| !line.starts_with("---- "));
        let panic = own.clone().position(|line| line.contains("panicked at"));
        return Some((name, message_in(own.skip(panic.map_or(0, |index| index + 1)))));
    }
    // Go: `--- FAIL: NAME (0.00s)`
    if let Some(rest) = line.trim_start().strip_prefix("--- FAIL: ") {
        return Some((
            rest.split(' ').next()?,
            message_in(following.next().filter(|line| line.contains(".go:"))),
        ));
    }
    // unittest: `FAIL: test_a (NAME)`
    if let Some(rest) = line.strip_prefix("FAIL: ").or_else(|| line.strip_prefix("ERROR: ")) {
        let (name, _) = rest.split_once(" (")?.1.split_once(')')?;
        let mut traceback = following.skip_while(|line| !line.starts_with("Traceback")).skip(1);
        return Some((name, message_in([traceback.find(|line| !line.starts_with(' '))?])));
    }
    // Jest: `  ● NAME`
    if let Some(name) = line.strip_prefix("  ● ").filter(|name| *name != "Console") {
        return Some((name, message_in(following)));
    }
    // pytest: `FAILED NAME - MESSAGE`
    let rest = line.strip_prefix("FAILED ").filter(|rest| rest.contains(".py::"))?;
    let mut parts = rest.splitn(2, " - ");
    Some((parts.next()?, message_in(parts)))
}
