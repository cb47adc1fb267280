//! Combining the code of one tree with the tests of another.

mod moved;
mod named_files;
mod sides;

use std::collections::BTreeSet;

use anyhow::Result;

use self::moved::Moved;
use self::named_files::named_by;
use self::sides::Sides;
use crate::git::Repo;
use crate::model::clause::Command;
use crate::model::content::{Change, Edit};
use crate::model::globs::Globs;
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::policy::is_policy_file;
use crate::model::suite::{
    Language, Manifest, TestFiles, defined_names, differ_only_in_imports, keeps_assertions, rust,
    without_names,
};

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
    /// The other differences, from the code's side to the tests' side.
    sources: Vec<Change>,
}

/// How the tests of a swap failed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    DidNotLoad,
    Ran,
}

/// The source files whose tests differ. A test may move from one to another, so they are compared together.
#[derive(Default)]
struct RustSources {
    old: Vec<String>,
    new: Vec<String>,
    /// What gives them their new tests.
    edits: Vec<Edit>,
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
            return Ok(Swap { tree: code, files: Vec::new(), sources: Vec::new() });
        }
        let sides = self.sides(code, tests)?;
        let mut whole = Vec::new();
        let mut sources = Vec::new();
        for change in changes.into_iter().filter(|change| !sides.files.excludes(&change.path)) {
            if sides.is_test_file(&change.path)? { whole.push(change) } else { sources.push(change) }
        }

        let mut edits: Vec<Edit> = Vec::new();
        let called: Vec<&str> = self.command.script.invocations().concat();
        for change in &sources {
            edits.extend(sides.swap_manifest(change, &called)?);
        }
        // Other sources matter only as a sign of where a test file has moved.
        sources.retain(|change| Language::of(&change.path).is_some() || !whole.is_empty());
        let moved = Moved::among(self.repo, &sources)?;
        for change in &sources {
            edits.extend(sides.swap_inside_source(change, &moved)?);
        }
        edits.extend(sides.swap_whole_files(whole, &moved)?);

        let tree = self.repo.edit(code, &edits)?;
        let files = self.repo.diff(code, tree)?.into_iter().map(|change| change.path).collect();
        Ok(Swap { tree, files, sources })
    }

    /// The swapped tree, but with the tests of `code` where they only follow the code to a new place or name.
    pub fn following_the_code(&self, code: Oid, swap: &Swap, failure: Failure) -> Result<Oid> {
        let repo = self.repo;
        let mut names_in_code = BTreeSet::new();
        let mut names_in_tests = BTreeSet::new();
        for change in &swap.sources {
            names_in_code.extend(defined_names(&repo.file_text(change.before)?));
            names_in_tests.extend(defined_names(&repo.file_text(change.after)?));
        }
        let renamed = &names_in_code ^ &names_in_tests;

        let mut edits: Vec<Edit> = Vec::new();
        let mut rust_sources = RustSources::default();
        for change in repo.diff(swap.tree, code)? {
            if change.before.is_none() || change.after.is_none() {
                continue;
            }
            let old = repo.file_text(change.before)?;
            let new = repo.file_text(change.after)?;
            let is_source = swap.sources.binary_search_by(|source| source.path.cmp(&change.path)).is_ok();
            if failure == Failure::Ran {
                // Other imports could be a mock that hides this very failure.
                if without_names(&old, &renamed) == without_names(&new, &renamed) {
                    edits.push((change.path, change.after));
                }
            } else if is_source && Language::of(&change.path) == Some(Language::Rust) {
                rust_sources.old.push(without_names(&old, &renamed));
                rust_sources.new.push(without_names(&new, &renamed));
                let examples = Language::Rust
                    .with_examples_of(&new, &old)
                    .filter(|examples| without_names(examples, &renamed) != without_names(&new, &renamed));
                rust_sources.edits.push(sides::edit(
                    repo,
                    &change.path,
                    examples.unwrap_or(new).into_bytes(),
                )?);
            } else if differ_only_in_imports(&without_names(&old, &renamed), &without_names(&new, &renamed)) {
                edits.push((change.path, change.after));
            }
        }
        if rust::have_same_tests(&rust_sources.old, &rust_sources.new) {
            edits.extend(rust_sources.edits);
        }
        repo.edit(swap.tree, &edits)
    }

    /// Whether the change from `base` only moves the tests to new versions of dependencies, and leaves the code alone.
    pub fn only_follows_dependencies(&self, base: Oid, code: Oid, swap: &Swap) -> Result<bool> {
        let repo = self.repo;
        let mut beside_tests = repo.diff(base, swap.tree)?;
        beside_tests.retain(|change| !change.path.name().ends_with(b".md") && !is_policy_file(&change.path));
        if beside_tests.is_empty()
            || !beside_tests.iter().all(|change| Manifest::names_dependencies(&change.path))
        {
            return Ok(false);
        }
        let mut old = String::new();
        let mut new = String::new();
        for change in repo.diff(swap.tree, code)? {
            old += &repo.file_text(change.before)?;
            new += &repo.file_text(change.after)?;
        }
        Ok(keeps_assertions(&old, &new))
    }

    /// Whether `tree` has any test at all, beside settings.
    pub fn has_tests(&self, tree: Oid) -> Result<bool> {
        let sides = self.sides(tree, tree)?;
        let files = self.repo.files(tree)?;
        if files.iter().any(|(path, _)| sides.files.contains(path) && !TestFiles::is_usual_setting(path)) {
            return Ok(true);
        }
        for (_, entry) in files.iter().filter(|(path, _)| path.name().ends_with(b".rs")) {
            if rust::has_tests(&self.repo.file_text(Some(*entry))?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether `swap` has examples in its documentation that `code` has rewritten or removed.
    pub fn restores_examples(&self, code: Oid, swap: &Swap) -> Result<bool> {
        for change in self.repo.diff(code, swap.tree)? {
            let Some(language) = Language::of(&change.path) else { continue };
            let present = self.repo.file_text(change.before)?;
            if language.with_examples_of(&present, &self.repo.file_text(change.after)?).is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn sides(&self, code: Oid, tests: Oid) -> Result<Sides<'a>> {
        let named = named_by(self.repo, self.command, tests, self.runs_tests)?;
        Ok(Sides { repo: self.repo, code, tests, files: TestFiles { patterns: self.patterns, ..named } })
    }
}
