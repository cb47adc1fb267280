//! Sending records to the remote, as one commit on top of its own.

use std::time::{Duration, Instant};

use anyhow::Result;
use bstr::ByteSlice;

use super::{Ledger, note_path, read_note, ref_name, subject_of, tracking_refs};
use crate::git::{PushOutcome, RefUpdate};
use crate::model::content::{Edit, Entry};
use crate::model::id::{Digest, Oid};
use crate::model::record::{Body, LedgerRef, Note, Record};
use crate::model::refusal::Kind;
use crate::system;

const PATIENCE: Duration = Duration::from_mins(5);

/// Says which of the unpublished records are to go.
pub type Selection<'a> = &'a dyn Fn(LedgerRef, &Record) -> bool;

impl Ledger {
    /// Whether a book holds records that the remote lacked when it was last seen.
    pub fn has_unpublished(&self, ledger_ref: LedgerRef) -> Result<bool> {
        Ok(self.whole_tree(ledger_ref)? != self.repo.tree_of(self.fetched_tip(ledger_ref)?)?)
    }

    /// The book with what waits in the journal.
    fn whole_tree(&self, ledger_ref: LedgerRef) -> Result<Oid> {
        let waiting = self.journaled_notes(ledger_ref)?;
        let edits = waiting.iter().map(|note| self.edit_for(note)).collect::<Result<Vec<_>>>()?;
        self.repo.edit(self.tree(ledger_ref)?, &edits)
    }

    /// The notes that hold such records.
    pub fn unpublished(&self, ledger_ref: LedgerRef) -> Result<Vec<Note>> {
        let changes = self
            .repo
            .diff(self.repo.tree_of(self.fetched_tip(ledger_ref)?)?, self.whole_tree(ledger_ref)?)?;
        changes
            .iter()
            .filter_map(|change| Some(read_note(&self.repo, subject_of(&change.path)?, change.blob_after())))
            .collect()
    }

    /// Publishes the selected records, and returns how many went.
    pub fn publish(&self, selected: Selection) -> Result<usize> {
        let remote = self.remote()?;
        let start = Instant::now();
        let mut published = 0;
        for round in 0_u32.. {
            let (mut updates, mut counts) = (Vec::new(), Vec::new());
            for ledger_ref in LedgerRef::ALL {
                if let Some((update, count)) = self.publication(ledger_ref, selected)? {
                    updates.push(update);
                    counts.push((ledger_ref, count));
                }
            }
            if updates.is_empty() {
                break;
            }
            self.repo.write_durably(&updates.iter().map(|update| update.new).collect::<Vec<_>>())?;
            let reason = match self.repo.push(remote, &updates)? {
                PushOutcome::Accepted => {
                    self.note_published(remote, &updates)?;
                    return Ok(published + counts.iter().map(|(_, count)| count).sum::<usize>());
                }
                PushOutcome::Overtaken if start.elapsed() < PATIENCE => None,
                PushOutcome::Overtaken => Some("others keep publishing first".to_owned()),
                // A server that is packing its objects can turn down a sound push; only it can tell.
                PushOutcome::Refused(reason) => {
                    (round >= 2 || !reason.contains("missing necessary objects")).then_some(reason)
                }
            };
            if let Some(reason) = reason {
                let refusal =
                    Kind::RemoteUnreachable.because(format!("`{remote}` did not take the records: {reason}"));
                return Err(refusal
                    .suggest("they are safe here; publish them later with `git anchors sync`")
                    .into());
            }
            let jitter = Digest::of(&system::random_token()?).number().unsigned_abs();
            std::thread::sleep(Duration::from_millis(jitter % (1 << (3 * round).min(11))));
            self.fetch()?;
            // One book may have gone through while another was overtaken.
            for (update, (ledger_ref, count)) in updates.iter().zip(counts) {
                let landed = self
                    .fetched_tip(ledger_ref)?
                    .map(|tip| self.repo.is_ancestor(update.new, tip))
                    .transpose()?;
                published += if landed == Some(true) { count } else { 0 };
            }
        }
        Ok(published)
    }

    fn publication(&self, ledger_ref: LedgerRef, selected: Selection) -> Result<Option<(RefUpdate, usize)>> {
        let (ours, old) = (self.whole_tree(ledger_ref)?, self.fetched_tip(ledger_ref)?);
        let theirs = self.repo.tree_of(old)?;
        let (mut edits, mut count, mut redacts) = (Vec::<Edit>::new(), 0, false);
        self.repo.for_each_change(theirs, ours, &mut |change| {
            let (Some(subject), Some(local)) = (subject_of(&change.path), change.blob_after()) else {
                return Ok(());
            };
            let published = read_note(&self.repo, subject, change.blob_before())?;
            let is_published = |id: Digest| published.records().iter().any(|record| record.id == id);
            let mut note = published.clone();
            note.merge(&read_note(&self.repo, subject, Some(local))?, |record| {
                selected(ledger_ref, record)
                    || matches!(&record.body, Body::Redact(redact) if is_published(redact.record))
            });
            self.redact(&mut note);
            if !published.contains_all_of(&note) || !note.contains_all_of(&published) {
                count += note.records().len() - published.records().len();
                redacts |= !note.contains_all_of(&published);
                edits.push(self.published_note(&note, change.before)?);
            }
            Ok(())
        })?;
        if edits.is_empty() {
            return Ok(None);
        }
        // Redacted text would live on in earlier commits, so a redaction starts the history anew.
        let new = self.repo.new_commit(
            self.repo.edit(theirs, &edits)?,
            old.filter(|_| !redacts),
            "Publish records",
        )?;
        Ok(Some((RefUpdate { name: ref_name(ledger_ref), old, new }, count)))
    }

    /// Lines of the remote's that we cannot read are not ours to remove.
    fn published_note(&self, note: &Note, before: Option<Entry>) -> Result<Edit> {
        let before = self.repo.blob_or_empty(before.and_then(Entry::blob))?;
        let foreign = before.lines().filter(|line| !Note::parse(note.subject(), line).malformed.is_empty());
        let bytes = foreign.fold(note.to_bytes(), |bytes, line| [&bytes, line, b"\n"].concat());
        Ok((note_path(note.subject()), Some(Entry::file(self.repo.new_blob(bytes)?))))
    }

    /// Moves our view of the remote, where git's own push has not done so already.
    fn note_published(&self, remote: &str, updates: &[RefUpdate]) -> Result<()> {
        self.exclusively(|| {
            let mut moves = Vec::new();
            for update in updates {
                let name = update.name.replace(super::REFS, &tracking_refs(remote));
                if self.repo.reference(&name)? == update.old {
                    moves.push(RefUpdate { name, old: update.old, new: update.new });
                }
            }
            if !moves.is_empty() {
                self.move_refs(&moves)?;
            }
            LedgerRef::ALL.iter().try_for_each(|ledger_ref| self.tree(*ledger_ref).map(drop))?;
            self.trim_journal()
        })
    }
}
