//! The protected branches, and where work left them.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Policies;
use crate::git::Repo;
use crate::model::id::Oid;
use crate::model::policy::Policy;
use crate::model::trust::TrustedKey;

/// This clone's own pushes are looked for among this many moves of the default branch.
const RECENT_MOVES: usize = 200;
const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// The branches that work is merged into, as far as this repository has fetched them.
pub struct Upstream {
    repo: Rc<Repo>,
    policies: Rc<Policies>,
    /// The remote of the ledger.
    pub remote: Option<String>,
    /// Set by [`Self::set_default_branch`], and preferred to what git has recorded.
    default_branch: RefCell<Option<String>>,
}

/// The commits after `from`, up to and including `to`.
#[derive(Clone, Copy)]
pub(super) struct CommitRange {
    pub from: Oid,
    pub to: Oid,
}

/// Where work left a protected branch.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ForkPoint {
    /// The tip of that branch.
    pub tip: Oid,
    /// The merge base of the tip and the work.
    pub base: Oid,
}

/// The last fork point that was found. It holds for as long as the protected branches stay at `tips`.
#[derive(Serialize, Deserialize)]
struct CachedForkPoint {
    tips: Vec<Oid>,
    head: Oid,
    fork_point: ForkPoint,
}

impl Upstream {
    pub fn new(repo: Rc<Repo>, policies: Rc<Policies>) -> Self {
        let ledger_remote = crate::ledger::remote_name(&repo);
        let remote = repo.remotes().into_iter().find(|remote| *remote == ledger_remote);
        Self { repo, policies, remote, default_branch: RefCell::default() }
    }

    /// How the refs of upstream's branches start. On a server they are the repository's own branches.
    fn ref_prefix(&self) -> Option<String> {
        if self.repo.is_bare() {
            return Some("refs/heads/".to_owned());
        }
        self.source().map(|remote| format!("refs/remotes/{remote}/"))
    }

    /// The remote of the protected branches: the ledger's, or else the only one.
    pub fn source(&self) -> Option<String> {
        if let Some(remote) = &self.remote {
            return Some(remote.clone());
        }
        match self.repo.remotes().as_slice() {
            [only_remote] => Some(only_remote.clone()),
            _ => None,
        }
    }

    pub fn tip(&self, branch: &str) -> Result<Option<Oid>> {
        let Some(prefix) = self.ref_prefix() else { return Ok(None) };
        self.repo.reference(&format!("{prefix}{branch}"))
    }

    /// The default branch, if git has been told it.
    pub fn stated_default_branch(&self) -> Result<Option<String>> {
        let Some(prefix) = self.ref_prefix() else { return Ok(None) };
        let head = if self.repo.is_bare() { "HEAD".to_owned() } else { format!("{prefix}HEAD") };
        let target = self.repo.symbolic_target(&head)?;
        let recorded = target.and_then(|name| name.strip_prefix(&prefix).map(str::to_owned));
        Ok(self.default_branch.borrow().clone().or(recorded))
    }

    pub fn set_default_branch(&self, branch: String) {
        self.default_branch.replace(Some(branch));
    }

