//! Recording reviews.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::review_gates;
use crate::ledger::Draft;
use crate::model::content::{Entry, Mode};
use crate::model::finding::{self, Finding};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::policy::Gate;
use crate::model::record::{Body, FindingText, LedgerRef, Review};
use crate::model::refusal::Kind;
use crate::model::report::{Reviewed, ReviewedReport};
use crate::project::Project;

/// The targets that `paths` name, as they are now. Without a `gate_name`, only one gate may cover each.
pub fn targets(project: &Project, paths: &[RepoPath], gate_name: Option<&str>) -> Result<Vec<Reviewed>> {
    let policy = project.policies.require_on_disk()?;
    let tree = project.worktree_snapshot()?.tree;
    let gates = review_gates(&policy, gate_name)?;
    let unique_paths: BTreeSet<&RepoPath> = paths.iter().collect();

    let mut targets = Vec::new();
    for path in unique_paths {
        let entry = project.repo.entry(tree, path)?;
        let covering: Vec<&Gate> = gates.iter().copied().filter(|gate| gate.covers(path)).collect();
        match (entry.and_then(Entry::blob), covering.as_slice()) {
            (Some(blob), [gate]) => {
                targets.push(Reviewed { path: path.clone(), gate: gate.name.clone(), blob });
            }
            (None, _) | (_, []) => {
                return Err(Kind::NotATarget
                    .because(format!("{path} is no target: {}", why_not_a_target(entry, gate_name)))
                    .choices(&path.to_string(), covered_paths(project, tree, &gates)?)
                    .suggest("see: git anchors review --pending")
                    .into());
            }
            (Some(_), several) => {
                return Err(Kind::UnknownGate
                    .because(format!("several gates ask about {path}; name one with --gate"))
                    .choices("", several.iter().map(|gate| &gate.name))
                    .into());
            }
        }
    }
    Ok(targets)
}

fn why_not_a_target(entry: Option<Entry>, gate_name: Option<&str>) -> &'static str {
    match entry.map(|entry| entry.mode) {
        None => "it does not exist, or git ignores it",
        Some(Mode::Tree | Mode::Submodule) => "a review names files, not folders",
        Some(_) if gate_name.is_some() => "that gate does not cover it",
        Some(_) => "no gate with a `review` covers it",
    }
}

fn covered_paths(project: &Project, tree: Oid, gates: &[&Gate]) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    for (path, _) in project.repo.files(tree)? {
        if gates.iter().any(|gate| gate.covers(&path)) {
            paths.push(path.to_string());
        }
    }
    Ok(paths)
}

/// Like [`targets`], but lets folders through, and files that several gates ask about.
pub fn require_targets(project: &Project, paths: &[RepoPath], gate_name: Option<&str>) -> Result<()> {
    let policy = project.policies.require_on_disk()?;
    let tree = project.worktree_snapshot()?.tree;
    let gates = review_gates(&policy, gate_name)?;

    for path in paths {
        if let Some(entry) = project.repo.entry(tree, path)?
            && (entry.mode == Mode::Tree || gates.iter().any(|gate| gate.covers(path)))
        {
            continue;
        }
        // This fails, and says why the path is no target.
        targets(project, std::slice::from_ref(path), gate_name)?;
    }
    Ok(())
}

/// Records one review of each target, in one write.
pub fn record(project: &Project, reviewed: Vec<Reviewed>, findings: Option<&str>) -> Result<ReviewedReport> {
    let policy = project.policies.require_on_disk()?;
    let head = project.repo.head()?;

    let mut findings_by_target: HashMap<usize, Vec<FindingText>> = HashMap::new();
    if let Some(text) = findings {
        for finding in finding::parse(text)? {
            findings_by_target.entry(owner_index(&finding, &reviewed)).or_default().push(finding);
        }
    }

    let mut drafts = Vec::new();
    for (index, target) in reviewed.iter().enumerate() {
        let gates = review_gates(&policy, Some(&target.gate))?;
        let Some(question) = gates.first().and_then(|gate| gate.question()) else { continue };
        let review = Review {
            gate: target.gate.clone(),
            question,
            path: target.path.clone(),
            head,
            findings: findings_by_target.remove(&index).unwrap_or_default(),
        };
        drafts.push(Draft::on(LedgerRef::Reviews, target.blob, Body::Review(review)));
    }

    let records = project.ledger.append(&project.author(), drafts)?;
    Ok(ReviewedReport { reviewed, findings: Finding::fold(&records, &[]) })
}

/// A finding belongs to the target whose path it mentions first, or else to the first target.
fn owner_index(finding: &FindingText, targets: &[Reviewed]) -> usize {
    let text = format!("{} {}", finding.title, finding.detail);
    let mentions = targets.iter().enumerate().filter_map(|(index, target)| {
        let offset = find_path(&text, &target.path.to_string())?;
        Some((offset, index))
    });
    mentions.min().map_or(0, |(_, index)| index)
}

/// Where `text` first names `path` itself, rather than a longer name such as `a.tsx` for `a.ts`.
fn find_path(text: &str, path: &str) -> Option<usize> {
    let is_name_char = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    for (offset, _) in text.match_indices(path) {
        let before = &text[..offset];
        let after = &text[offset + path.len()..];
        // A dot joins two parts of a name, but it may also end a sentence.
        let starts_earlier = before.strip_suffix('.').unwrap_or(before).ends_with(is_name_char);
        let continues = after.strip_prefix('.').unwrap_or(after).starts_with(is_name_char);
        if !starts_earlier && !continues {
            return Some(offset);
        }
    }
    None
}
