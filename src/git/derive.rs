//! Values that are worked out for each file of a tree, and kept up to date by difference.

use std::collections::HashSet;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Repo;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::system::store::Store;

/// Saving a long list costs more than working out this many files again.
const SAVE_FROM: usize = 64;

impl Repo {
    /// What `work` gives for the blobs of `tree`, asking it only about those that are new to `memory`.
    ///
    /// `key` stands for all else that the values depend on.
    pub fn derive<T: Serialize + DeserializeOwned>(
        &self,
        memory: Option<(&Store, &str)>,
        key: Digest,
        tree: Oid,
        work: impl FnOnce(Vec<(RepoPath, Oid)>) -> Result<Vec<(RepoPath, T)>>,
    ) -> Result<Vec<(RepoPath, T)>> {
        let known = memory.and_then(|(store, name)| store.load::<(Digest, Oid, Vec<(RepoPath, T)>)>(name));
        // `git gc` may have taken the earlier tree.
        let known = known.filter(|(old_key, old, _)| *old_key == key && self.has(*old));
        let updated = known.and_then(|(_, old, rows)| Some((self.diff(old, tree).ok()?, rows)));
        let is_new = updated.is_none();
        let (changes, mut rows) =
            updated.map_or_else(|| anyhow::Ok((self.diff(self.empty_tree(), tree)?, Vec::new())), Ok)?;
        if !rows.is_empty() && !changes.is_empty() {
            let outdated: HashSet<&RepoPath> = changes.iter().map(|change| &change.path).collect();
            rows.retain(|(path, _)| !outdated.contains(path));
        }
        let is_worth_saving = is_new || changes.len() >= SAVE_FROM;
        rows.extend(work(
            changes
                .into_iter()
                .filter_map(|change| Some((change.blob_after()?, change.path)))
                .map(|(blob, path)| (path, blob))
                .collect(),
        )?);
        rows.sort_by(|a, b| a.0.cmp(&b.0));
        if let Some((store, name)) = memory.filter(|_| is_worth_saving && self.write(tree).is_ok()) {
            store.cache(name, &(key, tree, &rows));
        }
        Ok(rows)
    }
}
