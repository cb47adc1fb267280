//! Finding what `verify` compares with, in whatever clone it is started.

mod fetch;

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
        let base = fetch::merge_base(project, tip, commit)?;
        if base != Some(commit) {
            return Ok(Comparison { base, rules: Some(tip), all_files: false });
        }
    }

    // Compared with itself, the commit would pass because nothing changed. So check all its files.
    let parent = project.repo.commit(commit)?.parents.first().copied();
    if let Some(parent) = parent {
        fetch::ensure_commit(project, parent, commit)?;
    }
    Ok(Comparison { base: parent, rules: parent, all_files: true })
}

/// The CI event's target or previous tip, else the nearest protected branch.
fn find_tip(project: &Project, commit: Oid) -> Result<Option<Oid>> {
    let event = read_event();
    match &event.kind {
        Some(CiChange::Into(branch)) => return Ok(Some(fetch::latest_branch_tip(project, branch)?)),
        Some(CiChange::Onto(tip)) => {
            fetch::ensure_commit(project, *tip, commit)?;
            return Ok(Some(*tip));
        }
        _ => {}
    }

    let default_tip = default_branch_tip(project, event.default_branch)?;
    // The previous tip of an unprotected branch is the author's own work, so it sets no rules.
    if let Some(CiChange::Push { branch, before }) = event.kind
        && project.upstream.is_protected(&branch)?
    {
        fetch::ensure_commit(project, before, commit)?;
        return Ok(Some(before));
    }

    if default_tip.is_some() && project.repo.is_shallow() {
        fetch::listed_branches(project, commit)?;
    }
    Ok(nearest_protected_tip(project, commit, default_tip)?.or(default_tip))
}

fn read_event() -> CiEvent {
    let contents = variable("GITHUB_EVENT_PATH").and_then(|file| std::fs::read(file).ok());
    let payload = contents.and_then(|bytes| serde_json::from_slice(&bytes).ok());
    CiEvent::new(variable, &payload.unwrap_or_default())
}

fn nearest_protected_tip(project: &Project, commit: Oid, default_tip: Option<Oid>) -> Result<Option<Oid>> {
    // Anyone may be able to create a `release/*` at their own commit. So of the branches that hold
    // the commit already, only the default one counts.
    let mut tips = Vec::new();
    for tip in project.upstream.protected_tips()? {
        if Some(tip) == default_tip || !project.repo.is_ancestor(commit, tip)? {
            tips.push(tip);
        }
    }
    Ok(project.upstream.find_fork_point(&tips, &[commit])?.map(|fork_point| fork_point.tip))
}

/// `from_event` is the default branch as the CI event names it.
fn default_branch_tip(project: &Project, from_event: Option<String>) -> Result<Option<Oid>> {
    let upstream = &project.upstream;
    let Some(remote) = upstream.source() else { return local_default_branch_tip(project) };
    let known_tip = upstream.default_branch()?.map(|(_, tip)| tip);

    let branch = match from_event.or(upstream.stated_default_branch()?) {
        Some(branch) => branch,
        None => match project.repo.ask_default_branch(&remote) {
            Ok(Some(branch)) => branch,
            Err(error) if known_tip.is_none() => return Err(error),
            Ok(None) | Err(_) => return Ok(known_tip),
        },
    };
    upstream.set_default_branch(branch.clone());
    Ok(Some(fetch::branch_tip(project, &branch)?))
}

fn local_default_branch_tip(project: &Project) -> Result<Option<Oid>> {
    if !project.repo.remotes().is_empty() {
        let refusal = Kind::UnreadableBase.because("there are several remotes, and none is named origin");
        return Err(refusal.suggest("pass --base, or: git config anchors.remote NAME").into());
    }
    if let Some((_, tip)) = project.upstream.default_branch()? {
        return Ok(Some(tip));
    }

    for name in project.upstream.usual_branch_names() {
        if let Some(tip) = project.repo.reference(&format!("refs/heads/{name}"))? {
            return Ok(Some(tip));
        }
    }
    Ok(None)
}

fn named_tip(project: &Project, name: &str) -> Result<Oid> {
    if let Some(tip) = project.repo.try_resolve(name)? {
        return Ok(tip);
    }
    let Some(remote) = project.upstream.source() else { return project.repo.resolve(name) };

    match fetch_revision(project, &remote, name) {
        // Report an unknown revision in our own words, rather than as a failed fetch.
        Err(error) if error.to_string().contains("couldn't find remote ref") => project.repo.resolve(name),
        result => result,
    }
}

fn fetch_revision(project: &Project, remote: &str, name: &str) -> Result<Oid> {
    if let Ok(commit) = name.parse() {
        fetch::ensure_commit(project, commit, commit)?;
        return Ok(commit);
    }
    let branch = name.strip_prefix(&format!("{remote}/")).unwrap_or(name);
    fetch::branch_tip(project, branch)
}
