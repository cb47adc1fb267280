//! What is to review, what was found, and what each target has been through.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::{Report, State};
use crate::model::actor::Actor;
use crate::model::clause::Layer;
use crate::model::finding::{Finding, FindingState};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::record::Record;
use crate::model::refusal::Exit;

#[derive(Debug, Serialize)]
pub struct PendingReport {
    pub targets: Vec<DueTarget>,
    /// The current folder, from which the commands to paste name their paths.
    #[serde(skip)]
    pub folder: RepoPath,
    #[serde(skip)]
    pub show_all: bool,
}

impl Report for PendingReport {}

#[derive(Clone, Debug, Serialize)]
pub struct DueTarget {
    pub path: RepoPath,
    pub gate: Rc<str>,
    pub ask: Rc<str>,
    pub blob: Oid,
    /// Since the last review; all its lines if there was none.
    pub changed_lines: u64,
    pub last: Option<LastReview>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LastReview {
    pub by: Actor,
    pub at: String,
    pub blob: Oid,
}

#[derive(Debug, Serialize)]
pub struct DiffReport {
    pub diff: String,
}

impl Report for DiffReport {}

#[derive(Debug, Default, Serialize)]
pub struct ReviewedReport {
    pub reviewed: Vec<Reviewed>,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Serialize)]
pub struct Reviewed {
    pub path: RepoPath,
    pub gate: String,
    pub blob: Oid,
}

impl Report for ReviewedReport {}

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
    pub output: String,
    pub next: Option<String>,
}

impl Report for FindingReport {
    fn exit(&self) -> Exit {
        Exit::yes_if(self.finding.state != FindingState::Open)
    }
}

#[derive(Debug, Serialize)]
pub struct MapReport {
    pub path: RepoPath,
    pub gates: Vec<MapGate>,
    pub targets: Vec<MapTarget>,
    /// For a single file: every record about it, oldest first.
    pub history: Option<Vec<Record>>,
}

impl Report for MapReport {}

#[derive(Debug, Serialize)]
pub struct MapGate {
    pub name: String,
    pub layer: Option<Layer>,
    pub ask: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct MapTarget {
    pub path: RepoPath,
    pub blob: Oid,
    pub stamps: Vec<Stamp>,
    pub open_findings: usize,
}

/// One gate's standing on one target.
#[derive(Clone, Debug, Serialize)]
pub struct Stamp {
    pub gate: Rc<str>,
    pub layer: Option<Layer>,
    /// Whether its current question was reviewed on this blob; `None` if it asks none.
    pub reviewed: Option<bool>,
    pub verdict: Option<VerdictStamp>,
}

#[derive(Clone, Debug, Serialize)]
pub struct VerdictStamp {
    pub state: State,
    pub notes: Vec<String>,
}

/// Sums over the targets in a folder.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub targets: usize,
    pub reviewed: usize,
    pub due: usize,
    pub judged_pass: usize,
    pub judged_fail: usize,
    pub open_findings: usize,
}

impl Totals {
    pub fn of(targets: &[MapTarget]) -> Self {
        let having = |wanted: &dyn Fn(&Stamp) -> bool| {
            targets.iter().filter(|target| target.stamps.iter().any(wanted)).count()
        };
        let judged =
            |state| having(&|stamp| stamp.verdict.as_ref().is_some_and(|verdict| verdict.state == state));
        let due = having(&|stamp| stamp.reviewed == Some(false));
        Self {
            targets: targets.len(),
            reviewed: having(&|stamp| stamp.reviewed.is_some()) - due,
            due,
            judged_pass: judged(State::Passed),
            judged_fail: judged(State::Failed),
            open_findings: targets.iter().map(|target| target.open_findings).sum(),
        }
    }
}

/// Splits targets, sorted by path, by their name at `depth`. Says for each whether it is a folder.
pub fn by_folder(
    targets: &[MapTarget],
    depth: usize,
) -> impl Iterator<Item = (RepoPath, bool, &[MapTarget])> {
    fn name(target: &MapTarget, depth: usize) -> &[u8] {
        target.path.components().nth(depth).unwrap_or_default()
    }
    let groups = targets.chunk_by(move |a, b| name(a, depth) == name(b, depth));
    groups.map(move |group| {
        (RepoPath::new(name(&group[0], depth)), group[0].path.components().count() > depth + 1, group)
    })
}
