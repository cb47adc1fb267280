//! Tests that pass only as the change rewrote them.

use serde::{Deserialize, Serialize};

use crate::model::path::RepoPath;
use crate::model::record::RewrittenTests;
use crate::model::text::{counted, shorten};

const SHARED_NAMES: usize = 20;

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

/// A [`Rewritten`] with the name of its gate.
#[derive(Clone, Debug, Serialize)]
pub struct RewrittenGate {
    pub gate: String,
    #[serde(flatten)]
    pub rewritten: Rewritten,
}

impl RewrittenTests {
    pub fn headline(&self) -> String {
        if !self.compared {
            return "tests were changed and not compared".to_owned();
        }
        match self.failing {
            0 => "tests were rewritten: the old ones fail on the new code".to_owned(),
            1 => "tests were rewritten: 1 old test fails on the new code".to_owned(),
            count => format!("tests were rewritten: {} fail on the new code", counted(count, "old test")),
        }
    }
}

impl Rewritten {
    pub fn shared(&self) -> RewrittenTests {
        RewrittenTests {
            files: self.files.iter().take(SHARED_NAMES).cloned().collect(),
            tests: self.tests.iter().take(SHARED_NAMES).map(|name| shorten(name, 200)).collect(),
            failing: self.tests.len(),
            compared: self.not_compared.is_none(),
            reason: self.explanation.clone(),
        }
    }

    pub fn headline(&self) -> String {
        match &self.not_compared {
            Some(why) => format!("{}: {why}", self.shared().headline()),
            None => self.shared().headline(),
        }
    }
}
