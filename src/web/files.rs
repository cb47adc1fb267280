//! Reading one file, going on to the next, and finding one by name.

use std::slice;

use anyhow::Result;
use bstr::ByteSlice;
use maud::Markup;

use super::findings;
use super::http::Fields;
use crate::check::Scope;
use crate::git::LineDiff;
use crate::model::content::{Change, Entry};
use crate::model::finding::FindingState;
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::refusal::Kind;
use crate::model::report::Reviewed;
use crate::model::text;
use crate::project::Project;
use crate::reviews;
use crate::ui::html::{self, Comparison, FileView, Link, Site, View};

/// A browser cannot cope with much more.
const MAX_FILE_BYTES: u64 = 8 << 20;
const FOUND_FILES: usize = 15;

fn base_tree(project: &Project) -> Result<Oid> {
    project.repo.tree_of(Scope::of(project, project.worktree_snapshot()?)?.base)
}

/// From the base to the worktree.
pub(super) fn changes_on_branch(project: &Project) -> Result<Vec<Change>> {
    project.repo.diff(base_tree(project)?, project.worktree_snapshot()?.tree)
}

pub(super) fn view(project: &Project, site: &Site, query: &Fields) -> Result<Markup> {
    let repo = &project.repo;
    let path = query.path();
    let blob = repo.entry(project.worktree_snapshot()?.tree, &path)?.and_then(Entry::blob);
    let at_base = repo.entry(base_tree(project)?, &path)?.and_then(Entry::blob);
    if blob.is_none() && at_base.is_none() {
        let refusal =
            Kind::NotATarget.because(format!("The worktree has no file {path}, or git ignores it."));
        return Err(refusal.suggest("Find a file by name, at the top of the page.").into());
    }

    // A broken policy is repaired more easily if it can be read here.
    let questions = match blob {
        Some(blob) if project.policies.on_disk().is_ok() => reviews::questions_about(project, &path, blob)?,
        _ => Vec::new(),
    };
    let named = questions.iter().find(|question| Some(question.gate.as_str()) == query.get("gate"));
    let question = named.or(questions.iter().find(|question| question.is_due)).or(questions.first());
    let last_reviewed = question
        .filter(|question| question.is_due)
        .and_then(|question| question.last.as_ref())
        .map(|last| last.blob)
        .filter(|blob| repo.has(*blob));
    let (comparison, earlier) = match last_reviewed {
        Some(reviewed) if query.text("since") != "base" => (Comparison::LastReview, Some(reviewed)),
        _ => (Comparison::Base, at_base),
    };
    if let (Some(question), Some(blob)) = (question, blob) {
        reviews::note_as_seen(
            project,
            &[Reviewed { path: path.clone(), gate: question.gate.clone(), blob }],
            reviews::ReadingPlace::Page,
        );
    }

    let before = text_of(project, earlier)?;
    let after = text_of(project, blob)?;
    let rows = match &after {
        Ok(after) => {
            Ok(LineDiff::new(before.as_deref().unwrap_or_default().as_bytes(), after.as_bytes()).rows())
        }
        Err(reason) => Err((*reason).to_owned()),
    };

    let mut findings = Vec::new();
    for finding in reviews::findings(project)? {
        if finding.path == path && finding.state == FindingState::Open {
            let mut shown = findings::with_code(project, finding)?;
            // The file is on the page, so only a line that it no longer has needs an excerpt.
            if shown.line_now.is_some() || shown.finding.line.is_none() {
                shown.excerpt = None;
            }
            findings.push(shown);
        }
    }
    let history = reviews::about_path(project, &path)?;
    let has_last_review = last_reviewed.is_some();
    let view = FileView {
        path: &path,
        blob,
        rows,
        comparison,
        has_last_review,
        questions: &questions,
        question,
        findings,
        history,
    };
    Ok(html::file(site, &view))
}

/// The inner error says why it is not shown.
fn text_of(project: &Project, blob: Option<Oid>) -> Result<Result<String, &'static str>> {
    if blob.and_then(|blob| project.repo.size(blob)) > Some(MAX_FILE_BYTES) {
        return Ok(Err(
            "This file is larger than 8 MiB. `git anchors review` shows it with `--diff`, and records its review.",
        ));
    }
    let content = project.repo.blob_or_empty(blob)?;
    Ok(if text::is_data(&content) {
        Err("This file is not text.")
    } else {
        Ok(text::of_file(&content).into_owned())
    })
}

/// The file after or before that of `query`: among those to review if it is one, else among the branch's.
pub(super) fn next(project: &Project, site: &Site, query: &Fields) -> Result<Link> {
    let path = query.path();
    let step =
        |index: usize| if query.get("back").is_some() { index.checked_sub(1) } else { Some(index + 1) };
    let due = if project.policies.on_disk().is_ok_and(|policy| policy.is_some()) {
        reviews::pending(project, None, slice::from_ref(&RepoPath::default()), None)?
    } else {
        Vec::new()
    };
    let position = due.iter().position(|target| target.path == path && *target.gate == *query.text("gate"));
    if position.is_none() && !path.is_top() {
        let changes = changes_on_branch(project)?;
        if let Some(index) = changes.iter().position(|change| change.path == path) {
            let neighbour = step(index).and_then(|index| changes.get(index));
            return Ok(neighbour.map_or(site.link(View::Report), |change| site.link_to_file(&change.path)));
        }
    }

    let target = position.map_or(Some(0), step).and_then(|index| due.get(index));
    // The end of this branch's files is the end of its review, however many older files are due.
    let leaves_branch =
        |is_on_branch: bool| !is_on_branch && position.is_some_and(|index| due[index].on_branch);
    Ok(match target {
        Some(target) if !leaves_branch(target.on_branch) => {
            site.link_to_file(&target.path).with("gate", &target.gate)
        }
        _ => site.link(View::Reviews),
    })
}

/// How well a path fits a search, the best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    NameStartsWithLastWord,
    NameHasLastWord,
    PathHasWords,
    PathHasLettersInOrder,
}

/// The files whose paths have each word of `text`, or its letters in order. The closest fit is first.
pub(super) fn find(project: &Project, text: &str) -> Result<Vec<RepoPath>> {
    let text = text.to_lowercase();
    let words: Vec<&[u8]> = text.split_whitespace().map(str::as_bytes).collect();

    let mut ranked = Vec::new();
    for (path, entry) in project.repo.files(project.worktree_snapshot()?.tree)? {
        let lowercase = path.as_bytes().to_lowercase();
        if entry.blob().is_some()
            && let Some(fit) = fit_of(&lowercase, &words)
        {
            ranked.push((fit, lowercase.len(), path));
        }
    }
    ranked.sort_unstable();
    Ok(ranked.into_iter().take(FOUND_FILES).map(|(_, _, path)| path).collect())
}

fn fit_of(path: &[u8], words: &[&[u8]]) -> Option<Fit> {
    let last_word = words.last()?;
    if words.iter().all(|word| path.contains_str(word)) {
        let name = path.rsplit_str("/").next().unwrap_or(path);
        return Some(match name.find(last_word) {
            Some(0) => Fit::NameStartsWithLastWord,
            Some(_) => Fit::NameHasLastWord,
            None => Fit::PathHasWords,
        });
    }
    let mut rest = path.iter();
    let has_letters = words.iter().copied().flatten().all(|letter| rest.any(|other| other == letter));
    has_letters.then_some(Fit::PathHasLettersInOrder)
}
