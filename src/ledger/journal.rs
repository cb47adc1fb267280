//! Evidence that waits in plain files for the next write or publication.
//!
//! Moving a ref durably takes two starts of git, which would double the time of a pre-push hook.
//! Every read of a note takes in its file, so a record counts the same on either side.

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Draft, Ledger};
use crate::model::actor::Actor;
use crate::model::id::Oid;
use crate::model::record::{LedgerRef, Note};
use crate::system::replace_file;
use crate::system::store::Store;

pub(super) const LEDGER_REF: LedgerRef = LedgerRef::Evidence;
/// With this many notes waiting, all go into the ref.
const MOST_NOTES: usize = 64;

impl Ledger {
    /// Like [`Self::append`], and as durable, for evidence that is only ever looked up by its subject.
    pub fn append_to_journal(&self, by: &Actor, drafts: Vec<Draft>) -> Result<()> {
        if drafts.is_empty() || self.journaled_subjects(LEDGER_REF).len() >= MOST_NOTES {
            return self.append(by, drafts, &[]).map(drop);
        }
        self.exclusively(|| {
            let (notes, _) = self.seal(by, drafts)?;
            notes
                .values()
                .try_for_each(|note| replace_file(&self.file_of(note.subject()), &note.to_bytes(), 0o644))
        })
    }

    /// What waits on `subject`. The file is a note like any other.
    pub(super) fn journaled(&self, subject: Oid) -> Result<Note> {
        let file = self.file_of(subject);
        let note = match std::fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Note::parse(subject, &[]),
            read => Note::parse(subject, &read.with_context(|| format!("cannot read {}", file.display()))?),
        };
        if let Some(problem) = note.malformed.first() {
            self.console.notice(&format!("a record in {} is left out, since {problem}", file.display()));
        }
        Ok(note)
    }

    /// The notes of `ledger_ref` that have something waiting, each with all of its records.
    pub(super) fn journaled_notes(&self, ledger_ref: LedgerRef) -> Result<Vec<Note>> {
        let notes =
            self.journaled_subjects(ledger_ref).into_iter().map(|subject| self.note(ledger_ref, subject));
        notes.filter(|note| !note.as_ref().is_ok_and(Note::is_empty)).collect()
    }

    /// Forgets what has reached the ref. The ledger must be locked.
    pub(super) fn trim_journal(&self) -> Result<()> {
        for subject in self.journaled_subjects(LEDGER_REF) {
            let mut stored = self.stored_note(LEDGER_REF, subject)?;
            let before = stored.clone();
            stored.merge(&self.journaled(subject)?, |_| true);
            self.redact(&mut stored);
            if before.contains_all_of(&stored) {
                self.journal().remove(&subject.to_string());
            }
        }
        Ok(())
    }

    fn journaled_subjects(&self, ledger_ref: LedgerRef) -> Vec<Oid> {
        let names = if ledger_ref == LEDGER_REF { self.journal().names() } else { Vec::new() };
        names.iter().filter_map(|name| name.parse().ok()).collect()
    }

    fn file_of(&self, subject: Oid) -> PathBuf {
        self.journal().path(&subject.to_string())
    }

    fn journal(&self) -> Store {
        self.repo.store().folder("journal")
    }
}
