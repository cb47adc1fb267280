//! Forbidden lines that one commit of a change added, and that a later one removed. They are published all the same.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use anyhow::Result;

use super::lines::shown_line;
use super::{changed_targets, matching};
use crate::git::Repo;
use crate::model::clause::{Condition, LinePattern};
use crate::model::content::Change;
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::report::Detail;
use crate::model::text;

pub struct EarlierLine {
    /// The first commit that has it.
    pub commit: Oid,
    pub detail: Detail,
    /// As it is in the file.
    pub text: String,
    pub is_secret: bool,
}

/// What is searched for, and where.
pub struct HistorySearch<'a> {
    pub repo: &'a Repo,
    pub condition: &'a Condition,
    pub pattern: &'a LinePattern,
    pub only_secrets: bool,
    /// The trees at both ends of the change. A line that one of them has is not history's affair.
    pub ends: [Oid; 2],
}

/// What one commit did itself. What a merge only takes over is left out.
pub struct CommitChanges {
    pub(super) commit: Oid,
    /// The trees of a merge's other parents.
    merged: Vec<Oid>,
    pub(super) changes: Vec<Change>,
}

/// The numbered lines that match, for each blob that was searched.
type LinesByBlob = HashMap<Oid, Vec<(usize, String)>>;

impl CommitChanges {
    pub fn of(repo: &Repo, commit: Oid) -> Result<Self> {
        let mut changes = repo.changes_of(commit)?;
        let mut merged = Vec::new();
        for parent in repo.commit(commit)?.parents.into_iter().skip(1).filter(|parent| repo.has(*parent)) {
            let tree = repo.commit(parent)?.tree;
            let paths: Vec<RepoPath> = changes.iter().map(|change| change.path.clone()).collect();
            let mut theirs = repo.entries(tree, &paths)?.into_iter();
            changes.retain(|change| theirs.next().flatten() != change.after);
            merged.push(tree);
        }
        Ok(Self { commit, merged, changes })
    }
}

impl HistorySearch<'_> {
    /// `history` is oldest first.
    pub fn lines_in(&self, history: &[Rc<CommitChanges>]) -> Result<Vec<EarlierLine>> {
        let changes =
            changed_targets(self.repo, self.condition, history.iter().flat_map(|commit| &commit.changes))?;
        if changes.is_empty() {
            return Ok(Vec::new());
        }
        let whole_change = self.repo.diff(self.ends[0], self.ends[1])?;
        let whole_change = changed_targets(self.repo, self.condition, &whole_change)?;

        // Only a version of a file that the change does not end with can hide a line.
        let last_versions: HashSet<Oid> =
            whole_change.iter().filter_map(|change| change.blob_after()).collect();
        let mut replaced = changes.clone();
        replaced.retain(|change| change.blob_after().is_some_and(|blob| !last_versions.contains(&blob)));
        let mut lines = LinesByBlob::new();
        self.search(&mut lines, &replaced, Change::blob_after)?;
        if lines.values().all(Vec::is_empty) {
            return Ok(Vec::new());
        }
        self.search(&mut lines, &changes, Change::blob_before)?;
        self.search(&mut lines, &whole_change, Change::blob_before)?;
        self.search(&mut lines, &whole_change, Change::blob_after)?;
        let at_ends = whole_change.iter().flat_map(|change| [change.blob_before(), change.blob_after()]);
        let mut known: HashSet<&str> = at_ends.flat_map(|blob| texts(&lines, blob)).collect();

        let mut found = Vec::new();
        for CommitChanges { commit, merged, changes } in history.iter().map(Rc::as_ref) {
            // A line that moves, also from one file to another, is not added.
            let before: HashSet<&str> =
                changes.iter().flat_map(|change| texts(&lines, change.blob_before())).collect();
            for change in changed_targets(self.repo, self.condition, changes)? {
                for (index, line) in
                    change.blob_after().and_then(|blob| lines.get(&blob)).into_iter().flatten()
                {
                    if before.contains(line.as_str()) || known.contains(line.as_str()) {
                        continue;
                    }
                    if !self.any_has(merged.iter().chain(&self.ends), &change.path, line)? {
                        known.insert(line);
                        found.push(self.describe(*commit, &change.path, *index, line));
                    }
                }
            }
        }
        Ok(found)
    }

    /// Adds to `lines` the blobs on one `side` of `changes` that it lacks.
    fn search(
        &self,
        lines: &mut LinesByBlob,
        changes: &[&Change],
        side: fn(&Change) -> Option<Oid>,
    ) -> Result<()> {
        let Self { pattern, only_secrets, .. } = *self;
        let search = |path: &RepoPath, content: &str| -> Vec<(usize, String)> {
            let counts = |line: &str| !only_secrets || pattern.finds_secret_in(line);
            let found = matching(pattern, path, content).filter(|(_, line)| counts(line));
            found.map(|(index, line)| (index, line.trim().to_owned())).collect()
        };
        let mut blobs = Vec::new();
        let mut paths = Vec::new();
        for change in changes {
            if let Some(blob) = side(change)
                && !lines.contains_key(&blob)
            {
                lines.insert(blob, Vec::new());
                blobs.push(blob);
                paths.push(&change.path);
            }
        }
        let counts =
            self.repo.count_in_texts(&blobs, |index, content| search(paths[index], content).len() as u64)?;

        let hits: Vec<usize> = (0..blobs.len()).filter(|index| counts[*index] > 0).collect();
        let blobs: Vec<Oid> = hits.iter().map(|index| blobs[*index]).collect();
        let found =
            self.repo.map_blobs(&blobs, |hit, content| search(paths[hits[hit]], &text::of_file(content)))?;
        lines.extend(blobs.into_iter().zip(found));
        Ok(())
    }

    fn any_has<'t>(&self, trees: impl Iterator<Item = &'t Oid>, path: &RepoPath, line: &str) -> Result<bool> {
        for tree in trees {
            if self.repo.file_text(self.repo.entry(*tree, path)?)?.lines().any(|other| other.trim() == line) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn describe(&self, commit: Oid, path: &RepoPath, index: usize, line: &str) -> EarlierLine {
        let shown = format!("in {}: {}", commit.short(), shown_line(self.pattern, line));
        EarlierLine {
            commit,
            detail: Detail::new(path, Some(index + 1), shown),
            text: line.to_owned(),
            is_secret: self.pattern.finds_secret_in(line),
        }
    }
}

fn texts(lines: &LinesByBlob, blob: Option<Oid>) -> impl Iterator<Item = &str> {
    blob.and_then(|blob| lines.get(&blob)).into_iter().flatten().map(|(_, line)| line.as_str())
}
