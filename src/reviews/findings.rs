//! Listing findings, following them across renames, and ending them without a test.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use crate::ledger::Draft;
use crate::model::clause::Layer;
use crate::model::content::{Change, Entry};
use crate::model::finding::{Finding, FindingState};
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::record::{Body, FindingStep, LedgerRef, Outcome, Tag};
use crate::model::refusal::Kind;
use crate::model::report::FindingReport;
use crate::model::text;
use crate::project::Project;

/// Every finding, at the path that its file has now; oldest first.
pub fn findings(project: &Project) -> Result<Vec<Finding>> {
    let key =
        Digest::of(&(project.ledger.tree(LedgerRef::Reviews)?, project.ledger.tree(LedgerRef::Evidence)?));
    let mut findings = project.repo.listings().memo("findings", key, || tagged(project, Tag::Findings))?;
    let root = project.repo.root()?;
    let is_gone = |finding: &&mut Finding| {
        finding.state == FindingState::Open && root.join(finding.path.as_path()).symlink_metadata().is_err()
    };
    let mut added_since = HashMap::new();
    for finding in findings.iter_mut().filter(is_gone) {
        follow(project, finding, &mut added_since)?;
    }
    Ok(findings)
}

fn tagged(project: &Project, tag: Tag) -> Result<Vec<Finding>> {
    let ledger = &project.ledger;
    let subjects: BTreeSet<Oid> =
        [ledger.subjects(LedgerRef::Reviews, &[tag])?, ledger.subjects(LedgerRef::Evidence, &[tag])?]
            .concat()
            .concat()
            .into_iter()
            .collect();
    let mut findings = Vec::new();
    for subject in subjects {
        let reviews = ledger.note(LedgerRef::Reviews, subject)?.records();
        findings.extend(Finding::fold(
            &[ledger.note(LedgerRef::Evidence, subject)?.records(), reviews.clone()].concat(),
            &reviews,
        ));
    }
    findings.sort_by(|a, b| a.at.cmp(&b.at));
    Ok(findings)
}

/// Looks for the finding's file among those that were added since it was found.
fn follow(
    project: &Project,
    finding: &mut Finding,
    added_since: &mut HashMap<Option<Oid>, Vec<Change>>,
) -> Result<()> {
    let (repo, tree) = (&project.repo, project.worktree_snapshot()?.tree);
    let head = finding.head.filter(|head| repo.has(*head));
    let then = repo.tree_of(head)?;
    if let std::collections::hash_map::Entry::Vacant(slot) = added_since.entry(head) {
        slot.insert(repo.diff(then, tree)?.into_iter().filter(|change| change.before.is_none()).collect());
    }
    let known = Some(finding.subject).filter(|blob| repo.has(*blob)).or(repo.blob_at(then, &finding.path)?);
    let Some(blob) = known else { return Ok(()) };
    let deleted = Change { path: finding.path.clone(), before: Some(Entry::file(blob)), after: None };
    let joined = repo.join_renames(added_since[&head].iter().cloned().chain([deleted]).collect())?;
    if let Some(renamed) = joined.into_iter().find(|change| change.before.is_some() && change.after.is_some())
    {
        finding.path = renamed.path;
    }
    Ok(())
}

/// The open finding whose id starts so.
pub(super) fn open_finding(project: &Project, id: &str) -> Result<Finding> {
    let mut named = id.get(..6).map(|start| tagged(project, Tag::Id(start))).transpose()?.unwrap_or_default();
    named.retain(|finding| finding.hash.is_named_by(id));
    match named.as_mut_slice() {
        [finding] if finding.state == FindingState::Open => {
            if project.repo.blob_at(project.worktree_snapshot()?.tree, &finding.path)?.is_none() {
                follow(project, finding, &mut HashMap::new())?;
            }
            Ok(finding.clone())
        }
        [finding] => {
            let state = text::word(finding.state);
            Err(Kind::FindingClosed
                .because(format!("finding {id} is {state} already"))
                .suggest("list the open ones: git anchors findings")
                .into())
        }
        [] => {
            project.ledger.require_fetched()?;
            let open = findings(project)?
                .into_iter()
                .filter(|finding| finding.state == FindingState::Open)
                .map(|finding| finding.id);
            Err(Kind::UnknownFinding
                .because(format!("there is no finding `{id}`"))
                .choices(id, open)
                .suggest("list them: git anchors findings")
                .into())
        }
        several => Err(Kind::Ambiguous
            .because(format!("several findings start with `{id}`"))
            .choices("", several.iter().map(|it| &it.id))
            .into()),
    }
}

/// The next step of `finding`, about its file as that is in `tree`.
pub(super) fn step_at(project: &Project, finding: &Finding, step: FindingStep, tree: Oid) -> Result<Outcome> {
    Ok(Outcome {
        blob: project.repo.blob_at(tree, &finding.path)?,
        snapshot: Some(tree),
        ..finding.step(step)
    })
}

/// Records steps, and returns the finding with them.
pub(super) fn advance(project: &Project, finding: &Finding, steps: Vec<Outcome>) -> Result<Finding> {
    let drafts =
        steps.into_iter().map(|step| Draft::on(LedgerRef::Reviews, finding.subject, Body::Outcome(step)));
    project.ledger.append(&project.by(), drafts.collect(), &[])?;
    let now = tagged(project, Tag::Id(&finding.id[..6]))?.into_iter().find(|it| it.hash == finding.hash);
    Ok(Finding { path: finding.path.clone(), ..now.unwrap_or_else(|| finding.clone()) })
}

pub fn dismiss(project: &Project, id: &str, reason: &str) -> Result<FindingReport> {
    let reason = text::required(reason, "--reason")?;
    let finding = open_finding(project, id)?;
    let step = Outcome {
        reason: Some(reason.clone()),
        ..step_at(project, &finding, FindingStep::Dismissed, project.worktree_snapshot()?.tree)?
    };
    Ok(FindingReport {
        finding: advance(project, &finding, vec![step])?,
        summary: reason,
        output: String::new(),
        next: None,
    })
}

/// Ends a judge's open findings on the targets of a gate that it has passed since, or that was overruled.
pub fn end_judged(
    project: &Project,
    tree: Oid,
    step: FindingStep,
    ended: &[(&str, &[RepoPath])],
) -> Result<()> {
    let open = if ended.is_empty() { Vec::new() } else { findings(project)? };
    let mut drafts = Vec::new();
    for finding in open
        .iter()
        .filter(|finding| finding.state == FindingState::Open && finding.layer == Some(Layer::Judgment))
    {
        if ended.iter().any(|(gate, paths)| *gate == finding.gate && paths.contains(&finding.path)) {
            drafts.push(Draft::on(
                LedgerRef::Reviews,
                finding.subject,
                Body::Outcome(step_at(project, finding, step, tree)?),
            ));
        }
    }
    project.ledger.append(&project.by(), drafts, &[]).map(drop)
}
