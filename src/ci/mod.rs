//! Finding what `verify` compares with, in whatever clone it is started.

mod fetch;

use std::collections::HashSet;

use anyhow::Result;

use crate::model::ci::{CiChange, CiEvent, Landing};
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
    pub landing: Landing,
    /// Where `rules` is fetched from, if that is not this clone's remote.
    target_url: Option<String>,
}

/// What a commit is to join.
enum Target {
    /// The tip of a branch, which may have moved on since the commit left it.
    Branch(Oid),
    /// The tip that a push to a protected branch replaced.
    Replaced(Oid),
    /// The push made the default branch, so all of its commits are new.
    Nothing,
}

/// `named` is what the user gave as `--base`.
pub fn find_base(project: &Project, commit: Oid, named: Option<&str>) -> Result<Comparison> {
    let mut event = read_event();
    if let Some(head) = event.head {
        require_head_of_request(project, commit, head)?;
    }
    let target = match named {
        Some(name) => {
            event.target_url = None;
            Some(Target::Branch(named_tip(project, name)?))
        }
        None => find_target(project, commit, &event)?,
    };
    let landed = if event.has_unmarked_squashes { Landing::LandedUnmarked } else { Landing::Landed };
    let target_url = event.target_url;
    match target {
        // Not from a merge base: what a force push takes away is a change too.
        Some(Target::Replaced(tip)) if tip != commit => Ok(Comparison {
            base: Some(tip),
            rules: Some(tip),
            all_files: false,
            landing: landed,
            target_url,
        }),
        Some(Target::Nothing) => {
            Ok(Comparison { base: None, rules: None, all_files: true, landing: landed, target_url })
        }
        Some(Target::Branch(tip)) => {
            let base = fetch::merge_base(project, target_url.as_deref(), tip, commit)?;
            if base == Some(commit) {
                return compare_all_files(project, commit, landed);
            }
            Ok(Comparison {
                base,
                rules: Some(tip),
                all_files: false,
                landing: Landing::Proposed,
                target_url,
            })
        }
        Some(Target::Replaced(_)) | None => compare_all_files(project, commit, landed),
    }
}

/// For a commit that has no target, or is in it already. Compared with itself, it would pass because nothing changed.
fn compare_all_files(project: &Project, commit: Oid, landing: Landing) -> Result<Comparison> {
    let parent = project.repo.commit(commit)?.parents.first().copied();
    if let Some(parent) = parent {
        fetch::ensure_commit(project, parent, commit)?;
    }
    Ok(Comparison { base: parent, rules: parent, all_files: true, landing, target_url: None })
}

impl Comparison {
    /// Gives a shallow clone each commit of the change, and the protected branches that may have some already.
    pub fn fetch_new_commits(&self, project: &Project, commit: Oid) -> Result<()> {
        if !project.repo.is_shallow() {
            return Ok(());
        }
        // This comes first, since a shallow fetch cuts off the history of whatever it brings.
        fetch::listed_branches(project, commit)?;
        let mut known: Vec<Oid> = self.rules.into_iter().chain(self.base).collect();
        if self.target_url.is_none() {
            known.extend(project.upstream.default_tip_without(commit)?);
        }
        fetch::commits_since(project, self.target_url.as_deref(), &known, commit)
    }
}

/// Under `pull_request_target`, a plain checkout is the target's branch, which would pass in the request's name.
fn require_head_of_request(project: &Project, commit: Oid, head: Oid) -> Result<()> {
    let repo = &project.repo;
    // A shallow clone of the forge's merge names the head without having it.
    let mut pending = vec![commit];
    let mut seen = HashSet::new();
    while let Some(next) = pending.pop() {
        if next == head {
            return Ok(());
        }
        if seen.insert(next) && repo.has(next) {
            pending.extend(repo.commit(next)?.parents);
        }
    }
    Err(Kind::UnknownRevision
        .because(format!("{} does not hold the pull request, whose head is {}", commit.short(), head.short()))
        .suggest("run verify on `pull_request`, where a plain checkout is the request; under `pull_request_target` it is not")
        .into())
}

/// The CI event's target or previous tip, else the nearest protected branch.
fn find_target(project: &Project, commit: Oid, event: &CiEvent) -> Result<Option<Target>> {
    match (&event.kind, &event.target_url) {
        (Some(CiChange::Into(branch)), Some(url)) => {
            return Ok(Some(Target::Branch(fetch::branch_tip_at(project, url, branch)?)));
        }
        (Some(CiChange::Into(branch)), None) => {
            return Ok(Some(Target::Branch(fetch::latest_branch_tip(project, branch)?)));
        }
        (Some(CiChange::Onto(tip)), _) => {
            fetch::ensure_commit(project, *tip, commit)?;
            return Ok(Some(Target::Branch(*tip)));
        }
        _ => {}
    }

    let default_tip = default_branch_tip(project, event.default_branch.clone())?;
    // The previous tip of an unprotected branch is the author's own work, so it sets no rules. The default
    // branch always counts, since the push itself may have taken it off the list.
    if let Some(CiChange::Push { branch, before }) = &event.kind
        && (project.upstream.is_protected(branch)?
            || project.upstream.stated_default_branch()?.as_ref() == Some(branch))
    {
        fetch::ensure_commit(project, *before, commit)?;
        return Ok(Some(Target::Replaced(*before)));
    }

    if let Some(CiChange::FirstPush(branch)) = &event.kind
        && project.upstream.stated_default_branch()?.as_ref() == Some(branch)
    {
        return Ok(Some(Target::Nothing));
    }

    if default_tip.is_some() && project.repo.is_shallow() {
        fetch::listed_branches(project, commit)?;
    }
    Ok(nearest_protected_tip(project, commit, default_tip)?.or(default_tip).map(Target::Branch))
}

pub fn is_running() -> bool {
    variable("GITHUB_ACTIONS").or_else(|| variable("GITLAB_CI")).is_some()
}

/// Fetches the ledger. A request from a fork brings only its commits, so the fork's records are fetched too.
pub fn fetch_records(project: &Project) -> Result<()> {
    project.ledger.fetch()?;
    if let Some(url) = read_event().fork_url
        && let Err(error) = project.ledger.fetch_from_fork(&url)
    {
        project.console.notice(&format!("the records of the request's fork were not read: {error:#}"));
    }
    Ok(())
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
        Err(error) if fetch::is_unknown_ref(&error) => project.repo.resolve(name),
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
