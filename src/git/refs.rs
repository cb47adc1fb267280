//! Reading and moving refs.

use std::fmt::Write;
use std::os::unix::process::CommandExt;
use std::time::Duration;

use anyhow::Result;
use bstr::ByteSlice;
use gix::refs::Target;

use super::Repo;
use super::command::{run_checked, run_unchecked, run_with_input};
use crate::model::content::Snapshot;
use crate::model::id::Oid;
use crate::model::refusal::Kind;
use crate::system;
use crate::system::store::Lock;

/// Moves a ref only if it is still at `old`.
pub struct RefUpdate {
    /// The ref's full name.
    pub name: String,
    /// `None` if the ref must not exist yet.
    pub old: Option<Oid>,
    pub new: Oid,
}

/// Git holds a ref's lock for an instant. One this old was left by a git that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(3);
const MAX_SYMBOLIC_REF_DEPTH: usize = 5;
const BRANCH_PREFIX: &str = "refs/heads/";

impl Repo {
    /// `None` on an unborn branch.
    pub fn head(&self) -> Result<Option<Oid>> {
        self.reference("HEAD")
    }

    /// Where the ref with this full name points.
    pub fn reference(&self, name: &str) -> Result<Option<Oid>> {
        if self.uses_reftable() {
            let id = self.ask_git(&["rev-parse", "-q", "--verify", name])?;
            return Ok(id.and_then(|id| id.parse().ok()));
        }

        let mut name = name.to_owned();
        for _ in 0..MAX_SYMBOLIC_REF_DEPTH {
            match self.target(&name)? {
                Some(Target::Object(id)) => return Ok(Some(Self::oid(&id))),
                Some(Target::Symbolic(target)) => name = target.to_string(),
                None => break,
            }
        }
        Ok(None)
    }

    /// Looks for the loose ref first. gix's own lookup opens the packed refs before the loose one, and so
    /// finds an old value if `git pack-refs` runs in between.
    fn target(&self, name: &str) -> Result<Option<Target>> {
        if let Some(loose) = self.gix.refs.try_find_loose(name)? {
            return Ok(Some(loose.target));
        }
        Ok(self.gix.refs.try_find(name)?.map(|reference| reference.target))
    }

    /// The ref that a symbolic ref stands for.
    pub fn symbolic_target(&self, name: &str) -> Result<Option<String>> {
        if self.uses_reftable() {
            return self.ask_git(&["symbolic-ref", "-q", name]);
        }
        match self.target(name)? {
            Some(Target::Symbolic(target)) => Ok(Some(target.to_string())),
            Some(Target::Object(_)) | None => Ok(None),
        }
    }

    /// The refs below `prefix`, which ends in `/`, by their full names.
    pub fn references(&self, prefix: &str) -> Result<Vec<(String, Oid)>> {
        if self.uses_reftable() {
            return self.references_from_git(prefix);
        }

        let mut references = Vec::new();
        for reference in self.gix.references()?.prefixed(prefix)?.flatten() {
            if let Some(id) = reference.try_id() {
                references.push((reference.name().to_string(), Self::oid(&id)));
            }
        }
        Ok(references)
    }

    /// The local branches, by their short names.
    pub fn local_branches(&self) -> Result<Vec<(String, Oid)>> {
        let references = self.references(BRANCH_PREFIX)?.into_iter();
        Ok(references.map(|(name, tip)| (name[BRANCH_PREFIX.len()..].to_owned(), tip)).collect())
    }

    /// The branch that is checked out. `None` on a detached HEAD.
    pub fn current_branch(&self) -> Result<Option<String>> {
        let Some(target) = self.symbolic_target("HEAD")? else { return Ok(None) };
        Ok(target.strip_prefix(BRANCH_PREFIX).map(str::to_owned))
    }

    /// The branch that holds `snapshot`: the current one, or for another commit a branch that ends there.
    pub fn branch_of(&self, snapshot: Snapshot) -> Result<Option<String>> {
        match snapshot.commit() {
            Some(commit) if self.head()? != Some(commit) => {
                Ok(self.local_branches()?.into_iter().find(|(_, tip)| *tip == commit).map(|(name, _)| name))
            }
            _ => self.current_branch(),
        }
    }

    fn references_from_git(&self, prefix: &str) -> Result<Vec<(String, Oid)>> {
        let stdout =
            run_checked(&mut self.git(["for-each-ref", "--format=%(refname) %(objectname)", prefix]))?;
        let mut references = Vec::new();
        for line in stdout.to_str_lossy().lines() {
            if let Some((name, id)) = line.split_once(' ')
                && let Ok(id) = id.parse()
            {
                references.push((name.to_owned(), id));
            }
        }
        Ok(references)
    }

    /// The commit that the user means by `revision`.
    pub fn resolve(&self, revision: &str) -> Result<Oid> {
        if let Some(commit) = self.try_resolve(revision)? {
            return Ok(commit);
        }
        let next_step = if revision == "HEAD" {
            "make a first commit, or use `git anchors check`"
        } else {
            "check its spelling, or fetch it"
        };
        Err(Kind::UnknownRevision
            .because(format!("`{revision}` names no commit here"))
            .suggest(next_step)
            .into())
    }