    pub fn usual_branch_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        names.extend(self.repo.config("init.defaultBranch"));
        names.extend(["main", "master", "trunk"].map(String::from));
        names
    }

    /// The default branch's name and tip.
    pub fn default_branch(&self) -> Result<Option<(String, Oid)>> {
        for branch in self.stated_default_branch()?.into_iter().chain(self.usual_branch_names()) {
            if let Some(tip) = self.tip(&branch)? {
                return Ok(Some((branch, tip)));
            }
        }
        Ok(None)
    }

    /// The default branch's tip, unless it holds `commit` already.
    pub fn default_tip_without(&self, commit: Oid) -> Result<Option<Oid>> {
        match self.default_branch()? {
            Some((_, tip)) if !self.repo.is_ancestor(commit, tip)? => Ok(Some(tip)),
            _ => Ok(None),
        }
    }

    /// The policy that a local change cannot alter: the default branch's, or without one, HEAD's.
    pub fn policy(&self) -> Option<Rc<Policy>> {
        let default_tip = self.default_branch().ok()?.map(|(_, tip)| tip);
        let head = self.repo.head().ok()?;
        self.policies.readable_in(default_tip.or(head))
    }

    pub fn trust(&self) -> Vec<TrustedKey> {
        self.policy().map_or_default(|policy| policy.trust.clone())
    }

    /// The patterns that name protected branches.
    pub fn patterns(&self) -> Result<Vec<String>> {
        let Some((default, tip)) = self.default_branch()? else {
            return Ok(self.policy().map_or_default(|policy| policy.branches.clone()));
        };
        match self.policies.readable_in(Some(tip)) {
            Some(policy) if !policy.branches.is_empty() => Ok(policy.branches.clone()),
            _ => Ok(vec![default]),
        }
    }

    pub fn is_protected(&self, branch: &str) -> Result<bool> {
        Ok(self.patterns()?.iter().any(|pattern| branch_matches(pattern, branch)))
    }

    pub fn protected_tips(&self) -> Result<Vec<Oid>> {
        let mut tips = match self.ref_prefix() {
            Some(prefix) => self.protected_tips_under(&prefix)?,
            None => Vec::new(),
        };
        if tips.is_empty()
            && let Some((_, default_tip)) = self.default_branch()?
        {
            tips.push(default_tip);
        }
        tips.extend(self.tips_of_parent()?);
        Ok(tips)
    }

    /// In a fork, the protected branches of the project that it was made from. The fork's own are often behind.
    fn tips_of_parent(&self) -> Result<Vec<Oid>> {
        match self.parent_remote()? {
            Some(remote) => self.protected_tips_under(&format!("refs/remotes/{remote}/")),
            None => Ok(Vec::new()),
        }
    }

    /// Not any other remote will do: a contributor's `main` holds the very work that is to be checked.
    fn parent_remote(&self) -> Result<Option<String>> {
        let mut others = self.repo.remotes();
        others.retain(|remote| Some(remote) != self.remote.as_ref());
        if others.is_empty() || self.remote.is_none() || self.repo.is_bare() {
            return Ok(None);
        }
        let tracked = self
            .default_branch()?
            .and_then(|(branch, _)| self.repo.config(&format!("branch.{branch}.remote")));
        let is_parent = |remote: &String| {
            remote == "upstream"
                || tracked.as_ref() == Some(remote)
                || self.repo.config(&format!("remote.{remote}.gh-resolved")).as_deref() == Some("base")
        };
        Ok(others.into_iter().find(is_parent))
    }

    pub fn is_in_parent(&self, commit: Oid) -> Result<bool> {
        let fork_point = self.find_fork_point(&self.tips_of_parent()?, &[commit])?;
        Ok(fork_point.is_some_and(|fork_point| fork_point.base == commit))
    }

    /// What a protected branch that moves from `old` to `new` is compared with.
    pub fn base_of_update(&self, old: Oid, new: Oid) -> Result<Oid> {
        match self.find_fork_point(&self.tips_of_parent()?, &[new])? {
            Some(ForkPoint { base, .. }) if self.repo.is_ancestor(old, base)? => Ok(base),
            _ => Ok(old),
        }
    }

    fn protected_tips_under(&self, prefix: &str) -> Result<Vec<Oid>> {
        let mut tips = Vec::new();
        for pattern in self.patterns()? {
            tips.extend(self.tips_matching(prefix, &pattern)?);
        }
        Ok(tips)
    }

    fn tips_matching(&self, prefix: &str, pattern: &str) -> Result<Vec<Oid>> {
        let Some(first_wildcard) = pattern.find(WILDCARDS) else {
            return Ok(self.repo.reference(&format!("{prefix}{pattern}"))?.into_iter().collect());
        };

        // Only the refs in the pattern's literal folder are listed, such as `release/` for `release/v*`.
        let folder_end = pattern[..first_wildcard].rfind('/').map_or(0, |slash| slash + 1);
        let folder = &pattern[..folder_end];
        let mut tips = Vec::new();
        for (name, tip) in self.repo.references(&format!("{prefix}{folder}"))? {
            if branch_matches(pattern, &name[prefix.len()..]) {
                tips.push(tip);
            }
        }
        Ok(tips)
    }

    /// The commit at which `heads` left the nearest protected branch.
    pub fn base(&self, heads: &[Oid]) -> Result<Option<Oid>> {
        let tips = self.protected_tips()?;
        if tips.is_empty() {
            return Ok(None);
        }
        let fork_point = match *heads {
            [] => return Ok(None),
            [head] if tips.contains(&head) => return Ok(Some(head)),
            // Deepening a shallow clone can change the answer, so there it is never cached.
            [head] if !self.repo.is_shallow() => self.find_fork_point_cached(tips, head)?,
            _ => self.find_fork_point(&tips, heads)?,
        };
        Ok(fork_point.map(|fork_point| fork_point.base))
    }

    /// Walks a long branch only once: a new commit on it has the same fork point as its parent.
    fn find_fork_point_cached(&self, tips: Vec<Oid>, head: Oid) -> Result<Option<ForkPoint>> {
        let cache = self.repo.cache();
        let cached = cache.load::<CachedForkPoint>("base").filter(|cached| cached.tips == tips);
        let fork_point = match cached {
            Some(cached) if cached.head == head => return Ok(Some(cached.fork_point)),
            Some(cached) if self.continues_branch(head, &cached)? => Some(cached.fork_point),
            _ => self.find_fork_point(&tips, &[head])?,
        };

        if let Some(fork_point) = fork_point
            && !self.repo.is_bare()
        {
            cache.cache("base", &CachedForkPoint { tips, head, fork_point });
        }
        Ok(fork_point)
    }

    /// Whether `head` is the next commit after the cached one, and that one had already left upstream.
    fn continues_branch(&self, head: Oid, cached: &CachedForkPoint) -> Result<bool> {
        Ok(cached.head != cached.fork_point.base && self.repo.commit(head)?.parents == [cached.head])
    }

    /// The one of `tips` that `heads` left most recently, and the commit at which they left it.
    pub fn find_fork_point(&self, tips: &[Oid], heads: &[Oid]) -> Result<Option<ForkPoint>> {
        let mut nearest: Option<ForkPoint> = None;
        for &tip in tips {
            let Some(base) = self.repo.merge_base(tip, heads)? else { continue };
            let is_nearer = match nearest {
                Some(nearest) => nearest.base != base && self.repo.is_ancestor(nearest.base, base)?,
                None => true,
            };
            if is_nearer {
                nearest = Some(ForkPoint { tip, base });
            }
        }
        Ok(nearest)
    }

    /// The parts of upstream's history from `old_base` to `new_base` that this clone did not push itself.
    pub(super) fn work_of_others(&self, old_base: Oid, new_base: Oid) -> Result<Vec<CommitRange>> {
        let mut ranges = Vec::new();
        let mut from = old_base;
        if let Some((branch, _)) = self.default_branch()?
            && let Some(prefix) = self.ref_prefix()
            && old_base != new_base
        {
            let moves = self.repo.reflog(&format!("{prefix}{branch}"))?;
            let recent = &moves[moves.len().saturating_sub(RECENT_MOVES)..];
            for push in recent.iter().filter(|push| push.message == "update by push" && !push.old.is_zero()) {
                let is_in_range = push.new != from
                    && self.repo.is_ancestor(from, push.old)?
                    && self.repo.is_ancestor(push.new, new_base)?;
                if is_in_range {
                    ranges.push(CommitRange { from, to: push.old });
                    from = push.new;
                }
            }
        }
        ranges.push(CommitRange { from, to: new_base });
        Ok(ranges)
    }
}

fn branch_matches(pattern: &str, branch: &str) -> bool {
    if pattern == branch {
        return true;
    }
    pattern.contains(WILDCARDS)
        && globset::Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(branch))
}
