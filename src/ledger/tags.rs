//! Finding subjects by the tags of their records.

use std::path::Path;

use anyhow::{Context, Result};

use super::Ledger;
use super::index::Index;
use crate::model::id::Oid;
use crate::model::record::{LedgerRef, Tag};

const INDEX_FILE: &str = "index.sqlite";

impl Ledger {
    /// For each tag, the subjects that have a record with it, ending with the one whose record is latest.
    pub fn subjects(&self, ledger_ref: LedgerRef, tags: &[Tag]) -> Result<Vec<Vec<Oid>>> {
        let tree = self.tree(ledger_ref)?;
        if tree == self.repo.empty_tree() || tags.is_empty() {
            return Ok(vec![Vec::new(); tags.len()]);
        }
        if let Ok(subjects) = self.query_index(ledger_ref, tree, tags) {
            return Ok(subjects);
        }

        // The index is only a cache, so whatever is wrong with it, it is built again.
        let cache = self.repo.cache();
        cache.remove(INDEX_FILE);
        self.query_index(ledger_ref, tree, tags)
            .with_context(|| format!("cannot build the index {}", cache.path(INDEX_FILE).display()))
    }

    /// Keeps the connection for the next query, unless this one fails.
    fn query_index(&self, ledger_ref: LedgerRef, tree: Oid, tags: &[Tag]) -> Result<Vec<Vec<Oid>>> {
        let mut index = if let Some(index) = self.index.take() {
            index
        } else if self.repo.is_read_only() {
            Index::open(Path::new(":memory:"))?
        } else {
            let cache = self.repo.cache();
            cache.create()?;
            Index::open(&cache.path(INDEX_FILE))?
        };

        index.update(&self.repo, ledger_ref, tree)?;
        let subjects = index.subjects(ledger_ref, tags)?;
        self.index.replace(Some(index));
        Ok(subjects)
    }
}
