//! The passes themselves, one file for each key.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::git::Repo;
use crate::model::id::{Digest, Oid};
use crate::model::report::Rewritten;
use crate::model::suite::TestRun;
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
    pub ran_in_copy: bool,
    pub tests: Option<TestRun>,
    /// For a command that called git, the states of git in which it passed. Else empty.
    pub git_states: Vec<Digest>,
}

impl ResultCache {
    pub fn new(repo: &Repo) -> Self {
        Self(repo.cache().folder("results"))
    }

    pub fn get(&self, key: Digest) -> Option<CachedPass> {
        self.load(&key.to_string())
    }

    /// What a base's tests did on the code of `snapshot`. `key` is that of this combination.
    pub fn rewritten(&self, key: Digest, snapshot: Oid) -> Option<Rewritten> {
        // The new tests count too, since they may turn out only to follow the code.
        let (known_snapshot, rewritten): (Oid, Rewritten) = self.load(&format!("{key}.rewritten"))?;
        (known_snapshot == snapshot).then_some(rewritten)
    }

    pub fn insert_rewritten(&self, key: Digest, snapshot: Oid, rewritten: &Rewritten) {
        self.0.cache(&format!("{key}.rewritten"), &(snapshot, rewritten));
    }

    pub fn failure<T: DeserializeOwned>(&self, key: Digest) -> Option<T> {
        self.load(&format!("{key}.failed"))
    }

    pub fn insert_failure(&self, key: Digest, failure: &impl Serialize) {
        self.0.cache(&format!("{key}.failed"), failure);
    }

    fn load<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        if system::age(&self.0.path(name))? > LIFETIME {
            return None;
        }
        self.0.load(name)
    }

    pub fn insert(&self, key: Digest, mut pass: CachedPass) {
        if !pass.git_states.is_empty() {
            pass.git_states.extend(self.get(key).into_iter().flat_map(|earlier| earlier.git_states));
            pass.git_states.truncate(KEPT_GIT_STATES);
        }
        let start = pass.output.ceil_char_boundary(pass.output.len().saturating_sub(KEPT_OUTPUT_BYTES));
        pass.output.drain(..start);
        self.0.cache(&key.to_string(), &pass);
        self.0.remove(&format!("{key}.rewritten"));
        self.0.remove(&format!("{key}.failed"));

        if system::age(&self.0.path("swept")).is_none_or(|age| age > LIFETIME) {
            self.0.expire(LIFETIME);
            self.0.cache("swept", &());
        }
    }

    pub fn clear(&self) {
        self.0.clear();
    }

    /// A failure withdraws an earlier pass, such as one of a flaky test.
    pub fn remove(&self, key: Digest) {
        self.0.remove(&key.to_string());
    }
}
