//! What is to review, and how much of it changed since its last review.

use std::collections::HashSet;

use anyhow::Result;

use super::asking;
use crate::git::{LineDiff, Memory};
use crate::model::content::{Change, Entry};
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::policy::Gate;
use crate::model::record::{Body, Book, Tag};
use crate::model::report::{DiffReport, DueTarget, LastReview, PendingReport};
use crate::project::Project;

/// Each target of `gate` in `tree`, with its blob and whether its question was reviewed on that blob.
pub(super) fn standing(project: &Project, gate: &Gate, tree: Oid) -> Result<Vec<(RepoPath, (Oid, bool))>> {
    let Some(question) = gate.question() else { return Ok(Vec::new()) };
    remembered(project, "due", gate, tree, |files| {
        let reviewed = are_reviewed(project, question, &files)?;
        Ok(files.into_iter().zip(reviewed).map(|((path, blob), reviewed)| (path, (blob, reviewed))).collect())
    })
}

fn are_reviewed(project: &Project, question: Digest, files: &[(RepoPath, Oid)]) -> Result<Vec<bool>> {
    let tags: Vec<Tag> = files.iter().map(|(_, blob)| Tag::Reviewed { blob: *blob, question }).collect();
    Ok(project.ledger.subjects(Book::Reviews, &tags)?.iter().map(|found| !found.is_empty()).collect())
}

/// What `work` gives for the gate's targets, worked out anew only for what changed, or after a review.
fn remembered<T: serde::Serialize + serde::de::DeserializeOwned>(
    project: &Project,
    what: &str,
    gate: &Gate,
    tree: Oid,
    work: impl FnOnce(Vec<(RepoPath, Oid)>) -> Result<Vec<(RepoPath, T)>>,
) -> Result<Vec<(RepoPath, T)>> {
    let name = format!("{what}-{}", Digest::of(&gate.name).short());
    let key = Digest::of(&(gate.digest, gate.question(), project.ledger.tree(Book::Reviews)?));
    project.repo.derive(Some(Memory { name, key }), tree, |files| {
        work(files.into_iter().filter(|(path, _)| gate.covers(path)).collect())
    })
}

/// How many targets are to review in `tree`, under that tree's own policy.
/// Reviews never block, so trouble in counting them is only mentioned.
pub fn count(project: &Project, tree: Oid) -> usize {
    try_count(project, tree)
        .inspect_err(|error| project.console.notice(&format!("reviews were not counted: {error:#}")))
        .unwrap_or(0)
}

fn try_count(project: &Project, tree: Oid) -> Result<usize> {
    let policy = project.policies.in_tree(tree)?.unwrap_or_default();
    let mut due = 0;
    for gate in asking(&policy, None)? {
        due += standing(project, gate, tree)?.iter().filter(|(_, (_, reviewed))| !reviewed).count();
    }
    if due > 0 && project.ledger.is_unfetched()? {
        project.console.notice(
            "this clone has never fetched the ledger, so others' reviews do not count yet: git anchors sync \
             --fetch",
        );
    }
    Ok(due)
}

/// What is due within `paths`, by question, and the smallest change first.
pub fn pending(
    project: &Project,
    gate: Option<&str>,
    paths: &[RepoPath],
    since: Option<Oid>,
) -> Result<PendingReport> {
    let (policy, tree) = (project.policies.require_on_disk()?, project.workspace.worktree()?.tree);
    let gates = asking(&policy, gate)?;
    project.ledger.require_fetched()?;
    paths.iter().try_for_each(|path| project.require_file(path).map(drop))?;
    let changes =
        since.map(|since| project.repo.diff(project.repo.tree_of(Some(since))?, tree)).transpose()?;
    let recent: Option<HashSet<RepoPath>> =
        changes.map(|changes| changes.into_iter().map(|change| change.path).collect());
    let is_asked =
        |path: &RepoPath| path.is_selected_by(paths) && recent.as_ref().is_none_or(|it| it.contains(path));
    let mut targets = Vec::new();
    for gate in gates {
        let mut due = remembered(project, "sizes", gate, tree, |files| measure(project, gate, files))?;
        due.retain(|(path, _)| is_asked(path));
        due.sort_by_key(|(_, (_, lines, _))| *lines);
        let (name, ask): (std::rc::Rc<str>, std::rc::Rc<str>) =
            (gate.name.as_str().into(), gate.ask.as_deref().unwrap_or_default().into());
        let target = |(path, (blob, changed_lines, last))| DueTarget {
            path,
            gate: name.clone(),
            ask: ask.clone(),
            blob,
            changed_lines,
            last,
        };
        targets.extend(due.into_iter().map(target));
    }
    Ok(PendingReport { targets, folder: project.locate(".".as_ref())?, show_all: false })
}

