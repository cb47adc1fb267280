//! The content that a run's criteria are about, and what it is compared with.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Project;
use crate::model::content::{Edit, Entry};
use crate::model::id::{Digest, Oid};
use crate::model::run::{Criterion, Run};

impl Project {
    /// The digest of the content that evidence for `criterion` is about.
    pub fn scope_of(&self, criterion: &Criterion, tree: Oid) -> Result<Digest> {
        let Ok(Some(paths)) = criterion.spec.scope() else { return Ok(Digest::of(&tree)) };
        let name = format!("scope-{}", Digest::of(&paths).short());
        self.repo.listings().memo(&name, Digest::of(&(&paths, tree)), || {
            let files = self.repo.files_matching(tree, &paths)?;
            // A pattern that matches nothing must not make evidence hold for ever.
            Ok(if files.is_empty() { Digest::of(&tree) } else { Digest::of(&files) })
        })
    }

    /// That digest for each active criterion.
    pub fn scopes_of(&self, run: &Run, tree: Oid) -> Result<BTreeMap<Digest, Digest>> {
        run.active().map(|criterion| Ok((criterion.id, self.scope_of(criterion, tree)?))).collect()
    }

    /// The active criteria that are not done at `tree`.
    pub fn unproven<'r>(&self, run: &'r Run, tree: Oid) -> Result<Vec<&'r Criterion>> {
        let scopes = self.scopes_of(run, tree)?;
        Ok(run.active().filter(|it| run.status(it, scopes[&it.id]).is_unproven()).collect())
    }

    /// What a run's own comparisons start from: where it began, with what upstream has brought since.
    pub fn start_of(&self, run: &Run, base: Option<Oid>) -> Result<Oid> {
        let repo = &self.repo;
        let available = |commit: Option<Oid>| commit.filter(|commit| repo.has(*commit));
        let start = match (repo.has(run.anchor.snapshot), available(run.anchor.head)) {
            (true, _) => run.anchor.snapshot,
            (false, head) => {
                repo.edit(repo.tree_of(head.or(available(run.anchor.base)).or(base))?, &run.anchor.protected)?
            }
        };
        let (Some(then), Some(now)) = (available(run.anchor.base), base) else { return Ok(start) };
        let others = self.upstream.work_of_others(then, now)?;
        others.into_iter().try_fold(start, |start, (from, to)| self.carry_over(start, from, to))
    }

    /// `start` with the change between two commits, wherever that applies cleanly.
    fn carry_over(&self, start: Oid, from: Oid, to: Oid) -> Result<Oid> {
        let repo = &self.repo;
        let mut edits: Vec<Edit> = Vec::new();
        let changes = repo.diff(repo.tree_of(Some(from))?, repo.tree_of(Some(to))?)?;
        let paths: Vec<_> = changes.iter().map(|change| change.path.clone()).collect();
        for (change, ours) in changes.into_iter().zip(repo.entries(start, &paths)?) {
            if ours == change.before {
                edits.push((change.path, change.after));
            } else if let [Some(before), Some(ours), Some(after)] =
                [change.before, ours, change.after].map(|side| side.filter(Entry::is_file))
                && let Some(merged) =
                    repo.merge_text(&repo.blob(before.id)?, &repo.blob(ours.id)?, &repo.blob(after.id)?)?
            {
                edits.push((change.path, Some(Entry { id: repo.new_blob(merged)?, ..ours })));
            }
        }
        repo.edit(start, &edits)
    }
}
