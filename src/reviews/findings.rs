//! Listing findings, following them across renames, and ending them without a test.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::{ID_TAG_LENGTH, id_tag};
use crate::ledger::Draft;
use crate::model::clause::Layer;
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
    let reviews_tree = project.ledger.tree(LedgerRef::Reviews)?;
    let evidence_tree = project.ledger.tree(LedgerRef::Evidence)?;
    let key = Digest::of(&(reviews_tree, evidence_tree));
    let mut findings =
        project.repo.listings().memo("finding-list", key, || load_findings(project, &[Tag::Findings]))?;

    let root = project.repo.root()?;
    let is_file_gone = |finding: &Finding| root.join(finding.path.as_path()).symlink_metadata().is_err();
    let open = findings.iter_mut().filter(|finding| finding.state == FindingState::Open);
    follow_renames(project, open.filter(|finding| is_file_gone(finding)))?;
    Ok(findings)
}

/// All findings on the subjects that have a record with one of `tags`; oldest first.
fn load_findings(project: &Project, tags: &[Tag]) -> Result<Vec<Finding>> {
    let ledger = &project.ledger;
    let mut subjects = BTreeSet::new();
    for ledger_ref in [LedgerRef::Reviews, LedgerRef::Evidence] {
        subjects.extend(ledger.subjects(ledger_ref, tags)?.concat());
    }

    let mut findings = Vec::new();
    for subject in subjects {
        findings.extend(findings_on(project, subject)?);
    }
    findings.sort_by(|a, b| a.at.cmp(&b.at));
    Ok(findings)
}

/// The findings on one reviewed blob, or judged change.
pub fn findings_on(project: &Project, subject: Oid) -> Result<Vec<Finding>> {
    // A judge's findings are in the evidence, but what became of them is among the reviews.
    let reviews = project.ledger.note(LedgerRef::Reviews, subject)?.records();
    let mut records = project.ledger.note(LedgerRef::Evidence, subject)?.records();
    records.extend_from_slice(&reviews);
    Ok(Finding::fold(&records, &reviews))
}

/// The findings that have one of `ids`; oldest first.
pub fn findings_with_ids(project: &Project, ids: &BTreeSet<Digest>) -> Result<Vec<Finding>> {
    let starts: Vec<String> = ids.iter().map(|id| id.short()[..ID_TAG_LENGTH].to_owned()).collect();
    let mut findings =
        load_findings(project, &starts.iter().map(|start| Tag::Id(start)).collect::<Vec<_>>())?;
    findings.retain(|finding| ids.contains(&finding.hash));
    Ok(findings)
}

/// Looks for each finding's file among those that were added since it was found, and updates its path.
fn follow_renames<'f>(project: &Project, findings: impl IntoIterator<Item = &'f mut Finding>) -> Result<()> {
    let mut by_head: HashMap<Option<Oid>, Vec<&mut Finding>> = HashMap::new();
    for finding in findings {
        let head = finding.head.filter(|head| project.repo.has(*head));
        by_head.entry(head).or_default().push(finding);
    }
    for (head, findings) in by_head {
        follow_renames_since(project, project.repo.tree_of(head)?, findings)?;
    }
    Ok(())
}

fn follow_renames_since(project: &Project, old_tree: Oid, findings: Vec<&mut Finding>) -> Result<()> {
    let repo = &project.repo;
    let mut added = Vec::new();
    for change in repo.diff(old_tree, project.worktree_snapshot()?.tree)? {
        if change.before.is_none()
            && let Some(blob) = change.blob_after()
        {
            added.push((change.path, blob));
        }
    }

    let mut gone = Vec::new();
    let mut followed = Vec::new();
    for finding in findings {
        // The reviewed content may be missing from this clone. What was committed then is the next best.
        let old_blob = if repo.has(finding.subject) {
            Some(finding.subject)
        } else {
            repo.blob_at(old_tree, &finding.path)?
        };
        if let Some(old_blob) = old_blob {
            gone.push((finding.path.clone(), old_blob));
            followed.push(finding);
        }
    }

    for (finding, new_path) in followed.into_iter().zip(repo.find_new_paths(&gone, &added)?) {
        if let Some(new_path) = new_path {
            finding.path = new_path;
        }
    }
    Ok(())
}