type Measured = (Oid, u64, Option<LastReview>);

/// Those of `files` that are due, each with the size of its change and its last review.
fn measure(project: &Project, gate: &Gate, files: Vec<(RepoPath, Oid)>) -> Result<Vec<(RepoPath, Measured)>> {
    let Some(question) = gate.question() else { return Ok(Vec::new()) };
    let reviewed = are_reviewed(project, question, &files)?;
    let due: Vec<(RepoPath, Oid)> =
        files.into_iter().zip(reviewed).filter(|(_, reviewed)| !reviewed).map(|(file, _)| file).collect();
    // A review of one file changes nothing about the others, so their measures outlive it.
    let (store, name) = (project.repo.listings(), format!("measures-{}", Digest::of(&gate.name).short()));
    let mut known: std::collections::HashMap<i64, (u64, Option<LastReview>)> =
        if due.len() > 64 { store.load(&name) } else { None }.unwrap_or_default();
    let tags: Vec<Tag> = due.iter().map(|(path, _)| Tag::ReviewedUnder { path, question }).collect();
    let earlier: Vec<Option<Oid>> =
        project.ledger.subjects(Book::Reviews, &tags)?.iter().map(|blobs| blobs.last().copied()).collect();
    let keys: Vec<i64> = due
        .iter()
        .zip(&earlier)
        .map(|((_, blob), earlier)| Digest::of(&(question, blob, earlier)).number())
        .collect();
    let unknown: Vec<usize> = (0..due.len()).filter(|at| !known.contains_key(&keys[*at])).collect();
    let lasts =
        unknown.iter().map(|at| last_review(project, question, earlier[*at])).collect::<Result<Vec<_>>>()?;
    let before = lasts.iter().map(|last| {
        project.repo.blob_or_empty(last.as_ref().map(|last| last.blob).filter(|blob| project.repo.has(*blob)))
    });
    let before = before.collect::<Result<Vec<_>>>()?;
    let blobs: Vec<Oid> = unknown.iter().map(|at| due[*at].1).collect();
    let sizes = project.repo.map_blobs(&blobs, |at, content| LineDiff::size(&before[at], content))?;
    known.extend(unknown.iter().map(|at| keys[*at]).zip(sizes.into_iter().zip(lasts)));
    if unknown.len() > 64 {
        store.cache(&name, &keys.iter().map(|key| (key, &known[key])).collect::<Vec<_>>());
    }
    Ok(due
        .into_iter()
        .zip(keys)
        .map(|((path, blob), key)| (path, (blob, known[&key].0, known[&key].1.clone())))
        .collect())
}

/// The latest review of `question` on `blob`.
fn last_review(project: &Project, question: Digest, blob: Option<Oid>) -> Result<Option<LastReview>> {
    let Some(blob) = blob else { return Ok(None) };
    let records = project.ledger.note(Book::Reviews, blob)?.records().into_iter();
    let reviews =
        records.filter(|record| matches!(&record.body, Body::Review(review) if review.question == question));
    Ok(reviews.max_by(|a, b| a.at.cmp(&b.at)).map(|record| LastReview {
        by: record.fact.by,
        at: record.fact.at,
        blob,
    }))
}

/// The change to each target since its last review.
pub fn diff(project: &Project, targets: &[DueTarget]) -> Result<DiffReport> {
    let change = |target: &DueTarget| {
        let before = target.last.as_ref().map(|last| last.blob).filter(|blob| project.repo.has(*blob));
        Change {
            path: target.path.clone(),
            before: before.map(Entry::file),
            after: Some(Entry::file(target.blob)),
        }
    };
    Ok(DiffReport { diff: project.repo.patch(&targets.iter().map(change).collect::<Vec<_>>())? })
}
