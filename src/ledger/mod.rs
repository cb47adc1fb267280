//! Records in refs: one store for runs, evidence and reviews.
//!
//! Each ref holds one commit with all local records, on top of the remote's last published one.

mod fetch;
mod index;
mod journal;
mod note_file;
mod publish;
mod receive;
mod rewinds;
mod sign;
mod tags;
mod write;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use anyhow::Result;

use self::note_file::{read_note_at, subject_of};
pub use self::receive::check_update;
pub use self::write::Draft;
use crate::git::{ListingCache, Repo};
use crate::model::console::Console;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::record::{LedgerRef, Note, Record, Tag};
use crate::model::refusal::Kind;
use crate::model::trust::{TrustedKey, may_redact};
use crate::system::store::Lock;

pub const REFS: &str = "refs/anchors/";

type RecordsHook = Box<dyn Fn(&[Record]) -> Result<()>>;

/// The records of one repository, as notes filed by subject under each [`LedgerRef`].
pub struct Ledger {
    repo: Rc<Repo>,
    console: Arc<dyn Console>,
    /// `None` in a repository that has no such remote.
    remote: Option<String>,
    /// Finds the keys that may redact. Called only when a redaction turns up.
    find_trusted_keys: Box<dyn Fn() -> Vec<TrustedKey>>,
    /// Sees new records before they are stored, so that none exists without what the clone notes about it.
    before_storing: RecordsHook,
    trusted_keys: OnceCell<Vec<TrustedKey>>,
    /// The tip of each [`LedgerRef`], once it has been read and the fetched records are merged into it.
    tips: [Cell<Option<Tip>>; 3],
    /// Opened on first use.
    index: RefCell<Option<index::Index>>,
    /// Held while [`Self::with_lock`] runs.
    lock: RefCell<Option<Lock>>,
}

/// Where a local ledger ref points.
#[derive(Clone, Copy)]
struct Tip {
    /// `None` if the ref does not exist yet.
    commit: Option<Oid>,
    tree: Oid,
    /// The remote's commit whose records it holds. A `git fetch` may have brought a newer one since.
    merged_remote: Option<Oid>,
}

impl Ledger {
    pub fn new(
        repo: Rc<Repo>,
        console: Arc<dyn Console>,
        remote: Option<String>,
        find_trusted_keys: Box<dyn Fn() -> Vec<TrustedKey>>,
        before_storing: RecordsHook,
    ) -> Self {
        Self {
            repo,
            console,
            remote,
            find_trusted_keys,
            before_storing,
            trusted_keys: OnceCell::new(),
            tips: Default::default(),
            index: RefCell::new(None),
            lock: RefCell::new(None),
        }
    }

    /// What the ref holds now. It changes whenever a record is added, unless that goes to the journal.
    pub fn tree(&self, ledger_ref: LedgerRef) -> Result<Oid> {
        Ok(self.tip(ledger_ref)?.tree)
    }

    fn tip(&self, ledger_ref: LedgerRef) -> Result<Tip> {
        let cached = &self.tips[ledger_ref as usize];
        if let Some(tip) = cached.get() {
            return Ok(tip);
        }

        let tip = self.merge_fetched(ledger_ref)?;
        cached.set(Some(tip));
        Ok(tip)
    }

    /// Runs `wait`, which lasts until another process has acted. Later reads see what that one wrote.
    pub fn wait_for_others<T>(&self, wait: impl FnOnce() -> T) -> T {
        let result = wait();
        self.drop_cached_tips();
        result
    }

    fn drop_cached_tips(&self) {
        for tip in &self.tips {
            tip.set(None);
        }
    }

    /// Everything on `subject`, from the ref and from the journal.
    pub fn note(&self, ledger_ref: LedgerRef, subject: Oid) -> Result<Note> {
        let mut note = self.stored_note(ledger_ref, subject)?;
        note.merge(&self.read_journal(ledger_ref, subject)?, |_| true);
        Ok(note)
    }

    /// What the ref alone holds on `subject`.
    fn stored_note(&self, ledger_ref: LedgerRef, subject: Oid) -> Result<Note> {
        read_note_at(&self.repo, self.tree(ledger_ref)?, subject)
    }

