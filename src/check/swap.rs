//! Combining the code of one tree with the tests of another.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use bstr::ByteSlice;

use super::named_files::named_by;
use crate::git::Repo;
use crate::model::clause::Command;
use crate::model::content::{Change, Edit, Entry};
use crate::model::globs::Globs;
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::suite::{Manifest, TestFiles, differ_only_in_imports, rust};

/// The files whose folder is a package with tests of its own.
const PACKAGE_FILES: [&str; 4] = ["package.json", "Cargo.toml", "pyproject.toml", "go.mod"];

/// How to tell the tests of one command from the code.
pub struct Swapper<'a> {
    repo: &'a Repo,
    command: &'a Command,
    patterns: Option<&'a Globs>,
    /// Whether the command is known to run tests, so that any script that it starts is part of them.
    runs_tests: bool,
}

pub struct Swap {
    pub tree: Oid,
    /// Where the two trees' tests differ, sorted.
    pub files: Vec<RepoPath>,
}

/// The two trees of one swap.
struct Sides<'a> {
    repo: &'a Repo,
    code: Oid,
    tests: Oid,
    files: TestFiles<'a>,
}

impl<'a> Swapper<'a> {
    pub fn for_suite(repo: &'a Repo, command: &'a Command, patterns: Option<&'a Globs>) -> Self {
        Self { repo, command, patterns, runs_tests: true }
    }

    /// For a command that may as well start the program that is being written.
    pub fn for_any_command(repo: &'a Repo, command: &'a Command, patterns: Option<&'a Globs>) -> Self {
        Self { repo, command, patterns, runs_tests: false }
    }

    /// `code` with the tests of `tests`.
    pub fn swap(&self, code: Oid, tests: Oid) -> Result<Swap> {
        let changes = self.repo.diff(code, tests)?;
        if changes.is_empty() {
            return Ok(Swap { tree: code, files: Vec::new() });
        }
        let sides = self.sides(code, tests)?;
        let mut whole = Vec::new();
        let mut others = Vec::new();
        for change in changes.into_iter().filter(|change| !sides.files.excludes(&change.path)) {
            if sides.is_test_file(&change.path)? { whole.push(change) } else { others.push(change) }
        }

        let mut edits: Vec<Edit> = Vec::new();
        let called: Vec<&str> = self.command.script.invocations().concat();
        for change in &others {
            edits.extend(sides.swap_manifest(change, &called)?);
        }
        others.retain(|change| change.path.name().ends_with(b".rs") || !whole.is_empty());
        let moved = Moved::among(self.repo, &others)?;
        for change in &others {
            edits.extend(sides.swap_rust(change, &moved)?);
        }
        edits.extend(sides.swap_whole_files(whole, &moved)?);

        let tree = self.repo.edit(code, &edits)?;
        let files = self.repo.diff(code, tree)?.into_iter().map(|change| change.path).collect();
        Ok(Swap { tree, files })
    }

    /// The swapped tree, but with the files of `code` where they differ only in what they import.
    pub fn with_new_imports(&self, code: Oid, swap: &Swap) -> Result<Oid> {
        let mut edits: Vec<Edit> = Vec::new();
        for change in self.repo.diff(swap.tree, code)? {
            let Some((old, new)) = change.blob_before().zip(change.blob_after()) else { continue };
            if differ_only_in_imports(
                &self.repo.blob(old)?.to_str_lossy(),
                &self.repo.blob(new)?.to_str_lossy(),
            ) {
                edits.push((change.path, change.after));
            }
        }
        self.repo.edit(swap.tree, &edits)
    }

