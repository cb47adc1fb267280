//! What is to review, and what was found.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::Report;
use crate::model::actor::Actor;
use crate::model::finding::{Finding, FindingState};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::refusal::Exit;

/// One page of the targets that wait for a review: this branch's first, and each part grouped by gate.
#[derive(Debug, Serialize)]
pub struct PendingReport {
    pub targets: Vec<DueTarget>,
    /// On all pages.
    pub total: usize,
    pub total_on_branch: usize,
    /// Counted from 1.
    pub page: usize,
    pub pages: usize,
    /// The current folder, from which the commands to paste name their paths.
    #[serde(skip)]
    pub folder: RepoPath,
}

impl PendingReport {
    const PAGE_SIZE: usize = 30;

    /// Without a `page`, all of `targets`.
    pub fn new(mut targets: Vec<DueTarget>, page: Option<usize>, folder: RepoPath) -> Self {
        let total = targets.len();
        let total_on_branch = targets.iter().filter(|target| target.on_branch).count();
        let Some(page) = page else {
            return Self { targets, total, total_on_branch, page: 1, pages: 1, folder };
        };
        let pages = total.div_ceil(Self::PAGE_SIZE).max(1);
        let page = page.clamp(1, pages);
        targets.truncate(page * Self::PAGE_SIZE);
        let targets = targets.split_off((page - 1) * Self::PAGE_SIZE);
        Self { targets, total, total_on_branch, page, pages, folder }
    }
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
    /// Whether this branch has changed it.
    pub on_branch: bool,
}

/// What one gate asks about a file, and how that stands.
pub struct FileQuestion {
    pub gate: String,
    pub ask: String,
    pub is_due: bool,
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
    /// The content that it leads to.
    pub targets: Vec<Reviewed>,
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

impl Reviewed {
    pub fn of(target: &DueTarget) -> Self {
        Self { path: target.path.clone(), gate: target.gate.to_string(), blob: target.blob }
    }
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
