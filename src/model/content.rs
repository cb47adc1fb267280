//! What a tree holds at a path, and how two trees differ.

use serde::{Deserialize, Serialize};

use super::id::Oid;
use super::path::RepoPath;

/// The kind of a tree entry, from its git file mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    File,
    Executable,
    Symlink,
    Submodule,
    Tree,
}

/// What a tree holds at one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub mode: Mode,
    /// A blob, a tree, or the commit of a submodule.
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
        match self.mode {
            Mode::File | Mode::Executable | Mode::Symlink => Some(self.id),
            Mode::Submodule | Mode::Tree => None,
        }
    }
}

/// One path that differs between two trees.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Change {
    pub path: RepoPath,
    /// `None` if the path was added.
    pub before: Option<Entry>,
    /// `None` if the path was deleted.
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

/// Where a snapshot's tree was taken from.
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

    /// The ` --rev COMMIT` to append to a suggested command; empty unless the snapshot is a commit.
    pub fn rev_flag(&self) -> String {
        match self.commit() {
            Some(commit) => format!(" --rev {}", commit.short()),
            None => String::new(),
        }
    }
}
