//! Findings, with the code that they are about.

use anyhow::Result;
use maud::{Markup, html};

use crate::git::LineDiff;
use crate::model::finding::{Finding, FindingState};
use crate::model::path::RepoPath;
use crate::model::text;
use crate::project::Project;
use crate::reviews;
use crate::ui::html::{self, Excerpt, ShownFinding, Site, View};

const ON_PAGE: usize = 25;
/// An exported file has every open finding, and this many of the others.
const EXPORTED_ENDED: usize = 100;
/// How many lines are shown on each side of a finding's.
const CONTEXT: usize = 4;
const MAX_LINE_BYTES: usize = 1000;

/// The open ones first, and of each kind the newest first. Without a `page`, what an exported file has.
pub(super) fn list(project: &Project, site: &Site, within: &RepoPath, page: Option<usize>) -> Result<Markup> {
    let mut findings = reviews::findings(project)?;
    findings.retain(|finding| finding.path.is_within(within));
    findings.reverse();
    findings.sort_by_key(|finding| finding.state != FindingState::Open);
    let open = findings.iter().take_while(|finding| finding.state == FindingState::Open).count();

    let per_page = if page.is_some() { ON_PAGE } else { open + EXPORTED_ENDED };
    let pages = findings.len().div_ceil(per_page).max(1);
    let page = page.unwrap_or(1).clamp(1, pages);
    let on_page = findings.into_iter().skip((page - 1) * per_page).take(per_page);
    let shown: Vec<ShownFinding> =
        on_page.map(|finding| with_code(project, finding)).collect::<Result<_>>()?;
    Ok(html! {
        (html::findings(site, &shown, open > 0))
        (html::pager(&site.link(View::Findings).with("path", within), page, pages))
    })
}

/// The code is shown as it was reviewed, where this clone has that.
pub(super) fn with_code(project: &Project, finding: Finding) -> Result<ShownFinding> {
    let repo = &project.repo;
    let current = repo.blob_at(project.worktree_snapshot()?.tree, &finding.path)?;
    let reviewed = Some(finding.subject).filter(|blob| repo.has(*blob));
    let Some(blob) = reviewed.or(current) else {
        return Ok(ShownFinding { finding, line_now: None, excerpt: None });
    };
    let content = repo.blob(blob)?;
    if text::is_data(&content) {
        return Ok(ShownFinding { finding, line_now: None, excerpt: None });
    }
    let content = text::of_file(&content);

    let mut line_now = finding.line.filter(|line| *line <= content.lines().count());
    let mut remark = None;
    if reviewed.is_none() {
        remark = Some("This is the file as it is now. It may have changed since it was read.");
    } else if reviewed != current {
        remark = Some("This is the file as it was read. It has changed since.");
        let now = repo.blob_or_empty(current)?;
        let now = text::of_file(&now);
        line_now = line_now.and_then(|line| {
            let rows = LineDiff::new(content.as_bytes(), now.as_bytes()).rows();
            rows.iter().find(|row| row.old == Some(line))?.new
        });
    }

    let first_line = finding.line.unwrap_or(1).saturating_sub(CONTEXT).max(1);
    let lines = content.lines().skip(first_line - 1).take(2 * CONTEXT + 1);
    let lines: Vec<String> = lines.map(|line| text::shorten(line, MAX_LINE_BYTES)).collect();
    let excerpt = (!lines.is_empty()).then_some(Excerpt { first_line, lines, remark });
    Ok(ShownFinding { finding, line_now, excerpt })
}
