//! Finding the code that has another place on the other side of a swap.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::git::Repo;
use crate::model::content::{Change, Entry};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::suite::{Language, defined_names, rust};

/// The source files that have one path on the code's side and another on the tests' side.
#[derive(Default)]
pub struct Moved {
    /// By the code's path, the file on the tests' side.
    pub files: BTreeMap<RepoPath, Entry>,
    /// By the code's path, the text of the Rust files with tests whose code it has taken over.
    pub folded: BTreeMap<RepoPath, Vec<String>>,
    /// By the code's path, the files from which it has taken over functions or types.
    pub items: BTreeMap<RepoPath, Vec<MovedItems>>,
    /// Pairs of a folder on the tests' side, and the same folder on the code's side.
    folders: BTreeSet<(RepoPath, RepoPath)>,
}

pub struct MovedItems {
    /// The text of the file that has them on the tests' side.
    pub source: String,
    pub names: BTreeSet<String>,
}

impl Moved {
    pub fn among(repo: &Repo, changes: &[Change]) -> Result<Self> {
        let lone: Vec<Change> = changes
            .iter()
            .filter(|change| change.before.is_none() != change.after.is_none())
            .cloned()
            .collect();
        let mut by_blob: BTreeMap<Oid, Vec<RepoPath>> = BTreeMap::new();
        for change in &lone {
            if let Some(blob) = change.blob_before() {
                by_blob.entry(blob).or_default().push(change.path.clone());
            }
        }
        let mut moved = Self::default();
        // `m.rs` and `m/mod.rs` are one module, however little they have in common.
        for change in &lone {
            let Some(tests_side) = change.after else { continue };
            let path = change.path.as_bytes();
            let twin = match path.strip_suffix(b"/mod.rs") {
                Some(module) => Some([module, b".rs"].concat()),
                None => path.strip_suffix(b".rs").map(|module| [module, b"/mod.rs"].concat()),
            };
            moved.files.extend(twin.map(|twin| (RepoPath::new(twin), tests_side)));
        }
        for change in repo.join_renames(lone)? {
            let Some(tests_side) = change.after else { continue };
            let Some(code_path) = change.blob_before().and_then(|blob| by_blob.get_mut(&blob)?.pop()) else {
                continue;
            };
            moved.add_folders(change.path.parent(), code_path.parent());
            moved.files.insert(code_path, tests_side);
        }
        moved.find_moved_items(repo, changes)?;
        Ok(moved)
    }

    /// Those above them moved too, as far as both sides have the same names.
    fn add_folders(&mut self, mut tests_side: RepoPath, mut code_side: RepoPath) {
        loop {
            self.folders.insert((tests_side.clone(), code_side.clone()));
            if tests_side.is_top() || tests_side.name() != code_side.name() {
                return;
            }
            tests_side = tests_side.parent();
            code_side = code_side.parent();
        }
    }

    /// A name that one file loses and another gains has moved. A file that loses half of its names so, and is gone,
    /// was folded into the other.
    fn find_moved_items(&mut self, repo: &Repo, changes: &[Change]) -> Result<()> {
        let changes: Vec<&Change> =
            changes.iter().filter(|change| Language::of(&change.path).is_some()).collect();
        if changes.len() < 2 {
            return Ok(());
        }
        let mut gained_by: BTreeMap<String, &RepoPath> = BTreeMap::new();
        let mut losses = Vec::new();
        for change in &changes {
            let in_code = defined_names(&repo.file_text(change.before)?);
            let source = repo.file_text(change.after)?;
            let in_tests = defined_names(&source);
            gained_by.extend((&in_code - &in_tests).into_iter().map(|name| (name, &change.path)));
            losses.push((change, MovedItems { source, names: &in_tests - &in_code }));
        }

        let renamed: BTreeSet<Oid> =
            changes.iter().filter_map(|change| Some(self.files.get(&change.path)?.id)).collect();
        for (change, lost) in losses {
            let mut by_path: BTreeMap<&RepoPath, BTreeSet<String>> = BTreeMap::new();
            for name in lost.names {
                if let Some(path) = gained_by.get(&name) {
                    by_path.entry(path).or_default().insert(name);
                }
            }
            let is_gone =
                change.before.is_none() && change.after.is_some_and(|entry| !renamed.contains(&entry.id));
            if is_gone
                && Language::of(&change.path) == Some(Language::Rust)
                && let Some(without_tests) = rust::with_tests_of(&lost.source, "")
                && let Some((path, names)) = by_path.iter().max_by_key(|(_, names)| names.len())
                && names.len() * 2 >= defined_names(&without_tests).len()
            {
                self.folded.entry((*path).clone()).or_default().push(lost.source.clone());
            }
            for (path, names) in by_path {
                self.items
                    .entry(path.clone())
                    .or_default()
                    .push(MovedItems { source: lost.source.clone(), names });
            }
        }
        Ok(())
    }

    /// Where a file on the tests' side would be on the code's side, had it moved with its folder.
    pub fn places_for<'m>(&'m self, path: &'m RepoPath) -> impl Iterator<Item = RepoPath> + 'm {
        self.folders.iter().filter(|(from, to)| from != to && !from.is_top()).filter_map(|(from, to)| {
            Some(to.join(path.as_bytes().strip_prefix(from.as_bytes())?.strip_prefix(b"/")?))
        })
    }
}
