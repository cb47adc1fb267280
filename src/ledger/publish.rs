//! Sending records to the remote, as one commit on top of its own.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use bstr::ByteSlice;

use super::note_file::{NoteChange, note_path, read_note, read_note_at, subject_of};
use super::{Ledger, REFS, ref_name, tracking_prefix};
use crate::git::{PushOutcome, RefUpdate};
use crate::model::content::{Edit, Entry};
use crate::model::id::{Digest, Oid};
use crate::model::record::{Body, LedgerRef, Note, Record};
use crate::model::refusal::Kind;
use crate::system;

/// How long to keep trying while others publish first.
const RETRY_TIMEOUT: Duration = Duration::from_mins(5);
/// How often in a row to try again although a fetch shows nobody who was quicker. One may be in the middle of a push.
const MAX_UNEXPLAINED_FAILURES: u32 = 6;

/// Says which of the unpublished records are to go.
pub type Selection<'a> = &'a dyn Fn(LedgerRef, &Record) -> bool;

/// A commit that is ready to be pushed to one of the remote's refs.
struct Publication {
    ledger_ref: LedgerRef,
    /// The remote's commit that it replaces.
    old: Option<Oid>,
    new: Oid,
    /// How many records it adds.
    record_count: usize,
}

impl Publication {
    fn ref_update(&self) -> RefUpdate {
        RefUpdate { name: ref_name(self.ledger_ref), old: self.old, new: self.new }
    }
}

impl Ledger {
    /// Whether a ref holds records that the remote lacked when it was last fetched.
    pub fn has_unpublished(&self, ledger_ref: LedgerRef) -> Result<bool> {
        Ok(self.tree_with_journal(ledger_ref)? != self.fetched_tree(ledger_ref)?)
    }

    /// The notes that hold unpublished records.
    pub fn unpublished(&self, ledger_ref: LedgerRef) -> Result<Vec<Note>> {
        let theirs = self.fetched_tree(ledger_ref)?;
        let ours = self.tree_with_journal(ledger_ref)?;

        let mut notes = Vec::new();
        for change in self.repo.diff(theirs, ours)? {
            if let Some(subject) = subject_of(&change.path) {
                notes.push(read_note(&self.repo, subject, change.blob_after())?);
            }
        }
        Ok(notes)
    }

    /// Whether the remote, as last fetched, has the record `id` on `subject`.
    pub fn is_record_published(&self, ledger_ref: LedgerRef, subject: Oid, id: Digest) -> Result<bool> {
        Ok(record_ids(&self.published_note(ledger_ref, subject)?).contains(&id))
    }

    /// Whether the remote, as last fetched, has all that this clone has on `subject`.
    pub fn is_note_published(&self, ledger_ref: LedgerRef, subject: Oid) -> Result<bool> {
        Ok(self.published_note(ledger_ref, subject)?.contains_all_of(&self.note(ledger_ref, subject)?))
    }

    fn published_note(&self, ledger_ref: LedgerRef, subject: Oid) -> Result<Note> {
        read_note_at(&self.repo, self.fetched_tree(ledger_ref)?, subject)
    }