/// The open finding whose id starts with `id`.
pub(super) fn open_finding(project: &Project, id: &str) -> Result<Finding> {
    let finding = finding(project, id)?;
    if finding.state != FindingState::Open {
        let state = text::variant_name(finding.state);
        return Err(Kind::FindingClosed
            .because(format!("finding {id} is {state} already"))
            .suggest("list the open ones: git anchors findings")
            .into());
    }
    Ok(finding)
}

/// The finding whose id starts with `id`, at the path that its file has now.
pub fn finding(project: &Project, id: &str) -> Result<Finding> {
    let mut finding = find_by_id(project, id)?;
    let tree = project.worktree_snapshot()?.tree;
    if project.repo.blob_at(tree, &finding.path)?.is_none() {
        follow_renames(project, [&mut finding])?;
    }
    Ok(finding)
}

fn find_by_id(project: &Project, id: &str) -> Result<Finding> {
    let mut candidates = match id_tag(id) {
        Some(tag) => load_findings(project, &[tag])?,
        None => Vec::new(),
    };
    candidates.retain(|finding| finding.hash.is_named_by(id));

    if candidates.len() > 1 {
        return Err(Kind::Ambiguous
            .because(format!("several findings start with `{id}`"))
            .choices("", candidates.iter().map(|finding| &finding.id))
            .into());
    }
    if let Some(finding) = candidates.pop() {
        return Ok(finding);
    }

    project.ledger.require_fetched()?;
    let open_ids = findings(project)?
        .into_iter()
        .filter(|finding| finding.state == FindingState::Open)
        .map(|finding| finding.id);
    Err(Kind::UnknownFinding
        .because(format!("there is no finding `{id}`"))
        .choices(id, open_ids)
        .suggest("list them: git anchors findings")
        .into())
}

/// The next step of `finding`, tied to the content that its file has in `tree`.
pub(super) fn step_at(project: &Project, finding: &Finding, step: FindingStep, tree: Oid) -> Result<Outcome> {
    let blob = project.repo.blob_at(tree, &finding.path)?;
    Ok(Outcome { blob, snapshot: Some(tree), ..finding.step(step) })
}

/// Records `steps`, and returns the finding as it stands after them.
pub(super) fn advance(project: &Project, finding: &Finding, steps: Vec<Outcome>) -> Result<Finding> {
    let drafts = steps.into_iter().map(|step| outcome_draft(finding, step)).collect();
    project.ledger.append(&project.author(), drafts)?;

    let reloaded = load_findings(project, &[Tag::Id(&finding.id[..ID_TAG_LENGTH])])?
        .into_iter()
        .find(|other| other.hash == finding.hash)
        .unwrap_or_else(|| finding.clone());
    // The ledger does not know of a rename that was followed.
    Ok(Finding { path: finding.path.clone(), ..reloaded })
}

fn outcome_draft(finding: &Finding, outcome: Outcome) -> Draft {
    Draft::on(LedgerRef::Reviews, finding.subject, Body::Outcome(outcome))
}

pub fn dismiss(project: &Project, id: &str, reason: &str) -> Result<FindingReport> {
    let reason = text::required(reason, "--reason")?;
    let finding = open_finding(project, id)?;
    let tree = project.worktree_snapshot()?.tree;

    let mut step = step_at(project, &finding, FindingStep::Dismissed, tree)?;
    step.reason = Some(reason.clone());
    let finding = advance(project, &finding, vec![step])?;
    Ok(FindingReport { finding, summary: reason, output: String::new(), next: None })
}

/// Ends a judge's open findings with `step`, once their gate has passed or was overruled.
/// `ended` holds the name of each such gate, with the targets that this goes for.
pub fn close_judge_findings(
    project: &Project,
    tree: Oid,
    step: FindingStep,
    ended: &[(&str, &[RepoPath])],
) -> Result<()> {
    if ended.is_empty() {
        return Ok(());
    }

    let mut drafts = Vec::new();
    for finding in &findings(project)? {
        if finding.state != FindingState::Open || finding.layer != Some(Layer::Judgment) {
            continue;
        }
        if ended.iter().any(|(gate, paths)| *gate == finding.gate && paths.contains(&finding.path)) {
            let outcome = step_at(project, finding, step, tree)?;
            drafts.push(outcome_draft(finding, outcome));
        }
    }

    project.ledger.append(&project.author(), drafts)?;
    Ok(())
}