    /// The records on `subject`. Fails if one is in a newer format, since it might change the answer.
    pub fn records(&self, ledger_ref: LedgerRef, subject: Oid) -> Result<Vec<Record>> {
        let note = require_readable(self.note(ledger_ref, subject)?)?;
        Ok(note.records())
    }

    /// The notes that hold a record with `tag`.
    pub fn tagged(&self, ledger_ref: LedgerRef, tag: Tag) -> Result<Vec<Note>> {
        let indexed = self.subjects(ledger_ref, &[tag])?.concat();

        // The index does not cover the journal.
        let tag_number = tag.number();
        let has_tag = |note: &Note| note.records().iter().any(|record| record.tags().contains(&tag_number));
        let mut journaled = self.journaled_notes(ledger_ref)?;
        journaled.retain(|note| !indexed.contains(&note.subject()) && has_tag(note));

        let mut notes = Vec::new();
        for subject in indexed {
            notes.push(self.note(ledger_ref, subject)?);
        }
        notes.extend(journaled);
        Ok(notes)
    }

    /// Maps every note of a ref through `work`. The results are cached under `name`, so that only
    /// the notes that changed are read again.
    pub fn derive<T>(
        &self,
        ledger_ref: LedgerRef,
        name: &str,
        work: impl Fn(Note) -> Option<T> + Sync,
    ) -> Result<Vec<T>>
    where
        T: Send + serde::Serialize + serde::de::DeserializeOwned,
    {
        let cache = ListingCache::of(name, Digest::of(&name));
        let tree = self.tree(ledger_ref)?;
        let rows = self.repo.derive(Some(cache), tree, |files| map_note_files(&self.repo, files, &work))?;
        Ok(rows.into_iter().map(|(_, value)| value).collect())
    }

    pub fn may_redact(&self, redaction: &Record) -> bool {
        let trusted_keys = self.trusted_keys.get_or_init(&self.find_trusted_keys);
        may_redact(trusted_keys, redaction)
    }
}

/// Refuses a note that holds a record in a newer format.
pub fn require_readable(note: Note) -> Result<Note> {
    if note.has_newer() {
        let refusal = Kind::NewerFormat
            .because(format!("a record on {} was written in a newer format", note.subject().short()));
        return Err(refusal.suggest("upgrade git-anchors").into());
    }
    Ok(note)
}

/// The remote that carries the ledger. It need not exist.
pub fn remote_name(repo: &Repo) -> String {
    repo.config("anchors.remote").unwrap_or_else(|| "origin".to_owned())
}

fn ref_name(ledger_ref: LedgerRef) -> String {
    format!("{REFS}{}", ledger_ref.name())
}

fn tracking_prefix(remote: &str) -> String {
    format!("refs/anchors-remote/{remote}/")
}

fn tracking_ref_name(remote: &str, ledger_ref: LedgerRef) -> String {
    tracking_prefix(remote) + ledger_ref.name()
}

/// The refspec with which a plain `git fetch` brings the ledger.
pub fn refspec(remote: &str) -> String {
    format!("+{REFS}*:{}*", tracking_prefix(remote))
}

/// Whether a plain `git fetch` brings the ledger.
pub fn is_fetched_by_git(repo: &Repo, remote: &str) -> bool {
    repo.config_all(&format!("remote.{remote}.fetch")).contains(&refspec(remote))
}

/// Maps notes through `work` in parallel, leaving out other files and the notes that give `None`.
fn map_note_files<T: Send>(
    repo: &Repo,
    files: Vec<(RepoPath, Oid)>,
    work: impl Fn(Note) -> Option<T> + Sync,
) -> Result<Vec<(RepoPath, T)>> {
    let (paths, blobs): (Vec<RepoPath>, Vec<Oid>) = files.into_iter().unzip();
    let values = repo.map_blobs(&blobs, |index, bytes| {
        let subject = subject_of(&paths[index])?;
        work(Note::parse(subject, bytes))
    })?;

    let mut rows = Vec::new();
    for (path, value) in paths.into_iter().zip(values) {
        if let Some(value) = value {
            rows.push((path, value));
        }
    }
    Ok(rows)
}
