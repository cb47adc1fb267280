//! Where each of this clone's records was written: on which branch, and at what point of its history.
//!
//! This is the first of four steps that tell which work a record belongs to. `trails` follows a [`Place`] through the
//! reflogs to today's commits, `matcher` compares those with a piece of work, and `belonging` collects the answers.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Upstream;
use crate::git::Repo;
use crate::model::content::Snapshot;
use crate::model::id::{Digest, Oid};
use crate::model::lineage::{LogMark, RefMove};
use crate::model::path::RepoPath;
use crate::model::record::{AssentKind, Body, LedgerRef, Record};
use crate::system;
use crate::system::store::Store;

/// A long run keeps its first place, and this many of its latest.
const MAX_PLACES: usize = 16;

/// The files in `.git/anchors/places/`, each of which holds one [`Written`].
pub struct Places {
    repo: Rc<Repo>,
    upstream: Rc<Upstream>,
    /// The commit that the present command is about, if it was given one.
    named_commit: Cell<Option<Oid>>,
}

/// Where a worktree stood when a record was written.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Place {
    /// The name of the worktree's HEAD.
    pub head_name: String,
    /// How far the reflog of that HEAD went.
    pub mark: LogMark,
    pub head: Option<Oid>,
    pub branch: Option<Branch>,
    /// Whether another branch had `head` too, which is then no sign of this one's work.
    pub is_shared: bool,
    /// Whether the record is about work that was not committed yet.
    pub awaits_commit: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Branch {
    pub name: String,
    /// `None` for a protected branch, which is known by its name.
    pub id: Option<String>,
    /// How far its own reflog went.
    pub mark: LogMark,
}

/// A run, or records that were written together.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Written {
    /// Oldest first. Only a run has several.
    pub places: Vec<Place>,
    pub run: Option<Oid>,
    /// If not, it is another clone's run that this one has added to.
    pub is_anchored_here: bool,
    /// Whether the run was closed on proof in the last of its places. It then moves no more.
    pub is_closed: bool,
    pub records: Vec<WrittenRecord>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct WrittenRecord {
    pub ledger_ref: LedgerRef,
    pub subject: Oid,
    pub id: Digest,
    pub paths: Vec<RepoPath>,
    pub findings: Vec<Digest>,
}

impl Place {
    pub fn is_protected(&self) -> bool {
        self.branch.as_ref().is_some_and(|branch| branch.id.is_none())
    }

    pub fn is_on_unprotected_branch(&self) -> bool {
        self.branch.is_some() && !self.is_protected()
    }
}

impl Written {
    /// Whether none of it was written on a protected branch.
    pub fn is_private(&self) -> bool {
        self.places.iter().all(|place| !place.is_protected())
    }
}

impl Places {
    pub(super) fn new(repo: Rc<Repo>, upstream: Rc<Upstream>) -> Self {
        Self { repo, upstream, named_commit: Cell::new(None) }
    }

    /// Says that what is written from now on is about `snapshot`, which need not be on the branch that is checked out.
    pub fn work_on(&self, snapshot: Snapshot) {
        self.named_commit.set(snapshot.commit());
    }

    pub(super) fn note(&self, records: &[Record]) -> Result<()> {
        if self.repo.is_bare() {
            return Ok(());
        }
        let mut committed = Vec::new();
        let mut uncommitted = Vec::new();
        for record in records {
            let ledger_ref = match &record.body {
                // These name their commit or their record, and an action's assent is nobody else's affair.
                Body::Result(_) | Body::Link(_) | Body::Redact(_) => continue,
                Body::Assent(assent) if assent.on == AssentKind::Action => continue,
                Body::Review(_) | Body::Outcome(_) => LedgerRef::Reviews,
                Body::Verdict(_) | Body::Assent(_) | Body::Spend(_) => LedgerRef::Evidence,
                _ => {
                    self.note_run(record)?;
                    continue;
                }
            };
            let group = if self.is_about_committed(record)? { &mut committed } else { &mut uncommitted };
            group.push(WrittenRecord {
                ledger_ref,
                subject: record.subject(),
                id: record.id,
                paths: record.body.paths().to_vec(),
                findings: record.finding_ids(),
            });
        }
        self.note_batch(committed, false)?;
        self.note_batch(uncommitted, true)
    }

    fn note_batch(&self, records: Vec<WrittenRecord>, awaits_commit: bool) -> Result<()> {
        let Some(first) = records.first() else { return Ok(()) };
        let name = first.id.to_string();
        let written = Written { places: vec![self.here(awaits_commit)?], records, ..Written::default() };
        self.store().save(&name, &written)
    }

    /// Whether `record` is about content that HEAD, or the commit that the command was given, has already.
    fn is_about_committed(&self, record: &Record) -> Result<bool> {
        if self.named_commit.get().is_some() {
            return Ok(true);
        }
        let tree = self.repo.tree_of(self.repo.head()?)?;
        Ok(match &record.body {
            Body::Review(review) => self.repo.blob_at(tree, &review.path)? == Some(record.subject()),
            Body::Outcome(outcome) => self.repo.blob_at(tree, &outcome.path)? == outcome.blob,
            Body::Close(close) => close.snapshot == tree,
            _ => false,
        })
    }

