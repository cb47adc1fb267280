//! What came of a command.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::git::GitUse;
use crate::model::path::RepoPath;
use crate::model::policy::LOCAL_FILE_NAME;
use crate::model::refusal::Refusal;
use crate::model::report::CopyNote;
use crate::model::shell::ScriptFault;
use crate::model::suite::{CaseOutcome, TestRun, shows_load_failure};
use crate::system::process::End;

#[derive(Clone, Debug)]
pub struct CommandResult {
    pub verdict: Verdict,
    pub output: String,
    /// Files of the snapshot that the command changed. Any fails it.
    pub changed: Vec<RepoPath>,
    /// Whether it wrote to files of the snapshot in the kept copy, if only the bytes that they held.
    pub rewrote_files: bool,
    pub is_cached: bool,
    pub took: Duration,
    pub git: GitUse,
    pub ran_in_copy: bool,
    /// What it wrote to `{report}`, if that could be read.
    pub tests: Option<TestRun>,
    /// For a failure in the kept copy, how that differs from the worktree.
    pub copy: Option<Box<CopyNote>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    /// It exited as expected.
    Passed,
    /// `line` names the command that failed, in a script of several.
    Failed { exit: i32, line: Option<String> },
    /// It exited as expected, but its report does not bear that out, for this reason.
    Unproven(String),
    /// It did not run to its end, so it says nothing about the content.
    Error { reason: String, next: Option<String> },
    /// It was stopped, or not started, because another had failed.
    Cancelled,
}

impl CommandResult {
    pub fn new(verdict: Verdict) -> Self {
        Self {
            verdict,
            output: String::new(),
            changed: Vec::new(),
            rewrote_files: false,
            is_cached: false,
            took: Duration::ZERO,
            git: GitUse::default(),
            ran_in_copy: false,
            tests: None,
            copy: None,
        }
    }

    /// For a failure: whether no test failed, because tests could not be compiled or imported.
    pub fn has_only_failed_to_load(&self) -> bool {
        let mut failures = self.tests.iter().flat_map(TestRun::failures).peekable();
        if failures.peek().is_none() {
            return shows_load_failure(&self.output);
        }
        failures.all(|(case, _)| matches!(case.outcome, CaseOutcome::NotLoaded(_)))
    }

    pub fn has_passed(&self) -> bool {
        self.verdict == Verdict::Passed && self.changed.is_empty()
    }
}

impl Verdict {
    pub(super) fn error(reason: impl Into<String>) -> Self {
        Self::Error { reason: reason.into(), next: None }
    }

    pub fn of_refusal(refusal: Refusal) -> Self {
        Self::Error { reason: refusal.message, next: refusal.suggestions.into_iter().next() }
    }

    /// `fault` is what a script reported beside its exit status.
    pub(super) fn of_end(
        end: End,
        fault: Option<ScriptFault>,
        expected_exit: i32,
        timeout: Duration,
    ) -> Self {
        let (exit, line) = match (end, fault) {
            (End::TimedOut, _) => {
                return Self::error(format!("timed out after {}", humantime::format_duration(timeout)));
            }
            (End::WantedTerminal, _) => {
                return Self::Error {
                    reason: "it waited for an answer on the terminal, which no gate can have".to_owned(),
                    next: Some(
                        "Give its program the answer in a flag or a variable, so that it asks nothing"
                            .to_owned(),
                    ),
                };
            }
            (End::Exited(_), Some(ScriptFault::MissingProgram { line })) => (127, Some(line)),
            (End::Exited(_), Some(ScriptFault::Failed { status, line })) => (status, Some(line)),
            (End::Exited(exit), None) if exit == expected_exit => return Self::Passed,
            (End::Exited(exit), None) => (exit, None),
        };
        if matches!(exit, 126 | 127) {
            let place = line.map_or_default(|line| format!("\n{line}"));
            return Self::Error {
                reason: format!("could not start (exit {exit}); is its program installed?{place}"),
                next: Some(format!(
                    "Install the missing program. If only an editor or a git client cannot find it, list its folder under `path` in {LOCAL_FILE_NAME}"
                )),
            };
        }
        Self::Failed { exit, line }
    }

    /// Why the command did not pass, in a few words.
    pub fn summary(&self, expected_exit: i32) -> String {
        match self {
            Self::Passed => String::new(),
            Self::Cancelled => "it was stopped".to_owned(),
            Self::Failed { exit, line: Some(line) } => format!("exit {exit} at {line}"),
            Self::Failed { exit, line: None } if expected_exit == 0 => format!("exit {exit}"),
            Self::Failed { exit, line: None } => format!("exit {exit}, where {expected_exit} was expected"),
            Self::Unproven(reason) | Self::Error { reason, .. } => reason.clone(),
        }
    }
}
