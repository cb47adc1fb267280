//! What a tree holds at a path, and how two trees differ.

use serde::{Deserialize, Serialize};

use super::id::Oid;
use super::path::RepoPath;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    File,
    Executable,
    Symlink,
    Submodule,
    Tree,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub mode: Mode,
    pub id: Oid,
}

impl Entry {
    pub fn file(id: Oid) -> Self {
        Self { mode: Mode::File, id }
    }

    pub fn is_file(&self) -> bool {
        matches!(self.mode, Mode::File | Mode::Executable)
    }

    /// The blob, unless this is a submodule or a folder.
    pub fn blob(self) -> Option<Oid> {
        (self.is_file() || self.mode == Mode::Symlink).then_some(self.id)
    }
}

/// One path that differs between two trees.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Change {
    pub path: RepoPath,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

impl Change {
    pub fn verb(&self) -> &'static str {
        match (self.before, self.after) {
            (None, _) => "added",
            (_, None) => "deleted",
            (Some(before), Some(after)) if before.id == after.id => "given another mode",
            _ => "changed",
        }
    }

    pub fn blob_before(&self) -> Option<Oid> {
        self.before.and_then(Entry::blob)
    }

    pub fn blob_after(&self) -> Option<Oid> {
        self.after.and_then(Entry::blob)
    }
}

/// What a path is to become; `None` removes it.
pub type Edit = (RepoPath, Option<Entry>);

/// The tree that is being checked, and where it was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Snapshot {
    pub tree: Oid,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Worktree,
    Index,
    Commit(Oid),
}

impl Snapshot {
    pub fn commit(&self) -> Option<Oid> {
        match self.source {
            Source::Commit(commit) => Some(commit),
            Source::Worktree | Source::Index => None,
        }
    }

    /// What a suggested command needs in order to take this snapshot, if it is a commit.
    pub fn rev_flag(&self) -> String {
        self.commit().map(|commit| format!(" --rev {}", commit.short())).unwrap_or_default()
    }
}
