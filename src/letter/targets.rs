//! Which files are a condition's targets: by `paths`, and then by `types`.

use anyhow::Result;

use crate::git::Repo;
use crate::model::clause::Condition;
use crate::model::content::{Change, Entry};
use crate::model::file_type::KnownFile;
use crate::model::path::RepoPath;

/// A deleted file has the type that it had.
pub fn changed_targets<'c>(
    repo: &Repo,
    condition: &Condition,
    changes: impl IntoIterator<Item = &'c Change>,
) -> Result<Vec<&'c Change>> {
    let mut covered: Vec<&Change> =
        changes.into_iter().filter(|change| condition.covers_change(change)).collect();
    keep_types(repo, condition, &mut covered, |change| {
        Some((&change.path, change.after.or(change.before)?))
    })?;
    Ok(covered)
}

pub fn targets(
    repo: &Repo,
    condition: &Condition,
    files: &[(RepoPath, Entry)],
) -> Result<Vec<(RepoPath, Entry)>> {
    let mut covered: Vec<_> = files.iter().filter(|(path, _)| condition.covers(path)).cloned().collect();
    keep_types(repo, condition, &mut covered, |(path, entry)| Some((path, *entry)))?;
    Ok(covered)
}

/// Reads only the files whose names do not tell.
fn keep_types<T>(
    repo: &Repo,
    condition: &Condition,
    items: &mut Vec<T>,
    file_of: impl Fn(&T) -> Option<(&RepoPath, Entry)>,
) -> Result<()> {
    let Some(types) = &condition.types else { return Ok(()) };
    let mut by_name = Vec::new();
    let mut unknown = Vec::new();
    let mut blobs = Vec::new();
    for item in items.iter() {
        let Some((path, entry)) = file_of(item) else {
            by_name.push(Some(false));
            continue;
        };
        let file = KnownFile { path, mode: entry.mode, content: None };
        let matches = types.matches(file);
        if matches.is_none() {
            unknown.push(file);
            blobs.push(entry.id);
        }
        by_name.push(matches);
    }
    let by_content = repo.map_bounded_blobs(&blobs, |index, blob| {
        types.matches(KnownFile { content: Some(blob.bytes), ..unknown[index] })
    })?;

    let mut by_name = by_name.into_iter();
    let mut by_content = by_content.into_iter().flatten();
    items.retain(|_item| by_name.next().flatten().or_else(|| by_content.next()) == Some(true));
    Ok(())
}
