//! A way back to what a command replaced in the worktree.

use anyhow::Result;

use crate::git::Repo;
use crate::model::content::{Change, Edit};

/// The command that brings back the files as they were before `changes`; `None` if all are new.
///
/// Their blobs are written to the object database. Nothing refers to them, so git prunes them after two weeks.
pub(super) fn undo_command(repo: &Repo, changes: &[Change]) -> Result<Option<String>> {
    let replaced =
        changes.iter().filter(|change| change.blob_before().is_some_and(|blob| repo.blob(blob).is_ok()));
    let edits: Vec<Edit> = replaced.map(|change| (change.path.clone(), change.before)).collect();
    if edits.is_empty() {
        return Ok(None);
    }
    let tree = repo.edit(repo.empty_tree(), &edits)?;
    repo.write(tree)?;
    Ok(Some(format!("git restore --overlay --source={} -- :/", tree.short())))
}