    fn note_run(&self, record: &Record) -> Result<()> {
        let name = run_file(record.subject());
        let mut written =
            self.store().load(&name).unwrap_or(Written { run: Some(record.subject()), ..Written::default() });
        if written.is_closed {
            return Ok(());
        }
        written.is_closed = matches!(&record.body, Body::Close(close) if close.reason.is_none());
        written.is_anchored_here |= matches!(record.body, Body::Anchor(_));
        let awaits_commit = !self.is_about_committed(record)?;
        if !written.is_closed
            && let Some(last) = written.places.last()
            && !self.moves_run(record, last, awaits_commit)?
        {
            return Ok(());
        }
        if written.places.len() > MAX_PLACES {
            written.places.remove(1);
        }
        written.places.push(self.here(awaits_commit)?);
        self.store().save(&name, &written)
    }

    /// Whether `record` shows that its run is no longer at the place `last`.
    fn moves_run(&self, record: &Record, last: &Place, awaits_commit: bool) -> Result<bool> {
        let is_same_branch =
            last.branch.as_ref().map(|branch| &branch.name) == self.repo.current_branch()?.as_ref();
        if is_same_branch && last.head == self.repo.head()? && last.awaits_commit == awaits_commit {
            return Ok(false);
        }
        // Only proof shows where a run's work is. It can be annotated or abandoned from anywhere.
        Ok(match record.body {
            Body::Evidence(_) => true,
            Body::Close(_) => is_same_branch,
            _ => false,
        })
    }

    fn here(&self, awaits_commit: bool) -> Result<Place> {
        let repo = &self.repo;
        let head_name = repo.own_head_name();
        let mark = LogMark::at_end(&repo.reflog(&head_name)?);
        let mut head = repo.head()?;
        let mut name = repo.current_branch()?;
        if let Some(commit) = self.named_commit.get().filter(|commit| Some(*commit) != head) {
            head = Some(commit);
            name = None;
        }

        let mut is_shared = false;
        if let Some(head) = head
            && (name.is_some() || awaits_commit)
        {
            is_shared = self.upstream.base(&[head])? == Some(head)
                || repo.is_on_another_branch(head, name.as_deref().unwrap_or_default())?;
        }
        let mut branch = None;
        if let Some(name) = name {
            let id = if self.is_protected(&name)? { None } else { Some(self.branch_id(&name)?) };
            let log = repo.reflog(&format!("refs/heads/{name}"))?;
            // A new branch has no work of its own, even if the one that it came from has been rewritten since.
            let is_new = log.last().is_some_and(RefMove::starts_branch);
            is_shared |= is_new && id.is_some() && repo.config(&format!("branch.{name}.remote")).is_none();
            branch = Some(Branch { id, mark: LogMark::at_end(&log), name });
        }
        Ok(Place { head_name, mark, head, branch, is_shared, awaits_commit })
    }

    fn is_protected(&self, branch: &str) -> Result<bool> {
        let has_no_upstream = self.upstream.default_branch()?.is_none();
        Ok(self.upstream.is_protected(branch)?
            || (has_no_upstream && self.upstream.usual_branch_names().iter().any(|name| name == branch)))
    }

    /// Git takes a branch's settings along when it is renamed, and removes them with it. So one of them tells this
    /// branch from a later one of the same name.
    fn branch_id(&self, branch: &str) -> Result<String> {
        let key = id_key(branch);
        if let Some(id) = self.repo.present_config(&key)? {
            return Ok(id);
        }
        let id = system::random_token()?[..12].to_owned();
        self.repo.configure(&[&key, &id])?;
        Ok(id)
    }

    /// The runs that were last worked on here, on this branch. None on a protected one.
    pub fn runs_on_current_branch(&self) -> Result<Vec<Oid>> {
        let Some(name) = self.repo.current_branch()? else { return Ok(Vec::new()) };
        let Some(id) = self.repo.config(&id_key(&name)) else { return Ok(Vec::new()) };

        let mut runs = Vec::new();
        for (_, written) in self.all() {
            if let Some(run) = written.run
                && let Some(last) = written.places.last()
                && let Some(branch) = &last.branch
                && branch.id.as_ref() == Some(&id)
            {
                runs.push(run);
            }
        }
        Ok(runs)
    }

    /// The commits at which records were written on no branch.
    pub fn detached_commits(&self) -> BTreeSet<Oid> {
        let places = self.all().into_iter().flat_map(|(_, written)| written.places);
        places.filter(|place| place.branch.is_none()).filter_map(|place| place.head).collect()
    }

    /// All that is noted, each with the name of its file.
    pub(super) fn all(&self) -> Vec<(String, Written)> {
        let store = self.store();
        store.names().into_iter().filter_map(|name| Some((name.clone(), store.load(&name)?))).collect()
    }

    pub(super) fn store(&self) -> Store {
        self.repo.store().folder("places")
    }
}

pub(super) fn id_key(branch: &str) -> String {
    format!("branch.{branch}.anchorsId")
}

fn run_file(run: Oid) -> String {
    format!("run-{run}")
}
