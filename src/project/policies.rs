//! Finding and reading policies, each only once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::Read;
use std::rc::Rc;

use anyhow::{Context, Result};

use crate::git::Repo;
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::policy::{FILE_NAMES, Policy};
use crate::model::refusal::{Kind, Refusal};
use crate::model::text::MAX_INPUT_BYTES;
use crate::model::trust::TrustedKey;

pub struct Policies {
    repo: Rc<Repo>,
    by_blob: RefCell<HashMap<Oid, Rc<Policy>>>,
}

impl Policies {
    pub fn new(repo: Rc<Repo>) -> Self {
        Self { repo, by_blob: RefCell::default() }
    }

    pub fn in_tree(&self, tree: Oid) -> Result<Option<Rc<Policy>>> {
        let found = the_only(|name| self.repo.blob_at(tree, &RepoPath::new(name)))?;
        let read = |blob| match self.repo.size(blob) {
            Some(size) if size > MAX_INPUT_BYTES as u64 => Ok(vec![b' '; MAX_INPUT_BYTES + 1]),
            _ => self.repo.blob(blob),
        };
        found.map(|(name, blob)| self.parse(name, blob, || read(blob))).transpose()
    }

    pub fn in_commit(&self, commit: Option<Oid>) -> Result<Option<Rc<Policy>>> {
        self.in_tree(self.repo.tree_of(commit)?)
    }

    /// For where a policy that cannot be read is as good as none.
    pub fn readable_in(&self, commit: Option<Oid>) -> Option<Rc<Policy>> {
        self.in_commit(commit).ok()?
    }

    pub fn trust_in(&self, commit: Option<Oid>) -> Vec<TrustedKey> {
        self.readable_in(commit).map(|policy| policy.trust.clone()).unwrap_or_default()
    }

    /// The policy as it is on disk, which takes no look at other files.
    pub fn on_disk(&self) -> Result<Option<Rc<Policy>>> {
        let root = self.repo.root()?;
        let found = the_only(|name| {
            let mut bytes = Vec::new();
            match std::fs::File::open(root.join(name))
                .and_then(|file| file.take(MAX_INPUT_BYTES as u64 + 1).read_to_end(&mut bytes))
            {
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
                read => read.map(|_| Some(bytes)).with_context(|| format!("cannot read {name}")),
            }
        })?;
        found.map(|(name, bytes)| self.parse(name, self.repo.hash_blob(&bytes)?, || Ok(bytes))).transpose()
    }

    /// For runs, which need no policy but may not pass over a broken one.
    pub fn on_disk_or_empty(&self) -> Result<Rc<Policy>> {
        Ok(self.on_disk()?.unwrap_or_default())
    }

    pub fn require_on_disk(&self) -> Result<Rc<Policy>> {
        Ok(self.on_disk()?.ok_or_else(|| self.missing())?)
    }

    /// Why there is no policy to go by.
    pub fn missing(&self) -> Refusal {
        let files =
            self.repo.root().ok().and_then(|root| root.read_dir().ok()).into_iter().flatten().flatten();
        let names = files.map(|file| file.file_name().to_string_lossy().into_owned());
        let nearest = names.map(|name| (strsim::osa_distance(&name, FILE_NAMES[0]), name)).min();
        match nearest.filter(|(distance, _)| *distance <= 2) {
            Some((_, name)) if FILE_NAMES.contains(&name.as_str()) => Kind::NoPolicy
                .because(format!("{name} is not in that commit"))
                .suggest("commit it, or check the worktree: git anchors check"),
            Some((_, name)) => Kind::NoPolicy
                .because("there is no .anchors.yml")
                .suggest(format!("if {name} is the policy, give it that name")),
            None => Kind::NoPolicy
                .because("there is no .anchors.yml")
                .suggest("write a starter policy: git anchors init"),
        }
    }

    fn parse(&self, name: &str, blob: Oid, read: impl FnOnce() -> Result<Vec<u8>>) -> Result<Rc<Policy>> {
        if let Some(policy) = self.by_blob.borrow().get(&blob) {
            return Ok(policy.clone());
        }
        let policy = Rc::new(Policy::parse(name, &read()?)?);
        self.by_blob.borrow_mut().insert(blob, policy.clone());
        Ok(policy)
    }
}

fn the_only<T>(find: impl Fn(&str) -> Result<Option<T>>) -> Result<Option<(&'static str, T)>> {
    match (find(FILE_NAMES[0])?, find(FILE_NAMES[1])?) {
        (Some(_), Some(_)) => Err(Kind::InvalidConfig
            .because("both .anchors.yml and .anchors.yaml exist")
            .suggest("keep one of them")
            .into()),
        (first, second) => {
            Ok(first.map(|found| (FILE_NAMES[0], found)).or(second.map(|found| (FILE_NAMES[1], found))))
        }
    }
}
