//! The protected branches, and where work left them.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;

use super::Policies;
use crate::git::Repo;
use crate::model::id::Oid;
use crate::model::policy::Policy;
use crate::model::trust::TrustedKey;

pub struct Upstream {
    repo: Rc<Repo>,
    policies: Rc<Policies>,
    /// The remote of the ledger.
    pub remote: Option<String>,
    default_branch: RefCell<Option<String>>,
}

impl Upstream {
    pub fn new(repo: Rc<Repo>, policies: Rc<Policies>) -> Self {
        let mut remotes = repo.remotes();
        let wanted = crate::ledger::remote_name(&repo);
        remotes.retain(|remote| *remote == wanted);
        Self { repo, policies, remote: remotes.pop(), default_branch: RefCell::default() }
    }

    /// Where upstream's branches are: a server has them as its own.
    fn prefix(&self) -> Option<String> {
        if self.repo.is_bare() {
            return Some("refs/heads/".to_owned());
        }
        self.source().map(|remote| format!("refs/remotes/{remote}/"))
    }

    /// The remote of the protected branches: the ledger's, or else the only one.
    pub fn source(&self) -> Option<String> {
        let only = || <[String; 1]>::try_from(self.repo.remotes()).ok().map(|[only]| only);
        self.remote.clone().or_else(only)
    }

    pub fn tip(&self, branch: &str) -> Result<Option<Oid>> {
        self.prefix().map_or(Ok(None), |prefix| self.repo.reference(&(prefix + branch)))
    }

    /// The default branch, if git has been told it.
    pub fn stated_default_branch(&self) -> Result<Option<String>> {
        let Some(prefix) = self.prefix() else { return Ok(None) };
        let head = if self.repo.is_bare() { "HEAD".to_owned() } else { format!("{prefix}HEAD") };
        let stated =
            self.repo.symbolic_target(&head)?.and_then(|name| Some(name.strip_prefix(&prefix)?.to_owned()));
        Ok(self.default_branch.borrow().clone().or(stated))
    }

    pub fn set_default_branch(&self, branch: String) {
        self.default_branch.replace(Some(branch));
    }

    pub fn usual_branch_names(&self) -> Vec<String> {
        self.repo
            .config("init.defaultBranch")
            .into_iter()
            .chain(["main", "master", "trunk"].map(String::from))
            .collect()
    }

    pub fn default_branch(&self) -> Result<Option<(String, Oid)>> {
        for branch in self.stated_default_branch()?.into_iter().chain(self.usual_branch_names()) {
            if let Some(tip) = self.tip(&branch)? {
                return Ok(Some((branch, tip)));
            }
        }
        Ok(None)
    }

    /// The policy that no change of ours can alter: the default branch's, or without one HEAD's.
    pub fn policy(&self) -> Option<Rc<Policy>> {
        let commit = self.default_branch().ok()?.map(|(_, tip)| tip).or(self.repo.head().ok()?);
        self.policies.readable_in(commit)
    }

    pub fn trust(&self) -> Vec<TrustedKey> {
        self.policy().map(|policy| policy.trust.clone()).unwrap_or_default()
    }

    /// The patterns that name protected branches.
    pub fn patterns(&self) -> Result<Vec<String>> {
        let Some((default, tip)) = self.default_branch()? else {
            return Ok(self.policy().map(|policy| policy.branches.clone()).unwrap_or_default());
        };
        let listed = self.policies.readable_in(Some(tip)).map(|policy| policy.branches.clone());
        Ok(listed.filter(|branches| !branches.is_empty()).unwrap_or(vec![default]))
    }

    pub fn is_protected(&self, branch: &str) -> Result<bool> {
        Ok(self.patterns()?.iter().any(|pattern| matches(pattern, branch)))
    }

    pub fn protected_tips(&self) -> Result<Vec<Oid>> {
        let mut tips = Vec::new();
        for pattern in self.patterns()? {
            let (Some(wildcard), Some(prefix)) = (pattern.find(WILDCARDS), self.prefix()) else {
                tips.extend(self.tip(&pattern)?);
                continue;
            };
            let folder = &pattern[..pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1)];
            let branches = self.repo.references(&format!("{prefix}{folder}"))?.into_iter();
            tips.extend(
                branches.filter(|(name, _)| matches(&pattern, &name[prefix.len()..])).map(|(_, tip)| tip),
            );
        }
        if tips.is_empty() {
            tips.extend(self.default_branch()?.map(|(_, tip)| tip));
        }
        Ok(tips)
    }

    /// The nearest protected branch's tip, and the commit at which `heads` left it.
    pub fn nearest(&self, heads: &[Oid]) -> Result<Option<(Oid, Oid)>> {
        let tips = self.protected_tips()?;
        if tips.is_empty() || heads.is_empty() {
            return Ok(None);
        }
        if let [head] = heads
            && tips.contains(head)
        {
            return Ok(Some((*head, *head)));
        }
        // A long branch is walked once: a new commit on it leaves upstream where its parent did.
        let cache = self.repo.cache();
        let known = cache
            .load::<(Vec<Oid>, Oid, (Oid, Oid))>("base")
            .filter(|(known, ..)| *known == tips && !self.repo.is_shallow());
        let nearest = match (known, heads) {
            (Some((_, known, nearest)), [head]) if known == *head => return Ok(Some(nearest)),
            (Some((_, known, nearest)), [head])
                if known != nearest.1 && self.repo.commit(*head)?.parents == [known] =>
            {
                Some(nearest)
            }
            _ => self.walk(&tips, heads)?,
        };
        if let (Some(nearest), [head], false) =
            (nearest, heads, self.repo.is_shallow() || self.repo.is_bare())
        {
            cache.cache("base", &(&tips, head, nearest));
        }
        Ok(nearest)
    }

    /// Like [`Self::nearest`], among these tips.
    pub fn walk(&self, tips: &[Oid], heads: &[Oid]) -> Result<Option<(Oid, Oid)>> {
        let mut nearest: Option<(Oid, Oid)> = None;
        for &tip in tips {
            let Some(base) = self.repo.merge_base(tip, heads)? else { continue };
            if nearest.map_or(Ok(true), |(_, known)| {
                anyhow::Ok(known != base && self.repo.is_ancestor(known, base)?)
            })? {
                nearest = Some((tip, base));
            }
        }
        Ok(nearest)
    }

    /// The stretches of upstream's history from `then` to `now` that this clone did not push itself.
    pub fn work_of_others(&self, then: Oid, now: Oid) -> Result<Vec<(Oid, Oid)>> {
        let (mut stretches, mut from) = (Vec::new(), then);
        let branch = self.default_branch()?.zip(self.prefix()).filter(|_| then != now);
        let pushes = branch.map(|((branch, _), prefix)| self.repo.pushes(&(prefix + &branch))).transpose()?;
        for (old, new) in pushes.into_iter().flatten() {
            if new != from && self.repo.is_ancestor(from, old)? && self.repo.is_ancestor(new, now)? {
                stretches.push((from, old));
                from = new;
            }
        }
        stretches.push((from, now));
        Ok(stretches)
    }

    pub fn base(&self, heads: &[Oid]) -> Result<Option<Oid>> {
        Ok(self.nearest(heads)?.map(|(_, base)| base))
    }
}

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

fn matches(pattern: &str, branch: &str) -> bool {
    pattern == branch
        || (pattern.contains(WILDCARDS)
            && globset::Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(branch)))
}
