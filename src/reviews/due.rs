//! Which targets are due for review.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::measure::measure;
use super::review_gates;
use crate::check::Scope;
use crate::git::ListingCache;
use crate::model::content::{Change, Entry};
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::policy::Gate;
use crate::model::record::{LedgerRef, Tag};
use crate::model::report::{DiffReport, DueTarget, FileQuestion, Reviewed};
use crate::model::text;
use crate::project::Project;

/// A target's content, and whether the gate's question was reviewed on it.
#[derive(Serialize, Deserialize)]
pub(super) struct ReviewStanding {
    pub blob: Oid,
    pub is_reviewed: bool,
}

/// How each target of `gate` stands in `tree`, sorted by path.
pub(super) fn standing(project: &Project, gate: &Gate, tree: Oid) -> Result<Vec<(RepoPath, ReviewStanding)>> {
    let Some(question) = gate.question() else { return Ok(Vec::new()) };
    derive_for_targets(project, "standing", gate, tree, |files| {
        let reviewed = are_reviewed(project, question, &files)?;
        Ok(files
            .into_iter()
            .zip(reviewed)
            .map(|((path, blob), is_reviewed)| (path, ReviewStanding { blob, is_reviewed }))
            .collect())
    })
}

/// For each file, whether `question` was reviewed on its blob.
fn are_reviewed(project: &Project, question: Digest, files: &[(RepoPath, Oid)]) -> Result<Vec<bool>> {
    let tags: Vec<Tag> = files.iter().map(|(_, blob)| Tag::Reviewed { blob: *blob, question }).collect();
    let subjects_by_tag = project.ledger.subjects(LedgerRef::Reviews, &tags)?;
    Ok(subjects_by_tag.iter().map(|subjects| !subjects.is_empty()).collect())
}

fn unreviewed(project: &Project, gate: &Gate, files: Vec<(RepoPath, Oid)>) -> Result<Vec<(RepoPath, Oid)>> {
    let Some(question) = gate.question() else { return Ok(Vec::new()) };
    let reviewed = are_reviewed(project, question, &files)?;
    Ok(files.into_iter().zip(reviewed).filter(|(_, reviewed)| !reviewed).map(|(file, _)| file).collect())
}

/// An image or an empty file has nothing for a reviewer to read.
fn has_text(content: &[u8]) -> bool {
    !text::is_data(content) && !text::of_file(content).trim().is_empty()
}

/// For each file, whether it [`has_text`].
fn have_text(project: &Project, files: &[(RepoPath, Oid)]) -> Result<Vec<bool>> {
    let blobs: Vec<Oid> = files.iter().map(|(_, blob)| *blob).collect();
    project.repo.map_blobs(&blobs, |_, content| has_text(content))
}

/// The gate's targets that have no text, sorted. A review does not change them, so they have a cache of their own.
fn without_text(project: &Project, gate: &Gate, tree: Oid) -> Result<Vec<(RepoPath, ())>> {
    project.repo.derive(Some(ListingCache::of("no-text", Digest::of(&gate.paths))), tree, |mut files| {
        files.retain(|(path, _)| gate.covers(path));
        let mut textless = Vec::new();
        for ((path, _), has_text) in files.iter().zip(have_text(project, &files)?) {
            if !has_text {
                textless.push((path.clone(), ()));
            }
        }
        Ok(textless)
    })
}

/// Maps the gate's targets that have text through `work`, with a cache. `work` sees only the files that changed,
/// or all of them once the gate or the reviews have changed.
fn derive_for_targets<T: Serialize + serde::de::DeserializeOwned>(
    project: &Project,
    cache_prefix: &str,
    gate: &Gate,
    tree: Oid,
    work: impl FnOnce(Vec<(RepoPath, Oid)>) -> Result<Vec<(RepoPath, T)>>,
) -> Result<Vec<(RepoPath, T)>> {
    let name = format!("{cache_prefix}-{}", Digest::of(&gate.name).short());
    let key = Digest::of(&(gate.digest, gate.question(), project.ledger.tree(LedgerRef::Reviews)?));
    project.repo.derive(Some(ListingCache { name, key }), tree, |mut files| {
        files.retain(|(path, _)| gate.covers(path));
        if !files.is_empty() {
            let textless = without_text(project, gate, tree)?;
            files.retain(|(path, _)| textless.binary_search_by(|(other, ())| other.cmp(path)).is_err());
        }
        work(files)
    })
}

/// What the gates ask about one file, which has the content `blob`.
pub fn questions_about(project: &Project, path: &RepoPath, blob: Oid) -> Result<Vec<FileQuestion>> {
    let policy = project.policies.on_disk_or_empty()?;
    let file = vec![(path.clone(), blob)];
    let mut questions = Vec::new();
    for gate in review_gates(&policy, None)?.into_iter().filter(|gate| gate.covers(path)) {
        let measured = measure(project, gate, file.clone())?.pop();
        questions.push(FileQuestion {
            gate: gate.name.clone(),
            ask: gate.ask.clone().unwrap_or_default(),
            is_due: !unreviewed(project, gate, file.clone())?.is_empty(),
            last: measured.and_then(|(_, measured)| measured.measure.last_review),
        });
    }
    if !questions.is_empty() && !has_text(&project.repo.blob(blob)?) {
        questions.clear();
    }
    Ok(questions)
}

