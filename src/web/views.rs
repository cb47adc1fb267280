//! Gathering what each view of the page shows.

use std::collections::BTreeSet;
use std::slice;

use anyhow::Result;
use maud::{Markup, html};
use serde_json::{Value, json};

use super::http::Fields;
use super::{files, findings};
use crate::check::{self, Scope};
use crate::inbox::Inbox;
use crate::model::excerpt;
use crate::model::path::RepoPath;
use crate::model::policy::Gate;
use crate::model::refusal::{Kind, Refusal};
use crate::model::report::{BranchReport, PendingReport, RunSummary};
use crate::model::run::Run;
use crate::project::Project;
use crate::ui::html::{self, ChangedFile, ShownRun, Site, View};
use crate::{branch, reviews, runs};

pub(super) const RUNS_ON_PAGE: usize = 50;

pub(super) struct Page {
    pub title: String,
    /// The main view that it belongs to.
    pub section: View,
    pub content: Markup,
}

impl Page {
    pub fn new(view: View, content: Markup) -> Self {
        Self { title: view.title(), section: view, content }
    }
}

pub(super) fn render(project: &Project, site: &Site, view: View, query: &Fields) -> Result<Page> {
    let listing = |content: Markup| Ok(Page::new(view, html::section(view, &content)));
    let detail = |title: &str, section: View, content: Markup| {
        Ok(Page { title: title.to_owned(), section, content: html::section(view, &content) })
    };
    let path = query.path();
    match view {
        View::Report | View::Next | View::Waiting => Ok(Page::new(View::Report, overview(project, site)?)),
        View::Reviews => listing(review_list(project, site, query)?),
        View::Findings => listing(findings::list(project, site, &path, Some(query.page()))?),
        View::Runs => listing(run_list(project, site, query.page())?),
        View::Map if !has_file(project, &path) => listing(html::map(site, &reviews::map(project, path)?)),
        View::Map | View::File => Ok(Page {
            title: path.to_string(),
            section: View::Reviews,
            content: files::view(project, site, query)?,
        }),
        View::Find => listing(html::found_files(site, &files::find(project, query.text("text"))?)),
        View::Finding => {
            let shown = findings::with_code(project, reviews::finding(project, query.text("id"))?)?;
            detail(&shown.finding.title, View::Findings, html::finding(site, &shown))
        }
        View::Run => {
            let run = find_run(project, query.text("name"))?;
            detail(run.anchor.slug.as_str(), View::Runs, html::run(site, &shown_run(project, &run, true)?))
        }
        View::Gate => detail(
            query.text("name"),
            View::Report,
            gate(project, site, query.text("name"), report(project)?.as_ref())?,
        ),
    }
}

/// What the script needs in order to tell whether anything is new.
pub(super) fn waiting(project: &Project) -> Result<Value> {
    let Inbox { items, problems } = Inbox::read(project)?;
    let unanswered = items.iter().filter(|item| item.refusal.is_none());
    Ok(json!({
        "keys": items.iter().map(html::request_key).collect::<Vec<_>>(),
        "titles": unanswered.map(|item| &item.request.question.title).collect::<Vec<_>>(),
        "problems": problems.iter().map(|problem| &problem.message).collect::<Vec<_>>(),
    }))
}

