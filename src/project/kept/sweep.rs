//! Removing the kept files that are too old or too many, unless they are pinned.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::Kept;
use crate::git::loose_objects;
use crate::system;

const LIFETIME: Duration = Duration::from_hours(30 * 24);
const MAX_BYTES: u64 = 256 << 20;
const TIME_BETWEEN_SWEEPS: Duration = Duration::from_hours(24);
/// A sweep comes sooner once this much has been added.
const BYTES_BETWEEN_SWEEPS: u64 = 16 << 20;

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

impl Kept {
    pub(super) fn sweep_if_due(&self, added_bytes: u64) {
        let added_since_sweep = self.store.load("added").unwrap_or(0) + added_bytes;
        let is_time = system::age(&self.store.path("swept")).is_none_or(|age| age > TIME_BETWEEN_SWEEPS);
        if is_time || added_since_sweep > BYTES_BETWEEN_SWEEPS {
            self.sweep();
            self.store.cache("swept", &());
            self.store.cache("added", &0_u64);
        } else if added_bytes > 0 {
            self.store.cache("added", &added_since_sweep);
        }
    }

    fn sweep(&self) {
        let mut files = self.unpinned_files();
        files.sort_by_key(|file| Reverse(file.time));

        // The objects of a snapshot have one time, and go together.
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

    fn unpinned_files(&self) -> Vec<KeptFile> {
        let pinned = self.pinned_names();
        let mut files = Vec::new();
        for (id, path) in loose_objects(&self.repo.kept_objects_folder()) {
            if !pinned.contains(&id.to_string()) {
                files.extend(KeptFile::at(path));
            }
        }
        let outputs = self.outputs();
        for name in outputs.names() {
            if !pinned.contains(&name) {
                files.extend(KeptFile::at(outputs.path(&name)));
            }
        }
        files
    }

    /// The ids of the pinned objects, and of the records whose outputs are pinned.
    fn pinned_names(&self) -> HashSet<String> {
        let mut pinned = HashSet::new();
        for owner in self.pins().names() {
            let pins = self.pins().folder(&owner);
            for name in pins.names() {
                pinned.extend(pins.load::<Vec<String>>(&name).unwrap_or_default());
            }
        }
        pinned
    }
}
