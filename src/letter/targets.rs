//! Which files are a condition's targets: by `paths`, and then by `types`.

use std::collections::HashSet;

use anyhow::Result;

use crate::git::Repo;
use crate::model::clause::{Clause, Condition, ContentRule};
use crate::model::content::{Change, Entry};
use crate::model::file_type::{FileTypes, KnownFile};
use crate::model::path::RepoPath;

/// The changes that concern a target.
pub fn changed_targets<'c>(
    repo: &Repo,
    condition: &Condition,
    changes: impl IntoIterator<Item = &'c Change>,
) -> Result<Vec<&'c Change>> {
    let covered: Vec<&Change> =
        changes.into_iter().filter(|change| condition.covers_change(change)).collect();
    let Some(types) = &condition.types else { return Ok(covered) };

    let mut versions = Vec::new();
    for change in covered {
        if let Some(after) = change.after {
            versions.push((change, after));
        }
        if let Some(before) = change.before
            && old_type_counts(condition, change)
        {
            versions.push((change, before));
        }
    }
    let matching = filter_by_types(repo, types, versions, |(change, entry)| (&change.path, *entry))?;
    let mut targets: Vec<&Change> = matching.into_iter().map(|(change, _)| change).collect();
    targets.dedup_by(|a, b| std::ptr::eq(*a, *b));
    Ok(targets)
}

/// Whether `change` concerns a target if only its old version has the condition's types.
fn old_type_counts(condition: &Condition, change: &Change) -> bool {
    // It was deleted, or replaced by a link or a submodule.
    let is_gone = !change.after.is_some_and(|after| after.is_file());
    // A file that becomes one of another type takes its lines out of the count.
    let is_count = matches!(condition.clause, Clause::Content(ContentRule::Count { .. }));
    is_gone || is_count
}

/// The targets among `files`.
pub fn targets(
    repo: &Repo,
    condition: &Condition,
    files: &[(RepoPath, Entry)],
) -> Result<Vec<(RepoPath, Entry)>> {
    let covered: Vec<_> = files.iter().filter(|(path, _)| condition.covers(path)).cloned().collect();
    let Some(types) = &condition.types else { return Ok(covered) };
    filter_by_types(repo, types, covered, |(path, entry)| (path, *entry))
}

/// The items whose file has `types`, in their order. Reads only the files whose names do not tell.
fn filter_by_types<T>(
    repo: &Repo,
    types: &FileTypes,
    items: Vec<T>,
    file_of: impl Fn(&T) -> (&RepoPath, Entry),
) -> Result<Vec<T>> {
    let mut matching = HashSet::new();
    let mut undecided = Vec::new();
    let mut blobs = Vec::new();
    for (index, item) in items.iter().enumerate() {
        let (path, entry) = file_of(item);
        let file = KnownFile { path, mode: entry.mode, content: None };
        match types.matches(file) {
            Some(true) => _ = matching.insert(index),
            Some(false) => {}
            None => {
                undecided.push((index, file));
                blobs.push(entry.id);
            }
        }
    }

    let matching_by_content = repo.map_bounded_blobs(&blobs, |position, blob| {
        let (index, file) = undecided[position];
        let has_types = types.matches(KnownFile { content: Some(blob.bytes), ..file }) == Some(true);
        has_types.then_some(index)
    })?;
    matching.extend(matching_by_content.into_iter().flatten());

    let kept = items.into_iter().enumerate().filter(|(index, _)| matching.contains(index));
    Ok(kept.map(|(_, item)| item).collect())
}
