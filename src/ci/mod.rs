//! Finding and fetching what `verify` compares with, in whatever clone it is started.

use anyhow::Result;

use crate::model::ci::{CiChange, CiEvent};
use crate::model::id::Oid;
use crate::model::refusal::Kind;
use crate::project::Project;
use crate::system::variable;

/// What a commit is compared with.
pub struct Comparison {
    /// The commit that the change is measured from.
    pub base: Option<Oid>,
    /// The commit whose gates bind the change.
    pub rules: Option<Oid>,
    /// Whether every target is checked, since no change can be told.
    pub all_files: bool,
}

/// `named` is what the user gave as `--base`.
pub fn find_base(project: &Project, commit: Oid, named: Option<&str>) -> Result<Comparison> {
    let tip = match named {
        Some(name) => Some(named_tip(project, name)?),
        None => find_tip(project, commit)?,
    };
    if let Some(tip) = tip {
        let base = meet(project, tip, commit)?;
        if base != Some(commit) {
            return Ok(Comparison { base, rules: Some(tip), all_files: false });
        }
    }
    // A commit never passes for want of a change.
    let parent = project.repo.commit(commit)?.parents.first().copied();
    if let Some(parent) = parent {
        obtain(project, parent, commit)?;
    }
    Ok(Comparison { base: parent, rules: parent, all_files: true })
}

/// The CI event's target or previous tip, else the nearest protected branch.
fn find_tip(project: &Project, commit: Oid) -> Result<Option<Oid>> {
    let payload = variable("GITHUB_EVENT_PATH")
        .and_then(|file| serde_json::from_slice(&std::fs::read(file).ok()?).ok());
    let CiEvent { default_branch, kind } = CiEvent::new(variable, &payload.unwrap_or_default());
    let default = match kind {
        Some(CiChange::Into(branch)) => return branch_tip(project, &branch, true).map(Some),
        Some(CiChange::Onto(tip)) => return obtain(project, tip, commit).map(|()| Some(tip)),
        _ => default_tip(project, default_branch)?,
    };
    // The previous tip of an unprotected branch is the author's own work, so it sets no rules.
    if let Some(CiChange::Push { branch, before }) = kind
        && project.upstream.is_protected(&branch)?
    {
        return obtain(project, before, commit).map(|()| Some(before));
    }
    let listed = project.upstream.policy().map(|policy| policy.branches.clone()).unwrap_or_default();
    if let Some(remote) =
        &project.upstream.source().filter(|_| default.is_some() && project.repo.is_shallow())
    {
        for pattern in &listed {
            // A listed branch need not exist.
            let _ = project.repo.fetch(
                remote,
                &["--depth=1"],
                &[format!("+refs/heads/{pattern}:refs/remotes/{remote}/{pattern}")],
            );
        }
        for tip in if listed.is_empty() { Vec::new() } else { project.upstream.protected_tips()? } {
            meet(project, tip, commit)?;
        }
    }
    // Only the default branch vouches for a commit by holding it: anyone may be able to create a `release/*`.
    let mut tips = Vec::new();
    for tip in project.upstream.protected_tips()? {
        if Some(tip) == default || !project.repo.is_ancestor(commit, tip)? {
            tips.push(tip);
        }
    }
    Ok(project.upstream.walk(&tips, &[commit])?.map(|(tip, _)| tip).or(default))
}

