//! What stays in this clone: commands' outputs, worktree snapshots and reviewed blobs.
//!
//! It is bounded in age and size. A *pin* lists what an open run, an open finding or a last review needs beyond that.

mod format_1;
mod sweep;

use std::rc::Rc;

use anyhow::Result;

use super::Upstream;
use crate::git::{ObjectList, Repo};
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::record::{Body, FindingStep, Outcome, Record};
use crate::system;
use crate::system::store::Store;

/// A larger file that is not committed is a dump or a build's output, and no part of the work.
const MAX_UNTRACKED_BYTES: u64 = 4 << 20;

/// The folder `.git/anchors/kept/`.
pub struct Kept {
    repo: Rc<Repo>,
    upstream: Rc<Upstream>,
    store: Store,
}

impl Kept {
    pub(super) fn new(repo: Rc<Repo>, upstream: Rc<Upstream>) -> Self {
        Self { store: repo.kept_store(), repo, upstream }
    }

    /// Keeps the content that new records are about, and lets go of what they end.
    pub(super) fn keep_for(&self, records: &[Record]) -> Result<()> {
        self.take_over_former_ref()?;
        let mut results = Vec::new();
        let mut added_bytes = 0;
        for record in records {
            if matches!(record.body, Body::Result(_)) {
                results.push(record);
            } else {
                added_bytes += self.keep_for_record(record)?;
            }
        }
        if let Some(first) = results.first() {
            let mut ids = self.results_on(first.subject());
            ids.extend(results.iter().map(|record| record.id));
            self.store.folder("results").cache(&first.subject().to_string(), &ids);
        }
        self.sweep_if_due(added_bytes);
        Ok(())
    }

    /// Returns how many bytes that may have added.
    fn keep_for_record(&self, record: &Record) -> Result<u64> {
        let subject = record.subject();
        let of_run = || self.pins().folder(&format!("run-{subject}"));
        let of_finding = |id: Digest| self.pins().folder(&format!("finding-{id}"));
        match &record.body {
            Body::Anchor(anchor) => self.pin(&of_run(), "start", &self.objects_of(anchor.snapshot)?, None),
            Body::Evidence(evidence) => {
                let objects = self.objects_of(evidence.snapshot)?;
                // A closed run that is refreshed has no pins.
                if !of_run().has("start") {
                    return self.keep(&objects);
                }
                self.pin(&of_run(), &evidence.criterion.to_string(), &objects, Some(record.id))
            }
            Body::Review(review) => {
                let blob = ObjectList::of_blobs(vec![subject]);
                for finding in record.finding_ids() {
                    self.pin(&of_finding(finding), "reviewed", &blob, None)?;
                }
                let name = Digest::of(&(&review.path, review.question)).to_string();
                self.pin(&self.pins().folder("reviews"), &name, &blob, None)
            }
            Body::Outcome(Outcome { step: FindingStep::Failing, snapshot: Some(tree), finding, .. }) => {
                self.pin(&of_finding(*finding), "failing", &self.objects_of(*tree)?, None)
            }
            Body::Outcome(outcome) => {
                of_finding(outcome.finding).clear();
                Ok(0)
            }
            Body::Close(_) => {
                of_run().clear();
                Ok(0)
            }
            _ => Ok(0),
        }
    }

    /// Keeps a snapshot of the worktree for as long as there is room.
    pub fn keep_snapshot(&self, tree: Oid) -> Result<()> {
        let added_bytes = self.keep(&self.objects_of(tree)?)?;
        self.sweep_if_due(added_bytes);
        Ok(())
    }

    /// The objects of a snapshot that `git gc` could remove, apart from large untracked files.
    fn objects_of(&self, snapshot: Oid) -> Result<ObjectList> {
        let repo = &self.repo;
        if !repo.has(snapshot) {
            return Ok(ObjectList::default());
        }
        let head = repo.head()?;
        let is_wanted = |path: &RepoPath, blob: Oid| {
            let is_small = || repo.size(blob).is_none_or(|size| size <= MAX_UNTRACKED_BYTES);
            repo.has(blob) && (is_small() || repo.commit_has_path(head, path).unwrap_or(false))
        };
        repo.objects_beyond(repo.tree_of(self.lasting_commit(head)?)?, snapshot, is_wanted)
    }

    /// A commit near `head` that is there to stay. An amend replaces `head` itself, so that is the last choice.
    fn lasting_commit(&self, head: Option<Oid>) -> Result<Option<Oid>> {
        let Some(head) = head else { return Ok(None) };
        if let Some(base) = self.upstream.base(&[head])? {
            return Ok(Some(base));
        }
        let parent = self.repo.commit(head)?.parents.into_iter().find(|parent| self.repo.has(*parent));
        Ok(Some(parent.unwrap_or(head)))
    }

    /// Keeps `objects`, and the `output` of that record, until the pin `name` is replaced or its folder is cleared.
    fn pin(&self, folder: &Store, name: &str, objects: &ObjectList, output: Option<Digest>) -> Result<u64> {
        let names: Vec<String> =
            objects.ids().map(|id| id.to_string()).chain(output.map(|id| id.to_string())).collect();
        folder.save(name, &names)?;
        self.keep(objects)
    }

    fn keep(&self, objects: &ObjectList) -> Result<u64> {
        self.repo.keep(objects)?;
        Ok(objects.blobs.iter().filter_map(|blob| self.repo.size(*blob)).sum())
    }

    pub fn save_output(&self, record: Digest, output: &str) -> Result<()> {
        system::replace_file(&self.outputs().path(&record.to_string()), output.as_bytes(), 0o600)?;
        self.sweep_if_due(output.len() as u64);
        Ok(())
    }

    /// What the command of that evidence printed. Only the clone that executed it has that.
    pub fn output(&self, record: Digest) -> Option<String> {
        std::fs::read_to_string(self.outputs().path(&record.to_string())).ok()
    }

    /// The ids of the gate results on `tree` that this clone wrote.
    pub fn results_on(&self, tree: Oid) -> Vec<Digest> {
        self.store.folder("results").load(&tree.to_string()).unwrap_or_default()
    }

    /// Removes the outputs of `records`, and those of format 1, which name no record.
    pub fn remove_outputs(&self, records: &[Record]) -> Result<()> {
        self.remove_former_outputs()?;
        for record in records {
            self.outputs().remove(&record.id.to_string());
        }
        Ok(())
    }

    fn pins(&self) -> Store {
        self.store.folder("pins")
    }

    fn outputs(&self) -> Store {
        self.store.folder("outputs")
    }
}
