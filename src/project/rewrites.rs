//! Recognising commits' work in others that a rebase, a cherry-pick or a squash made of them.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use anyhow::Result;

use crate::git::{LineDiff, Repo};
use crate::model::content::Change;
use crate::model::id::Oid;
use crate::model::path::RepoPath;

/// Only this many of the newest commits are looked at.
const MAX_COMMITS: usize = 500;
/// Of a larger change, only the lines of this many files are compared.
const MAX_FILES: usize = 2000;

/// The commits that made some work, from the first to the last.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub first: Oid,
    pub last: Oid,
}

/// The edits of the commits among which rewritten ones are looked for.
pub(super) struct Rewrites<'a> {
    repo: &'a Repo,
    tip: Oid,
    /// What those commits did to each file.
    changes: HashMap<RepoPath, Vec<Change>>,
    /// The lines that `changes` add and remove, for the files that were asked about so far.
    edits: RefCell<HashMap<RepoPath, HashSet<LineEdit>>>,
    /// The commits that a rebase or a cherry-pick made after a conflict.
    resolved: Vec<Oid>,
}

#[derive(PartialEq, Eq, Hash)]
enum LineEdit {
    Added(Vec<u8>),
    Removed(Vec<u8>),
    /// A change of no line, and what the file is after it.
    Other(Option<Oid>),
}

impl<'a> Rewrites<'a> {
    /// `commits` are those from `tip` back to the base. `replaced` are their versions before an amend.
    pub fn among(
        repo: &'a Repo,
        tip: Oid,
        commits: &[Oid],
        replaced: &[Oid],
        resolved: &HashSet<Oid>,
    ) -> Result<Self> {
        let mut rewrites =
            Self { repo, tip, changes: HashMap::new(), edits: RefCell::default(), resolved: Vec::new() };
        let replaced = replaced.iter().filter(|commit| repo.has(**commit));
        for commit in commits.iter().take(MAX_COMMITS).chain(replaced) {
            if !matches!(repo.commit(*commit)?.parents[..], [parent] if repo.has(parent)) {
                continue;
            }
            if resolved.contains(commit) {
                rewrites.resolved.push(*commit);
            }
            for change in repo.changes_of(*commit)? {
                rewrites.changes.entry(change.path.clone()).or_default().push(change);
            }
        }
        Ok(rewrites)
    }

    pub fn touches(&self, path: &RepoPath) -> bool {
        self.changes.contains_key(path)
    }

    /// Whether the work of `span` is here, by itself or as part of all that its branch made, which is `commits`.
    pub fn has_work_of(&self, span: Span, commits: &[Oid]) -> Result<bool> {
        let repo = self.repo;
        let of_last = repo.changes_of(span.last)?;
        let newest = commits.last().copied().unwrap_or(span.last);
        if !of_last.iter().chain(&repo.changes_of(newest)?).any(|change| self.touches(&change.path)) {
            return Ok(false);
        }

        let settled = self.settled_by_hand(commits.iter().chain([&span.first]))?;
        if repo.is_ancestor(span.first, span.last)? {
            let before = repo.first_parent(span.first)?;
            if self.has_edits(&self.between(before, span.last)?, &settled)? {
                return Ok(true);
            }
        }

        // Later commits may have changed the same lines again. Without those files, it is other work of the branch.
        let whole = self.between(repo.merge_base(newest, &[self.tip])?, newest)?;
        Ok(shares_most_files(&of_last, &whole) && self.has_edits(&whole, &settled)?)
    }

    fn between(&self, from: Option<Oid>, to: Oid) -> Result<Vec<Change>> {
        self.repo.diff(self.repo.tree_of(from)?, self.repo.commit(to)?.tree)
    }

    /// The files of those `commits` that were picked with a conflict. Their lines may have become anything.
    fn settled_by_hand<'c>(&self, commits: impl Iterator<Item = &'c Oid>) -> Result<HashSet<RepoPath>> {
        let repo = self.repo;
        let mut paths = HashSet::new();
        for commit in commits {
            for picked in &self.resolved {
                if repo.authorship(*picked)? == repo.authorship(*commit)? {
                    paths.extend(repo.changes_of(*picked)?.into_iter().map(|change| change.path));
                }
            }
        }
        Ok(paths)
    }

    /// Whether each of the files is changed here too, with more than two thirds of the same edits in all.
    fn has_edits(&self, changes: &[Change], settled: &HashSet<RepoPath>) -> Result<bool> {
        if !changes.iter().all(|change| self.touches(&change.path)) {
            return Ok(false);
        }
        let mut known = self.edits.borrow_mut();
        let mut total = 0;
        let mut found = 0;
        for change in changes.iter().take(MAX_FILES) {
            if !known.contains_key(&change.path) {
                known.insert(change.path.clone(), self.edits_of(&self.changes[&change.path])?);
            }
            let edits = self.edits_of(std::slice::from_ref(change))?;
            total += edits.len();
            if settled.contains(&change.path) {
                found += edits.len();
            } else {
                found += edits.intersection(&known[&change.path]).count();
            }
        }
        Ok(3 * found > 2 * total)
    }

    fn edits_of(&self, changes: &[Change]) -> Result<HashSet<LineEdit>> {
        let mut edits = HashSet::new();
        for change in changes {
            let before = self.repo.blob_or_empty(change.blob_before())?;
            let after = self.repo.blob_or_empty(change.blob_after())?;
            if before == after {
                edits.insert(LineEdit::Other(change.blob_after()));
            }
            let diff = LineDiff::new(&before, &after);
            edits.extend(diff.added().map(|(_, line)| LineEdit::Added(line.to_vec())));
            edits.extend(diff.removed().map(|line| LineEdit::Removed(line.to_vec())));
        }
        Ok(edits)
    }
}

/// Whether more than half of the files of `changes` are among `others`, which are sorted by path.
fn shares_most_files(changes: &[Change], others: &[Change]) -> bool {
    let is_shared = |change: &&Change| others.binary_search_by(|other| other.path.cmp(&change.path)).is_ok();
    2 * changes.iter().filter(is_shared).count() > changes.len()
}
