//! Adding records: serialised by a lock that dies with its holder, and durable once acknowledged.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};

use super::{Ledger, LocalObject, MAX_NOTE_BYTES, journal, note_path, ref_name, require_readable, sign};
use crate::git::RefUpdate;
use crate::model::actor::Actor;
use crate::model::content::{Edit, Entry};
use crate::model::id::{Digest, Oid};
use crate::model::record::{Body, Fact, LedgerRef, Note, Record};
use crate::model::refusal::Kind;
use crate::system;

const PATIENCE: Duration = Duration::from_mins(2);

type Notes = BTreeMap<(LedgerRef, Oid), Note>;

/// A record that is yet to be written.
pub struct Draft {
    ledger_ref: LedgerRef,
    subject: Option<Oid>,
    body: Body,
    seen: Option<Vec<Digest>>,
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
    pub fn exclusively<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.lock.borrow().is_some() {
            return work();
        }
        self.lock.replace(Some(self.repo.store().lock("ledger.lock", PATIENCE)?));
        self.drop_cached_tips();
        let result = work();
        self.lock.take();
        result
    }

    /// Writes all the drafts, and keeps `kept` locally, in one step.
    pub fn append(&self, by: &Actor, drafts: Vec<Draft>, kept: &[LocalObject]) -> Result<Vec<Record>> {
        if drafts.is_empty() {
            return Ok(Vec::new());
        }
        self.exclusively(|| {
            let (notes, records) = self.seal(by, drafts)?;
            self.require_authority(&notes, &records)?;
            self.store(notes, kept)?;
            Ok(records)
        })
    }

    /// Makes the drafts records, signed if there is a key. Returns their notes with them, and the records.
    pub(super) fn seal(&self, by: &Actor, drafts: Vec<Draft>) -> Result<(Notes, Vec<Record>)> {
        let mut notes = Notes::new();
        let (mut books, mut records, mut lines) = (Vec::new(), Vec::new(), Vec::new());
        for Draft { ledger_ref, subject, body, seen } in drafts {
            if let Some(subject) = subject.filter(|subject| !notes.contains_key(&(ledger_ref, *subject))) {
                notes.insert((ledger_ref, subject), require_readable(self.note(ledger_ref, subject)?)?);
            }
            let seen = seen.or_else(|| Some(notes[&(ledger_ref, subject?)].frontier())).unwrap_or_default();
            let fact = Fact { body, at: system::now(), by: by.clone(), subject, seen };
            let (record, line) = Record::seal(&fact, &system::random_token()?)?;
            books.push(ledger_ref);
            records.push(record);
            lines.push(line);
        }
        if let Some(key) = self.signing_key() {
            for (line, signature) in lines.iter_mut().zip(sign::sign(&key, &records)?) {
                *line = Record::signed_line(line, &signature);
            }
        }
        for ((ledger_ref, record), line) in books.into_iter().zip(&records).zip(lines) {
            let subject = record.subject();
            notes
                .entry((ledger_ref, subject))
                .or_insert_with(|| Note::parse(subject, &[]))
                .insert(line.as_bytes());
        }
        Ok((notes, records))
    }

    /// A redaction that no clone would honour is refused rather than recorded.
    fn require_authority(&self, notes: &Notes, written: &[Record]) -> Result<()> {
        let redactions: Vec<Digest> = written
            .iter()
            .filter(|record| matches!(record.body, Body::Redact(_)))
            .map(|record| record.id)
            .collect();
        let mut signed = notes.values().filter(|_| !redactions.is_empty()).flat_map(Note::records);
        if signed.any(|record| redactions.contains(&record.id) && !self.may_redact(&record)) {
            let refusal = Kind::Untrusted
                .because("the policy has `trust`, so a redaction needs the signature of one of its keys");
            return Err(refusal.suggest("sign with one: git config anchors.signingKey FILE").into());
        }
        Ok(())
    }

    fn store(&self, mut notes: Notes, kept: &[LocalObject]) -> Result<()> {
        for note in self.journaled_notes(journal::LEDGER_REF)? {
            notes.entry((journal::LEDGER_REF, note.subject())).or_insert(note);
        }
        let mut edits: BTreeMap<LedgerRef, Vec<Edit>> = BTreeMap::new();
        for ((ledger_ref, _), mut note) in notes {
            self.redact(&mut note);
            edits.entry(ledger_ref).or_default().push(self.edit_for(&note)?);
        }
        let mut updates: Vec<RefUpdate> = self.keep(kept)?.into_iter().collect();
        for (ledger_ref, edits) in edits {
            let tip = self.tip(ledger_ref)?;
            let new = self.repo.new_commit(
                self.repo.edit(tip.tree, &edits)?,
                tip.absorbed,
                "Unpublished records",
            )?;
            updates.push(RefUpdate { name: ref_name(ledger_ref), old: tip.commit, new });
        }
        self.move_refs(&updates)?;
        self.trim_journal()
    }

    /// Applies the note's redactions, and forgets the text that local caches hold.
    pub(super) fn redact(&self, note: &mut Note) {
        if note.apply_redactions(|redaction| self.may_redact(redaction)) {
            self.repo.listings().clear();
        }
    }

    pub(super) fn edit_for(&self, note: &Note) -> Result<Edit> {
        let bytes = note.to_bytes();
        if bytes.len() as u64 > MAX_NOTE_BYTES {
            let refusal = Kind::TooLarge
                .because(format!("the records on {} would pass 64 MiB", note.subject().short()));
            return Err(refusal.suggest("abandon the run and anchor a new one").into());
        }
        Ok((note_path(note.subject()), Some(Entry::file(self.repo.new_blob(bytes)?))))
    }

    /// Objects reach the disk before any ref names them.
    pub(super) fn move_refs(&self, updates: &[RefUpdate]) -> Result<()> {
        self.repo.write_durably(&updates.iter().map(|update| update.new).collect::<Vec<_>>())?;
        self.drop_cached_tips();
        let names: Vec<&str> = updates.iter().map(|update| update.name.as_str()).collect();
        let lock = self.lock.borrow();
        let lock = lock.as_ref().context("the ledger is not locked")?;
        self.despite_locks(&names, || self.repo.update_refs(updates, lock))
    }

    /// Tries `work` again while one of `refs` is locked, and clears a lock that a kill left.
    pub(super) fn despite_locks(&self, refs: &[&str], work: impl Fn() -> Result<()>) -> Result<()> {
        for _ in 0..12 {
            for name in refs {
                self.repo.clear_abandoned_lock(name);
            }
            match work() {
                Err(error)
                    if format!("{error:#}").contains("cannot lock ref")
                        && !format!("{error:#}").contains("but expected") => {}
                done => return done,
            }
        }
        let refusal = Kind::WriteContention.because(format!("git keeps {} locked", refs.join(" or ")));
        Err(refusal.suggest("try again when other git commands have ended").into())
    }
}
