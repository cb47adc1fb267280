//! Recording reviews.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{review_gates, seen};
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

/// Records one review of each target, in one write. Each finding names its target's path.
pub fn record(
    project: &Project,
    reviewed: Vec<Reviewed>,
    findings: &[FindingText],
) -> Result<ReviewedReport> {
    let policy = project.policies.require_on_disk()?;
    let head = project.repo.head()?;

    let mut drafts = Vec::new();
    for target in &reviewed {
        let gates = review_gates(&policy, Some(&target.gate))?;
        let Some(question) = gates.first().and_then(|gate| gate.question()) else { continue };
        let own = findings.iter().filter(|finding| finding.path.as_ref() == Some(&target.path));
        let review = Review {
            gate: target.gate.clone(),
            question,
            path: target.path.clone(),
            head,
            findings: own.map(|finding| FindingText { path: None, ..finding.clone() }).collect(),
        };
        drafts.push(Draft::on(LedgerRef::Reviews, target.blob, Body::Review(review)));
    }

    let records = project.ledger.append(&project.author(), drafts)?;
    for target in &reviewed {
        seen::forget(project, target);
    }
    Ok(ReviewedReport { reviewed, findings: Finding::fold(&records, &[]) })
}

/// The findings in a reviewer's text, each with the target that it mentions first, and the line in `path:line`.
pub fn place_findings(text: Option<&str>, targets: &[Reviewed]) -> Result<Vec<FindingText>> {
    let Some(text) = text else { return Ok(Vec::new()) };
    let mut findings = finding::parse(text)?;
    for finding in &mut findings {
        let text = format!("{} {}", finding.title, finding.detail);
        let (path, rest) = match (first_mention(&text, targets), targets) {
            (Some(mention), _) => mention,
            (None, [only]) => (&only.path, ""),
            (None, _) => {
                return Err(Kind::Ambiguous
                    .because(format!(
                        "which file is the finding \"{}\" about? Nothing was recorded",
                        finding.title
                    ))
                    .suggest("name it in the finding, as PATH or PATH:LINE")
                    .choices("", targets.iter().map(|target| target.path.to_string()))
                    .into());
            }
        };
        finding.path = Some(path.clone());
        let digits = rest.strip_prefix(':').and_then(|rest| rest.split(|c: char| !c.is_ascii_digit()).next());
        finding.line = digits.and_then(|digits| digits.parse().ok()).filter(|line| *line > 0);
    }
    Ok(findings)
}

/// The target that `text` names first, and what follows there. A file's name alone will do if no other has it.
fn first_mention<'t, 'r>(text: &'t str, targets: &'r [Reviewed]) -> Option<(&'r RepoPath, &'t str)> {
    let mut mentions = Vec::new();
    for Reviewed { path, .. } in targets {
        let mut names = vec![path.to_string()];
        if targets.iter().filter(|other| other.path.name() == path.name()).count() == 1 {
            names.push(RepoPath::new(path.name()).to_string());
        }
        for name in names {
            mentions
                .extend(find_path(text, &name).map(|offset| (offset, path, &text[offset + name.len()..])));
        }
    }
    mentions.into_iter().min().map(|(_, path, rest)| (path, rest))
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
