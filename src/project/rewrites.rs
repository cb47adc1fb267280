//! Recognising commits' work in others that a rebase, a cherry-pick or a squash made of them.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;

use crate::git::{LineDiff, Repo};
use crate::letter::patch_fingerprints;
use crate::model::content::Change;
use crate::model::id::Oid;
use crate::model::path::RepoPath;

/// Only this many of the newest commits are looked at.
const MAX_COMMITS: usize = 500;
const MAX_FILES: usize = 2000;
/// A squash may be of one of this many of a branch's last commits.
const MAX_SQUASHED_TIPS: usize = 3;

/// Commits among which rewritten ones are looked for.
pub(super) struct Rewrites<'a> {
    repo: &'a Repo,
    candidates: Vec<Candidate>,
    by_path: HashMap<RepoPath, Vec<usize>>,
    /// The commits that a rebase or a cherry-pick made after a conflict.
    resolved: HashSet<Oid>,
}

struct Candidate {
    /// `None` for all of the commits as one change.
    commit: Option<Oid>,
    parent: Option<Oid>,
    changes: Vec<Change>,
}

impl<'a> Rewrites<'a> {
    /// `commits` are those after `base`, newest first. `replaced` are their versions before an amend.
    pub fn among(
        repo: &'a Repo,
        commits: &[Oid],
        replaced: &[Oid],
        base: Option<Oid>,
        resolved: HashSet<Oid>,
    ) -> Result<Self> {
        let mut candidates = Vec::new();
        for commit in
            commits.iter().take(MAX_COMMITS).chain(replaced.iter().filter(|commit| repo.has(**commit)))
        {
            if let [parent] = repo.commit(*commit)?.parents[..]
                && repo.has(parent)
            {
                candidates.push(Candidate {
                    commit: Some(*commit),
                    parent: Some(parent),
                    changes: repo.changes_of(*commit)?,
                });
            }
        }
        if let ([tip, _, ..], Some(_)) = (commits, base) {
            let changes = repo.diff(repo.tree_of(base)?, repo.commit(*tip)?.tree)?;
            candidates.push(Candidate { commit: None, parent: base, changes });
        }

        let mut by_path: HashMap<RepoPath, Vec<usize>> = HashMap::new();
        for (index, candidate) in candidates.iter().enumerate() {
            for change in &candidate.changes {
                by_path.entry(change.path.clone()).or_default().push(index);
            }
        }
        Ok(Self { repo, candidates, by_path, resolved })
    }

    pub fn touches(&self, path: &RepoPath) -> bool {
        self.by_path.contains_key(path)
    }

    /// Whether the first of `commits` was picked, or all of them were squashed.
    pub fn has_work_of(&self, commits: &[Oid]) -> Result<bool> {
        let repo = self.repo;
        let Some(first) = commits.first() else { return Ok(false) };
        let own = repo.changes_of(*first)?;
        for candidate in self.sharing_a_file(&own) {
            if self.has_most_of(candidate, &own)? || self.is_picked(candidate, *first, &own)? {
                return Ok(true);
            }
        }

        for tip in commits.iter().rev().take(MAX_SQUASHED_TIPS) {
            for candidate in self.sharing_a_file(&[repo.changes_of(*tip)?, own.clone()].concat()) {
                let Some(fork_point) = repo.merge_base(*tip, candidate.parent.as_slice())? else { continue };
                let whole = repo.diff(repo.commit(fork_point)?.tree, repo.commit(*tip)?.tree)?;
                // Without the files of the first commit, it is other work of the same branch.
                if shares_most_files(&own, &candidate.changes) && self.has_most_of(candidate, &whole)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Whether it is `commit`, which made `changes`, after a rebase that moved its lines or had a conflict.
    fn is_picked(&self, candidate: &Candidate, commit: Oid, changes: &[Change]) -> Result<bool> {
        let repo = self.repo;
        let Some(picked) = candidate.commit else { return Ok(false) };
        if repo.authorship(picked)? != repo.authorship(commit)?
            || !shares_most_files(changes, &candidate.changes)
        {
            return Ok(false);
        }
        // A script may well give two commits the same author, second and message.
        Ok(self.resolved.contains(&picked)
            || self.added_lines(changes)? == self.added_lines(&candidate.changes)?)
    }

    fn added_lines(&self, changes: &[Change]) -> Result<Vec<Vec<u8>>> {
        let mut lines = Vec::new();
        for change in changes.iter().take(MAX_FILES) {
            let before = self.repo.blob_or_empty(change.blob_before())?;
            let after = self.repo.blob_or_empty(change.blob_after())?;
            lines.extend(LineDiff::new(&before, &after).added().map(|(_, line)| line.to_vec()));
        }
        Ok(lines)
    }

    fn sharing_a_file(&self, changes: &[Change]) -> Vec<&Candidate> {
        let indices: BTreeSet<&usize> =
            changes.iter().filter_map(|change| self.by_path.get(&change.path)).flatten().collect();
        indices.into_iter().map(|index| &self.candidates[*index]).collect()
    }

    /// Whether it makes the same edits to most of the files.
    fn has_most_of(&self, candidate: &Candidate, changes: &[Change]) -> Result<bool> {
        if !shares_most_files(changes, &candidate.changes) {
            return Ok(false);
        }
        let theirs: Vec<Change> =
            candidate.changes.iter().filter(|other| has_path(changes, &other.path)).cloned().collect();
        let theirs = patch_fingerprints(self.repo, &theirs, MAX_FILES)?;
        let ours = patch_fingerprints(self.repo, changes, MAX_FILES)?;
        Ok(2 * ours.iter().filter(|patch| theirs.contains(patch)).count() > ours.len())
    }
}

fn shares_most_files(changes: &[Change], others: &[Change]) -> bool {
    2 * changes.iter().filter(|change| has_path(others, &change.path)).count() > changes.len()
}

/// `changes` are sorted.
fn has_path(changes: &[Change], path: &RepoPath) -> bool {
    changes.binary_search_by(|change| change.path.cmp(path)).is_ok()
}
