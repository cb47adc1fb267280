//! Records in refs: one store for runs, evidence and reviews.
//!
//! Each ref holds one commit with all local records, on top of the remote's last published one.

mod fetch;
mod index;
mod journal;
mod kept;
mod publish;
mod receive;
mod sign;
mod write;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;

pub use self::kept::LocalObject;
pub use self::receive::check_update;
pub use self::write::Draft;
use crate::git::{ListingCache, Repo};
use crate::model::console::Console;
use crate::model::content::Change;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::record::{LedgerRef, Note, Record, Tag};
use crate::model::refusal::Kind;
use crate::model::trust::{TrustedKey, may_redact};
use crate::system::store::Lock;

pub const REFS: &str = "refs/anchors/";
/// A larger note is refused when written, and passed over when fetched.
const MAX_NOTE_BYTES: u64 = 64 << 20;

pub struct Ledger {
    repo: Rc<Repo>,
    console: Arc<dyn Console>,
    /// `None` in a repository that has no such remote.
    remote: Option<String>,
    /// Finds the keys that may redact. Asked only when a redaction turns up.
    find_trust: Box<dyn Fn() -> Vec<TrustedKey>>,
    trust: OnceCell<Vec<TrustedKey>>,
    /// Each book, once it has been read and has taken in what was fetched.
    tips: [Cell<Option<Tip>>; 3],
    index: RefCell<Option<index::Index>>,
    lock: RefCell<Option<Lock>>,
}

#[derive(Clone, Copy)]
struct Tip {
    commit: Option<Oid>,
    tree: Oid,
    /// The remote's commit whose records it holds. A `git fetch` may have brought a newer one since.
    absorbed: Option<Oid>,
}

impl Ledger {
    pub fn new(
        repo: Rc<Repo>,
        console: Arc<dyn Console>,
        remote: Option<String>,
        find_trust: Box<dyn Fn() -> Vec<TrustedKey>>,
    ) -> Self {
        let (trust, tips, index, lock) = Default::default();
        Self { repo, console, remote, find_trust, trust, tips, index, lock }
    }

    /// What the book's ref holds now. It changes whenever a record that is not in the journal is added.
    pub fn tree(&self, ledger_ref: LedgerRef) -> Result<Oid> {
        Ok(self.tip(ledger_ref)?.tree)
    }

    fn tip(&self, ledger_ref: LedgerRef) -> Result<Tip> {
        let tip = self.tips[ledger_ref as usize].get().map_or_else(|| self.absorb(ledger_ref), Ok)?;
        self.tips[ledger_ref as usize].set(Some(tip));
        Ok(tip)
    }

    /// Runs `wait`, which lasts until another process has acted. Later reads see what that one wrote.
    pub fn wait_for_others<T>(&self, wait: impl FnOnce() -> T) -> T {
        let result = wait();
        self.drop_cached_tips();
        result
    }

    fn drop_cached_tips(&self) {
        self.tips.iter().for_each(|tip| tip.set(None));
    }

    pub fn note(&self, ledger_ref: LedgerRef, subject: Oid) -> Result<Note> {
        let mut note = self.stored_note(ledger_ref, subject)?;
        if ledger_ref == journal::LEDGER_REF {
            note.merge(&self.journaled(subject)?, |_| true);
        }
        Ok(note)
    }

    fn stored_note(&self, ledger_ref: LedgerRef, subject: Oid) -> Result<Note> {
        read_note(&self.repo, subject, self.repo.blob_at(self.tree(ledger_ref)?, &note_path(subject))?)
    }

    /// The records on `subject`, unless one in a newer format leaves it undecided.
    pub fn records(&self, ledger_ref: LedgerRef, subject: Oid) -> Result<Vec<Record>> {
        Ok(require_readable(self.note(ledger_ref, subject)?)?.records())
    }

    /// The notes that hold a record with `tag`.
    pub fn tagged(&self, ledger_ref: LedgerRef, tag: Tag) -> Result<Vec<Note>> {
        let (indexed, number) = (self.subjects(ledger_ref, &[tag])?.concat(), tag.number());
        let mut waiting = self.journaled_notes(ledger_ref)?;
        waiting.retain(|note| {
            !indexed.contains(&note.subject()) && note.records().iter().any(|it| it.tags().contains(&number))
        });
        indexed
            .into_iter()
            .map(|subject| self.note(ledger_ref, subject))
            .chain(waiting.into_iter().map(Ok))
            .collect()
    }

