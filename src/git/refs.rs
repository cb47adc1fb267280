//! Reading and moving refs.

use std::fmt::Write;
use std::os::unix::process::CommandExt;
use std::time::Duration;

use anyhow::Result;
use bstr::ByteSlice;
use gix::refs::Target;

use super::Repo;
use super::command::{attempt, feed, succeed};
use crate::model::id::Oid;
use crate::model::refusal::Kind;
use crate::system;
use crate::system::store::Lock;

/// Moves a ref only if it is still at `old`.
pub struct RefUpdate {
    pub name: String,
    pub old: Option<Oid>,
    pub new: Oid,
}

/// Git holds a ref's lock for an instant. One this old was left by a kill.
const ABANDONED_AFTER: Duration = Duration::from_secs(3);

impl Repo {
    /// `None` on an unborn branch.
    pub fn head(&self) -> Result<Option<Oid>> {
        self.reference("HEAD")
    }

    /// Where the ref with this full name points.
    pub fn reference(&self, name: &str) -> Result<Option<Oid>> {
        if self.uses_reftable() {
            return Ok(self.ask_git(&["rev-parse", "-q", "--verify", name])?.and_then(|id| id.parse().ok()));
        }
        let mut name = name.to_owned();
        for _ in 0..5 {
            match self.target(&name)? {
                Some(Target::Object(id)) => return Ok(Some(Self::oid(&id))),
                Some(Target::Symbolic(target)) => name = target.to_string(),
                None => break,
            }
        }
        Ok(None)
    }

    /// gix opens the packed refs first, and so finds an old value if `git pack-refs` runs before its next step.
    fn target(&self, name: &str) -> Result<Option<Target>> {
        Ok(match self.gix.refs.try_find_loose(name)? {
            Some(loose) => Some(loose.target),
            None => self.gix.refs.try_find(name)?.map(|found| found.target),
        })
    }

    /// The ref that a symbolic ref stands for.
    pub fn symbolic_target(&self, name: &str) -> Result<Option<String>> {
        if self.uses_reftable() {
            return self.ask_git(&["symbolic-ref", "-q", name]);
        }
        Ok(self.target(name)?.and_then(|target| Some(target.try_name()?.to_string())))
    }

    /// The refs below `prefix`, which ends in `/`, by their full names.
    pub fn references(&self, prefix: &str) -> Result<Vec<(String, Oid)>> {
        if self.uses_reftable() {
            let listed =
                succeed(&mut self.git(["for-each-ref", "--format=%(refname) %(objectname)", prefix]))?;
            let listed = listed.to_str_lossy();
            let pairs = listed.lines().filter_map(|line| line.split_once(' '));
            return Ok(pairs.filter_map(|(name, id)| Some((name.to_owned(), id.parse().ok()?))).collect());
        }
        let all = self.gix.references()?;
        let direct = all
            .prefixed(prefix)?
            .flatten()
            .filter_map(|found| Some((found.name().to_string(), Self::oid(&found.try_id()?))));
        Ok(direct.collect())
    }

    /// How this clone's own recent pushes moved a remote-tracking ref, oldest first.
    pub fn pushes(&self, name: &str) -> Result<Vec<(Oid, Oid)>> {
        let log = self
            .ask_git(&["log", "-g", "-n", "200", "--no-show-signature", "--format=%H %gs", name, "--"])?
            .unwrap_or_default();
        let moves: Vec<(&str, &str)> = log.lines().rev().filter_map(|line| line.split_once(' ')).collect();
        let pushes = moves.windows(2).filter(|pair| pair[1].1 == "update by push");
        Ok(pushes.filter_map(|pair| pair[0].0.parse().ok().zip(pair[1].0.parse().ok())).collect())
    }

    /// The commit that the user means by `revision`.
    pub fn resolve(&self, revision: &str) -> Result<Oid> {
        self.try_resolve(revision)?.ok_or_else(|| {
            let next = if revision == "HEAD" {
                "make a first commit, or use `git anchors check`"
            } else {
                "check its spelling, or fetch it"
            };
            Kind::UnknownRevision.because(format!("`{revision}` names no commit here")).suggest(next).into()
        })
    }

    pub fn try_resolve(&self, revision: &str) -> Result<Option<Oid>> {
        if revision == "HEAD" { self.head() } else { self.peel(revision, "commit") }
    }

    pub fn resolve_tree(&self, name: &str) -> Result<Oid> {
        let refusal = || Kind::UnknownRevision.because(format!("`{name}` names no tree here"));
        Ok(self.peel(name, "tree")?.ok_or_else(|| refusal().suggest("check its spelling"))?)
    }

    fn peel(&self, name: &str, kind: &str) -> Result<Option<Oid>> {
        let found = self.ask_git(&[
            "rev-parse",
            "-q",
            "--verify",
            "--end-of-options",
            &format!("{name}^{{{kind}}}"),
        ])?;
        Ok(found.and_then(|id| id.parse().ok()))
    }

    /// The commits that a merge in progress brings in.
    pub fn merge_heads(&self) -> Vec<Oid> {
        // A clean merge has no MERGE_HEAD yet when its hook runs, only a variable for each head.
        let from_variables =
            std::env::vars_os().filter_map(|(name, _)| name.to_str()?.strip_prefix("GITHEAD_")?.parse().ok());
        let file = std::fs::read_to_string(self.git_dir.join("MERGE_HEAD")).unwrap_or_default();
        let heads = file.lines().filter_map(|line| line.parse().ok()).chain(from_variables);
        heads.filter_map(|id| self.peel_to_commit(id)).collect()
    }

    /// Moves the refs together and durably. gix's own swap loses updates while `git pack-refs` runs.
    pub fn update_refs(&self, updates: &[RefUpdate], lock: &Lock) -> Result<()> {
        let mut script = String::from("start\n");
        for RefUpdate { name, old, new } in updates {
            let old = old.map_or_else(|| self.gix.object_hash().null().to_string(), |old| old.to_string());
            writeln!(script, "update {name} {new} {old}")?;
        }
        let mut git = self.git([
            "-c",
            "core.fsync=reference",
            "-c",
            "core.filesRefLockTimeout=1000",
            "-c",
            "reftable.lockTimeout=1000",
        ]);
        // In a group of its own, git finishes and unlocks even if our whole group is killed.
        // The next writer must wait for that, so git shares our lock.
        git.args([
            "-c",
            "core.hooksPath=/dev/null",
            "-c",
            "core.logAllRefUpdates=false",
            "update-ref",
            "--stdin",
        ])
        .process_group(0)
        .stdout(lock.share()?);
        feed(&mut git, (script + "commit\n").as_bytes()).map(drop)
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
    fn uses_reftable(&self) -> bool {
        self.config("extensions.refStorage").as_deref() == Some("reftable")
    }

    fn ask_git(&self, arguments: &[&str]) -> Result<Option<String>> {
        let output = attempt(&mut self.git(arguments))?;
        Ok(output.status.success().then(|| output.stdout.trim().to_str_lossy().into_owned()))
    }
}