fn default_tip(project: &Project, stated: Option<String>) -> Result<Option<Oid>> {
    let upstream = &project.upstream;
    let Some(remote) = &upstream.source() else {
        if !project.repo.remotes().is_empty() {
            let refusal = Kind::UnreadableBase.because("there are several remotes, and none is named origin");
            return Err(refusal.suggest("pass --base, or: git config anchors.remote NAME").into());
        }
        let local = upstream
            .usual_branch_names()
            .into_iter()
            .find_map(|name| project.repo.reference(&format!("refs/heads/{name}")).transpose());
        return upstream.default_branch()?.map(|(_, tip)| Ok(tip)).or(local).transpose();
    };
    let known = upstream.default_branch()?;
    let asked = match stated.or(upstream.stated_default_branch()?) {
        Some(branch) => Some(branch),
        None => project
            .repo
            .ask_default_branch(remote)
            .or_else(|error| known.as_ref().map(|_| None).ok_or(error))?,
    };
    let Some(branch) = asked else { return Ok(known.map(|(_, tip)| tip)) };
    upstream.set_default_branch(branch.clone());
    branch_tip(project, &branch, false).map(Some)
}

fn named_tip(project: &Project, name: &str) -> Result<Oid> {
    match (project.repo.try_resolve(name)?, project.upstream.source()) {
        (Some(tip), _) => Ok(tip),
        (None, Some(remote)) => {
            let fetched = match name.parse() {
                Ok(commit) => obtain(project, commit, commit).map(|()| commit),
                Err(_) => {
                    branch_tip(project, name.strip_prefix(&format!("{remote}/")).unwrap_or(name), false)
                }
            };
            fetched.or_else(|error| {
                if format!("{error}").contains("couldn't find remote ref") {
                    project.repo.resolve(name)
                } else {
                    Err(error)
                }
            })
        }
        (None, None) => project.repo.resolve(name),
    }
}

/// The tip of a branch of the remote, fetched if it is missing or must be `current`.
fn branch_tip(project: &Project, branch: &str, current: bool) -> Result<Oid> {
    let known = project.upstream.tip(branch)?;
    if let Some(remote) = &project.upstream.source().filter(|_| current || known.is_none()) {
        let depth: &[&str] = if project.repo.is_shallow() && known.is_none() { &["--depth=1"] } else { &[] };
        let fetched = project.repo.fetch(
            remote,
            depth,
            &[format!("+refs/heads/{branch}:refs/remotes/{remote}/{branch}")],
        );
        fetched.or_else(|error| known.map(drop).ok_or(error))?;
    }
    project.upstream.tip(branch)?.map_or_else(|| project.repo.resolve(branch), Ok)
}

/// Makes sure that `wanted` is here: by deepening `descendant`, or else by asking for it by name.
fn obtain(project: &Project, wanted: Oid, descendant: Oid) -> Result<()> {
    let repo = &project.repo;
    if !repo.has(wanted) && repo.is_shallow() && wanted != descendant {
        let _ = repo.fetch(&source(project)?, &["--deepen=1"], &[descendant.to_string()]);
    }
    if !repo.has(wanted) {
        let depth: &[&str] = if repo.is_shallow() { &["--depth=1"] } else { &[] };
        repo.fetch(&source(project)?, depth, &[wanted.to_string()])?;
    }
    Ok(())
}

fn source(project: &Project) -> Result<String> {
    project.upstream.source().map_or_else(|| Ok(project.ledger.remote()?.to_owned()), Ok)
}

/// The merge base, deepening a shallow clone until there is one. `None` for unrelated histories.
fn meet(project: &Project, tip: Oid, commit: Oid) -> Result<Option<Oid>> {
    let repo = &project.repo;
    for depth in ["--deepen=32", "--deepen=1000", "--unshallow"] {
        match repo.merge_base(tip, &[commit])? {
            None if repo.is_shallow() => {
                let remote = &source(project)?;
                // The remote may not have the commit itself, such as a merge that the runner made.
                repo.fetch(remote, &[depth], &[tip.to_string(), commit.to_string()])
                    .or_else(|_| repo.fetch(remote, &[depth], &[tip.to_string()]))?;
            }
            base => return Ok(base),
        }
    }
    match repo.merge_base(tip, &[commit])? {
        None if repo.is_shallow() => Err(Kind::UnreadableBase
            .because("the history is too shallow to find the base")
            .suggest("fetch more of it")
            .into()),
        base => Ok(base),
    }
}
