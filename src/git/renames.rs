//! Telling a moved file from a new one.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use anyhow::Result;
use bstr::ByteSlice;

use super::Repo;
use crate::model::content::Change;
use crate::model::id::Oid;

/// Past this many pairs, only files that moved unchanged are found.
const MAX_COMPARED_PAIRS: usize = 40_000;
/// Two files are one that moved if they share at least this much of their lines.
const MIN_SIMILARITY_PERCENT: usize = 50;

/// The hashes of a file's distinct lines, without the whitespace around them.
type LineSet = HashSet<u64>;

impl Repo {
    /// Joins each deleted file with the added one that it became, under the new path.
    pub fn join_renames(&self, changes: Vec<Change>) -> Result<Vec<Change>> {
        let mut deletions_by_blob: HashMap<Oid, Vec<Change>> = HashMap::new();
        let mut joined = Vec::new();
        for change in changes {
            match change.blob_before() {
                Some(blob) if change.after.is_none() => {
                    deletions_by_blob.entry(blob).or_default().push(change);
                }
                _ => joined.push(change),
            }
        }

        let mut deletions = join_exact_renames(&mut joined, deletions_by_blob);
        self.join_similar_renames(&mut joined, &mut deletions)?;
        joined.extend(deletions);
        Ok(joined)
    }

    /// Joins each added file with the most similar of `deletions`, and removes that one from the list.
    fn join_similar_renames(&self, changes: &mut [Change], deletions: &mut Vec<Change>) -> Result<()> {
        let additions: Vec<&mut Change> = changes
            .iter_mut()
            .filter(|change| change.before.is_none() && change.blob_after().is_some())
            .collect();
        let pairs = deletions.len() * additions.len();
        if pairs == 0 || pairs > MAX_COMPARED_PAIRS {
            return Ok(());
        }

        let mut deleted_lines = self.line_sets(deletions.iter().filter_map(Change::blob_before))?;
        let added_lines = self.line_sets(additions.iter().filter_map(|addition| addition.blob_after()))?;
        for (addition, lines) in additions.into_iter().zip(added_lines) {
            if let Some(index) = most_similar(&deleted_lines, &lines) {
                deleted_lines.remove(index);
                addition.before = deletions.remove(index).before;
            }
        }
        Ok(())
    }

    fn line_sets(&self, blobs: impl Iterator<Item = Oid>) -> Result<Vec<LineSet>> {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let blobs: Vec<Oid> = blobs.collect();
        self.map_blobs(&blobs, |_, content| {
            content.lines().map(|line| hasher.hash_one(line.trim())).collect()
        })
    }
}

/// Joins each added file with a deleted one of the same content. Returns the other deletions, sorted by path.
fn join_exact_renames(
    changes: &mut [Change],
    mut deletions_by_blob: HashMap<Oid, Vec<Change>>,
) -> Vec<Change> {
    for addition in changes.iter_mut().filter(|change| change.before.is_none()) {
        if let Some(blob) = addition.blob_after()
            && let Some(deletion) = deletions_by_blob.get_mut(&blob).and_then(Vec::pop)
        {
            addition.before = deletion.before;
        }
    }

    let mut deletions: Vec<Change> = deletions_by_blob.into_values().flatten().collect();
    deletions.sort_by(|a, b| a.path.cmp(&b.path));
    deletions
}

/// The index of the candidate that is most like `lines`, if one is similar enough.
fn most_similar(candidates: &[LineSet], lines: &LineSet) -> Option<usize> {
    let (index, percent) = candidates
        .iter()
        .map(|candidate| similarity_percent(candidate, lines))
        .enumerate()
        .max_by_key(|(_, percent)| *percent)?;
    (percent >= MIN_SIMILARITY_PERCENT).then_some(index)
}

fn similarity_percent(a: &LineSet, b: &LineSet) -> usize {
    let larger_size = a.len().max(b.len()).max(1);
    a.intersection(b).count() * 100 / larger_size
}
