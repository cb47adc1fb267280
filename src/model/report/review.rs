//! What is to review, and what was found.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::Report;
use crate::model::actor::Actor;
use crate::model::finding::{Finding, FindingState};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::refusal::Exit;

/// The targets that wait for a review, grouped by gate.
#[derive(Debug, Serialize)]
pub struct PendingReport {
    pub targets: Vec<DueTarget>,
    /// The current folder, from which the commands to paste name their paths.
    #[serde(skip)]
    pub folder: RepoPath,
    /// Whether the text lists every target, rather than the first few of each gate.
    #[serde(skip)]
    pub show_all: bool,
}

impl Report for PendingReport {}

/// A file that a gate wants reviewed.
#[derive(Clone, Debug, Serialize)]
pub struct DueTarget {
    pub path: RepoPath,
    pub gate: Rc<str>,
    /// The gate's question to the reviewer.
    pub ask: Rc<str>,
    pub blob: Oid,
    /// Since the last review; all its lines if there was none.
    pub changed_lines: u64,
    pub last: Option<LastReview>,
}

/// Who last reviewed a target, when, and which version.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LastReview {
    pub by: Actor,
    pub at: String,
    pub blob: Oid,
}

/// What changed in a target since its last review, as a unified diff.
#[derive(Debug, Serialize)]
pub struct DiffReport {
    pub diff: String,
}

impl Report for DiffReport {}

/// The reviews that were just recorded, and the findings that they opened.
#[derive(Debug, Default, Serialize)]
pub struct ReviewedReport {
    pub reviewed: Vec<Reviewed>,
    pub findings: Vec<Finding>,
}

/// One version of a file that was reviewed for a gate.
#[derive(Debug, Serialize)]
pub struct Reviewed {
    pub path: RepoPath,
    pub gate: String,
    pub blob: Oid,
}

impl Report for ReviewedReport {}

/// The findings that `findings` lists.
#[derive(Debug, Serialize)]
pub struct FindingsReport {
    pub findings: Vec<Finding>,
}

impl Report for FindingsReport {}

/// What `resolve` or `dismiss` made of a finding.
#[derive(Debug, Serialize)]
pub struct FindingReport {
    #[serde(flatten)]
    pub finding: Finding,
    pub summary: String,
    /// What the test printed.
    pub output: String,
    pub next: Option<String>,
}

impl Report for FindingReport {
    fn exit(&self) -> Exit {
        Exit::yes_if(self.finding.state != FindingState::Open)
    }
}
