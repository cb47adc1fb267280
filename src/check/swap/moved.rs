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
    /// Pairs of a folder on the tests' side, and the same folder on the code's side.
    folders: BTreeSet<(RepoPath, RepoPath)>,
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
            let mut folders = (change.path.parent(), code_path.parent());
            moved.folders.insert(folders.clone());
            while !folders.0.is_top() && folders.0.name() == folders.1.name() {
                folders = (folders.0.parent(), folders.1.parent());
                moved.folders.insert(folders.clone());
            }
            moved.files.insert(code_path, tests_side);
        }
        moved.find_folded(repo, changes)?;
        Ok(moved)
    }

    /// A file is folded into the one that gained most of the names that it defined, if that is half of them.
    fn find_folded(&mut self, repo: &Repo, changes: &[Change]) -> Result<()> {
        let in_rust = || changes.iter().filter(|change| Language::of(&change.path) == Some(Language::Rust));
        let renamed: BTreeSet<Oid> =
            changes.iter().filter_map(|change| Some(self.files.get(&change.path)?.id)).collect();
        let mut gone = Vec::new();
        for entry in in_rust().filter(|change| change.before.is_none()).filter_map(|change| change.after) {
            if !renamed.contains(&entry.id) {
                gone.push(repo.file_text(Some(entry))?);
            }
        }
        gone.retain(|source| rust::has_tests(source));
        if gone.is_empty() {
            return Ok(());
        }

        let mut gained_by: BTreeMap<String, &RepoPath> = BTreeMap::new();
        for change in in_rust() {
            let gained = &defined_names(&repo.file_text(change.before)?)
                - &defined_names(&repo.file_text(change.after)?);
            gained_by.extend(gained.into_iter().map(|name| (name, &change.path)));
        }
        for source in gone {
            let names = defined_names(&rust::with_tests_of(&source, "").unwrap_or_default());
            let mut counts: BTreeMap<&RepoPath, usize> = BTreeMap::new();
            for path in names.iter().filter_map(|name| gained_by.get(name)) {
                *counts.entry(path).or_default() += 1;
            }
            if let Some((path, count)) = counts.into_iter().max_by_key(|(_, count)| *count)
                && count * 2 >= names.len()
            {
                self.folded.entry(path.clone()).or_default().push(source);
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
