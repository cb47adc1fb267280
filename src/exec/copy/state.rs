//! What the kept copy holds beside the snapshot.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::id::Digest;
use crate::model::path::RepoPath;

/// Without this file, nothing is known about the copy, and it is made anew.
pub(super) const FILE: &str = "state";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct CopyState {
    /// False while the copy is being changed. After a kill, what lies around in it is not to be trusted.
    pub is_settled: bool,
    /// The supplies that are in place, by name.
    pub supplies: BTreeMap<String, PlacedSupply>,
    /// For each generator and for `prepare`, the content for which it last ran.
    pub generated: BTreeMap<String, Digest>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct PlacedSupply {
    pub key: Digest,
    pub is_dependency: bool,
    /// Files and folders that stay with all that is in them.
    pub whole: Vec<RepoPath>,
    /// Other paths that its install left. What they held then is listed apart; anything later is an output.
    pub partial: Vec<RepoPath>,
    /// A folder beside the copy, such as a virtual environment.
    pub outside: Option<String>,
}

impl PlacedSupply {
    pub fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        self.whole.iter().chain(&self.partial)
    }
}

impl CopyState {
    /// The paths that are neither content nor strays.
    pub fn supplied_paths(&self) -> Vec<RepoPath> {
        self.supplies.values().flat_map(PlacedSupply::paths).cloned().collect()
    }
}
