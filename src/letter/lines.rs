//! Clauses about the lines that a change adds and removes.

use std::collections::HashMap;

use anyhow::Result;
use bstr::ByteSlice;

use super::{Facts, matching};
use crate::git::{LineDiff, Repo};
use crate::model::clause::LinePattern;
use crate::model::content::Change;
use crate::model::id::Digest;
use crate::model::record::PatchFingerprint;
use crate::model::report::{Decision, Detail};
use crate::model::text::{counted, shorten};

const SHOWN_PER_FILE: usize = 100;

pub fn forbid(pattern: &LinePattern, facts: &Facts) -> Result<Decision> {
    let repo = facts.repo;
    let (files, blobs): (Vec<&Change>, Vec<_>) =
        facts.changes.iter().filter_map(|change| Some((change, change.blob_after()?))).unzip();
    let matches = repo.count_in_texts(&blobs, |at, content| {
        matching(pattern, &files[at].path, content).next().is_some().into()
    })?;
    // Only a file with a matching line needs to be diffed, or traced back through a rename.
    let suspects =
        files.into_iter().zip(matches).filter(|(_, matches)| *matches > 0).map(|(change, _)| change);
    let deleted = facts.changes.iter().filter(|change| change.after.is_none());
    let (mut count, mut details) = (0_usize, Vec::new());
    for change in repo.join_renames(suspects.chain(deleted).cloned().collect())? {
        let Some(blob) = change.blob_after() else { continue };
        let (before, after) = (repo.blob_or_empty(change.blob_before())?, repo.blob(blob)?);
        let matches: HashMap<usize, &[u8]> = matching(pattern, &change.path, &after).collect();
        let diff = LineDiff::new(&before, &after);
        let added: Vec<_> = diff.added().filter(|(at, _)| matches.contains_key(at)).collect();
        count += added.len();
        let detail = |(at, line): &(usize, &[u8])| {
            Detail::new(&change.path, Some(at + 1), shorten(line.to_str_lossy().trim(), 160))
        };
        details.extend(added.iter().take(SHOWN_PER_FILE).map(detail));
    }
    let summary = if count == 0 {
        "no added line matches".to_owned()
    } else {
        format!("{} matching {}", counted(count, "added line"), pattern.as_str())
    };
    Ok(Decision::holds_if(count == 0, summary).with_details(details))
}

pub fn at_most(most: u64, facts: Facts) -> Result<Decision> {
    let repo = facts.repo;
    let mut sizes = Vec::new();
    for change in repo.join_renames(facts.changes)? {
        let size = LineDiff::size(
            &repo.blob_or_empty(change.blob_before())?,
            &repo.blob_or_empty(change.blob_after())?,
        );
        sizes.push((size, change.path));
    }
    let total: u64 = sizes.iter().map(|(size, _)| size).sum();
    sizes.sort_by_key(|(size, _)| std::cmp::Reverse(*size));
    let largest = sizes
        .iter()
        .take(if total > most { 5 } else { 0 })
        .map(|(size, path)| Detail::new(path, None, counted(*size, "line")));
    Ok(Decision::holds_if(total <= most, format!("{}, at most {most}", counted(total, "changed line")))
        .with_details(largest.collect()))
}

/// Digests that tell a change again after a rebase or a squash. A huge change is told by a sample.
pub fn patch_fingerprints(repo: &Repo, changes: &[Change], most: usize) -> Result<Vec<PatchFingerprint>> {
    let print = |change: &Change| {
        let (before, after) =
            (repo.blob_or_empty(change.blob_before())?, repo.blob_or_empty(change.blob_after())?);
        let diff = LineDiff::new(&before, &after);
        let sides = [
            diff.places().collect::<Vec<_>>(),
            diff.removed().collect(),
            diff.added().map(|(_, line)| line).collect(),
        ];
        let patch = Digest::of(&(&change.path, sides.map(|lines| Digest::of_bytes(&lines.join(&b'\n')))));
        Ok(PatchFingerprint {
            file: Digest::of(&change.path).short(),
            patch: patch.to_string()[..20].to_owned(),
        })
    };
    changes.iter().take(most).map(print).collect()
}
