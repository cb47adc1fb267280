//! Clauses about the lines that a change adds and removes.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::Result;

use super::facts::{Facts, matching};
use crate::git::{LineDiff, Repo};
use crate::model::clause::LinePattern;
use crate::model::content::Change;
use crate::model::id::Digest;
use crate::model::record::PatchFingerprint;
use crate::model::report::{Decision, Detail};
use crate::model::text::{self, counted};

const LINES_SHOWN_PER_FILE: usize = 100;
const LARGEST_FILES_SHOWN: usize = 5;

/// Fails if the change adds a line that matches `pattern`.
pub fn forbid(pattern: &LinePattern, facts: &Facts) -> Result<Decision> {
    let repo = facts.repo;

    // Only a file with a matching line needs to be diffed. Deleted files come along, since it may
    // have been renamed from one of them.
    let mut candidates = changes_with_a_match(pattern, facts)?;
    candidates.extend(facts.changes.iter().filter(|change| change.after.is_none()).cloned());

    let mut count = 0_usize;
    let mut details = Vec::new();
    for change in repo.join_renames(candidates)? {
        let Some(blob) = change.blob_after() else { continue };
        let before = repo.blob_or_empty(change.blob_before())?;
        let before = text::of_file(&before);
        let after = repo.blob(blob)?;
        let after = text::of_file(&after);

        let diff = LineDiff::new(before.as_bytes(), after.as_bytes());
        let added: HashSet<usize> = diff.added().map(|(index, _)| index).collect();
        let found: Vec<_> =
            matching(pattern, &change.path, &after).filter(|(index, _)| added.contains(index)).collect();

        count += found.len();
        for (index, line) in found.into_iter().take(LINES_SHOWN_PER_FILE) {
            details.push(Detail::new(&change.path, Some(index + 1), shown_line(pattern, line)));
        }
    }

    let summary = if count == 0 {
        "no added line matches".to_owned()
    } else {
        format!("{} matching {}", counted(count, "added line"), pattern.as_str())
    };
    Ok(Decision::holds_if(count == 0, summary).with_details(details))
}

/// A forbidden line as reports show it. They end up in logs, so a secret is left out.
pub fn shown_line(pattern: &LinePattern, line: &str) -> String {
    text::shorten(pattern.hide_secrets_in(line).trim(), 160)
}

/// The changes whose new content has a matching line, whether or not they added it.
fn changes_with_a_match(pattern: &LinePattern, facts: &Facts) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    let mut blobs = Vec::new();
    for change in &facts.changes {
        if let Some(blob) = change.blob_after() {
            changes.push(change);
            blobs.push(blob);
        }
    }

    let counts = facts.repo.count_in_texts(&blobs, |index, content| {
        let has_match = matching(pattern, &changes[index].path, content).next().is_some();
        u64::from(has_match)
    })?;
    Ok(changes
        .into_iter()
        .zip(counts)
        .filter(|(_, count)| *count > 0)
        .map(|(change, _)| change.clone())
        .collect())
}

/// Fails if the change adds and removes more than `max_lines` lines in all.
pub fn at_most(max_lines: u64, facts: Facts) -> Result<Decision> {
    let repo = facts.repo;
    let mut sizes = Vec::new();
    for change in repo.join_renames(facts.changes)? {
        let before = repo.blob_or_empty(change.blob_before())?;
        let after = repo.blob_or_empty(change.blob_after())?;
        sizes.push((change.path, LineDiff::size(&before, &after)));
    }

    let total: u64 = sizes.iter().map(|(_, size)| size).sum();
    let summary = format!("{}, at most {max_lines}", counted(total, "changed line"));
    if total <= max_lines {
        return Ok(Decision::holds_if(true, summary));
    }

    sizes.sort_by_key(|(_, size)| Reverse(*size));
    let largest = sizes
        .iter()
        .take(LARGEST_FILES_SHOWN)
        .map(|(path, size)| Detail::new(path, None, counted(*size, "line")));
    Ok(Decision::holds_if(false, summary).with_details(largest.collect()))
}

/// Digests by which a change is recognised after a rebase or a squash. Of a huge change, only the
/// first `max_files` files are taken.
pub fn patch_fingerprints(
    repo: &Repo,
    changes: &[Change],
    max_files: usize,
) -> Result<Vec<PatchFingerprint>> {
    changes.iter().take(max_files).map(|change| patch_fingerprint(repo, change)).collect()
}

fn patch_fingerprint(repo: &Repo, change: &Change) -> Result<PatchFingerprint> {
    let before = repo.blob_or_empty(change.blob_before())?;
    let after = repo.blob_or_empty(change.blob_after())?;
    let diff = LineDiff::new(&before, &after);

    let places = digest_of_lines(diff.places());
    let removed = digest_of_lines(diff.removed());
    let added = digest_of_lines(diff.added().map(|(_, line)| line));
    let patch = Digest::of(&(&change.path, [places, removed, added]));

    Ok(PatchFingerprint { file: Digest::of(&change.path).short(), patch: patch.to_string()[..20].to_owned() })
}

fn digest_of_lines<'a>(lines: impl Iterator<Item = &'a [u8]>) -> Digest {
    let lines: Vec<&[u8]> = lines.collect();
    Digest::of_bytes(&lines.join(&b'\n'))
}
