//! A supply is one thing that the copy needs beside the snapshot, such as a project's packages.
//!
//! The files for each ecosystem only say what is needed. `provision.rs` puts it in place.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::transfer::Transfer;
use crate::dependencies::{Installed, LocalFile, Manifests};
use crate::git::{Blobs, Checkout, Repo};
use crate::model::content::Entry;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::system::files;
use crate::system::store::Store;

pub(super) struct Supply<'a> {
    pub name: String,
    /// It is made anew when this changes.
    pub key: Digest,
    /// Whether the copy's build outputs depend on it.
    pub is_dependency: bool,
    /// What its steps are known to make in the copy. What a command leaves is found out afterwards.
    pub paths: Vec<RepoPath>,
    /// A folder that it makes beside the copy.
    pub outside: Option<String>,
    /// Asked only when it must be made, since that can take a look at many files.
    pub steps: Box<dyn FnOnce() -> Result<Vec<Step>> + 'a>,
}

pub(super) enum Step {
    Copy { from: PathBuf, to: PathBuf, transfer: Transfer },
    Write { to: PathBuf, content: String },
    Run(SetupCommand),
}

/// A command that readies the copy.
pub(super) struct SetupCommand {
    pub folder: RepoPath,
    pub script: String,
    pub env: BTreeMap<String, String>,
    /// Whether it is too small a step to tell the user of.
    pub is_quiet: bool,
}

/// A command that makes ignored files from the sources, as installing the project would.
pub(super) struct Generator {
    pub command: SetupCommand,
    /// Whether it must run after any edit, and not only when files come and go.
    pub reads_content: bool,
}

/// All that the copy needs.
#[derive(Default)]
pub(super) struct Needs<'a> {
    pub supplies: Vec<Supply<'a>>,
    pub generators: Vec<Generator>,
}

/// The worktree and the copy, once that holds the snapshot's files.
pub(super) struct Sites<'a> {
    pub repo: &'a Repo,
    pub worktree: &'a Checkout,
    pub installed: &'a Installed,
    pub copy: &'a Checkout,
    pub home: &'a Store,
    pub tree: Oid,
    /// The snapshot's.
    pub manifests: Manifests,
}

/// How some files of the snapshot compare with those that the user installed from.
pub(super) struct Comparison {
    /// Of the snapshot's side.
    pub digest: Digest,
    pub differing: Vec<RepoPath>,
}

impl SetupCommand {
    pub fn new(folder: &RepoPath, script: impl Into<String>) -> Self {
        Self { folder: folder.clone(), script: script.into(), env: BTreeMap::new(), is_quiet: false }
    }

    /// As the user would type it.
    pub fn shown(&self) -> String {
        if self.folder.is_top() {
            return self.script.clone();
        }
        format!("cd {} && {}", self.folder.as_shell_word(), self.script)
    }

    pub fn with(mut self, name: &str, path: &Path) -> Self {
        self.env.insert(name.to_owned(), path.to_string_lossy().into_owned());
        self
    }
}

impl<'a> Sites<'a> {
    pub fn in_worktree(&self, path: &RepoPath) -> PathBuf {
        self.worktree.root().join(path.as_path())
    }

    pub fn in_copy(&self, path: &RepoPath) -> PathBuf {
        self.copy.root().join(path.as_path())
    }

    /// Whether `path` can be put into the copy: the snapshot has its folder, and nothing in its place.
    pub fn has_room_for(&self, path: &RepoPath) -> bool {
        let folder = path.parent();
        let has_folder =
            folder.is_top() || (self.copy.tracks(&folder) && files::is_real_folder(&self.in_copy(&folder)));
        has_folder && !self.copy.tracks(path)
    }

    /// Compares with the worktree, or with `other_worktree` if the packages were installed there.
    pub fn compare(&self, paths: BTreeSet<RepoPath>, other_worktree: Option<&Path>) -> Result<Comparison> {
        let paths = Vec::from_iter(paths);
        let blobs = |entries: Vec<Option<Entry>>| -> Vec<Option<Oid>> {
            entries.into_iter().map(|entry| entry.map(|entry| entry.id)).collect()
        };
        let ours = blobs(self.repo.entries(self.tree, &paths)?);
        let theirs = match other_worktree {
            None => blobs(self.worktree.read_entries(&paths, Blobs::Discard)?),
            Some(other) => {
                let hash = |path: &RepoPath| {
                    self.repo.hash_blob(&std::fs::read(other.join(path.as_path())).ok()?).ok()
                };
                paths.iter().map(hash).collect()
            }
        };
        let mut present = Vec::new();
        let mut differing = Vec::new();
        for ((path, ours), theirs) in paths.into_iter().zip(ours).zip(theirs) {
            if ours != theirs {
                differing.push(path.clone());
            }
            present.extend(ours.map(|blob| (path, blob)));
        }
        Ok(Comparison { digest: Digest::of(&present), differing })
    }

    /// An ignored file or folder of the worktree, unless the snapshot or another supply has its place.
    pub fn local_file(&self, file: &LocalFile, needs: &Needs) -> Option<Supply<'a>> {
        let is_taken =
            needs.supplies.iter().flat_map(|supply| &supply.paths).any(|path| file.path.is_within(path));
        if is_taken || self.copy.tracks(&file.path) {
            return None;
        }
        let step = Step::Copy {
            from: self.in_worktree(&file.path),
            to: self.in_copy(&file.path),
            transfer: Transfer::LocalFile,
        };
        Some(Supply {
            name: format!("file {}", file.path),
            key: file.stamp,
            is_dependency: false,
            paths: vec![file.path.clone()],
            outside: None,
            steps: Box::new(|| Ok(vec![step])),
        })
    }
}

/// The innermost of `roots` that holds `path`.
pub(super) fn nearest<'r>(roots: &'r BTreeSet<RepoPath>, path: &RepoPath) -> Option<&'r RepoPath> {
    roots.iter().rfind(|root| path.is_within(root))
}
