//! Forbidden lines that one commit of a change added, and that a later one removed. They are published all the same.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use anyhow::Result;

use super::changed_targets;
use super::facts::matching;
use super::lines::shown_line;
use crate::git::Repo;
use crate::model::clause::{Condition, LinePattern};
use crate::model::content::Change;
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::report::Detail;
use crate::model::text;

/// A forbidden line that only commits in the middle of a change have.
pub struct EarlierLine {
    /// The first commit that has it.
    pub commit: Oid,
    pub detail: Detail,
    /// Trimmed, and with any secret still in it. For a private key, the id of its blob.
    pub text: String,
    pub is_secret: bool,
}

/// What is searched for, and where.
pub struct HistorySearch<'a> {
    pub repo: &'a Repo,
    pub condition: &'a Condition,
    pub pattern: &'a LinePattern,
    pub only_secrets: bool,
    /// The trees at both ends of the change. A line that one of them has is not reported.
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
    /// The forbidden lines that `history`, which is oldest first, added and removed again.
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
        for commit in history {
            found.extend(self.added_by(commit, &lines, &mut known)?);
        }
        Ok(found)
    }

    /// The forbidden lines that `commit` adds, apart from those that are `known`. They become known.
    fn added_by<'l>(
        &self,
        commit: &CommitChanges,
        lines: &'l LinesByBlob,
        known: &mut HashSet<&'l str>,
    ) -> Result<Vec<EarlierLine>> {
        // A line that moves, also from one file to another, is not added.
        let before: HashSet<&str> =
            commit.changes.iter().flat_map(|change| texts(lines, change.blob_before())).collect();

        let mut found = Vec::new();
        for change in changed_targets(self.repo, self.condition, &commit.changes)? {
            let added: Vec<&(usize, String)> = lines_of(lines, change.blob_after())
                .iter()
                .filter(|(_, line)| !before.contains(line.as_str()) && !known.contains(line.as_str()))
                .collect();
            if added.is_empty() {
                continue;
            }
            let elsewhere = self.lines_at(&change.path, commit.merged.iter().chain(&self.ends))?;
            for (index, line) in added {
                if !elsewhere.contains(line) && known.insert(line) {
                    found.push(self.describe(commit.commit, &change.path, *index, line));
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
            let is_wanted = |line: &str| !only_secrets || pattern.finds_secret_in(line);
            let found = matching(pattern, path, content).filter(|(_, line)| is_wanted(line));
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

    /// The trimmed lines that the file at `path` has in any of `trees`.
    fn lines_at<'t>(&self, path: &RepoPath, trees: impl Iterator<Item = &'t Oid>) -> Result<HashSet<String>> {
        let mut lines = HashSet::new();
        for tree in trees {
            let text = self.repo.file_text(self.repo.entry(*tree, path)?)?;
            lines.extend(text.lines().map(|line| line.trim().to_owned()));
        }
        Ok(lines)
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

/// Empty for no blob, and for one that was not searched.
fn lines_of(lines: &LinesByBlob, blob: Option<Oid>) -> &[(usize, String)] {
    blob.and_then(|blob| lines.get(&blob)).map_or(&[], Vec::as_slice)
}

fn texts(lines: &LinesByBlob, blob: Option<Oid>) -> impl Iterator<Item = &str> {
    lines_of(lines, blob).iter().map(|(_, line)| line.as_str())
}