/// A report that cannot be made must not hide the requests.
fn overview(project: &Project, site: &Site) -> Result<Markup> {
    let inbox = Inbox::read(project)?;
    let branch = || -> Result<Markup> {
        let report = report(project)?.map(|report| html::report(site, &report));
        let files = if inbox.problems.is_empty() { changed_files(project)? } else { Vec::new() };
        Ok(html! { @if let Some(report) = report { (report) } (html::changed_files(site, &files)) })
    };
    let content = branch().unwrap_or_else(|error| html::problem(&Refusal::from_error(&error)));
    Ok(html! { (html::requests(site, &inbox)) div #report { (html::section(View::Report, &content)) } })
}

/// `None` before the first commit.
pub(super) fn report(project: &Project) -> Result<Option<BranchReport>> {
    let Some(head) = project.repo.head()? else { return Ok(None) };
    project.ledger.require_fetched()?;
    let scope = Scope::of(project, project.repo.snapshot_of(head)?)?;
    Ok(Some(branch::report(project, &scope, branch_of(project))?))
}

fn changed_files(project: &Project) -> Result<Vec<ChangedFile>> {
    let repo = &project.repo;
    let tree = project.worktree_snapshot()?.tree;
    let changes = files::changes_on_branch(project)?;
    let due = reviews::due_among(project, tree, &changes)?;
    let uncommitted: BTreeSet<RepoPath> =
        repo.diff(repo.tree_of(repo.head()?)?, tree)?.into_iter().map(|change| change.path).collect();
    let files = changes.into_iter().map(|change| ChangedFile {
        verb: change.verb(),
        is_committed: !uncommitted.contains(&change.path),
        is_due: due.binary_search(&change.path).is_ok(),
        path: change.path,
    });
    Ok(files.collect())
}

fn review_list(project: &Project, site: &Site, query: &Fields) -> Result<Markup> {
    let path = query.path();
    let targets = reviews::pending(project, query.get("gate"), slice::from_ref(&path), None)?;
    let mut link = site.link(View::Reviews).with("path", &path);
    if let Some(gate) = query.get("gate") {
        link = link.with("gate", gate);
    }
    Ok(html::reviews(site, &PendingReport::new(targets, Some(query.page()), RepoPath::default()), &link))
}

/// Open runs come before closed ones, and within each the newest is first.
pub(super) fn runs_in_order(project: &Project) -> Result<Vec<RunSummary>> {
    let mut summaries = runs::summaries(project)?.0;
    summaries.reverse();
    summaries.sort_by_key(|summary| summary.closed);
    Ok(summaries)
}

fn run_list(project: &Project, site: &Site, page: usize) -> Result<Markup> {
    let summaries = runs_in_order(project)?;
    let pages = summaries.len().div_ceil(RUNS_ON_PAGE).max(1);
    let page = page.clamp(1, pages);
    let shown = summaries.chunks(RUNS_ON_PAGE).nth(page - 1).unwrap_or_default();
    Ok(html! { (html::run_list(site, shown)) (html::pager(&site.link(View::Runs), page, pages)) })
}

fn find_run(project: &Project, name: &str) -> Result<Run> {
    if let Ok(id) = name.parse()
        && let Some(run) = project.run_by_id(id)?
    {
        return Ok(run);
    }
    Ok(project.find_run(name)?.0)
}

/// A closed run of other work is shown as it closed. Without `has_all_output`, a failure's is cut to what matters.
pub(super) fn shown_run(project: &Project, run: &Run, has_all_output: bool) -> Result<ShownRun> {
    const EXCERPT_BYTES: usize = 4000;

    let is_current_work = run.is_open() || project.places.runs_on_current_branch()?.contains(&run.id);
    let tree = if is_current_work { Some(project.worktree_snapshot()?.tree) } else { None };
    let mut outputs = Vec::new();
    for criterion in &run.criteria {
        let mut output = runs::latest_output(project, run, criterion.id);
        if !has_all_output {
            output = output.map(|whole| excerpt::cut(&whole, EXCERPT_BYTES).unwrap_or(whole));
        }
        outputs.push(output);
    }
    Ok(ShownRun { report: runs::report(project, run, tree)?, outputs })
}

/// A gate, or else a grant.
pub(super) fn gate(
    project: &Project,
    site: &Site,
    name: &str,
    report: Option<&BranchReport>,
) -> Result<Markup> {
    let policies = check::binding_policies(project)?;
    if let Some(gate) = policies.iter().find_map(|policy| policy.gate(name)) {
        let standing: Vec<_> =
            report.iter().flat_map(|report| &report.gates).filter(|gate| gate.name == name).collect();
        return Ok(html::gate(site, name, &definition_of(gate)?, gate.ask.is_some(), &standing));
    }
    let Some(grant) = policies.iter().find_map(|policy| policy.grants.get(name)) else {
        return Err(Kind::UnknownGate.because(format!("The policy has no gate `{name}` any more.")).into());
    };
    let definition =
        json!({ "requires": grant.requires.0, "shell": grant.shell.as_ref().map(|shell| &shell.0) });
    Ok(html::gate(site, name, &as_yaml(definition)?, false, &[]))
}

fn definition_of(gate: &Gate) -> Result<String> {
    let mut definition = gate.definition.clone();
    if let Some(ask) = &gate.ask {
        definition["review"] = json!({ "ask": ask });
    }
    as_yaml(definition)
}

fn as_yaml(mut definition: Value) -> Result<String> {
    if let Some(keys) = definition.as_object_mut() {
        keys.retain(|_, value| !value.is_null() && *value != json!([]));
    }
    Ok(serde_yaml::to_string(&definition)?)
}

pub(super) fn name_of(project: &Project) -> Result<String> {
    Ok(project.repo.root()?.file_name().unwrap_or_default().to_string_lossy().into_owned())
}

pub(super) fn branch_of(project: &Project) -> Option<String> {
    project.repo.local_branch_named("HEAD").ok()?
}

pub(super) fn has_file(project: &Project, path: &RepoPath) -> bool {
    let blob = project.worktree_snapshot().and_then(|snapshot| project.repo.blob_at(snapshot.tree, path));
    matches!(blob, Ok(Some(_)))
}
