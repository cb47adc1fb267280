//! Remembering the commands that pass, but write to files of the snapshot without changing them.
//!
//! A code generator does that. Afterwards nobody can tell it from a file that was changed and put back, so the
//! result counts only in the kept copy. Going there at once spares a run.

use std::collections::BTreeSet;

use super::Job;
use crate::model::id::Digest;
use crate::system::store::Store;

const FILE: &str = "rewriters";

pub(super) struct Rewriters<'a> {
    store: &'a Store,
    commands: BTreeSet<Digest>,
}

impl<'a> Rewriters<'a> {
    pub fn load(store: &'a Store) -> Self {
        Self { commands: store.load(FILE).unwrap_or_default(), store }
    }

    pub fn contains(&self, job: &Job) -> bool {
        self.commands.contains(&command_of(job))
    }

    /// Takes in what the jobs that passed have just done.
    pub fn update(self, jobs: &[&mut Job]) {
        let mut commands = self.commands.clone();
        for job in jobs {
            let Some(result) = job.result().filter(|result| result.has_passed()) else { continue };
            if result.rewrote_files {
                commands.insert(command_of(job));
            } else {
                commands.remove(&command_of(job));
            }
        }
        if commands != self.commands {
            self.store.cache(FILE, &commands);
        }
    }
}

fn command_of(job: &Job) -> Digest {
    Digest::of(&(job.command.script.text(), &job.command.dir))
}
