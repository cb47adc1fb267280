//! Publishing without a push, for the work that the remote has already.

use anyhow::Result;

use super::records::OutgoingRecords;
use crate::ci;
use crate::model::id::Oid;
use crate::project::{Project, Work};

/// Returns how many records were published.
pub fn sync(project: &Project, everything: bool) -> Result<usize> {
    let published = super::publish(project, &outgoing_records(project, Vec::new())?)?;
    Ok(published + if everything { project.ledger.publish(&|_, _| true)? } else { 0 })
}

/// A redaction always goes with what it redacts, so it is enough to select nothing.
pub fn publish_redactions(project: &Project) -> Result<usize> {
    project.ledger.fetch()?;
    project.ledger.publish(&|_, _| false)
}

/// The records of `works`, and of the branches and commits that the remote has.
pub(super) fn outgoing_records(project: &Project, mut works: Vec<Work>) -> Result<OutgoingRecords<'_>> {
    let Project { repo, upstream, .. } = project;
    let mut tips = commits_of_remote(project)?;
    let mut add = |tip: Oid, branch: Option<String>| -> Result<()> {
        works.push(Work {
            tip,
            base: upstream.base(&[tip])?,
            branch,
            earlier_tip: None,
            takes_waiting: true,
        });
        Ok(())
    };

    let mut covered = Vec::new();
    for (name, _) in repo.references("refs/heads/")? {
        let branch = &name["refs/heads/".len()..];
        if let Some(tip) = upstream.tip(branch)? {
            add(tip, Some(branch.to_owned()))?;
            covered.push(tip);
        }
    }
    for tip in
        upstream.protected_tips()?.into_iter().filter(|tip| tips.contains(tip) && !covered.contains(tip))
    {
        add(tip, None)?;
    }
    if let Some(head) = repo.head()?
        && repo.commits(&[head], &tips)?.is_empty()
    {
        add(head, None)?;
    }
    // A record may be about any commit that was named to a command.
    let detached = project.places.detached_commits();
    let published = repo.reachable_among(detached.iter().copied(), &tips)?;
    for commit in detached {
        if published.contains(&commit) && Some(commit) != repo.head()? {
            add(commit, None)?;
        }
    }

    tips.extend(works.iter().map(|work| work.tip));
    let mut outgoing = OutgoingRecords::collect(project, works, &[])?;
    outgoing.add_commits_under(&tips)?;
    Ok(outgoing)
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
