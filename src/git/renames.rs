//! Telling a moved file from a new one.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use anyhow::Result;
use bstr::ByteSlice;

use super::Repo;
use crate::model::content::Change;
use crate::model::id::Oid;

/// Past this many pairs, only files that moved unchanged are found.
const MOST_PAIRS: usize = 40_000;

impl Repo {
    /// Joins each deleted file with the added one that it became, under the new path.
    pub fn join_renames(&self, changes: Vec<Change>) -> Result<Vec<Change>> {
        let (deleted, mut rest): (Vec<Change>, Vec<Change>) =
            changes.into_iter().partition(|it| it.after.is_none() && it.blob_before().is_some());
        let mut by_blob: HashMap<Oid, Vec<Change>> = HashMap::new();
        for change in deleted {
            by_blob.entry(change.blob_before().unwrap_or(self.empty_tree())).or_default().push(change);
        }
        for added in rest.iter_mut().filter(|change| change.before.is_none()) {
            added.before = added.blob_after().and_then(|blob| by_blob.get_mut(&blob)?.pop()?.before);
        }
        let mut deleted: Vec<Change> = by_blob.into_values().flatten().collect();
        deleted.sort_by(|a, b| a.path.cmp(&b.path));
        let mut added: Vec<&mut Change> =
            rest.iter_mut().filter(|it| it.before.is_none() && it.blob_after().is_some()).collect();
        if (1..=MOST_PAIRS).contains(&(deleted.len() * added.len())) {
            let mut old = self.line_sets(deleted.iter().filter_map(Change::blob_before))?;
            let new = self.line_sets(added.iter().filter_map(|change| change.blob_after()))?;
            for (change, lines) in added.iter_mut().zip(new) {
                let shared = old
                    .iter()
                    .map(|old| old.intersection(&lines).count() * 100 / old.len().max(lines.len()).max(1));
                if let Some((at, _)) = shared
                    .enumerate()
                    .filter(|(_, percent)| *percent >= 50)
                    .max_by_key(|(_, percent)| *percent)
                {
                    old.remove(at);
                    change.before = deleted.remove(at).before;
                }
            }
        }
        rest.extend(deleted);
        Ok(rest)
    }

    fn line_sets(&self, blobs: impl Iterator<Item = Oid>) -> Result<Vec<HashSet<u64>>> {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        self.map_blobs(&blobs.collect::<Vec<_>>(), |_, content| {
            content.lines().map(|line| hasher.hash_one(line.trim())).collect()
        })
    }
}
