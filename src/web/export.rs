//! The views as one file that stands alone.

use std::slice;

use anyhow::Result;
use maud::{Markup, html};

use super::findings;
use super::views::{self, RUNS_ON_PAGE};
use crate::model::path::RepoPath;
use crate::model::report::PendingReport;
use crate::project::Project;
use crate::ui::html::{self, Frame, Site, View};
use crate::{reviews, system};

const MAX_DIFF_BYTES: usize = 100_000;

/// A folder's export has no report and no runs, since they are about the whole repository.
pub fn export(project: &Project, within: &RepoPath) -> Result<String> {
    let name = views::name_of(project)?;
    let has_file = |path: &RepoPath| path.is_within(within) && views::has_file(project, path);
    let site = Site { name: &name, token: None, worktree: None, has_file: &has_file };

    let map = reviews::map(project, within.clone())?;
    let mut sections = vec![
        (View::Reviews, due_files(project, &site, within)?),
        (View::Findings, findings::list(project, &site, within, None)?),
        (View::Map, html::map(&site, &map)),
    ];
    if within.is_top() {
        sections.insert(2, (View::Runs, runs(project, &site)?));
        let report = views::report(project)?;
        let mut gates = Vec::new();
        for gate in &map.gates {
            gates.push(views::gate(project, &site, &gate.name, report.as_ref())?);
        }
        sections.push((View::Gate, html! { @for gate in gates { (gate) } }));
        if let Some(report) = &report {
            sections.insert(0, (View::Report, html::report(&site, report)));
        }
    }

    let head = project.repo.head()?;
    let branch = views::branch_of(project);
    let has_edits = project
        .repo
        .diff(project.repo.tree_of(head)?, project.worktree_snapshot()?.tree)?
        .iter()
        .any(|change| change.path.is_within(within));
    let content = html! {
        (html::origin(branch.as_deref(), head.map(|head| head.short()).as_deref(), has_edits, &system::now()))
        @for (view, content) in &sections { (html::section(*view, content)) }
    };
    let listed: Vec<View> =
        sections.iter().map(|(view, _)| *view).filter(|view| View::MAIN.contains(view)).collect();
    let title = if within.is_top() { "Report".to_owned() } else { within.to_string() };
    Ok(Frame {
        site,
        title: &title,
        views: &listed,
        current: None,
        branch,
        other_worktrees: Vec::new(),
        notice: None,
    }
    .around(&content))
}

fn due_files(project: &Project, site: &Site, within: &RepoPath) -> Result<Markup> {
    let targets = reviews::pending(project, None, slice::from_ref(within), None)?;
    let report = PendingReport::new(targets, Some(1), RepoPath::default());
    let mut diffs = Vec::new();
    for target in &report.targets {
        let mut diff = reviews::diff(project, slice::from_ref(target))?.diff;
        let mut left_out = 0;
        if diff.len() > MAX_DIFF_BYTES {
            let end = diff[..diff.floor_char_boundary(MAX_DIFF_BYTES)].rfind('\n').unwrap_or(0);
            left_out = diff[end..].trim().lines().count();
            diff.truncate(end);
        }
        diffs.push(html::ExportedDiff { target, diff, left_out });
    }
    Ok(html! { (html::reviews(site, &report, &site.link(View::Reviews))) (html::review_diffs(site, &diffs)) })
}

fn runs(project: &Project, site: &Site) -> Result<Markup> {
    let summaries = views::runs_in_order(project)?;
    let mut shown = Vec::new();
    for summary in summaries.iter().take(RUNS_ON_PAGE) {
        if let Some(run) = project.run_by_id(summary.id)? {
            shown.push(views::shown_run(project, &run, false)?);
        }
    }
    Ok(html! {
        @if shown.is_empty() { (html::run_list(site, &[])) }
        @for run in &shown { (html::run(site, run)) }
        (html::pager(&site.link(View::Runs), 1, summaries.len().div_ceil(RUNS_ON_PAGE)))
    })
}
