//! What a swap does with each kind of file.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use bstr::ByteSlice;

use super::moved::Moved;
use crate::git::Repo;
use crate::model::content::{Change, Edit, Entry};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::suite::{Language, Manifest, Surroundings, TestFiles, rust};

/// The files whose folder is a package with tests of its own.
const PACKAGE_FILES: [&str; 4] = ["package.json", "Cargo.toml", "pyproject.toml", "go.mod"];

/// The two trees of one swap. In a change here, `before` is the code's side and `after` is the tests' side.
pub struct Sides<'a> {
    pub repo: &'a Repo,
    pub code: Oid,
    pub tests: Oid,
    pub files: TestFiles<'a>,
}

impl Sides<'_> {
    pub fn is_test_file(&self, path: &RepoPath) -> Result<bool> {
        // It takes a folder out of the module above, and so out of `go test ./...`.
        let splits_module = path.name() == b"go.mod"
            && !path.parent().is_top()
            && self.is_on_both_sides(&path.parent())
            && !self.is_on_both_sides(path);
        Ok(self.files.contains(path)
            || splits_module
            || (path.name().ends_with(b".rs") && self.is_in_rust_test_module(path)?))
    }

    /// Whether this file, or a module above it, is declared under `#[cfg(test)]` on either side.
    fn is_in_rust_test_module(&self, path: &RepoPath) -> Result<bool> {
        for tree in [self.code, self.tests] {
            if rust::is_all_tests(&self.repo.file_text(self.repo.entry(tree, path)?)?) {
                return Ok(true);
            }
            let mut module = match path.name() {
                b"mod.rs" => path.parent(),
                _ => RepoPath::new(path.as_bytes().strip_suffix(b".rs").unwrap_or_default()),
            };
            while !module.is_top() && module.name() != b"src" {
                let parent = module.parent();
                let beside = RepoPath::new([parent.as_bytes(), b".rs"].concat());
                for file in [parent.join(b"mod.rs"), parent.join(b"lib.rs"), parent.join(b"main.rs"), beside]
                {
                    let source = self.repo.file_text(self.repo.entry(tree, &file)?)?;
                    if rust::declares_test_module(&source, &module.name().to_str_lossy()) {
                        return Ok(true);
                    }
                }
                module = parent;
            }
        }
        Ok(false)
    }

    pub fn swap_manifest(&self, change: &Change, called: &[&str]) -> Result<Option<Edit>> {
        let Some(manifest) = Manifest::at(&change.path) else { return Ok(None) };
        let is_new_or_gone = change.before.is_none() || change.after.is_none();
        if is_new_or_gone
            && (matches!(manifest, Manifest::Package | Manifest::Cargo)
                || self.is_in_lone_package(&change.path)?)
        {
            return Ok(None);
        }
        let code = self.repo.blob_or_empty(change.blob_before())?;
        let is_on_both_sides = |name: &str| {
            change.path.parent().resolve(name.as_bytes()).is_some_and(|path| self.is_on_both_sides(&path))
        };
        let around = Surroundings { called, is_on_both_sides: &is_on_both_sides };
        let swapped = manifest.with_tests_of(&code, &self.repo.blob_or_empty(change.blob_after())?, around);
        swapped.map(|content| edit(self.repo, &change.path, content)).transpose()
    }

    /// Rust's test modules, and the examples in documentation.
    pub fn swap_inside_source(&self, change: &Change, moved: &Moved) -> Result<Option<Edit>> {
        let Some(language) = Language::of(&change.path) else { return Ok(None) };
        // A file that only the tests' side has is code that is gone, and its tests went with it.
        if change.before.is_none() || self.is_in_lone_package(&change.path)? {
            return Ok(None);
        }
        let code = self.repo.file_text(change.before)?;
        let tests = self.repo.file_text(change.after.or_else(|| moved.files.get(&change.path).copied()))?;
        let mut swapped = language.with_examples_of(&code, &tests).unwrap_or_else(|| code.clone());
        for items in moved.items.get(&change.path).into_iter().flatten() {
            swapped = language.with_moved_examples(&swapped, &items.source, &items.names).unwrap_or(swapped);
        }
        if language == Language::Rust {
            swapped = rust::with_tests_of(&swapped, &tests).unwrap_or(swapped);
            for (index, folded) in moved.folded.get(&change.path).into_iter().flatten().enumerate() {
                swapped += &rust::tests_as_module(folded, &format!("moved_{index}"));
            }
        }
        // A file in another encoding would be written back with other letters.
        if swapped == code || self.repo.blob_or_empty(change.blob_before())?.to_str().is_err() {
            return Ok(None);
        }
        Ok(Some(edit(self.repo, &change.path, swapped.into_bytes())?))
    }

    pub fn swap_whole_files(&self, changes: Vec<Change>, moved: &Moved) -> Result<Vec<Edit>> {
        let only_with_code: BTreeSet<RepoPath> = changes
            .iter()
            .filter(|change| change.after.is_none())
            .map(|change| change.path.clone())
            .collect();
        let mut edits = BTreeMap::new();
        for change in changes {
            let is_lone = self.is_in_lone_package(&change.path)?;
            // A test whose sources or package moved is run where they are now.
            let new_place =
                moved.places_for(&change.path).find(|place| is_lone || only_with_code.contains(place));
            if let (None, Some(place)) = (change.before, new_place) {
                edits.insert(place, change.after);
            } else if !is_lone {
                edits.entry(change.path).or_insert(change.after);
            }
        }
        Ok(edits.into_iter().collect())
    }

    /// Whether `path` lies in a package that only one side has. Its tests mean nothing without it.
    fn is_in_lone_package(&self, path: &RepoPath) -> Result<bool> {
        let mut folder = path.parent();
        while !folder.is_top() {
            let mut holders = Vec::new();
            for tree in [self.code, self.tests] {
                if self.repo.entry(tree, &folder)?.is_some() {
                    holders.push(tree);
                }
            }
            let [holder] = holders.as_slice() else { return Ok(false) };
            for manifest in PACKAGE_FILES.map(|name| folder.join(name.as_bytes())) {
                if !self.files.contains(&manifest) && self.repo.entry(*holder, &manifest)?.is_some() {
                    return Ok(true);
                }
            }
            folder = folder.parent();
        }
        Ok(false)
    }

    fn is_on_both_sides(&self, path: &RepoPath) -> bool {
        [self.code, self.tests].iter().all(|tree| matches!(self.repo.entry(*tree, path), Ok(Some(_))))
    }
}

pub fn edit(repo: &Repo, path: &RepoPath, content: Vec<u8>) -> Result<Edit> {
    Ok((path.clone(), Some(Entry::file(repo.new_blob(content)?))))
}
