//! A local index from tags to subjects, brought up to date by difference. It holds no text.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::{Connection, OptionalExtension, TransactionBehavior};

use super::{Ledger, subject_of};
use crate::git::Repo;
use crate::model::content::Change;
use crate::model::id::Oid;
use crate::model::record::{LedgerRef, Note, Record, Tag};

const FILE: &str = "index.sqlite";
/// Notes are read this many at a time, so that memory does not grow with the ledger.
const BATCH: usize = 8192;

pub(super) struct Index(Connection);

impl Ledger {
    /// For each tag, the subjects that have a record with it, ending with the one whose record is latest.
    pub fn subjects(&self, ledger_ref: LedgerRef, tags: &[Tag]) -> Result<Vec<Vec<Oid>>> {
        let tree = self.tree(ledger_ref)?;
        if tree == self.repo.empty_tree() || tags.is_empty() {
            return Ok(vec![Vec::new(); tags.len()]);
        }
        let cache = self.repo.cache();
        let look_up = || {
            let mut index = self
                .index
                .take()
                .map_or_else(|| cache.create().and_then(|()| Index::open(&cache.path(FILE))), Ok)?;
            index.catch_up(&self.repo, ledger_ref, tree)?;
            let subjects = index.subjects(ledger_ref, tags)?;
            self.index.replace(Some(index));
            anyhow::Ok(subjects)
        };
        let rebuilt = look_up().or_else(|_| {
            cache.remove(FILE);
            look_up()
        });
        rebuilt.with_context(|| format!("cannot build the index {}", cache.path(FILE).display()))
    }
}

impl Index {
    fn open(path: &Path) -> Result<Self> {
        let connection = Connection::open(path)?;
        connection.busy_timeout(Duration::from_mins(5))?;
        connection.execute_batch(
            "PRAGMA synchronous = OFF;
             PRAGMA cache_size = -32768;
             CREATE TABLE IF NOT EXISTS trees (book INTEGER PRIMARY KEY, tree TEXT);
             CREATE TABLE IF NOT EXISTS tags (
                 book INTEGER, tag INTEGER, subject BLOB, at INTEGER, PRIMARY KEY (book, tag, subject)
             ) WITHOUT ROWID;",
        )?;
        Ok(Self(connection))
    }

    fn catch_up(&mut self, repo: &Repo, ledger_ref: LedgerRef, tree: Oid) -> Result<()> {
        let indexed = |connection: &Connection| -> Result<Option<Oid>> {
            let found =
                connection.query_row("SELECT tree FROM trees WHERE book = ?", [ledger_ref as u8], |row| {
                    row.get::<_, String>(0)
                });
            Ok(found.optional()?.and_then(|tree| tree.parse().ok()))
        };
        if indexed(&self.0)? == Some(tree) {
            return Ok(());
        }
        let transaction = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut batch = Vec::new();
        repo.for_each_change(indexed(&transaction)?.unwrap_or(repo.empty_tree()), tree, &mut |change| {
            batch.push(change);
            if batch.len() < BATCH {
                Ok(())
            } else {
                apply(&transaction, repo, ledger_ref, &std::mem::take(&mut batch))
            }
        })?;
        apply(&transaction, repo, ledger_ref, &batch)?;
        transaction.execute("REPLACE INTO trees VALUES (?, ?)", (ledger_ref as u8, tree.to_string()))?;
        Ok(transaction.commit()?)
    }

    fn subjects(&mut self, ledger_ref: LedgerRef, tags: &[Tag]) -> Result<Vec<Vec<Oid>>> {
        let transaction = self.0.transaction()?;
        let mut select = transaction.prepare(
            "SELECT at, subject FROM tags WHERE book = ? AND tag = ? AND length(subject) IN (20, 32)",
        )?;
        let mut of_tag = |tag: &Tag| {
            let rows = select.query_map((ledger_ref as u8, tag.number()), |row| {
                Ok((row.get::<_, i64>(0)?, Oid::from_bytes(&row.get::<_, Vec<u8>>(1)?)))
            })?;
            let mut rows = rows.collect::<rusqlite::Result<Vec<_>>>()?;
            rows.sort_unstable();
            Ok(rows.into_iter().map(|(_, subject)| subject).collect())
        };
        Ok(tags.iter().map(&mut of_tag).collect::<rusqlite::Result<_>>()?)
    }
}

fn apply(connection: &Connection, repo: &Repo, ledger_ref: LedgerRef, changes: &[Change]) -> Result<()> {
    type Side = fn(&Change) -> Option<Oid>;
    let sides: [(Side, &str); 2] = [
        (Change::blob_before, "DELETE FROM tags WHERE book = ? AND tag = ? AND subject = ? AND at = ?"),
        (Change::blob_after, "REPLACE INTO tags VALUES (?, ?, ?, ?)"),
    ];
    for (side, statement) in sides {
        let (subjects, blobs): (Vec<Oid>, Vec<Oid>) =
            changes.iter().filter_map(|change| subject_of(&change.path).zip(side(change))).unzip();
        let tags = repo.map_blobs(&blobs, |at, bytes| {
            let records = Note::parse(subjects[at], bytes).records();
            let subject = subjects[at];
            let rows = |record: &Record| {
                let time = record.at.parse().map_or(0, jiff::Timestamp::as_millisecond);
                record.tags().into_iter().map(move |tag| (tag, subject, time))
            };
            records.iter().flat_map(rows).collect::<Vec<_>>()
        })?;
        let mut rows = tags.concat();
        rows.sort_unstable();
        let mut statement = connection.prepare(statement)?;
        for (tag, subject, time) in rows {
            statement.execute((ledger_ref as u8, tag, subject.as_bytes(), time))?;
        }
    }
    Ok(())
}
