//! Adding records: serialised by a lock that dies with its holder, and durable once acknowledged.

use std::collections::{BTreeMap, btree_map};
use std::time::Duration;

use anyhow::{Context, Result};

use super::note_file::{MAX_NOTE_BYTES, note_path};
use super::{Ledger, ref_name, require_readable, sign};
use crate::git::RefUpdate;
use crate::model::actor::Actor;
use crate::model::content::{Edit, Entry};
use crate::model::id::{Digest, Oid};
use crate::model::record::{Body, Fact, LedgerRef, Note, Record};
use crate::model::refusal::Kind;
use crate::system;

/// How long to wait for another process to release the ledger.
const LOCK_TIMEOUT: Duration = Duration::from_mins(2);
/// How often to try an update while git holds a lock on the ref.
const REF_LOCK_ATTEMPTS: usize = 12;

/// Notes by their ref and subject.
pub(super) type Notes = BTreeMap<(LedgerRef, Oid), Note>;

/// A record that is yet to be written.
pub struct Draft {
    ledger_ref: LedgerRef,
    /// `None` for a record that is its own subject.
    subject: Option<Oid>,
    body: Body,
    /// The latest records that its author knew of; `None` for those in the note at the time of writing.
    seen: Option<Vec<Digest>>,
}

/// Drafts that have become records, but are not stored yet.
pub(super) struct SealedDrafts {
    /// The notes that the records belong to, with the records added.
    pub notes: Notes,
    /// In the order of the drafts.
    pub records: Vec<Record>,
}

/// A new record, with the line that stores it in its note.
struct SealedRecord {
    ledger_ref: LedgerRef,
    record: Record,
    line: String,
}

impl Draft {
    pub fn on(ledger_ref: LedgerRef, subject: Oid, body: Body) -> Self {
        Self { ledger_ref, subject: Some(subject), body, seen: None }
    }

    /// The record that starts a run, and is its subject.
    pub fn anchor(body: Body) -> Self {
        Self { ledger_ref: LedgerRef::Runs, subject: None, body, seen: None }
    }

    /// For work that began with `note` in hand: what was written meanwhile counts as unseen.
    #[must_use]
    pub fn having_seen(self, note: &Note) -> Self {
        Self { seen: Some(note.frontier()), ..self }
    }
}

impl Ledger {
    /// Runs `work` while no other process of ours writes, so that what it reads stays true.
    pub fn with_lock<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.lock.borrow().is_some() {
            return work();
        }

