//! What the judge was asked, and what it said.

use serde::Serialize;

use super::{Decision, Report};
use crate::model::path::RepoPath;
use crate::model::refusal::Exit;

/// The verdicts of `judge`, and what they cost.
#[derive(Debug, Default, Serialize)]
pub struct JudgeReport {
    pub verdicts: Vec<CaseReport>,
    /// How many calls were made to the judge.
    pub calls: usize,
    /// `None` without a price.
    pub cost: Option<f64>,
    /// Whether targets that did not change were taken too.
    #[serde(skip)]
    pub all_files: bool,
}

/// One gate's verdict on one file, or on a whole change.
#[derive(Debug, Serialize)]
pub struct CaseReport {
    pub gate: String,
    /// `None` for a verdict on a whole change.
    pub path: Option<RepoPath>,
    /// All the files that the verdict is about.
    #[serde(skip)]
    pub paths: Vec<RepoPath>,
    #[serde(flatten)]
    pub decision: Decision,
}

impl Report for JudgeReport {
    fn exit(&self) -> Exit {
        self.verdicts.iter().map(|verdict| verdict.decision.state.exit()).max().unwrap_or(Exit::Yes)
    }
}

/// The calls that `judge` would make.
#[derive(Debug, Default, Serialize)]
pub struct DryRunReport {
    pub calls: Vec<PlannedCall>,
    pub likely_cost: Option<f64>,
    /// The most that they could cost.
    pub most_cost: Option<f64>,
}

/// One call to the judge that was not sent.
#[derive(Debug, Serialize)]
pub struct PlannedCall {
    pub gate: String,
    pub path: Option<RepoPath>,
    /// The URL or the program.
    pub to: String,
    /// Whether the user's API key would go with it.
    pub sends_key: bool,
    /// The system prompt.
    pub system: String,
    pub prompt: String,
    pub likely_tokens: u32,
}

impl Report for DryRunReport {}

/// How a model did on examples whose verdicts are known.
#[derive(Debug, Serialize)]
pub struct CalibrationReport {
    pub model: String,
    pub examples: Vec<ExampleReport>,
    pub agreed: usize,
    pub false_passes: usize,
    pub false_fails: usize,
    pub errors: usize,
    pub cost: Option<f64>,
    /// Whether it did well enough to be a judge.
    pub accepted: bool,
}

/// The judge's verdict on one example.
#[derive(Debug, Serialize)]
pub struct ExampleReport {
    pub gate: String,
    pub name: String,
    pub should_pass: bool,
    /// `None` if there was an `error` in place of a verdict.
    pub passed: Option<bool>,
    pub error: Option<String>,
}

impl Report for CalibrationReport {
    fn exit(&self) -> Exit {
        Exit::yes_if(self.accepted)
    }
}
