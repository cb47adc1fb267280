//! A local index from tags to subjects, updated from the diff between two trees. It holds no text.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior};

use super::note_file::subject_of;
use crate::git::Repo;
use crate::model::content::Change;
use crate::model::id::Oid;
use crate::model::record::{LedgerRef, Note, Tag};

/// Notes are read this many at a time, so that memory does not grow with the ledger.
const BATCH_SIZE: usize = 8192;

/// The open database. Its `book` columns hold the number of a [`LedgerRef`].
pub(super) struct Index(Connection);

/// A row of the `tags` table. The fields are in the order of its key, so sorted rows are written fast.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct TagRow {
    tag: i64,
    subject: Oid,
    /// When the record was written, in milliseconds since the epoch.
    time: i64,
}

impl Index {
    pub(super) fn open(path: &Path) -> Result<Self> {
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

    /// Makes the rows of `ledger_ref` describe `tree`.
    pub(super) fn update(&mut self, repo: &Repo, ledger_ref: LedgerRef, tree: Oid) -> Result<()> {
        if indexed_tree(&self.0, ledger_ref)? == Some(tree) {
            return Ok(());
        }

        // Another process may have updated the index before we got the write lock.
        let transaction = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let old_tree = indexed_tree(&transaction, ledger_ref)?.unwrap_or(repo.empty_tree());

        let mut batch = Vec::new();
        repo.for_each_change(old_tree, tree, &mut |change| {
            batch.push(change);
            if batch.len() >= BATCH_SIZE {
                apply_changes(&transaction, repo, ledger_ref, &batch)?;
                batch.clear();
            }
            Ok(())
        })?;
        apply_changes(&transaction, repo, ledger_ref, &batch)?;

        transaction.execute("REPLACE INTO trees VALUES (?, ?)", (ledger_ref as u8, tree.to_string()))?;
        Ok(transaction.commit()?)
    }

    pub(super) fn subjects(&mut self, ledger_ref: LedgerRef, tags: &[Tag]) -> Result<Vec<Vec<Oid>>> {
        let transaction = self.0.transaction()?;
        let mut select = transaction.prepare(
            "SELECT at, subject FROM tags WHERE book = ? AND tag = ? AND length(subject) IN (20, 32)",
        )?;

        let mut subjects_by_tag = Vec::with_capacity(tags.len());
        for tag in tags {
            let rows = select.query_map((ledger_ref as u8, tag.number()), |row| {
                let time: i64 = row.get(0)?;
                let subject: Vec<u8> = row.get(1)?;
                Ok((time, Oid::from_bytes(&subject)))
            })?;
            let mut rows = rows.collect::<rusqlite::Result<Vec<_>>>()?;
            rows.sort_unstable();
            subjects_by_tag.push(rows.into_iter().map(|(_, subject)| subject).collect());
        }
        Ok(subjects_by_tag)
    }
}

/// The tree that the rows of `ledger_ref` describe.
fn indexed_tree(connection: &Connection, ledger_ref: LedgerRef) -> Result<Option<Oid>> {
    let tree: Option<String> = connection
        .query_row("SELECT tree FROM trees WHERE book = ?", [ledger_ref as u8], |row| row.get(0))
        .optional()?;
    Ok(tree.and_then(|tree| tree.parse().ok()))
}

fn apply_changes(
    connection: &Connection,
    repo: &Repo,
    ledger_ref: LedgerRef,
    changes: &[Change],
) -> Result<()> {
    let execute_for_each = |sql: &str, rows: Vec<TagRow>| -> Result<()> {
        let mut statement = connection.prepare(sql)?;
        for row in rows {
            statement.execute((ledger_ref as u8, row.tag, row.subject.as_bytes(), row.time))?;
        }
        Ok(())
    };

    let old_rows = tag_rows(repo, changes, Change::blob_before)?;
    execute_for_each("DELETE FROM tags WHERE book = ? AND tag = ? AND subject = ? AND at = ?", old_rows)?;

    let new_rows = tag_rows(repo, changes, Change::blob_after)?;
    execute_for_each("REPLACE INTO tags VALUES (?, ?, ?, ?)", new_rows)
}

/// The sorted rows for the notes on one side of `changes`. Among rows with one key the latest comes
/// last, so it is the one that `REPLACE` leaves.
fn tag_rows(repo: &Repo, changes: &[Change], blob_of: fn(&Change) -> Option<Oid>) -> Result<Vec<TagRow>> {
    let mut subjects = Vec::new();
    let mut blobs = Vec::new();
    for change in changes {
        if let Some(subject) = subject_of(&change.path)
            && let Some(blob) = blob_of(change)
        {
            subjects.push(subject);
            blobs.push(blob);
        }
    }

    let mut rows = repo.map_blobs(&blobs, |index, bytes| rows_of_note(subjects[index], bytes))?.concat();
    rows.sort_unstable();
    Ok(rows)
}

fn rows_of_note(subject: Oid, bytes: &[u8]) -> Vec<TagRow> {
    let mut rows = Vec::new();
    for record in Note::parse(subject, bytes).records() {
        let time = record.at.parse().map_or(0, jiff::Timestamp::as_millisecond);
        rows.extend(record.tags().into_iter().map(|tag| TagRow { tag, subject, time }));
    }
    rows
}
