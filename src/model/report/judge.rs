//! What the judge was asked, and what it said.

use serde::Serialize;

use super::{Decision, Report};
use crate::model::path::RepoPath;
use crate::model::refusal::Exit;

#[derive(Debug, Default, Serialize)]
pub struct JudgeReport {
    pub verdicts: Vec<CaseReport>,
    pub calls: usize,
    /// `None` without a price.
    pub cost: Option<f64>,
    /// Whether targets that did not change were taken too.
    #[serde(skip)]
    pub all_files: bool,
}

#[derive(Debug, Serialize)]
pub struct CaseReport {
    pub gate: String,
    /// `None` for a verdict on a whole change.
    pub path: Option<RepoPath>,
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

#[derive(Debug, Default, Serialize)]
pub struct DryRunReport {
    pub calls: Vec<PlannedCall>,
    pub likely_cost: Option<f64>,
    pub most_cost: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct PlannedCall {
    pub gate: String,
    pub path: Option<RepoPath>,
    /// The URL or the program.
    pub to: String,
    pub sends_key: bool,
    pub system: String,
    pub prompt: String,
    pub likely_tokens: u32,
}

impl Report for DryRunReport {}

#[derive(Debug, Serialize)]
pub struct CalibrationReport {
    pub model: String,
    pub examples: Vec<ExampleReport>,
    pub agreed: usize,
    pub false_passes: usize,
    pub false_fails: usize,
    pub errors: usize,
    pub cost: Option<f64>,
    pub accepted: bool,
}

#[derive(Debug, Serialize)]
pub struct ExampleReport {
    pub gate: String,
    pub name: String,
    pub should_pass: bool,
    pub passed: Option<bool>,
    pub error: Option<String>,
}

impl Report for CalibrationReport {
    fn exit(&self) -> Exit {
        Exit::yes_if(self.accepted)
    }
}
