//! Gathering what each view of the page shows.

use std::slice;

use anyhow::Result;
use maud::Markup;

use crate::check::Scope;
use crate::model::path::RepoPath;
use crate::project::Project;
use crate::ui::html::{self, Site, View};
use crate::{assent, inbox, reviews, runs};

/// Runs and diffs are shown in full up to this many.
const MAX_SHOWN_IN_FULL: usize = 50;

/// `within` narrows the map and the reviews to one file or folder.
pub(super) fn render(project: &Project, site: &Site, view: View, within: &RepoPath) -> Result<Markup> {
    match view {
        View::Assents => Ok(html::assents(site, &pending_assents(project)?)),
        View::Runs => render_runs(project),
        View::Map => Ok(html::map(site, &reviews::map(project, within.clone())?)),
        View::Reviews => render_reviews(project, within),
        View::Findings => Ok(html::findings(&reviews::findings(project)?)),
    }
}

/// Updates the requests about the worktree first, so that nobody answers one about earlier content.
pub(super) fn pending_assents(project: &Project) -> Result<Vec<assent::Request>> {
    if project.policies.on_disk().is_ok() {
        let scope = Scope::of(project, project.worktree_snapshot()?)?;
        inbox::gather(project, &scope, false)?;
    }
    Ok(project.assent_queue().pending())
}

fn render_runs(project: &Project) -> Result<Markup> {
    // Open runs come before closed ones, and within each the newest is first.
    let mut summaries = runs::summaries(project)?.0;
    summaries.reverse();
    summaries.sort_by_key(|summary| summary.closed);

    let worktree = project.worktree_snapshot()?.tree;
    let mut reports = Vec::new();
    for summary in summaries.iter().take(MAX_SHOWN_IN_FULL) {
        let Some(run) = project.run_by_id(summary.id)? else { continue };
        let tree = run.is_open().then_some(worktree);
        reports.push(runs::report(project, &run, tree)?);
    }
    Ok(html::runs(&reports, summaries.len()))
}

fn render_reviews(project: &Project, within: &RepoPath) -> Result<Markup> {
    let targets = reviews::pending(project, None, slice::from_ref(within), None)?.targets;
    let mut diffs = Vec::new();
    for target in targets.iter().take(MAX_SHOWN_IN_FULL) {
        diffs.push(reviews::diff(project, slice::from_ref(target))?);
    }
    Ok(html::reviews(&targets, &diffs))
}
