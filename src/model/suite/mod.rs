//! Test suites: which files are tests, and what a runner's report says.

mod cases;
mod files;
mod imports;
mod manifests;
mod output;
pub mod rust;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::cases::{CaseOutcome, TestCase, TestRun};
pub use self::files::{TestFiles, files_given_to_runners, scripts_run_by};
pub use self::imports::differ_only_in_imports;
pub use self::manifests::{Manifest, package_test_scripts};
pub use self::output::{failures_in, shows_load_failure, shows_no_test_found};
use super::globs::Globs;

/// How much of a failure's first line is kept.
pub const MAX_MESSAGE_BYTES: usize = 200;

/// What makes a gate a tests gate.
#[derive(Clone, Debug)]
pub struct TestsGate {
    /// The policy's own patterns for test files, which decide over the defaults.
    pub patterns: Option<Globs>,
    pub on_change: TestChanges,
}

/// What happens when only editing the tests made them pass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TestChanges {
    /// It is shown first, and the gate passes.
    #[default]
    Report,
    /// The gate also fails, until a commit has a line `Test-Change: REASON`.
    Explain,
    /// The gate is also pending, until a person assents.
    Assent,
}

/// The reason on a commit message's `Test-Change` line. `git merge --squash` indents that line.
pub fn explanation_in(message: &str) -> Option<&str> {
    const KEY: &str = "Test-Change:";
    message.lines().map(str::trim).find_map(|line| {
        let reason = line.get(KEY.len()..)?.trim();
        (line[..KEY.len()].eq_ignore_ascii_case(KEY) && !["", "REASON"].contains(&reason)).then_some(reason)
    })
}
