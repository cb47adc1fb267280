//! Evidence that waits in plain files for the next write or publication.
//!
//! Moving a ref durably takes two starts of git, which would double the time of a pre-push hook.
//! Every read of a note includes its journal file, so a record counts the same in both places.

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Draft, Ledger};
use crate::model::actor::Actor;
use crate::model::id::Oid;
use crate::model::record::{LedgerRef, Note};
use crate::system::replace_file;
use crate::system::store::Store;

/// The only ref that has a journal.
pub(super) const LEDGER_REF: LedgerRef = LedgerRef::Evidence;
/// With this many notes waiting, all go into the ref.
const MAX_JOURNALED_NOTES: usize = 64;

impl Ledger {
    /// Like [`Self::append`], and as durable, for evidence that is only ever looked up by its subject.
    pub fn append_to_journal(&self, by: &Actor, drafts: Vec<Draft>) -> Result<()> {
        if drafts.is_empty() {
            return Ok(());
        }
        if self.journaled_subjects().len() >= MAX_JOURNALED_NOTES {
            self.append(by, drafts, &[])?;
            return Ok(());
        }

        self.with_lock(|| {
            let sealed = self.seal(by, drafts)?;
            for note in sealed.notes.values() {
                replace_file(&self.journal_file(note.subject()), &note.to_bytes(), 0o644)?;
            }
            Ok(())
        })
    }

    /// What the journal holds on `subject`. The file is a note like any other.
    pub(super) fn read_journal(&self, subject: Oid) -> Result<Note> {
        let file = self.journal_file(subject);
        let bytes = match std::fs::read(&file) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            Err(error) => return Err(error).context(format!("cannot read {}", file.display())),
        };

        let note = Note::parse(subject, &bytes);
        if let Some(problem) = note.malformed.first() {
            self.console.notice(&format!("a record in {} is left out, since {problem}", file.display()));
        }
        Ok(note)
    }

    /// The notes of `ledger_ref` that have something in the journal, each with all of its records.
    pub(super) fn journaled_notes(&self, ledger_ref: LedgerRef) -> Result<Vec<Note>> {
        if ledger_ref != LEDGER_REF {
            return Ok(Vec::new());
        }

        let mut notes = Vec::new();
        for subject in self.journaled_subjects() {
            let note = self.note(ledger_ref, subject)?;
            if !note.is_empty() {
                notes.push(note);
            }
        }
        Ok(notes)
    }

    /// Removes the files whose records have all reached the ref. The ledger must be locked.
    pub(super) fn trim_journal(&self) -> Result<()> {
        for subject in self.journaled_subjects() {
            let stored = self.stored_note(LEDGER_REF, subject)?;
            let mut merged = stored.clone();
            merged.merge(&self.read_journal(subject)?, |_| true);
            self.redact(&mut merged);

            if stored.contains_all_of(&merged) {
                self.journal().remove(&subject.to_string());
            }
        }
        Ok(())
    }

    fn journaled_subjects(&self) -> Vec<Oid> {
        self.journal().names().iter().filter_map(|name| name.parse().ok()).collect()
    }

    fn journal_file(&self, subject: Oid) -> PathBuf {
        self.journal().path(&subject.to_string())
    }

    fn journal(&self) -> Store {
        self.repo.store().folder("journal")
    }
}
