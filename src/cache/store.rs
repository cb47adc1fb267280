//! The passes themselves, one file for each key.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::git::Repo;
use crate::model::id::Digest;
use crate::system;
use crate::system::store::Store;

const LIFETIME: Duration = Duration::from_hours(24);
/// A run's evidence shows the end of the output.
const KEPT_OUTPUT_BYTES: usize = 64 * 1024;
const KEPT_GIT_STATES: usize = 8;

pub struct ResultCache(Store);

#[derive(Serialize, Deserialize)]
pub struct CachedPass {
    pub took: Duration,
    pub output: String,
    /// For a command that called git, the states of git in which it passed. Else empty.
    pub git_states: Vec<Digest>,
}

impl ResultCache {
    pub fn new(repo: &Repo) -> Self {
        Self(repo.cache().folder("results"))
    }

    pub fn get(&self, key: Digest) -> Option<CachedPass> {
        let name = key.to_string();
        if system::age(&self.0.path(&name))? > LIFETIME {
            return None;
        }
        self.0.load(&name)
    }

    /// `git_state` is `None` if the command did not call git.
    pub fn insert(&self, key: Digest, took: Duration, output: &str, git_state: Option<Digest>) {
        let mut git_states = Vec::from_iter(git_state);
        if git_state.is_some() {
            git_states.extend(self.get(key).into_iter().flat_map(|earlier| earlier.git_states));
            git_states.truncate(KEPT_GIT_STATES);
        }
        let start = output.ceil_char_boundary(output.len().saturating_sub(KEPT_OUTPUT_BYTES));
        self.0.cache(&key.to_string(), &CachedPass { took, output: output[start..].to_owned(), git_states });

        if system::age(&self.0.path("swept")).is_none_or(|age| age > LIFETIME) {
            self.0.expire(LIFETIME);
            self.0.cache("swept", &());
        }
    }

    /// A failure withdraws an earlier pass, such as one of a flaky test.
    pub fn remove(&self, key: Digest) {
        self.0.remove(&key.to_string());
    }
}