/// How many targets are to review in `tree`, under that tree's own policy.
/// Reviews never block, so trouble in counting them is only mentioned.
pub fn count(project: &Project, tree: Oid) -> usize {
    match try_count(project, tree) {
        Ok(count) => count,
        Err(error) => {
            project.console.notice(&format!("reviews were not counted: {error:#}"));
            0
        }
    }
}

fn try_count(project: &Project, tree: Oid) -> Result<usize> {
    let policy = project.policies.in_tree(tree)?.unwrap_or_default();
    let mut due = 0;
    for gate in review_gates(&policy, None)? {
        let targets = standing(project, gate, tree)?;
        due += targets.iter().filter(|(_, standing)| !standing.is_reviewed).count();
    }

    if due > 0 && project.ledger.is_unfetched()? {
        project.console.notice(
            "this clone has never fetched the ledger, so others' reviews do not count yet: git anchors sync \
             --fetch",
        );
    }
    Ok(due)
}

/// The files that `changes` leave in `tree` unreviewed, under that tree's own policy.
pub fn due_among(project: &Project, tree: Oid, changes: &[Change]) -> Result<Vec<RepoPath>> {
    let policy = project.policies.in_tree(tree)?.unwrap_or_default();
    let mut due = BTreeSet::new();
    for gate in review_gates(&policy, None)? {
        let targets = changes.iter().filter(|change| gate.covers(&change.path));
        let files = targets.filter_map(|change| Some((change.path.clone(), change.blob_after()?))).collect();
        let files = unreviewed(project, gate, files)?;
        for ((path, _), has_text) in files.iter().zip(have_text(project, &files)?) {
            if has_text {
                due.insert(path.clone());
            }
        }
    }
    Ok(due.into_iter().collect())
}

/// What is due within `paths`: this branch's files and then the rest, each gate by gate and the smallest change first.
pub fn pending(
    project: &Project,
    gate_name: Option<&str>,
    paths: &[RepoPath],
    since: Option<Oid>,
) -> Result<Vec<DueTarget>> {
    let policy = project.policies.require_on_disk()?;
    let tree = project.worktree_snapshot()?.tree;
    let gates = review_gates(&policy, gate_name)?;
    project.ledger.require_fetched()?;
    for path in paths {
        project.require_file(path)?;
    }

    let changed_paths = match since {
        Some(_) => Some(paths_changed_since(project, since, tree)?),
        None => None,
    };
    let base = Scope::of(project, project.worktree_snapshot()?)?.base;
    let on_branch = if gates.is_empty() { HashSet::new() } else { paths_changed_since(project, base, tree)? };
    let is_selected = |path: &RepoPath| {
        path.is_selected_by(paths) && changed_paths.as_ref().is_none_or(|changed| changed.contains(path))
    };

    let mut targets = Vec::new();
    for gate in gates {
        let mut due = derive_for_targets(project, "due-sizes", gate, tree, |files| {
            measure(project, gate, unreviewed(project, gate, files)?)
        })?;
        due.retain(|(path, _)| is_selected(path));
        due.sort_by_key(|(_, measured)| measured.measure.changed_lines);

        let name: Rc<str> = gate.name.as_str().into();
        let ask: Rc<str> = gate.ask.as_deref().unwrap_or_default().into();
        targets.extend(due.into_iter().map(|(path, measured)| DueTarget {
            on_branch: on_branch.contains(&path),
            path,
            gate: name.clone(),
            ask: ask.clone(),
            blob: measured.blob,
            changed_lines: measured.measure.changed_lines,
            last: measured.measure.last_review,
        }));
    }
    targets.sort_by_key(|target| !target.on_branch);
    Ok(targets)
}

fn paths_changed_since(project: &Project, commit: Option<Oid>, tree: Oid) -> Result<HashSet<RepoPath>> {
    let old_tree = project.repo.tree_of(commit)?;
    let changes = project.repo.diff(old_tree, tree)?;
    Ok(changes.into_iter().map(|change| change.path).collect())
}

/// The change to each target since its last review.
pub fn diff(project: &Project, targets: &[DueTarget]) -> Result<DiffReport> {
    let mut changes = Vec::new();
    for target in targets {
        // A blob that was reviewed in another clone may be missing here. Then the whole file shows.
        let before = match &target.last {
            Some(review) if project.repo.has(review.blob) => Some(Entry::file(review.blob)),
            _ => None,
        };
        changes.push(Change { path: target.path.clone(), before, after: Some(Entry::file(target.blob)) });
    }
    let targets = targets.iter().map(Reviewed::of).collect();
    Ok(DiffReport { diff: project.repo.patch(&changes)?, targets })
}
