//! Records that wait in plain files for a later write or publication.
//!
//! Gate results wait because moving a ref durably takes two starts of git, which would double the time of a hook.
//! A long run's records wait because each version of its note stays on the disk until `git gc`.
//! Every read of a note includes its journal file, so a record counts the same in both places.

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::note_file::{MAX_NOTE_BYTES, note_path};
use super::write::{Notes, SealedDrafts};
use super::{Draft, Ledger};
use crate::model::actor::Actor;
use crate::model::id::Oid;
use crate::model::record::{Body, LedgerRef, Note, Record};
use crate::system::replace_file;
use crate::system::store::Store;

/// A run's note of this size is stored anew only once it has grown by a quarter.
const LARGE_NOTE_BYTES: u64 = 32 << 10;
/// With this many notes waiting, all go into the ref.
const MAX_JOURNALED_NOTES: usize = 64;

impl Ledger {
    /// Like [`Self::append`], and as durable, for evidence that is only ever looked up by its subject.
    pub fn append_to_journal(&self, by: &Actor, drafts: Vec<Draft>) -> Result<()> {
        if drafts.is_empty() {
            return Ok(());
        }
        if self.journaled_subjects(LedgerRef::Evidence).len() >= MAX_JOURNALED_NOTES {
            self.append(by, drafts)?;
            return Ok(());
        }

        self.with_lock(|| {
            let sealed = self.seal(by, drafts)?;
            (self.before_storing)(&sealed.records)?;
            self.write_journal(sealed.notes)
        })
    }

    pub(super) fn write_journal(&self, notes: Notes) -> Result<()> {
        for ((ledger_ref, subject), mut note) in notes {
            note.remove_lines_of(&self.stored_note(ledger_ref, subject)?);
            replace_file(&self.journal_file(ledger_ref, subject), &note.to_bytes(), 0o644)?;
        }
        Ok(())
    }

    /// Whether these are a few more records on a long run, of the kinds that are never looked up by the index alone.
    pub(super) fn are_for_journal(&self, sealed: &SealedDrafts) -> Result<bool> {
        let is_routine = |record: &Record| {
            matches!(record.body, Body::Claim(_) | Body::Set(_) | Body::Fail(_) | Body::Evidence(_))
        };
        if !sealed.records.iter().all(is_routine) {
            return Ok(false);
        }
        for ((ledger_ref, subject), note) in &sealed.notes {
            let blob = self.repo.blob_at(self.tree(*ledger_ref)?, &note_path(*subject))?;
            let stored_size = blob.and_then(|blob| self.repo.size(blob)).unwrap_or(0);
            if stored_size < LARGE_NOTE_BYTES
                || note.to_bytes().len() as u64 > MAX_NOTE_BYTES.min(stored_size + stored_size / 4)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// What the journal holds on `subject`. The file is a note like any other.
    pub(super) fn read_journal(&self, ledger_ref: LedgerRef, subject: Oid) -> Result<Note> {
        let file = self.journal_file(ledger_ref, subject);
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
    pub fn journaled_notes(&self, ledger_ref: LedgerRef) -> Result<Vec<Note>> {
        let mut notes = Vec::new();
        for subject in self.journaled_subjects(ledger_ref) {
            let note = self.note(ledger_ref, subject)?;
            if !note.is_empty() {
                notes.push(note);
            }
        }
        Ok(notes)
    }

    /// Removes the files whose records have all reached the ref. The ledger must be locked.
    pub(super) fn trim_journal(&self) -> Result<()> {
        for ledger_ref in LedgerRef::ALL {
            for subject in self.journaled_subjects(ledger_ref) {
                let stored = self.stored_note(ledger_ref, subject)?;
                let mut merged = stored.clone();
                merged.merge(&self.read_journal(ledger_ref, subject)?, |_| true);
                self.redact(&mut merged);

                if stored.contains_all_of(&merged) {
                    self.journal(ledger_ref).remove(&subject.to_string());
                }
            }
        }
        Ok(())
    }

    fn journaled_subjects(&self, ledger_ref: LedgerRef) -> Vec<Oid> {
        self.journal(ledger_ref).names().iter().filter_map(|name| name.parse().ok()).collect()
    }

    fn journal_file(&self, ledger_ref: LedgerRef, subject: Oid) -> PathBuf {
        self.journal(ledger_ref).path(&subject.to_string())
    }

    fn journal(&self, ledger_ref: LedgerRef) -> Store {
        match ledger_ref {
            LedgerRef::Evidence => self.repo.store().folder("journal"),
            other => self.repo.store().folder(&format!("journal-{}", other.name())),
        }
    }
}
