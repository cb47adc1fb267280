//! Test suites: which files are tests, and what a runner's report says.

mod cases;
mod examples;
mod files;
mod manifests;
mod output;
mod renames;
pub mod rust;
mod settings;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::cases::{CaseOutcome, TestCase, TestRun};
pub use self::examples::Language;
pub use self::files::{TestFiles, files_given_to_runners, scripts_run_by};
pub use self::manifests::{Manifest, Surroundings, package_test_scripts};
pub use self::output::{failures_in, message_in, shows_load_failure, shows_no_test_found};
pub use self::renames::{defined_names, differ_only_in_imports, keeps_assertions, without_names};
pub use self::settings::{files_loaded_by, test_patterns_in};
use super::globs::Globs;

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
    for line in message.lines() {
        let Some((key, reason)) = line.trim().split_once(':') else { continue };
        let reason = reason.trim();
        // `REASON` is the placeholder of our own hint.
        if key.eq_ignore_ascii_case("Test-Change") && !reason.is_empty() && reason != "REASON" {
            return Some(reason);
        }
    }
    None
}
