//! Values that are worked out for each file of a tree, and kept up to date by difference.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Repo;
use crate::model::content::Entry;
use crate::model::globs::Globs;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::system::store::Store;

/// Saving a long list costs more than working out this many files again.
const SAVE_FROM: usize = 64;
const UNUSED_FOR: Duration = Duration::from_hours(30 * 24);

/// Where a listing is remembered.
pub struct ListingCache {
    pub name: String,
    /// Stands for all that the values depend on, apart from the files. A new key starts the listing anew.
    pub key: Digest,
}

impl ListingCache {
    /// For a `kind` of listing that is kept for several keys at once.
    pub fn of(kind: &str, key: Digest) -> Self {
        Self { name: format!("{kind}-{}", key.short()), key }
    }
}

impl Repo {
    /// What `work` gives for the blobs of `tree`, asking it only about those that are new to `memory`.
    pub fn derive<T: Serialize + DeserializeOwned>(
        &self,
        memory: Option<ListingCache>,
        tree: Oid,
        work: impl FnOnce(Vec<(RepoPath, Oid)>) -> Result<Vec<(RepoPath, T)>>,
    ) -> Result<Vec<(RepoPath, T)>> {
        self.derive_from_entries(memory, tree, |files| {
            work(files.into_iter().filter_map(|(path, entry)| Some((path, entry.blob()?))).collect())
        })
    }

    /// The files of `tree` that `globs` match.
    pub fn files_matching(&self, tree: Oid, globs: &Globs) -> Result<Vec<(RepoPath, Entry)>> {
        self.derive_from_entries(Some(ListingCache::of("files", Digest::of(globs))), tree, |mut files| {
            files.retain(|(path, _)| globs.matches(path));
            Ok(files)
        })
    }

    /// Where listings of every kind are kept. They may hold users' text.
    pub fn listings(&self) -> Store {
        self.cache().folder("listings")
    }

    fn derive_from_entries<T: Serialize + DeserializeOwned>(
        &self,
        memory: Option<ListingCache>,
        tree: Oid,
        work: impl FnOnce(Vec<(RepoPath, Entry)>) -> Result<Vec<(RepoPath, T)>>,
    ) -> Result<Vec<(RepoPath, T)>> {
        let store = self.listings();
        let known = memory.as_ref().and_then(|memory| {
            let (key, old, rows) = store.load::<(Digest, Oid, Vec<(RepoPath, T)>)>(&memory.name)?;
            // `git gc` may have taken the earlier tree.
            (key == memory.key && self.has(old)).then_some((old, rows))
        });
        let updated = known.and_then(|(old, rows)| Some((self.diff(old, tree).ok()?, rows)));
        let is_new = updated.is_none();
        let (changes, mut rows) =
            updated.map_or_else(|| anyhow::Ok((self.diff(self.empty_tree(), tree)?, Vec::new())), Ok)?;
        if !rows.is_empty() && !changes.is_empty() {
            let outdated: HashSet<&RepoPath> = changes.iter().map(|change| &change.path).collect();
            rows.retain(|(path, _)| !outdated.contains(path));
        }
        let is_worth_saving = is_new || changes.len() >= SAVE_FROM;
        rows.extend(work(changes.into_iter().filter_map(|it| Some((it.path, it.after?))).collect())?);
        rows.sort_by(|a, b| a.0.cmp(&b.0));
        if let Some(ListingCache { name, key }) =
            memory.filter(|_| is_worth_saving && self.write(tree).is_ok())
        {
            if !store.has(&name) {
                store.expire(UNUSED_FOR);
            }
            store.cache(&name, &(key, tree, &rows));
        }
        Ok(rows)
    }
}