    /// The records of one of the ledger's commits that the remote lacked when it was last fetched.
    pub fn unpublished_in(&self, ledger_ref: LedgerRef, commit: Oid) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        for change in self.repo.diff(self.fetched_tree(ledger_ref)?, self.repo.tree_of(Some(commit))?)? {
            if let Some(NoteChange { before, mut after }) = NoteChange::read(&self.repo, &change)? {
                after.remove_lines_of(&before);
                records.extend(after.records());
            }
        }
        Ok(records)
    }

    fn tree_with_journal(&self, ledger_ref: LedgerRef) -> Result<Oid> {
        let journaled = self.journaled_notes(ledger_ref)?;
        let edits = journaled.iter().map(|note| self.edit_for(note)).collect::<Result<Vec<_>>>()?;
        self.repo.edit(self.tree(ledger_ref)?, &edits)
    }

    fn fetched_tree(&self, ledger_ref: LedgerRef) -> Result<Oid> {
        self.repo.tree_of(self.fetched_tip(ledger_ref)?)
    }

    /// Publishes the selected records, and returns how many went.
    pub fn publish(&self, is_selected: Selection) -> Result<usize> {
        let remote = self.remote()?;
        let start = Instant::now();
        let mut published = 0;
        let mut unexplained_failures = 0;

        for attempt in 0_u32.. {
            let mut publications = Vec::new();
            for ledger_ref in LedgerRef::ALL {
                publications.extend(self.prepare_publication(ledger_ref, is_selected)?);
            }
            if publications.is_empty() {
                break;
            }

            let updates: Vec<RefUpdate> = publications.iter().map(Publication::ref_update).collect();
            self.write_new_objects(&updates)?;
            match self.repo.push(remote, &updates)? {
                PushOutcome::Accepted => {
                    self.update_tracking_refs(remote, &updates)?;
                    published +=
                        publications.iter().map(|publication| publication.record_count).sum::<usize>();
                    break;
                }
                PushOutcome::Overtaken if unexplained_failures >= MAX_UNEXPLAINED_FAILURES => {
                    let reason = "its refs are locked, or a push finds other ones than a fetch does";
                    return Err(push_refused(remote, reason));
                }
                PushOutcome::Overtaken if start.elapsed() < RETRY_TIMEOUT => {}
                PushOutcome::Overtaken => return Err(push_refused(remote, "others keep publishing first")),
                // A server that is repacking can turn down a sound push like this, so try twice more.
                PushOutcome::Refused(reason)
                    if attempt < 2 && reason.contains("missing necessary objects") => {}
                PushOutcome::Refused(reason) => return Err(push_refused(remote, &reason)),
            }

            std::thread::sleep(backoff(attempt)?);
            self.fetch()?;

            unexplained_failures += 1;
            for publication in &publications {
                if self.fetched_tip(publication.ledger_ref)? != publication.old {
                    unexplained_failures = 0;
                }
                // One ref may have gone through while another was overtaken.
                if self.remote_contains(publication.ledger_ref, publication.new)? {
                    published += publication.record_count;
                }
            }
        }
        Ok(published)
    }

    /// Commits the selected records on top of the remote's. `None` if the remote has them all.
    fn prepare_publication(
        &self,
        ledger_ref: LedgerRef,
        is_selected: Selection,
    ) -> Result<Option<Publication>> {
        let ours = self.tree_with_journal(ledger_ref)?;
        let old = self.fetched_tip(ledger_ref)?;
        let theirs = self.repo.tree_of(old)?;
        let earlier_trees = self.earlier_remote_trees(ledger_ref, old)?;

        let mut edits = Vec::new();
        let mut record_count = 0;
        let mut has_redaction = false;
        self.repo.for_each_change(theirs, ours, &mut |change| {
            if change.blob_after().is_none() {
                return Ok(());
            }
            let Some(NoteChange { before: published, after: local }) = NoteChange::read(&self.repo, &change)?
            else {
                return Ok(());
            };

            let once_published = self.note_in_any(&earlier_trees, local.subject())?;
            let mut note = published.clone();
            add_outgoing(&mut note, local, &once_published, |record| is_selected(ledger_ref, record));
            self.redact(&mut note);

            let removes_text = !note.contains_all_of(&published);
            if removes_text || !published.contains_all_of(&note) {
                record_count += note.records().len() - published.records().len();
                has_redaction |= removes_text;
                edits.push(self.edit_keeping_malformed_lines(&note, change.before)?);
            }
            Ok(())
        })?;
        if edits.is_empty() {
            return Ok(None);
        }

        // Redacted text would live on in earlier commits, so a redaction starts the history anew.
        let parent = if has_redaction { None } else { old };
        let tree = self.repo.edit(theirs, &edits)?;
        let new = self.repo.new_commit(tree, parent, "Publish records")?;
        Ok(Some(Publication { ledger_ref, old, new, record_count }))
    }

    /// Lines of the remote's that we cannot read are not ours to remove.
    fn edit_keeping_malformed_lines(&self, note: &Note, remote_entry: Option<Entry>) -> Result<Edit> {
        let remote_bytes = self.repo.blob_or_empty(remote_entry.and_then(Entry::blob))?;
        let mut bytes = note.to_bytes();
        for line in remote_bytes.lines() {
            if !Note::parse(note.subject(), line).malformed.is_empty() {
                bytes.extend_from_slice(line);
                bytes.push(b'\n');
            }
        }

        let blob = self.repo.new_blob(bytes)?;
        Ok((note_path(note.subject()), Some(Entry::file(blob))))
    }

    /// Moves our view of the remote, where git's own push has not done so already.
    fn update_tracking_refs(&self, remote: &str, pushed: &[RefUpdate]) -> Result<()> {
        self.with_lock(|| {
            let mut updates = Vec::new();
            for update in pushed {
                let name = update.name.replace(REFS, &tracking_prefix(remote));
                if self.repo.reference(&name)? == update.old {
                    updates.push(RefUpdate { name, old: update.old, new: update.new });
                }
            }
            if !updates.is_empty() {
                self.move_refs(&updates)?;
            }

            // Reading a tip merges what was pushed into the local ref, journaled records included.
            for ledger_ref in LedgerRef::ALL {
                self.tip(ledger_ref)?;
            }
            self.trim_journal()
        })
    }
}

/// Adds to the remote's `note` the `local` records that are selected or that it has lost, and their redactions.
fn add_outgoing(
    note: &mut Note,
    mut local: Note,
    once_published: &Note,
    is_selected: impl Fn(&Record) -> bool,
) {
    // We cannot tell which work a record in a newer format belongs to, so the version that wrote it must publish it.
    let mut unreadable = Note::parse(local.subject(), &[]);
    unreadable.merge(&local, |_| false);
    unreadable.remove_lines_of(once_published);
    local.remove_lines_of(&unreadable);

    let lost = record_ids(once_published);
    note.merge(&local, |record| lost.contains(&record.id) || is_selected(record));

    let outgoing = record_ids(note);
    note.merge(&local, |record| match &record.body {
        Body::Redact(redaction) => outgoing.contains(&redaction.record),
        _ => false,
    });
}

fn record_ids(note: &Note) -> HashSet<Digest> {
    note.records().iter().map(|record| record.id).collect()
}

/// A random wait, so that clones which collided do not collide again. Its bound grows to two seconds.
fn backoff(attempt: u32) -> Result<Duration> {
    let random = Digest::of(&system::random_token()?).number().unsigned_abs();
    let bound_millis = 1 << (3 * attempt).min(11);
    Ok(Duration::from_millis(random % bound_millis))
}

fn push_refused(remote: &str, reason: &str) -> anyhow::Error {
    Kind::RemoteUnreachable
        .because(format!("`{remote}` did not take the records: {reason}"))
        .suggest("they are safe here; publish them later with `git anchors sync`")
        .into()
}
