//! What is to review.

use std::collections::HashSet;
use std::rc::Rc;

use anyhow::Result;

use super::asking;
use super::measure::{Measure, measure};
use crate::git::ListingCache;
use crate::model::content::{Change, Entry};
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::policy::Gate;
use crate::model::record::{LedgerRef, Tag};
use crate::model::report::{DiffReport, DueTarget, PendingReport};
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
    Ok(project.ledger.subjects(LedgerRef::Reviews, &tags)?.iter().map(|found| !found.is_empty()).collect())
}

fn due_among(project: &Project, gate: &Gate, files: Vec<(RepoPath, Oid)>) -> Result<Vec<(RepoPath, Oid)>> {
    let Some(question) = gate.question() else { return Ok(Vec::new()) };
    let reviewed = are_reviewed(project, question, &files)?;
    Ok(files.into_iter().zip(reviewed).filter(|(_, reviewed)| !reviewed).map(|(file, _)| file).collect())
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
    let key = Digest::of(&(gate.digest, gate.question(), project.ledger.tree(LedgerRef::Reviews)?));
    project.repo.derive(Some(ListingCache { name, key }), tree, |files| {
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
    let (policy, tree) = (project.policies.require_on_disk()?, project.worktree_snapshot()?.tree);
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
        let mut due = remembered(project, "sizes", gate, tree, |files| {
            measure(project, gate, due_among(project, gate, files)?)
        })?;
        due.retain(|(path, _)| is_asked(path));
        due.sort_by_key(|(_, (_, measure))| measure.changed_lines);
        let (name, ask): (Rc<str>, Rc<str>) =
            (gate.name.as_str().into(), gate.ask.as_deref().unwrap_or_default().into());
        let target = |(path, (blob, Measure { changed_lines, last }))| DueTarget {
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
