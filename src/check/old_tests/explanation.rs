//! The `Test-Change` line that explains a change to the tests.

use anyhow::Result;

use crate::check::Evaluator;
use crate::check::swap::Swapper;
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::suite::explanation_in;

impl Evaluator<'_> {
    /// The reason that a commit gives, if no change to the tests came after it.
    pub(super) fn explanation(&self, swapper: &Swapper) -> Result<Option<String>> {
        let repo = &self.project.repo;
        let heads = &self.scope.heads;
        if self.changes_tests(swapper, self.scope.snapshot.tree, heads)? {
            return Ok(None);
        }
        let base = Vec::from_iter(self.scope.base);
        'commits: for commit in repo.commits(heads, &base)? {
            let message = repo.message(commit)?;
            let Some(reason) = explanation_in(&String::from_utf8_lossy(&message)).map(str::to_owned) else {
                continue;
            };
            for later in repo.commits(heads, &[&base[..], &[commit]].concat())? {
                let later = repo.commit(later)?;
                if self.changes_tests(swapper, later.tree, &later.parents)? {
                    continue 'commits;
                }
            }
            return Ok(Some(reason));
        }
        Ok(None)
    }

    /// Whether `tree` has tests that none of `parents` has. What a merge only takes over is no change.
    fn changes_tests(&self, swapper: &Swapper, tree: Oid, parents: &[Oid]) -> Result<bool> {
        let mut changed: Option<Vec<RepoPath>> = None;
        for parent in parents {
            let mut files = swapper.swap(tree, self.project.repo.tree_of(Some(*parent))?)?.files;
            if let Some(earlier) = &changed {
                files.retain(|path| earlier.binary_search(path).is_ok());
            }
            changed = Some(files);
        }
        Ok(changed.is_none_or(|files| !files.is_empty()))
    }
}
