//! What stays in this clone: commands' outputs, worktree snapshots and reviewed blobs.
//!
//! It is bounded in age and size. A *pin* lists what an open run, an open finding or a last review needs beyond that.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::Upstream;
use crate::git::{ObjectList, Repo, loose_objects};
use crate::model::content::Mode;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::record::{Body, FindingStep, Outcome, Record};
use crate::system;
use crate::system::store::Store;

const LIFETIME: Duration = Duration::from_hours(30 * 24);
const MAX_BYTES: u64 = 256 << 20;
/// A larger file that is not committed is a dump or a build's output, and no part of the work.
const MAX_UNTRACKED_BYTES: u64 = 4 << 20;
/// What has expired is removed once a day, and after this much has come in.
const BYTES_BETWEEN_SWEEPS: u64 = 16 << 20;
/// Where format 1 kept all of this.
const FORMER_REF: &str = "refs/anchors-local/kept";
const FORMER_PREFIX: &str = "format-1-";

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
                self.pin(
                    &self.pins().folder("reviews"),
                    &Digest::of(&(&review.path, review.question)).to_string(),
                    &blob,
                    None,
                )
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

    /// What a snapshot has beyond a commit that is there to stay. An amend replaces HEAD, so that is not one.
    fn objects_of(&self, snapshot: Oid) -> Result<ObjectList> {
        let repo = &self.repo;
        if !repo.has(snapshot) {
            return Ok(ObjectList::default());
        }
        let head = repo.head()?;
        let mut lasting = self.upstream.base(head.as_slice())?;
        if let (None, Some(head)) = (lasting, head) {
            lasting = repo.commit(head)?.parents.into_iter().find(|parent| repo.has(*parent)).or(Some(head));
        }
        let committed = repo.tree_of(head)?;
        let is_wanted = |path: &RepoPath, blob: Oid| {
            repo.has(blob)
                && (repo.size(blob).is_none_or(|size| size <= MAX_UNTRACKED_BYTES)
                    || matches!(repo.entry(committed, path), Ok(Some(_))))
        };
        repo.objects_beyond(repo.tree_of(lasting)?, snapshot, is_wanted)
    }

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
        self.take_over_former_ref()?;
        let outputs = self.outputs();
        let former = outputs.names().into_iter().filter(|name| name.starts_with(FORMER_PREFIX));
        for name in former.chain(records.iter().map(|record| record.id.to_string())) {
            outputs.remove(&name);
        }
        Ok(())
    }

    /// Moves what format 1 kept out of its ref, which `git push --mirror` would send.
    pub fn take_over_former_ref(&self) -> Result<()> {
        let repo = &self.repo;
        let Some(tree) = repo.reference(FORMER_REF)? else { return Ok(()) };
        let mut objects = ObjectList::default();
        if let Some(reviewed) = repo.entry(tree, &RepoPath::new("reviewed"))? {
            objects.blobs.extend(repo.files(reviewed.id)?.iter().map(|(_, entry)| entry.id));
        }
        let mut days = Vec::new();
        if let Some(folder) = repo.entry(tree, &RepoPath::new("days"))? {
            repo.for_each_child(folder.id, |_, day| days.push(day.id))?;
        }
        let mut entries = Vec::new();
        for day in days {
            repo.for_each_child(day, |_, entry| entries.push(entry))?;
        }
        for entry in entries {
            if entry.mode == Mode::Tree {
                let snapshot = self.objects_of(entry.id)?;
                objects.blobs.extend(snapshot.blobs);
                objects.trees.extend(snapshot.trees);
            } else {
                let output = repo.blob(entry.id)?;
                system::replace_file(
                    &self.outputs().path(&format!("{FORMER_PREFIX}{}", entry.id)),
                    &output,
                    0o600,
                )?;
            }
        }
        // Nothing tells which of them an open run needs, so all stay.
        self.pin(&self.pins().folder("format-1"), &tree.to_string(), &objects, None)?;
        repo.delete_ref(FORMER_REF)
    }

    fn sweep_if_due(&self, added_bytes: u64) {
        let added = self.store.load("added").unwrap_or(0) + added_bytes;
        let is_due = added > BYTES_BETWEEN_SWEEPS
            || system::age(&self.store.path("swept")).is_none_or(|age| age > Duration::from_hours(24));
        if is_due {
            self.sweep();
            self.store.cache("swept", &());
        }
        if is_due || added_bytes > 0 {
            self.store.cache("added", &if is_due { 0 } else { added });
        }
    }

    fn sweep(&self) {
        let mut pinned: HashSet<String> = HashSet::new();
        for folder in self.pins().names().iter().map(|name| self.pins().folder(name)) {
            pinned
                .extend(folder.names().iter().filter_map(|name| folder.load::<Vec<String>>(name)).flatten());
        }
        let objects = loose_objects(&self.repo.kept_objects_folder())
            .into_iter()
            .map(|(id, file)| (id.to_string(), file));
        let outputs =
            self.outputs().names().into_iter().map(|name| (name.clone(), self.outputs().path(&name)));
        let mut files: Vec<KeptFile> = objects
            .chain(outputs)
            .filter(|(name, _)| !pinned.contains(name))
            .filter_map(|(_, path)| KeptFile::at(path))
            .collect();
        files.sort_by_key(|file| Reverse(file.time));

        let mut total = 0;
        for same_time in files.chunk_by(|a, b| a.time == b.time) {
            total += same_time.iter().map(|file| file.size).sum::<u64>();
            if total > MAX_BYTES || same_time[0].time.elapsed().is_ok_and(|age| age > LIFETIME) {
                for file in same_time {
                    let _ = std::fs::remove_file(&file.path);
                }
            }
        }
        self.store.folder("results").expire(LIFETIME);
    }

    fn pins(&self) -> Store {
        self.store.folder("pins")
    }

    fn outputs(&self) -> Store {
        self.store.folder("outputs")
    }
}

struct KeptFile {
    path: PathBuf,
    time: SystemTime,
    size: u64,
}

impl KeptFile {
    fn at(path: PathBuf) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        Some(Self { time: metadata.modified().ok()?, size: metadata.len(), path })
    }
}