        let lock = self.repo.store().lock("ledger.lock", LOCK_TIMEOUT)?;
        self.lock.replace(Some(lock));
        self.drop_cached_tips();
        let result = work();
        self.lock.take();
        result
    }

    /// Writes all the drafts in one step.
    pub fn append(&self, by: &Actor, drafts: Vec<Draft>) -> Result<Vec<Record>> {
        if drafts.is_empty() {
            return Ok(Vec::new());
        }
        self.with_lock(|| {
            let sealed = self.seal(by, drafts)?;
            self.require_trusted_redactions(&sealed)?;
            (self.before_storing)(&sealed.records)?;
            if self.are_for_journal(&sealed)? {
                self.write_journal(sealed.notes)?;
            } else {
                self.store(sealed.notes)?;
            }
            Ok(sealed.records)
        })
    }

    /// Turns the drafts into records, signed if there is a key.
    pub(super) fn seal(&self, by: &Actor, drafts: Vec<Draft>) -> Result<SealedDrafts> {
        let mut notes = Notes::new();
        let mut sealed_records = Vec::new();
        for Draft { ledger_ref, subject, body, seen } in drafts {
            let seen = match subject {
                Some(subject) => {
                    let note = self.load_note(&mut notes, ledger_ref, subject)?;
                    seen.unwrap_or_else(|| note.frontier())
                }
                None => seen.unwrap_or_default(),
            };
            let fact = Fact { body, at: system::now(), by: by.clone(), subject, seen };
            let (record, line) = Record::seal(&fact, &system::random_token()?)?;
            sealed_records.push(SealedRecord { ledger_ref, record, line });
        }

        self.add_signatures(&mut sealed_records)?;

        let mut records = Vec::new();
        for SealedRecord { ledger_ref, record, line } in sealed_records {
            let subject = record.subject();
            let note = notes.entry((ledger_ref, subject)).or_insert_with(|| Note::parse(subject, &[]));
            note.insert(line.as_bytes());
            records.push(record);
        }
        Ok(SealedDrafts { notes, records })
    }

    /// The note on `subject`, read into `notes` unless it is there already.
    fn load_note<'a>(&self, notes: &'a mut Notes, ledger_ref: LedgerRef, subject: Oid) -> Result<&'a Note> {
        match notes.entry((ledger_ref, subject)) {
            btree_map::Entry::Occupied(entry) => Ok(entry.into_mut()),
            btree_map::Entry::Vacant(entry) => {
                let note = require_readable(self.note(ledger_ref, subject)?)?;
                Ok(entry.insert(note))
            }
        }
    }

    fn add_signatures(&self, sealed_records: &mut [SealedRecord]) -> Result<()> {
        let Some(key) = self.signing_key() else { return Ok(()) };
        // A link proves nothing, and is not worth a touch or a passphrase.
        if sealed_records.iter().all(|sealed| matches!(sealed.record.body, Body::Link(_))) {
            return Ok(());
        }
        let records: Vec<&Record> = sealed_records.iter().map(|sealed| &sealed.record).collect();
        let signatures = sign::sign(&key, &records)?;

        for (sealed, signature) in sealed_records.iter_mut().zip(signatures) {
            sealed.line = Record::signed_line(&sealed.line, &signature);
        }
        Ok(())
    }

    /// A redaction that no clone would honour is refused rather than recorded.
    fn require_trusted_redactions(&self, sealed: &SealedDrafts) -> Result<()> {
        let redactions: Vec<Digest> = sealed
            .records
            .iter()
            .filter(|record| matches!(record.body, Body::Redact(_)))
            .map(|record| record.id)
            .collect();
        if redactions.is_empty() {
            return Ok(());
        }

        // Only the copies in the notes carry their signatures.
        for record in sealed.notes.values().flat_map(Note::records) {
            if redactions.contains(&record.id) && !self.may_redact(&record) {
                let refusal = Kind::Untrusted
                    .because("the policy has `trust`, so a redaction needs the signature of one of its keys");
                return Err(refusal.suggest("sign with one: git config anchors.signingKey FILE").into());
            }
        }
        Ok(())
    }

    /// Commits `notes`, together with the results that wait in the journal.
    fn store(&self, mut notes: Notes) -> Result<()> {
        for note in self.journaled_notes(LedgerRef::Evidence)? {
            notes.entry((LedgerRef::Evidence, note.subject())).or_insert(note);
        }

        let mut edits_by_ref: BTreeMap<LedgerRef, Vec<Edit>> = BTreeMap::new();
        for ((ledger_ref, _), mut note) in notes {
            self.redact(&mut note);
            edits_by_ref.entry(ledger_ref).or_default().push(self.edit_for(&note)?);
        }

        let mut updates = Vec::new();
        for (ledger_ref, edits) in edits_by_ref {
            let tip = self.tip(ledger_ref)?;
            let tree = self.repo.edit(tip.tree, &edits)?;
            let commit = self.repo.new_commit(tree, tip.merged_remote, "Unpublished records")?;
            updates.push(RefUpdate { name: ref_name(ledger_ref), old: tip.commit, new: commit });
        }

        self.move_refs(&updates)?;
        self.trim_journal()
    }

    /// Applies the note's redactions, and clears the local caches that may hold the removed text.
    pub(super) fn redact(&self, note: &mut Note) {
        if note.apply_redactions(|redaction| self.may_redact(redaction)) {
            self.repo.listings().clear();
        }
    }

    /// The edit that puts `note` into a ledger tree.
    pub(super) fn edit_for(&self, note: &Note) -> Result<Edit> {
        let bytes = note.to_bytes();
        if bytes.len() as u64 > MAX_NOTE_BYTES {
            let refusal = Kind::TooLarge
                .because(format!("the records on {} would pass 64 MiB", note.subject().short()));
            return Err(refusal.suggest("abandon the run and anchor a new one").into());
        }

        let blob = self.repo.new_blob(bytes)?;
        Ok((note_path(note.subject()), Some(Entry::file(blob))))
    }

    /// The ledger must be locked.
    pub(super) fn move_refs(&self, updates: &[RefUpdate]) -> Result<()> {
        self.write_new_objects(updates)?;
        self.drop_cached_tips();

        let names: Vec<&str> = updates.iter().map(|update| update.name.as_str()).collect();
        let lock = self.lock.borrow();
        let lock = lock.as_ref().context("the ledger is not locked")?;
        self.retry_while_locked(&names, || self.repo.update_refs(updates, lock))
    }

    /// Objects must reach the disk before any ref names them.
    pub(super) fn write_new_objects(&self, updates: &[RefUpdate]) -> Result<()> {
        let new_tips: Vec<Oid> = updates.iter().map(|update| update.new).collect();
        self.repo.write_durably(&new_tips)
    }

    /// Tries `work` again while one of `refs` is locked, and clears a lock that a killed git left.
    pub(super) fn retry_while_locked(&self, refs: &[&str], work: impl Fn() -> Result<()>) -> Result<()> {
        for _ in 0..REF_LOCK_ATTEMPTS {
            for name in refs {
                self.repo.clear_abandoned_lock(name);
            }
            match work() {
                Err(error) if is_ref_locked(&error) => {}
                result => return result,
            }
        }

        let refusal = Kind::WriteContention.because(format!("git keeps {} locked", refs.join(" or ")));
        Err(refusal.suggest("try again when other git commands have ended").into())
    }
}

/// git also says "cannot lock ref" when the ref has moved, which no retry cures.
fn is_ref_locked(error: &anyhow::Error) -> bool {
    let message = format!("{error:#}");
    message.contains("cannot lock ref") && !message.contains("but expected")
}
