//! Fetching the commits that a CI clone lacks, and as few others as possible.

use anyhow::Result;

use crate::model::id::Oid;
use crate::model::refusal::Kind;
use crate::project::Project;

const TARGET_REF: &str = "refs/remotes/anchors-target/branch";
const DEPTHS: [&str; 3] = ["--deepen=32", "--deepen=1000", "--unshallow"];

/// The tip of a branch of the remote, fetched only if it is missing.
pub(super) fn branch_tip(project: &Project, branch: &str) -> Result<Oid> {
    match project.upstream.tip(branch)? {
        Some(tip) => Ok(tip),
        None => latest_branch_tip(project, branch),
    }
}

/// The tip that the remote has now. If that cannot be fetched, the one that is here will do.
pub(super) fn latest_branch_tip(project: &Project, branch: &str) -> Result<Oid> {
    let is_missing = project.upstream.tip(branch)?.is_none();
    if let Some(remote) = project.upstream.source() {
        let depth: &[&str] = if project.repo.is_shallow() && is_missing { &["--depth=1"] } else { &[] };
        let fetched = project.repo.fetch(&remote, depth, &[branch_refspec(&remote, branch)]);
        if is_missing {
            fetched?;
        }
    }

    match project.upstream.tip(branch)? {
        Some(tip) => Ok(tip),
        None => project.repo.resolve(branch),
    }
}

/// The tip of a branch of another project than this clone's. No older one will do, since it sets the rules.
pub(super) fn branch_tip_at(project: &Project, url: &str, branch: &str) -> Result<Oid> {
    let depth: &[&str] = if project.repo.is_shallow() { &["--depth=1"] } else { &[] };
    if let Err(error) = project.repo.fetch(url, depth, &[format!("+refs/heads/{branch}:{TARGET_REF}")]) {
        return Err(Kind::RemoteUnreachable
            .because(format!("this job runs in a fork, and needs the request's target: {error:#}"))
            .suggest("run the pipeline in the target project, or fetch its branch and pass that as --base")
            .into());
    }
    project.repo.resolve(TARGET_REF)
}

/// Gives a shallow clone the branches that the policy lists, back to where `commit` left each.
pub(super) fn listed_branches(project: &Project, commit: Oid) -> Result<()> {
    let Some(policy) = project.upstream.policy() else { return Ok(()) };
    let Some(remote) = project.upstream.source() else { return Ok(()) };
    if policy.branches.is_empty() {
        return Ok(());
    }

    for pattern in &policy.branches {
        match project.repo.fetch(&remote, &["--depth=1"], &[branch_refspec(&remote, pattern)]) {
            // A listed branch need not exist.
            Err(error) if !is_unknown_ref(&error) && !pattern.contains(['*', '?', '[', '{']) => {
                return Err(error);
            }
            _ => {}
        }
    }
    for tip in project.upstream.protected_tips()? {
        merge_base(project, None, tip, commit)?;
    }
    Ok(())
}

/// Makes sure that `wanted` is here: by deepening `descendant`, or else by asking for it by name.
pub(super) fn ensure_commit(project: &Project, wanted: Oid, descendant: Oid) -> Result<()> {
    let repo = &project.repo;
    if !repo.has(wanted) && repo.is_shallow() && wanted != descendant {
        let _ = repo.fetch(&remote_name(project)?, &["--deepen=1"], &[descendant.to_string()]);
    }
    if !repo.has(wanted) {
        let depth: &[&str] = if repo.is_shallow() { &["--depth=1"] } else { &[] };
        repo.fetch(&remote_name(project)?, depth, &[wanted.to_string()])?;
    }
    Ok(())
}

/// The merge base, deepening a shallow clone until there is one. `None` for unrelated histories.
pub(super) fn merge_base(project: &Project, url: Option<&str>, tip: Oid, commit: Oid) -> Result<Option<Oid>> {
    let repo = &project.repo;
    deepen_until(project, url, &[tip], commit, || Ok(repo.merge_base(tip, &[commit])?.is_some()))?;
    repo.merge_base(tip, &[commit])
}

/// Deepens a shallow clone until none of the commits that `known` lack is cut off from its parents.
pub(super) fn commits_since(project: &Project, url: Option<&str>, known: &[Oid], commit: Oid) -> Result<()> {
    let repo = &project.repo;
    deepen_until(project, url, known, commit, || {
        let cut_off = repo.shallow_commits();
        for new in repo.commits(&[commit], known)? {
            // The project's first commit looks new if the way to it from `known` is cut off.
            if cut_off.contains(&new) || repo.commit(new)?.parents.is_empty() {
                return Ok(false);
            }
        }
        Ok(true)
    })
}

/// `url` is where `tips` come from, if not from this clone's remote.
fn deepen_until(
    project: &Project,
    url: Option<&str>,
    tips: &[Oid],
    commit: Oid,
    is_enough: impl Fn() -> Result<bool>,
) -> Result<()> {
    let repo = &project.repo;
    let tips: Vec<String> = tips.iter().map(Oid::to_string).collect();
    let commit = [commit.to_string()];
    let mut depths = DEPTHS.into_iter();
    while repo.is_shallow() && !is_enough()? {
        let Some(depth) = depths.next() else {
            return Err(Kind::UnreadableBase
                .because("the history is too shallow to tell which commits are new")
                .suggest("fetch all of it, as with `fetch-depth: 0` on GitHub or `GIT_DEPTH: 0` on GitLab")
                .into());
        };
        let remote = remote_name(project)?;
        if let Some(url) = url {
            repo.fetch(url, &[depth], &tips)?;
            if repo.is_shallow() {
                repo.fetch(&remote, &[depth], &commit)?;
            }
        } else if let Err(error) = repo.fetch(&remote, &[depth], &[&tips[..], &commit].concat()) {
            if tips.is_empty() {
                return Err(error);
            }
            // The remote may not have the commit itself, such as a merge that the runner made.
            repo.fetch(&remote, &[depth], &tips)?;
        }
    }
    Ok(())
}

pub(super) fn is_unknown_ref(error: &anyhow::Error) -> bool {
    error.to_string().contains("couldn't find remote ref")
}

fn branch_refspec(remote: &str, branch: &str) -> String {
    format!("+refs/heads/{branch}:refs/remotes/{remote}/{branch}")
}

fn remote_name(project: &Project) -> Result<String> {
    match project.upstream.source() {
        Some(remote) => Ok(remote),
        None => Ok(project.ledger.remote()?.to_owned()),
    }
}
