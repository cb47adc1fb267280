//! Recording reviews.

use std::collections::BTreeSet;

use anyhow::Result;

use super::asking;
use crate::ledger::{Draft, LocalObject};
use crate::model::content::{Entry, Mode};
use crate::model::finding::{self, Finding};
use crate::model::path::RepoPath;
use crate::model::policy::Gate;
use crate::model::record::{Body, FindingText, LedgerRef, Review};
use crate::model::refusal::Kind;
use crate::model::report::{Reviewed, ReviewedReport};
use crate::project::Project;

/// The targets that `paths` name, as they are now. With no `gate`, only one may cover each.
pub fn targets(project: &Project, paths: &[RepoPath], gate: Option<&str>) -> Result<Vec<Reviewed>> {
    let (policy, tree) = (project.policies.require_on_disk()?, project.worktree_snapshot()?.tree);
    let gates = asking(&policy, gate)?;
    let mut targets = Vec::new();
    for path in paths.iter().collect::<BTreeSet<_>>() {
        let entry = project.repo.entry(tree, path)?;
        let covering: Vec<&&Gate> = gates.iter().filter(|gate| gate.covers(path)).collect();
        match (entry.and_then(Entry::blob), covering.as_slice()) {
            (Some(blob), [gate]) => {
                targets.push(Reviewed { path: path.clone(), gate: gate.name.clone(), blob });
            }
            (Some(_), [_, _, ..]) => {
                let refusal = Kind::UnknownGate
                    .because(format!("several gates ask about {path}; name one with --gate"));
                return Err(refusal.choices("", covering.iter().map(|gate| &gate.name)).into());
            }
            _ => {
                let why = match entry.map(|entry| entry.mode) {
                    None => "it does not exist, or git ignores it",
                    Some(Mode::Tree | Mode::Submodule) => "a review names files, not folders",
                    Some(_) if gate.is_some() => "that gate does not cover it",
                    Some(_) => "no gate with a `review` covers it",
                };
                let files = project
                    .repo
                    .files(tree)?
                    .into_iter()
                    .filter(|(path, _)| gates.iter().any(|gate| gate.covers(path)));
                let refusal = Kind::NotATarget.because(format!("{path} is no target: {why}"));
                return Err(refusal
                    .choices(&path.to_string(), files.map(|(path, _)| path.to_string()))
                    .suggest("see: git anchors review --pending")
                    .into());
            }
        }
    }
    Ok(targets)
}

/// Like [`targets`], but lets folders through, and files that several gates ask about.
pub fn require_targets(project: &Project, paths: &[RepoPath], gate: Option<&str>) -> Result<()> {
    let (policy, tree) = (project.policies.require_on_disk()?, project.worktree_snapshot()?.tree);
    let gates = asking(&policy, gate)?;
    for path in paths {
        let is_known = |entry: Entry| entry.mode == Mode::Tree || gates.iter().any(|gate| gate.covers(path));
        if !project.repo.entry(tree, path)?.is_some_and(is_known) {
            targets(project, std::slice::from_ref(path), gate)?;
        }
    }
    Ok(())
}

/// Records one review of each target, in one write.
pub fn record(project: &Project, reviewed: Vec<Reviewed>, findings: Option<&str>) -> Result<ReviewedReport> {
    let (policy, head) = (project.policies.require_on_disk()?, project.repo.head()?);
    let findings = findings.map(finding::parse).transpose()?.unwrap_or_default();
    // Among several targets, a finding belongs to the one that it names first, or else to the first.
    let owner = |found: &FindingText| {
        let text = format!("{} {}", found.title, found.detail);
        let named = reviewed
            .iter()
            .enumerate()
            .filter_map(|(at, target)| Some((text.find(&target.path.to_string())?, at)));
        named.min().map_or(0, |(_, at)| at)
    };
    let owners: Vec<usize> = findings.iter().map(owner).collect();
    let mut drafts = Vec::new();
    for (at, Reviewed { path, gate, blob }) in reviewed.iter().enumerate() {
        let question = asking(&policy, Some(gate))?.first().and_then(|gate| gate.question());
        let findings = findings
            .iter()
            .zip(&owners)
            .filter(|(_, owner)| **owner == at)
            .map(|(found, _)| found.clone())
            .collect();
        let review = question.map(|question| Review {
            gate: gate.clone(),
            question,
            path: path.clone(),
            head,
            findings,
        });
        drafts.extend(review.map(|review| Draft::on(LedgerRef::Reviews, *blob, Body::Review(review))));
    }
    let kept: Vec<LocalObject> = reviewed.iter().map(|target| LocalObject::Reviewed(target.blob)).collect();
    let records = project.ledger.append(&project.by(), drafts, &kept)?;
    Ok(ReviewedReport { reviewed, findings: Finding::fold(&records, &[]) })
}
