//! The content that a run's criteria are about, and what it is compared with.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Project;
use super::upstream::CommitRange;
use crate::assent::WatchedContent;
use crate::model::content::{Change, Edit, Entry, Snapshot, Source};
use crate::model::globs::Globs;
use crate::model::id::{Digest, Oid};
use crate::model::run::{Criterion, Run};

impl Project {
    /// The digest of the content that evidence for `criterion` is about.
    pub fn content_digest(&self, criterion: &Criterion, tree: Oid) -> Result<Digest> {
        self.digest_of_files(criterion.spec.scope().ok().flatten().as_ref(), tree)
    }

    /// The content whose change makes a request about `paths` lapse. `None` for a commit, which cannot change.
    pub fn watched_content(
        &self,
        paths: Option<&Globs>,
        snapshot: Snapshot,
    ) -> Result<Option<WatchedContent>> {
        if snapshot.commit().is_some() {
            return Ok(None);
        }
        Ok(Some(WatchedContent {
            patterns: paths.map_or_default(Globs::texts),
            digest: self.digest_of_files(paths, snapshot.tree)?,
            is_staged: snapshot.source == Source::Index,
        }))
    }

    /// Whether the files are still as they were. `git commit -a` stages the worktree in an index of its own.
    pub fn still_has(&self, content: &WatchedContent) -> Result<bool> {
        let paths = Globs::new(&content.patterns).ok();
        if content.is_staged
            && let Ok(staged) = self.staged_snapshot()
            && self.digest_of_files(paths.as_ref(), staged.tree)? == content.digest
        {
            return Ok(true);
        }
        Ok(self.digest_of_files(paths.as_ref(), self.worktree_snapshot()?.tree)? == content.digest)
    }

    fn digest_of_files(&self, paths: Option<&Globs>, tree: Oid) -> Result<Digest> {
        let Some(paths) = paths else { return Ok(Digest::of(&tree)) };
        let name = format!("content-{}", Digest::of(&paths).short());
        self.repo.listings().memo(&name, Digest::of(&(&paths, tree)), || {
            let files = self.repo.files_matching(tree, paths)?;
            // A pattern that matches nothing must not make evidence hold for ever.
            Ok(if files.is_empty() { Digest::of(&tree) } else { Digest::of(&files) })
        })
    }

    /// The [`Self::content_digest`] of each active criterion, by its id.
    pub fn content_digests(&self, run: &Run, tree: Oid) -> Result<BTreeMap<Digest, Digest>> {
        run.active().map(|criterion| Ok((criterion.id, self.content_digest(criterion, tree)?))).collect()
    }

    /// The active criteria that are not done at `tree`.
    pub fn unproven<'r>(&self, run: &'r Run, tree: Oid) -> Result<Vec<&'r Criterion>> {
        let scopes = self.content_digests(run, tree)?;
        Ok(run
            .active()
            .filter(|criterion| run.status(criterion, scopes[&criterion.id]).is_unproven())
            .collect())
    }

    /// The tree that a run's changes are measured from: where it began, plus what others have pushed since.
    pub fn start_of(&self, run: &Run, base: Option<Oid>) -> Result<Oid> {
        let mut start = self.anchored_tree(run, base)?;
        if let Some(old_base) = self.if_present(run.anchor.base)
            && let Some(new_base) = base
        {
            for range in self.upstream.work_of_others(old_base, new_base)? {
                start = self.apply_range(start, range)?;
            }
        }
        Ok(start)
    }

    /// The snapshot at which the run was anchored, or the nearest that this clone can rebuild.
    fn anchored_tree(&self, run: &Run, base: Option<Oid>) -> Result<Oid> {
        let anchor = &run.anchor;
        let commit = self.if_present(anchor.head).or(self.if_present(anchor.base)).or(base);
        let committed = self.repo.tree_of(commit)?;
        if self.repo.has(anchor.snapshot) {
            return self.repo.without_lost_files(committed, anchor.snapshot);
        }
        self.repo.edit(committed, &anchor.protected)
    }

    fn if_present(&self, commit: Option<Oid>) -> Option<Oid> {
        commit.filter(|commit| self.repo.has(*commit))
    }

    /// `tree` with the changes of `range`, wherever they apply cleanly.
    fn apply_range(&self, tree: Oid, range: CommitRange) -> Result<Oid> {
        let repo = &self.repo;
        let changes = repo.diff(repo.commit(range.from)?.tree, repo.commit(range.to)?.tree)?;
        let paths: Vec<_> = changes.iter().map(|change| change.path.clone()).collect();
        let our_entries = repo.entries(tree, &paths)?;

        let mut edits: Vec<Edit> = Vec::new();
        for (change, ours) in changes.into_iter().zip(our_entries) {
            if ours == change.before {
                edits.push((change.path, change.after));
            } else if let Some(merged) = self.merge_file(ours, &change)? {
                edits.push((change.path, Some(merged)));
            }
        }
        repo.edit(tree, &edits)
    }

    /// `None` if the merge conflicts, or if one of its three sides is not a regular file.
    fn merge_file(&self, ours: Option<Entry>, change: &Change) -> Result<Option<Entry>> {
        let (Some(base), Some(ours), Some(theirs)) = (change.before, ours, change.after) else {
            return Ok(None);
        };
        if !base.is_file() || !ours.is_file() || !theirs.is_file() {
            return Ok(None);
        }

        let repo = &self.repo;
        match repo.merge_text(&repo.blob(base.id)?, &repo.blob(ours.id)?, &repo.blob(theirs.id)?)? {
            Some(merged) => Ok(Some(Entry { id: repo.new_blob(merged)?, ..ours })),
            None => Ok(None),
        }
    }
}
