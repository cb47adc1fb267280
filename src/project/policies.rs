//! Finding and reading policies, each only once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;

use super::policy_files::PolicyFiles;
use crate::git::Repo;
use crate::model::document::DocumentError;
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::policy::{FILE_NAMES, LOCAL_FILE_NAME, LocalPolicy, Policy, ProjectFile};
use crate::model::refusal::{Kind, Refusal};
use crate::model::trust::TrustedKey;

/// A file name within this many edits of `.anchors.yml` is taken for a misspelling of it.
const MAX_TYPO_DISTANCE: usize = 2;

/// Reads the policy of a tree, a commit or the worktree.
pub struct Policies {
    repo: Rc<Repo>,
    /// The policies without projects that were parsed so far, by their file's content.
    by_content: RefCell<HashMap<Vec<u8>, Rc<Policy>>>,
    by_tree: RefCell<HashMap<Oid, Option<Rc<Policy>>>>,
}

impl Policies {
    pub fn new(repo: Rc<Repo>) -> Self {
        Self { repo, by_content: RefCell::default(), by_tree: RefCell::default() }
    }

    pub fn in_tree(&self, tree: Oid) -> Result<Option<Rc<Policy>>> {
        if let Some(known) = self.by_tree.borrow().get(&tree) {
            return Ok(known.clone());
        }
        let policy = self.read(PolicyFiles::InTree(&self.repo, tree))?;
        self.by_tree.borrow_mut().insert(tree, policy.clone());
        Ok(policy)
    }

    pub fn in_commit(&self, commit: Option<Oid>) -> Result<Option<Rc<Policy>>> {
        self.in_tree(self.repo.tree_of(commit)?)
    }

    /// Like [`Self::in_commit`], but a policy that cannot be read counts as none.
    pub fn readable_in(&self, commit: Option<Oid>) -> Option<Rc<Policy>> {
        self.in_commit(commit).ok()?
    }

    pub fn trust_in(&self, commit: Option<Oid>) -> Vec<TrustedKey> {
        self.readable_in(commit).map_or_default(|policy| policy.trust.clone())
    }

    /// The policy in the worktree, read without taking a snapshot.
    pub fn on_disk(&self) -> Result<Option<Rc<Policy>>> {
        self.read(PolicyFiles::OnDisk(self.repo.root()?))
    }

    /// This worktree's `.anchors.local.yml`.
    pub fn local(&self) -> Result<Option<LocalPolicy>> {
        let Ok(root) = self.repo.root() else { return Ok(None) };
        let path = RepoPath::new(LOCAL_FILE_NAME);
        let Some(bytes) = PolicyFiles::OnDisk(root).read(&path)? else { return Ok(None) };
        // One that came with a commit is somebody else's.
        if self.repo.commit_has_path(self.repo.head()?, &path)? {
            return Ok(None);
        }
        Ok(Some(LocalPolicy::parse(&bytes)?))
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

    fn read(&self, files: PolicyFiles) -> Result<Option<Rc<Policy>>> {
        let Some(ProjectFile { path, bytes }) = files.in_folder(&RepoPath::default())? else {
            return Ok(None);
        };
        if let Some(policy) = self.by_content.borrow().get(&bytes) {
            return Ok(Some(policy.clone()));
        }
        let mut has_projects = false;
        let policy = Rc::new(Policy::parse_with_projects(&path.to_string(), &bytes, |patterns| {
            has_projects = true;
            files.of_projects(patterns).map_err(|error| DocumentError::new(format!("{error:#}")))
        })?);
        if !has_projects {
            self.by_content.borrow_mut().insert(bytes, policy.clone());
        }
        Ok(Some(policy))
    }
}