    /// Whether `tree` has any test at all, beside settings.
    pub fn has_tests(&self, tree: Oid) -> Result<bool> {
        let sides = self.sides(tree, tree)?;
        let files = self.repo.files(tree)?;
        if files.iter().any(|(path, _)| sides.files.contains(path) && !TestFiles::is_usual_setting(path)) {
            return Ok(true);
        }
        for (_, entry) in files.iter().filter(|(path, _)| path.name().ends_with(b".rs")) {
            if rust::has_tests(&sides.text(Some(*entry))?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn sides(&self, code: Oid, tests: Oid) -> Result<Sides<'a>> {
        let named = named_by(self.repo, self.command, tests, self.runs_tests)?;
        Ok(Sides { repo: self.repo, code, tests, files: TestFiles { patterns: self.patterns, named } })
    }
}

impl Sides<'_> {
    fn is_test_file(&self, path: &RepoPath) -> Result<bool> {
        Ok(self.files.contains(path)
            || (path.name().ends_with(b".rs") && self.is_in_rust_test_module(path)?))
    }

    /// Whether this file, or a module above it, is declared under `#[cfg(test)]` on either side.
    fn is_in_rust_test_module(&self, path: &RepoPath) -> Result<bool> {
        for tree in [self.code, self.tests] {
            if rust::is_all_tests(&self.text(self.repo.entry(tree, path)?)?) {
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
                    let source = self.text(self.repo.entry(tree, &file)?)?;
                    if rust::declares_test_module(&source, &module.name().to_str_lossy()) {
                        return Ok(true);
                    }
                }
                module = parent;
            }
        }
        Ok(false)
    }

    /// In a change here, `before` is the code's side and `after` is the tests' side.
    fn swap_manifest(&self, change: &Change, called: &[&str]) -> Result<Option<Edit>> {
        let Some(manifest) = Manifest::at(&change.path) else { return Ok(None) };
        let is_on_both_sides = change.before.is_some() && change.after.is_some();
        if !is_on_both_sides
            && (matches!(manifest, Manifest::Package | Manifest::Cargo)
                || self.is_in_lone_package(&change.path)?)
        {
            return Ok(None);
        }
        let code = self.repo.blob_or_empty(change.blob_before())?;
        let swapped = manifest.with_tests_of(&code, &self.repo.blob_or_empty(change.blob_after())?, called);
        swapped.map(|content| self.edit(&change.path, content)).transpose()
    }

    fn swap_rust(&self, change: &Change, moved: &Moved) -> Result<Option<Edit>> {
        // A file that only the tests' side has is code that is gone, and its tests went with it.
        if !change.path.name().ends_with(b".rs")
            || change.before.is_none()
            || self.is_in_lone_package(&change.path)?
        {
            return Ok(None);
        }
        let tests = change.after.or_else(|| moved.files.get(&change.path).copied());
        let swapped = rust::with_tests_of(&self.text(change.before)?, &self.text(tests)?);
        swapped.map(|content| self.edit(&change.path, content.into_bytes())).transpose()
    }

    fn swap_whole_files(&self, changes: Vec<Change>, moved: &Moved) -> Result<Vec<Edit>> {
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

    fn text(&self, entry: Option<Entry>) -> Result<String> {
        let blob = entry.filter(Entry::is_file).map(|entry| entry.id);
        Ok(self.repo.blob_or_empty(blob)?.to_str_lossy().into_owned())
    }

    fn edit(&self, path: &RepoPath, content: Vec<u8>) -> Result<Edit> {
        Ok((path.clone(), Some(Entry::file(self.repo.new_blob(content)?))))
    }
}

/// The source files that have one path on the code's side and another on the tests' side.
#[derive(Default)]
struct Moved {
    /// By the code's path, the file on the tests' side.
    files: BTreeMap<RepoPath, Entry>,
    /// Pairs of a folder on the tests' side, and the same folder on the code's side.
    folders: BTreeSet<(RepoPath, RepoPath)>,
}

impl Moved {
    fn among(repo: &Repo, changes: &[Change]) -> Result<Self> {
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
        Ok(moved)
    }

    /// Where a file on the tests' side would be on the code's side, had it moved with its folder.
    fn places_for<'m>(&'m self, path: &'m RepoPath) -> impl Iterator<Item = RepoPath> + 'm {
        self.folders.iter().filter(|(from, to)| from != to && !from.is_top()).filter_map(|(from, to)| {
            Some(to.join(path.as_bytes().strip_prefix(from.as_bytes())?.strip_prefix(b"/")?))
        })
    }
}