    pub fn try_resolve(&self, revision: &str) -> Result<Option<Oid>> {
        if revision == "HEAD" { self.head() } else { self.peel(revision, "commit") }
    }

    /// The local branch that the user means by `revision`, if it is one.
    pub fn local_branch_named(&self, revision: &str) -> Result<Option<String>> {
        if revision == "HEAD" {
            return self.current_branch();
        }
        let name = revision.strip_prefix(BRANCH_PREFIX).unwrap_or(revision);
        let exists = matches!(self.reference(&format!("{BRANCH_PREFIX}{name}")), Ok(Some(_)));
        Ok(exists.then(|| name.to_owned()))
    }

    pub fn resolve_tree(&self, name: &str) -> Result<Oid> {
        if let Some(tree) = self.peel(name, "tree")? {
            return Ok(tree);
        }
        let refusal = Kind::UnknownRevision.because(format!("`{name}` names no tree here"));
        Err(refusal.suggest("check its spelling").into())
    }

    fn peel(&self, name: &str, kind: &str) -> Result<Option<Oid>> {
        let revision = format!("{name}^{{{kind}}}");
        let id = self.ask_git(&["rev-parse", "-q", "--verify", "--end-of-options", &revision])?;
        Ok(id.and_then(|id| id.parse().ok()))
    }

    /// The commits that a merge in progress brings in.
    pub fn merge_heads(&self) -> Vec<Oid> {
        let merge_head = std::fs::read_to_string(self.git_dir.join("MERGE_HEAD")).unwrap_or_default();
        let mut heads: Vec<Oid> = merge_head.lines().filter_map(|line| line.parse().ok()).collect();

        // A clean merge has no MERGE_HEAD yet when its hook runs, only a variable for each head.
        for (variable, _) in std::env::vars_os() {
            if let Some(id) = variable.to_str().and_then(|name| name.strip_prefix("GITHEAD_"))
                && let Ok(id) = id.parse()
            {
                heads.push(id);
            }
        }
        heads.into_iter().filter_map(|id| self.peel_to_commit(id)).collect()
    }

    /// Moves the refs together and durably. gix's own swap loses updates while `git pack-refs` runs.
    pub fn update_refs(&self, updates: &[RefUpdate], lock: &Lock) -> Result<()> {
        let null_id = self.null_id();
        let mut transaction = String::from("start\n");
        for RefUpdate { name, old, new } in updates {
            writeln!(transaction, "update {name} {new} {}", old.unwrap_or(null_id))?;
        }
        transaction.push_str("commit\n");

        let mut git = self.git(["-c", "core.fsync=reference"]);
        git.args(["-c", "core.filesRefLockTimeout=1000", "-c", "reftable.lockTimeout=1000"]);
        git.args(["-c", "core.hooksPath=/dev/null", "-c", "core.logAllRefUpdates=false"]);
        git.args(["update-ref", "--stdin"]);
        // In a process group of its own, git finishes and unlocks even if our whole group is killed.
        // The next writer must wait for that, so git shares our lock.
        git.process_group(0).stdout(lock.share()?);
        run_with_input(&mut git, transaction.as_bytes())?;
        Ok(())
    }

    pub fn delete_ref(&self, name: &str) -> Result<()> {
        run_checked(&mut self.git(["-c", "core.hooksPath=/dev/null", "update-ref", "-d", name])).map(drop)
    }

    /// Whether a local branch other than `branch` has `commit`.
    pub fn is_on_another_branch(&self, commit: Oid, branch: &str) -> Result<bool> {
        let contains = format!("--contains={commit}");
        let names = self.ask_git(&[
            "for-each-ref",
            "--count=2",
            "--format=%(refname:lstrip=2)",
            &contains,
            BRANCH_PREFIX,
        ])?;
        Ok(names.unwrap_or_default().lines().any(|name| name != branch))
    }

    /// Removes the lock that a killed git left on one of our refs, or waits a little for a young one.
    pub fn clear_abandoned_lock(&self, name: &str) {
        let lock = self.common_dir.join(format!("{name}.lock"));
        let Some(age) = system::age(&lock) else { return };
        std::thread::sleep(ABANDONED_AFTER.saturating_sub(age).min(Duration::from_millis(500)));
        if system::age(&lock).is_some_and(|age| age >= ABANDONED_AFTER) {
            let _ = std::fs::remove_file(&lock);
        }
    }

    /// gix reads no refs in such a repository.
    pub(super) fn uses_reftable(&self) -> bool {
        self.config("extensions.refStorage").as_deref() == Some("reftable")
    }

    /// What git prints, trimmed, or `None` if it fails.
    pub(super) fn ask_git(&self, arguments: &[&str]) -> Result<Option<String>> {
        let output = run_unchecked(&mut self.git(arguments))?;
        if !output.status.success() {
            return Ok(None);
        }
        Ok(Some(output.stdout.trim().to_str_lossy().into_owned()))
    }
}
