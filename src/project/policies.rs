//! Finding and reading policies, each only once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result};

use crate::git::Repo;
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::policy::{FILE_NAMES, Policy};
use crate::model::refusal::{Kind, Refusal};
use crate::model::text::MAX_INPUT_BYTES;
use crate::model::trust::TrustedKey;

/// A file name within this many edits of `.anchors.yml` is taken for a misspelling of it.
const MAX_TYPO_DISTANCE: usize = 2;

/// Reads the policy of a tree, a commit or the worktree.
pub struct Policies {
    repo: Rc<Repo>,
    /// The policies that were parsed so far, by the id of their file's content.
    by_blob: RefCell<HashMap<Oid, Rc<Policy>>>,
}

impl Policies {
    pub fn new(repo: Rc<Repo>) -> Self {
        Self { repo, by_blob: RefCell::default() }
    }

    pub fn in_tree(&self, tree: Oid) -> Result<Option<Rc<Policy>>> {
        let Some((name, blob)) = find_policy_file(|name| self.repo.blob_at(tree, &RepoPath::new(name)))?
        else {
            return Ok(None);
        };
        Ok(Some(self.parse_cached(name, blob, || self.read_blob(blob))?))
    }

    fn read_blob(&self, blob: Oid) -> Result<Vec<u8>> {
        // A huge blob is not loaded. The parser gets a stand-in, which it refuses as too large.
        if self.repo.size(blob).is_some_and(|size| size > MAX_INPUT_BYTES as u64) {
            return Ok(vec![b' '; MAX_INPUT_BYTES + 1]);
        }
        self.repo.blob(blob)
    }

    pub fn in_commit(&self, commit: Option<Oid>) -> Result<Option<Rc<Policy>>> {
        self.in_tree(self.repo.tree_of(commit)?)
    }

    /// Like [`Self::in_commit`], but a policy that cannot be read counts as none.
    pub fn readable_in(&self, commit: Option<Oid>) -> Option<Rc<Policy>> {
        self.in_commit(commit).ok()?
    }

    pub fn trust_in(&self, commit: Option<Oid>) -> Vec<TrustedKey> {
        self.readable_in(commit).map(|policy| policy.trust.clone()).unwrap_or_default()
    }

    /// The policy in the worktree, read without taking a snapshot.
    pub fn on_disk(&self) -> Result<Option<Rc<Policy>>> {
        let root = self.repo.root()?;
        let Some((name, bytes)) = find_policy_file(|name| read_if_present(root, name))? else {
            return Ok(None);
        };
        let blob = self.repo.hash_blob(&bytes)?;
        Ok(Some(self.parse_cached(name, blob, || Ok(bytes))?))
    }

    /// For runs, which need no policy but must not ignore a broken one.
    pub fn on_disk_or_empty(&self) -> Result<Rc<Policy>> {
        Ok(self.on_disk()?.unwrap_or_default())
    }

    pub fn require_on_disk(&self) -> Result<Rc<Policy>> {
        Ok(self.on_disk()?.ok_or_else(|| self.missing())?)
    }

    /// Why there is no policy to go by.
    pub fn missing(&self) -> Refusal {
        match self.file_named_like_policy() {
            Some(name) if FILE_NAMES.contains(&name.as_str()) => Kind::NoPolicy
                .because(format!("{name} is not in that commit"))
                .suggest("commit it, or check the worktree: git anchors check"),
            Some(name) => Kind::NoPolicy
                .because("there is no .anchors.yml")
                .suggest(format!("if {name} is the policy, give it that name")),
            None => Kind::NoPolicy
                .because("there is no .anchors.yml")
                .suggest("write a starter policy: git anchors init"),
        }
    }

    /// The file at the top of the worktree whose name is nearest to the policy's, if one is near.
    fn file_named_like_policy(&self) -> Option<String> {
        let entries = self.repo.root().ok()?.read_dir().ok()?;
        let (distance, name) = entries
            .flatten()
            .map(|entry| entry.file_name().to_string_lossy().into_owned())
            .map(|name| (strsim::osa_distance(&name, FILE_NAMES[0]), name))
            .min()?;
        (distance <= MAX_TYPO_DISTANCE).then_some(name)
    }

    fn parse_cached(
        &self,
        name: &str,
        blob: Oid,
        read: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Rc<Policy>> {
        if let Some(policy) = self.by_blob.borrow().get(&blob) {
            return Ok(policy.clone());
        }
        let policy = Rc::new(Policy::parse(name, &read()?)?);
        self.by_blob.borrow_mut().insert(blob, policy.clone());
        Ok(policy)
    }
}

/// Reads at most one byte more than a policy may have, which is enough for the parser to refuse it.
fn read_if_present(root: &Path, name: &str) -> Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    let limit = MAX_INPUT_BYTES as u64 + 1;
    match File::open(root.join(name)).and_then(|file| file.take(limit).read_to_end(&mut bytes)) {
        Ok(_) => Ok(Some(bytes)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {name}")),
    }
}

/// Tries both names of the policy file, and returns the one that exists with what `look_up` found.
fn find_policy_file<T>(look_up: impl Fn(&str) -> Result<Option<T>>) -> Result<Option<(&'static str, T)>> {
    let [usual_name, other_name] = FILE_NAMES;
    match (look_up(usual_name)?, look_up(other_name)?) {
        (None, None) => Ok(None),
        (Some(found), None) => Ok(Some((usual_name, found))),
        (None, Some(found)) => Ok(Some((other_name, found))),
        (Some(_), Some(_)) => Err(Kind::InvalidConfig
            .because("both .anchors.yml and .anchors.yaml exist")
            .suggest("keep one of them")
            .into()),
    }
}
