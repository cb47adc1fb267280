//! Recording reviews.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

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
    let names = names_of(targets);
    for finding in &mut findings {
        let text = format!("{} {}", finding.title, finding.detail);
        let (path, rest) = match (first_mention(&text, &names), targets) {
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
        finding.line = line_number(rest);
    }
    Ok(findings)
}

/// The number in the `:LINE` with which `text` starts.
fn line_number(text: &str) -> Option<usize> {
    let digits = text.strip_prefix(':')?.split(|c: char| !c.is_ascii_digit()).next()?;
    digits.parse().ok().filter(|line| *line > 0)
}

/// What a finding may call each target: its path, and its file's name alone if no other target has that.
fn names_of(targets: &[Reviewed]) -> Vec<(String, &RepoPath)> {
    let mut count_by_name: HashMap<&[u8], usize> = HashMap::new();
    for target in targets {
        *count_by_name.entry(target.path.name()).or_default() += 1;
    }

    let mut names = Vec::new();
    for Reviewed { path, .. } in targets {
        names.push((path.to_string(), path));
        if count_by_name[path.name()] == 1 {
            names.push((RepoPath::new(path.name()).to_string(), path));
        }
    }
    names
}

/// The target that `text` names first, and what follows there.
fn first_mention<'t, 'r>(text: &'t str, names: &[(String, &'r RepoPath)]) -> Option<(&'r RepoPath, &'t str)> {
    let mut mentions = Vec::new();
    for (name, path) in names {
        if let Some(offset) = find_path(text, name, &path.to_string()) {
            mentions.push((offset, *path, &text[offset + name.len()..]));
        }
    }
    mentions.into_iter().min().map(|(_, path, rest)| (path, rest))
}

/// Where `text` first has `name` for the file at `path`.
///
/// A longer name does not count, such as `a.tsx` for `a.ts`, nor one in another folder.
fn find_path(text: &str, name: &str, path: &str) -> Option<usize> {
    let is_name_char = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    for (offset, _) in text.match_indices(name) {
        let before = &text[..offset];
        let after = &text[offset + name.len()..];
        // A dot joins two parts of a name, but it may also end a sentence.
        let starts_earlier = before.strip_suffix('.').unwrap_or(before).ends_with(is_name_char);
        let continues = after.strip_prefix('.').unwrap_or(after).starts_with(is_name_char);
        let word_start = before.trim_end_matches(|c| is_name_char(c) || c == '.' || c == '/').len();
        let word = &text[word_start..offset + name.len()];
        if !starts_earlier && !continues && (!before.ends_with('/') || can_mean(word, path)) {
            return Some(offset);
        }
    }
    None
}

/// Whether `written` is the end of `path`, or an absolute path that ends in it.
fn can_mean(written: &str, path: &str) -> bool {
    let written = Path::new(written.trim_start_matches("./").trim_start_matches("../"));
    Path::new(path).ends_with(written) || (written.is_absolute() && written.ends_with(path))
}