    /// What `work` gives for every note of a book, remembered under `name` for the notes that stay the same.
    pub fn derive<T>(
        &self,
        ledger_ref: LedgerRef,
        name: &str,
        work: impl Fn(Note) -> Option<T> + Sync,
    ) -> Result<Vec<T>>
    where
        T: Send + serde::Serialize + serde::de::DeserializeOwned,
    {
        let rows = self.repo.derive(
            Some(ListingCache::of(name, Digest::of(&name))),
            self.tree(ledger_ref)?,
            |files| {
                let blobs: Vec<Oid> = files.iter().map(|(_, blob)| *blob).collect();
                let values = self
                    .repo
                    .map_blobs(&blobs, |at, bytes| work(Note::parse(subject_of(&files[at].0)?, bytes)))?;
                Ok(files
                    .into_iter()
                    .zip(values)
                    .filter_map(|((path, _), value)| Some((path, value?)))
                    .collect())
            },
        )?;
        Ok(rows.into_iter().map(|(_, value)| value).collect())
    }

    pub fn may_redact(&self, redaction: &Record) -> bool {
        may_redact(self.trust.get_or_init(&self.find_trust), redaction)
    }

    /// Whether a remote may hold records that this clone has never asked for.
    pub fn is_unfetched(&self) -> Result<bool> {
        let Some(remote) = &self.remote else { return Ok(false) };
        Ok(!self.repo.store().has(fetch::FETCHED) && self.repo.references(&tracking_refs(remote))?.is_empty())
    }

    /// Refuses to let a ledger that was never fetched pass for an empty one.
    pub fn require_fetched(&self) -> Result<()> {
        if !self.is_unfetched()? {
            return Ok(());
        }
        let refusal = Kind::LedgerNotFetched.because("this clone has never fetched the ledger");
        if self.repo.references(REFS)?.is_empty() {
            return Err(refusal.suggest("fetch it: git anchors sync --fetch").into());
        }
        self.console
            .notice(&format!("{refusal}, so only its own records show. Fetch it: git anchors sync --fetch"));
        Ok(())
    }
}

pub fn require_readable(note: Note) -> Result<Note> {
    if note.has_newer() {
        let refusal = Kind::NewerFormat
            .because(format!("a record on {} was written in a newer format", note.subject().short()));
        return Err(refusal.suggest("upgrade git-anchors").into());
    }
    Ok(note)
}

/// The remote that is to carry the ledger, be it there or not.
pub fn remote_name(repo: &Repo) -> String {
    repo.config("anchors.remote").unwrap_or_else(|| "origin".to_owned())
}

fn ref_name(ledger_ref: LedgerRef) -> String {
    format!("{REFS}{}", ledger_ref.name())
}

fn tracking_refs(remote: &str) -> String {
    format!("refs/anchors-remote/{remote}/")
}

/// The refspec with which a plain `git fetch` brings the ledger.
pub fn refspec(remote: &str) -> String {
    format!("+{REFS}*:{}*", tracking_refs(remote))
}

/// Two levels of fan-out, as git notes allow, keep each tree small at a million notes.
fn note_path(subject: Oid) -> RepoPath {
    let hex = subject.to_string();
    RepoPath::new(format!("{}/{}/{}", &hex[..2], &hex[2..4], &hex[4..]))
}

fn subject_of(path: &RepoPath) -> Option<Oid> {
    let subject = str::from_utf8(path.as_bytes()).ok()?.replace('/', "").parse().ok()?;
    (note_path(subject) == *path).then_some(subject)
}

fn read_note(repo: &Repo, subject: Oid, blob: Option<Oid>) -> Result<Note> {
    if blob.and_then(|blob| repo.size(blob)).is_some_and(|size| size > MAX_NOTE_BYTES) {
        let mut note = Note::parse(subject, &[]);
        note.malformed.push("its note is larger than 64 MiB".to_owned());
        return Ok(note);
    }
    Ok(Note::parse(subject, &repo.blob_or_empty(blob)?))
}

/// The note before and after a change; `None` for a file that is no note.
fn both_sides(repo: &Repo, change: &Change) -> Result<Option<(Note, Note)>> {
    let Some(subject) = subject_of(&change.path) else { return Ok(None) };
    Ok(Some((
        read_note(repo, subject, change.blob_before())?,
        read_note(repo, subject, change.blob_after())?,
    )))
}
