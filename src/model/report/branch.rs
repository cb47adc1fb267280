//! The one screen that a reviewer reads about a branch.

use serde::Serialize;

use super::{Report, State};
use crate::model::clause::Layer;
use crate::model::finding::FindingState;
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::record::{FailedBefore, Record, RewrittenTests, TestCounts};
use crate::model::run::Status;
use crate::model::trust::TrustPolicy;

#[derive(Debug, Serialize)]
pub struct BranchReport {
    pub branch: Option<String>,
    pub commit: Oid,
    pub base: Option<Oid>,
    /// How many commits and files the change has.
    pub commits: usize,
    pub files: usize,
    /// What needs a look, the most important first.
    pub attention: Vec<Concern>,
    pub runs: Vec<BranchRun>,
    pub gates: Vec<BranchGate>,
    /// The findings of this work that are no longer open.
    pub ended_findings: Vec<EndedFinding>,
    /// The changed files whose present content nobody has reviewed.
    pub reviews_due: Vec<RepoPath>,
}

impl Report for BranchReport {}

/// How far to trust a result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "how", content = "by", rename_all = "lowercase")]
pub enum Basis {
    /// This clone executed or decided it.
    Executed,
    /// By this name in the policy's `trust`.
    Signed(String),
    /// A record says so, under this name, and nothing vouches for it.
    Said(String),
}

impl Basis {
    pub fn of(record: &Record, layer: Layer, trust: &TrustPolicy, is_executed_here: bool) -> Self {
        if is_executed_here {
            return Self::Executed;
        }
        match trust.signer(record, layer) {
            Some(signer) => Self::Signed(signer.to_owned()),
            None => Self::Said(record.by.to_string()),
        }
    }

    /// More for what is trusted more.
    pub fn weight(&self) -> u8 {
        match self {
            Self::Said(_) => 0,
            Self::Signed(_) => 1,
            Self::Executed => 2,
        }
    }
}

/// In the order of importance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ConcernKind {
    FailedGate,
    RewrittenTests,
    UncheckedGate,
    OverruledGate,
    PolicyChange,
    DroppedCriterion,
    AbandonedRun,
    OpenRun,
    StaleRun,
    OpenFinding,
    DismissedFinding,
    /// Something that the check could not see.
    Warning,
}

#[derive(Clone, Debug, Serialize)]
pub struct Concern {
    pub kind: ConcernKind,
    /// The name of the gate or run, or the path of the file.
    pub about: String,
    pub summary: String,
    /// The reason that somebody gave.
    pub reason: Option<String>,
    pub by: Option<String>,
    pub details: Vec<String>,
    /// The id of the finding, if it is about one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<String>,
}

impl Concern {
    pub fn new(kind: ConcernKind, about: &str, summary: impl Into<String>) -> Self {
        Self {
            kind,
            about: about.to_owned(),
            summary: summary.into(),
            reason: None,
            by: None,
            details: Vec::new(),
            finding: None,
        }
    }
}

#[derive(Debug, Serialize)]
pub struct BranchGate {
    pub name: String,
    pub layer: Layer,
    /// `pending` also for a command that nobody is known to have run on this commit.
    pub state: State,
    pub blocks: bool,
    pub summary: String,
    pub run: Option<String>,
    pub basis: Option<Basis>,
    pub rewritten: Option<RewrittenTests>,
    /// The first few places that it objects to.
    pub details: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct BranchRun {
    pub slug: String,
    pub id: Oid,
    pub goal: String,
    pub holder: String,
    pub state: RunState,
    /// The active ones.
    pub criteria: Vec<BranchCriterion>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RunState {
    Open,
    Closed,
    /// It closed, but is not proven on this commit.
    Stale,
    Abandoned,
}

#[derive(Debug, Serialize)]
pub struct BranchCriterion {
    pub id: String,
    pub text: String,
    pub status: Status,
    pub layer: Layer,
    /// The command, the test or the rule that proves it.
    pub run: Option<String>,
    pub tests: Option<TestCounts>,
    pub before: Option<FailedBefore>,
    /// A validator's or a judge's words.
    pub verdict: Option<String>,
    /// Whether its proof is a command that the holder chose, and that was never seen to fail.
    pub untried: bool,
    /// Of its evidence, if it is done.
    pub basis: Option<Basis>,
}

#[derive(Debug, Serialize)]
pub struct EndedFinding {
    pub id: String,
    pub path: RepoPath,
    pub title: String,
    pub state: FindingState,
    /// The test that resolved it, or the reason for overruling it.
    pub how: String,
}
