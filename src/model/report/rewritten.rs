//! Tests that pass only as the change rewrote them.

use serde::{Deserialize, Serialize};

use super::GateReport;
use crate::model::path::RepoPath;
use crate::model::text::counted;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rewritten {
    /// The test files and settings that differ from the base's.
    pub files: Vec<RepoPath>,
    /// The names of the old tests that fail on the new code.
    pub tests: Vec<String>,
    /// The first of those, each with the first line of its failure.
    pub failures: Vec<TestFailure>,
    /// The end of the command's output, where there are no names.
    pub output: String,
    /// Why the old tests could not be run on the new code, if so.
    pub not_compared: Option<String>,
    /// The reason on a commit's `Test-Change` line.
    pub explanation: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestFailure {
    pub test: String,
    pub message: String,
}

/// The same with the name of its gate.
#[derive(Clone, Debug, Serialize)]
pub struct RewrittenGate {
    pub gate: String,
    #[serde(flatten)]
    pub rewritten: Rewritten,
}

impl RewrittenGate {
    /// Each notice once, although two versions of a gate may be in force.
    pub fn among(gates: &[GateReport]) -> Vec<Self> {
        let mut found: Vec<Self> = Vec::new();
        for gate in gates {
            if let Some(rewritten) = gate.decision.rewritten.as_deref()
                && found.iter().all(|earlier| earlier.rewritten != *rewritten)
            {
                found.push(Self { gate: gate.name.clone(), rewritten: rewritten.clone() });
            }
        }
        found
    }
}

impl Rewritten {
    pub fn headline(&self) -> String {
        match (&self.not_compared, self.tests.len()) {
            (Some(why), _) => format!("tests were changed and not compared: {why}"),
            (None, 0) => "tests were rewritten: the old ones fail on the new code".to_owned(),
            (None, 1) => "tests were rewritten: 1 old test fails on the new code".to_owned(),
            (None, count) => {
                format!("tests were rewritten: {} fail on the new code", counted(count, "old test"))
            }
        }
    }
}
