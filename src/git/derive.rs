//! Values that are worked out for each file of a tree, and kept up to date by difference.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use gix::objs::Kind;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Repo;
use crate::model::content::{Change, Entry};
use crate::model::globs::Globs;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::system::store::Store;

/// With fewer changed files, working them out again costs less than saving a long listing.
const MIN_CHANGES_TO_SAVE: usize = 64;
const EXPIRE_AFTER: Duration = Duration::from_hours(30 * 24);

/// Where a listing, a value for each file of a tree, is cached.
pub struct ListingCache {
    /// The name of its file in [`Repo::listings`].
    pub name: String,
    /// A digest of all that the values depend on, apart from the files. A new key discards the listing.
    pub key: Digest,
}

/// A listing as it is stored. `Rows` is owned when it is loaded, and borrowed when it is saved.
#[derive(Serialize, Deserialize)]
struct StoredListing<Rows> {
    key: Digest,
    tree: Oid,
    rows: Rows,
    /// The content of the trees in `tree` that git does not have, since a check must add nothing to git's objects.
    unstored_trees: Vec<Vec<u8>>,
}

/// A cached listing of another tree, and how the wanted tree differs from that one.
struct OutdatedListing<T> {
    rows: Vec<(RepoPath, T)>,
    changes: Vec<Change>,
}

impl ListingCache {
    /// For a `kind` of listing that is kept for several keys at once.
    pub fn of(kind: &str, key: Digest) -> Self {
        Self { name: format!("{kind}-{}", key.short()), key }
    }
}

impl Repo {
    /// What `compute` gives for the blobs of `tree`. It is asked only about those that `cache` lacks.
    pub fn derive<T: Serialize + DeserializeOwned>(
        &self,
        cache: Option<ListingCache>,
        tree: Oid,
        compute: impl FnOnce(Vec<(RepoPath, Oid)>) -> Result<Vec<(RepoPath, T)>>,
    ) -> Result<Vec<(RepoPath, T)>> {
        self.derive_from_entries(cache, tree, |files| {
            let blobs = files.into_iter().filter_map(|(path, entry)| Some((path, entry.blob()?)));
            compute(blobs.collect())
        })
    }

    /// The files of `tree` that `globs` match.
    pub fn files_matching(&self, tree: Oid, globs: &Globs) -> Result<Vec<(RepoPath, Entry)>> {
        let cache = ListingCache::of("entries", Digest::of(globs));
        self.derive_from_entries(Some(cache), tree, |mut files| {
            files.retain(|(path, entry)| globs.matches_entry(path, *entry));
            Ok(files)
        })
    }

    /// Where listings of every kind are kept. They may hold users' text.
    pub fn listings(&self) -> Store {
        self.cache().folder("listings")
    }

    /// Like [`Self::derive`], for all that a tree holds.
    pub fn derive_from_entries<T: Serialize + DeserializeOwned>(
        &self,
        cache: Option<ListingCache>,
        tree: Oid,
        compute: impl FnOnce(Vec<(RepoPath, Entry)>) -> Result<Vec<(RepoPath, T)>>,
    ) -> Result<Vec<(RepoPath, T)>> {
        let cached = cache.as_ref().and_then(|cache| self.load_listing(cache, tree));
        let is_worth_saving =
            cached.as_ref().is_none_or(|cached| cached.changes.len() >= MIN_CHANGES_TO_SAVE);
        let OutdatedListing { mut rows, changes } = match cached {
            Some(cached) => cached,
            None => OutdatedListing { rows: Vec::new(), changes: self.diff(self.empty_tree(), tree)? },
        };

        if !rows.is_empty() && !changes.is_empty() {
            let changed_paths: HashSet<&RepoPath> = changes.iter().map(|change| &change.path).collect();
            rows.retain(|(path, _)| !changed_paths.contains(path));
        }
        let changed_files = changes.into_iter().filter_map(|change| Some((change.path, change.after?)));
        rows.extend(compute(changed_files.collect())?);
        rows.sort_by(|(a, _), (b, _)| a.cmp(b));

        if is_worth_saving && let Some(cache) = cache {
            self.save_listing(&cache, tree, &rows);
        }
        Ok(rows)
    }

    fn load_listing<T: DeserializeOwned>(
        &self,
        cache: &ListingCache,
        tree: Oid,
    ) -> Option<OutdatedListing<T>> {
        let stored: StoredListing<Vec<(RepoPath, T)>> = self.listings().load(&cache.name)?;
        if stored.key != cache.key {
            return None;
        }
        for content in stored.unstored_trees {
            self.new_object(Kind::Tree, content).ok()?;
        }
        // `git gc` may have removed the earlier tree.
        if !self.has(stored.tree) {
            return None;
        }
        let changes = self.diff(stored.tree, tree).ok()?;
        Some(OutdatedListing { rows: stored.rows, changes })
    }

    fn save_listing<T: Serialize>(&self, cache: &ListingCache, tree: Oid, rows: &[(RepoPath, T)]) {
        let Ok(unstored_trees) = self.unstored_trees(tree) else { return };
        let store = self.listings();
        if !store.has(&cache.name) {
            store.expire(EXPIRE_AFTER);
        }
        store.cache(&cache.name, &StoredListing { key: cache.key, tree, rows, unstored_trees });
    }
}
