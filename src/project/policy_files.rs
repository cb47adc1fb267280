//! Finding the files of a policy, in a tree or in the worktree.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};
use globset::{Candidate, Glob};

use crate::git::Repo;
use crate::model::content::{Entry, Mode};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::policy::{FILE_NAMES, ProjectFile};
use crate::model::refusal::Kind;
use crate::model::text::MAX_INPUT_BYTES;
use crate::system::files::{is_real_folder, names_in};

/// Where the files are read from.
#[derive(Clone, Copy)]
pub(super) enum PolicyFiles<'a> {
    InTree(&'a Repo, Oid),
    OnDisk(&'a Path),
}

impl PolicyFiles<'_> {
    /// The policy file of `folder`, under either of its names.
    pub fn in_folder(self, folder: &RepoPath) -> Result<Option<ProjectFile>> {
        let [usual, other] = FILE_NAMES.map(|name| folder.join(name.as_bytes()));
        match (self.read(&usual)?, self.read(&other)?) {
            (None, None) => Ok(None),
            (Some(bytes), None) => Ok(Some(ProjectFile { path: usual, bytes })),
            (None, Some(bytes)) => Ok(Some(ProjectFile { path: other, bytes })),
            (Some(_), Some(_)) => {
                let refusal = Kind::InvalidConfig.because(format!("both {usual} and {other} exist"));
                Err(refusal.suggest("keep one of them").into())
            }
        }
    }

    /// The policy files of the folders that `patterns` name.
    pub fn of_projects(self, patterns: &[RepoPath]) -> Result<Vec<ProjectFile>> {
        let mut files: Vec<ProjectFile> = Vec::new();
        for pattern in patterns {
            if pattern.is_top() || pattern.components().any(|part| part == b"**") {
                bail!("`{pattern}` is no project; name each level of folders, as in `packages/*`");
            }
            let count = files.len();
            for folder in self.folders_matching(pattern)? {
                files.extend(self.in_folder(&folder)?);
            }
            // A sparse checkout lacks folders, so only a tree tells that one is missing.
            if files.len() == count && matches!(self, Self::InTree(..)) && !pattern.components().any(is_glob)
            {
                bail!(
                    "git knows no {pattern}/{}; add that file, or take `{pattern}` off the list",
                    FILE_NAMES[0]
                );
            }
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        files.dedup_by(|a, b| a.path == b.path);
        Ok(files)
    }

    /// Of a file that is too large for a policy, gives just enough for the parser to refuse it.
    pub fn read(self, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        let limit = MAX_INPUT_BYTES + 1;
        match self {
            Self::InTree(repo, tree) => match repo.blob_at(tree, path)? {
                None => Ok(None),
                Some(blob) if repo.size(blob).is_some_and(|size| size >= limit as u64) => {
                    Ok(Some(vec![b' '; limit]))
                }
                Some(blob) => Ok(Some(repo.blob(blob)?)),
            },
            Self::OnDisk(root) => {
                let mut bytes = Vec::new();
                let file = File::open(root.join(path.as_path()));
                match file.and_then(|file| file.take(limit as u64).read_to_end(&mut bytes)) {
                    Ok(_) => Ok(Some(bytes)),
                    Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
                    Err(error) => Err(error).with_context(|| format!("cannot read {path}")),
                }
            }
        }
    }

    fn folders_matching(self, pattern: &RepoPath) -> Result<Vec<RepoPath>> {
        let mut folders = vec![RepoPath::default()];
        for part in pattern.components() {
            if !is_glob(part) {
                folders = folders.iter().map(|folder| folder.join(part)).collect();
                continue;
            }
            let glob = Glob::new(&String::from_utf8_lossy(part))?.compile_matcher();
            let mut children = Vec::new();
            for folder in &folders {
                children.extend(self.subfolders(folder)?);
            }
            children.retain(|child| glob.is_match_candidate(&Candidate::from_bytes(child.name())));
            folders = children;
        }
        Ok(folders)
    }

    fn subfolders(self, folder: &RepoPath) -> Result<Vec<RepoPath>> {
        let mut found = Vec::new();
        match self {
            Self::InTree(repo, top) => {
                let Some(Entry { mode: Mode::Tree, id: tree }) = repo.entry(top, folder)? else {
                    return Ok(found);
                };
                repo.for_each_child(tree, |name, entry| {
                    if entry.mode == Mode::Tree {
                        found.push(folder.join(name));
                    }
                })?;
            }
            Self::OnDisk(root) => {
                let names = names_in(&root.join(folder.as_path()));
                found.extend(names.iter().map(|name| folder.join(name.as_encoded_bytes())));
                found.retain(|child| is_real_folder(&root.join(child.as_path())));
            }
        }
        Ok(found)
    }
}

fn is_glob(part: &[u8]) -> bool {
    part.iter().any(|byte| b"*?[{".contains(byte))
}
