//! Evidence that waits in plain files for the next write or publication.
//!
//! Moving a ref durably takes two starts of git, which would double the time of a pre-push hook.
//! Every read of a note takes in its file, so a record counts the same on either side.

use anyhow::Result;

use super::{Draft, Ledger};
use crate::model::actor::Actor;
use crate::model::id::Oid;
use crate::model::record::{Book, Note};
use crate::system::store::Store;

pub(super) const BOOK: Book = Book::Evidence;
/// With this many notes waiting, all go into the ref.
const MOST_NOTES: usize = 64;

impl Ledger {
    /// Like [`Self::append`], and as durable, for evidence that is only ever looked up by its subject.
    pub fn append_to_journal(&self, by: &Actor, drafts: Vec<Draft>) -> Result<()> {
        if drafts.is_empty() || self.journaled_subjects(BOOK).len() >= MOST_NOTES {
            return self.append(by, drafts, &[]).map(drop);
        }
        self.exclusively(|| {
            let (notes, _) = self.seal(by, drafts)?;
            notes.values().try_for_each(|note| {
                self.journal().save_durably(&note.subject().to_string(), &note.to_bytes())
            })
        })
    }

    /// What waits on `subject`.
    pub(super) fn journaled(&self, subject: Oid) -> Note {
        Note::parse(subject, &self.journal().load::<Vec<u8>>(&subject.to_string()).unwrap_or_default())
    }

    /// The notes of `book` that have something waiting, each with all of its records.
    pub(super) fn journaled_notes(&self, book: Book) -> Result<Vec<Note>> {
        self.journaled_subjects(book).into_iter().map(|subject| self.note(book, subject)).collect()
    }

    /// Forgets what has reached the ref. The ledger must be locked.
    pub(super) fn trim_journal(&self) -> Result<()> {
        for subject in self.journaled_subjects(BOOK) {
            let mut stored = self.stored_note(BOOK, subject)?;
            let before = stored.clone();
            stored.merge(&self.journaled(subject), |_| true);
            self.redact(&mut stored);
            if before.contains_all_of(&stored) {
                self.journal().remove(&subject.to_string());
            }
        }
        Ok(())
    }

    fn journaled_subjects(&self, book: Book) -> Vec<Oid> {
        let names = if book == BOOK { self.journal().names() } else { Vec::new() };
        names.iter().filter_map(|name| name.parse().ok()).collect()
    }

    fn journal(&self) -> Store {
        self.repo.store().folder("journal")
    }
}
