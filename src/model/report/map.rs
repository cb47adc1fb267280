//! What each target has been through, and totals for folders.

use std::rc::Rc;

use serde::Serialize;

use super::{Report, State};
use crate::model::clause::Layer;
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::record::Record;

/// The targets in a folder, or a single file, and where each stands.
#[derive(Debug, Serialize)]
pub struct MapReport {
    pub path: RepoPath,
    pub gates: Vec<MapGate>,
    /// Sorted by path.
    pub targets: Vec<MapTarget>,
    /// For a single file: every record about it, oldest first.
    pub history: Option<Vec<Record>>,
}

impl Report for MapReport {}

/// A gate that the map has stamps for.
#[derive(Debug, Serialize)]
pub struct MapGate {
    pub name: String,
    pub layer: Option<Layer>,
    /// Its question to reviewers, if it has one.
    pub ask: Option<String>,
}

/// A file, with a stamp for each gate that covers it.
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

/// The judge's verdict on a target.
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

impl MapTarget {
    fn is_due(&self) -> bool {
        self.stamps.iter().any(|stamp| stamp.reviewed == Some(false))
    }

    /// Whether some gate asks for a review, and all that do have had one.
    fn is_reviewed(&self) -> bool {
        !self.is_due() && self.stamps.iter().any(|stamp| stamp.reviewed.is_some())
    }

    fn has_verdict(&self, state: State) -> bool {
        self.stamps.iter().filter_map(|stamp| stamp.verdict.as_ref()).any(|verdict| verdict.state == state)
    }

    fn path_component(&self, depth: usize) -> &[u8] {
        self.path.components().nth(depth).unwrap_or_default()
    }
}

impl Totals {
    pub fn of(targets: &[MapTarget]) -> Self {
        Self {
            targets: targets.len(),
            reviewed: targets.iter().filter(|target| target.is_reviewed()).count(),
            due: targets.iter().filter(|target| target.is_due()).count(),
            judged_pass: targets.iter().filter(|target| target.has_verdict(State::Passed)).count(),
            judged_fail: targets.iter().filter(|target| target.has_verdict(State::Failed)).count(),
            open_findings: targets.iter().map(|target| target.open_findings).sum(),
        }
    }
}

/// A file or a subfolder directly inside a folder of the map.
pub struct FolderEntry<'a> {
    pub name: RepoPath,
    pub is_folder: bool,
    /// The file itself, or all the targets below the subfolder. Never empty.
    pub targets: &'a [MapTarget],
}

/// The entries of the folder that holds `targets`, which are sorted by path.
///
/// `depth` is the number of components in that folder's path.
pub fn folder_entries(targets: &[MapTarget], depth: usize) -> impl Iterator<Item = FolderEntry<'_>> {
    let groups = targets.chunk_by(move |a, b| a.path_component(depth) == b.path_component(depth));
    groups.map(move |group| FolderEntry {
        name: RepoPath::new(group[0].path_component(depth)),
        is_folder: group[0].path.components().count() > depth + 1,
        targets: group,
    })
}
