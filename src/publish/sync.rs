//! Publishing without a push, for the work that the remote has already.

use anyhow::Result;

use super::records::OutgoingRecords;
use crate::ci;
use crate::model::id::Oid;
use crate::project::{Project, Work};

/// Returns how many records were published.
pub fn sync(project: &Project, everything: bool) -> Result<usize> {
    let mut published = super::publish(project, &outgoing_records(project, Vec::new())?)?;
    if everything {
        published += project.ledger.publish(&|_, _| true)?;
    }
    Ok(published)
}

/// A redaction always goes with what it redacts, so it is enough to select nothing.
pub fn publish_redactions(project: &Project) -> Result<usize> {
    project.ledger.fetch()?;
    project.ledger.publish(&|_, _| false)
}

/// The records of `works`, and of the branches and commits that the remote has.
pub(super) fn outgoing_records(project: &Project, mut works: Vec<Work>) -> Result<OutgoingRecords<'_>> {
    let mut tips = commits_of_remote(project)?;
    works.extend(works_of_remote(project, &tips)?);
    tips.extend(works.iter().map(|work| work.tip));

    let mut outgoing = OutgoingRecords::collect(project, works, &[])?;
    outgoing.add_commits_under(&tips)?;
    Ok(outgoing)
}

/// The work that the remote has, and on which this clone may have written records.
fn works_of_remote(project: &Project, remote_tips: &[Oid]) -> Result<Vec<Work>> {
    let Project { repo, upstream, .. } = project;
    let work_at = |tip: Oid, branch: Option<String>| -> Result<Work> {
        Ok(Work { tip, base: upstream.base(&[tip])?, branch, earlier_tip: None, takes_waiting: true })
    };

    let mut works = Vec::new();
    for (branch, _) in repo.local_branches()? {
        if let Some(tip) = upstream.tip(&branch)? {
            works.push(work_at(tip, Some(branch))?);
        }
    }
    for tip in upstream.protected_tips()? {
        if remote_tips.contains(&tip) && !works.iter().any(|work| work.tip == tip) {
            works.push(work_at(tip, None)?);
        }
    }

    let head = repo.head()?;
    if let Some(head) = head
        && repo.commits(&[head], remote_tips)?.is_empty()
    {
        works.push(work_at(head, None)?);
    }

    // A record may be about any commit that was named to a command.
    let detached = project.places.detached_commits();
    let published = repo.reachable_among(detached.iter().copied(), remote_tips)?;
    for commit in detached {
        if published.contains(&commit) && Some(commit) != head {
            works.push(work_at(commit, None)?);
        }
    }
    Ok(works)
}

/// Commits that the remote is known to have, with all before them.
fn commits_of_remote(project: &Project) -> Result<Vec<Oid>> {
    let repo = &project.repo;
    let mut commits = repo.shallow_commits();
    if let Some(remote) = &project.upstream.remote {
        commits.extend(repo.references(&format!("refs/remotes/{remote}/"))?.into_iter().map(|(_, tip)| tip));
    }
    // A runner fetches its commit by any name, or by none.
    if ci::is_running() {
        commits.extend(repo.head()?);
    }
    commits.retain(|commit| repo.has(*commit));
    Ok(commits)
}
