//! Findings: read from a reviewer's text, and folded to a state.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::actor::Actor;
use super::clause::Layer;
use super::id::{Digest, Oid};
use super::path::RepoPath;
use super::record::{Body, FindingStep, FindingText, Outcome, Record};
use super::refusal::Refusal;
use super::text;

/// Each `### N. title` heading starts a finding. Text without such headings is one finding.
pub fn parse(report: &str) -> Result<Vec<FindingText>, Refusal> {
    let report = text::required(report, "--findings")?;
    let mut sections: Vec<Section> = Vec::new();
    let mut preamble = Vec::new();
    let mut in_code_block = false;
    for line in report.lines() {
        if line.trim_start().starts_with("```") {
            in_code_block = !in_code_block;
        }
        if !in_code_block && let Some(title) = heading_title(line) {
            // An introduction goes with the first finding, so that nothing the reviewer wrote is lost.
            sections.push(Section { title, lines: std::mem::take(&mut preamble) });
        } else if let Some(section) = sections.last_mut() {
            section.lines.push(line);
        } else {
            preamble.push(line);
        }
    }

    if sections.is_empty() {
        // The report is not blank, so it has a first line.
        let title = preamble.remove(0);
        sections.push(Section { title, lines: preamble });
    }
    Ok(sections.iter().map(Section::to_finding).collect())
}

/// A heading of a reviewer's text, and the lines below it.
struct Section<'a> {
    title: &'a str,
    lines: Vec<&'a str>,
}

impl Section<'_> {
    fn to_finding(&self) -> FindingText {
        FindingText {
            title: self.title.trim().to_owned(),
            detail: self.lines.join("\n").trim().to_owned(),
            path: None,
            line: None,
        }
    }
}

/// The title in `### N. title`, or the whole line if the heading has only a number.
fn heading_title(line: &str) -> Option<&str> {
    let heading = line.trim_start().strip_prefix("###")?.trim_start();
    let (number, title) = heading.split_once(['.', ')'])?;
    if number.is_empty() || !number.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    if title.trim().is_empty() { Some(line) } else { Some(title) }
}

/// Where a finding stands. If its steps lead to several states, the last one listed here wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FindingState {
    Open,
    Dismissed,
    Overruled,
    Resolved,
}

/// A problem that a reviewer or a judge reported, and what has been done about it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// The short form of `hash`, which users type.
    pub id: String,
    pub path: RepoPath,
    /// In the content that was reviewed or judged.
    pub line: Option<usize>,
    pub gate: String,
    pub title: String,
    pub state: FindingState,
    pub detail: String,
    pub by: Actor,
    pub at: String,
    /// `judgment` for a judge's finding; none for a reviewer's.
    pub layer: Option<Layer>,
    pub hash: Digest,
    /// The reviewed blob, or the judged change.
    pub subject: Oid,
    /// The commit that was checked out when it was found.
    pub head: Option<Oid>,
    /// The outcomes that were recorded for it.
    pub steps: Vec<Outcome>,
    /// Who recorded the last of them, if the finding has ended.
    pub ended_by: Option<Actor>,
}

impl Finding {
    /// The findings that `records` open, with what `outcomes` made of them.
    pub fn fold(records: &[Record], outcomes: &[Record]) -> Vec<Self> {
        let mut steps_by_finding: HashMap<Digest, Vec<Outcome>> = HashMap::new();
        let mut last_writers: HashMap<Digest, &Actor> = HashMap::new();
        for record in outcomes {
            if let Body::Outcome(outcome) = &record.body {
                steps_by_finding.entry(outcome.finding).or_default().push(outcome.clone());
                last_writers.insert(outcome.finding, &record.by);
            }
        }

        let mut findings = Vec::new();
        for record in records {
            let (gate, head, layer) = match &record.body {
                Body::Review(review) => (&review.gate, review.head, None),
                Body::Verdict(verdict) => (&verdict.gate, verdict.head, Some(Layer::Judgment)),
                _ => continue,
            };
            for (index, reported) in record.body.findings().iter().enumerate() {
                let hash = record.part(index);
                let steps = steps_by_finding.get(&hash).cloned().unwrap_or_default();
                let path = match &reported.path {
                    Some(path) => path.clone(),
                    None => record.body.paths().first().cloned().unwrap_or_default(),
                };
                let state = current_state(&steps, layer);
                let ended_by = match state {
                    FindingState::Open => None,
                    _ => last_writers.get(&hash).copied().cloned(),
                };
                findings.push(Self {
                    id: hash.short(),
                    path,
                    line: reported.line,
                    gate: gate.clone(),
                    title: reported.title.clone(),
                    state,
                    detail: reported.detail.clone(),
                    by: record.by.clone(),
                    at: record.at.clone(),
                    layer,
                    hash,
                    subject: record.subject(),
                    head,
                    steps,
                    ended_by,
                });
            }
        }
        findings
    }

    /// As `path:line`, or only the path.
    pub fn place(&self) -> String {
        match self.line {
            Some(line) => format!("{}:{line}", self.path),
            None => self.path.to_string(),
        }
    }

    /// A new outcome for this finding, whose optional fields the caller fills in.
    pub fn step(&self, step: FindingStep) -> Outcome {
        Outcome {
            finding: self.hash,
            step,
            path: self.path.clone(),
            blob: None,
            snapshot: None,
            command: None,
            reason: None,
        }
    }
}

/// Whether `command` was seen to fail on other content than `snapshot`.
fn failed_elsewhere(steps: &[Outcome], command: Option<&str>, snapshot: Option<Oid>) -> bool {
    steps.iter().any(|outcome| {
        outcome.step == FindingStep::Failing
            && outcome.command.as_deref() == command
            && outcome.snapshot != snapshot
    })
}

fn current_state(steps: &[Outcome], layer: Option<Layer>) -> FindingState {
    let states = steps.iter().map(|outcome| state_after(outcome, steps, layer));
    states.max().unwrap_or(FindingState::Open)
}

fn state_after(outcome: &Outcome, steps: &[Outcome], layer: Option<Layer>) -> FindingState {
    let is_from_judge = layer == Some(Layer::Judgment);
    match outcome.step {
        FindingStep::Resolved if failed_elsewhere(steps, outcome.command.as_deref(), outcome.snapshot) => {
            FindingState::Resolved
        }
        FindingStep::Passed if is_from_judge => FindingState::Resolved,
        FindingStep::Overruled if is_from_judge => FindingState::Overruled,
        FindingStep::Dismissed => FindingState::Dismissed,
        _ => FindingState::Open,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headings_split_findings_except_inside_code() {
        let found =
            parse("\u{feff}Intro\r\n### 1. One\r\n```\r\n### 2. code\r\n```\r\n\r\n### 2. Two\r\nmore\r\n")
                .unwrap();
        let found: Vec<_> =
            found.iter().map(|finding| (finding.title.as_str(), finding.detail.as_str())).collect();
        assert_eq!(found, [("One", "Intro\n```\n### 2. code\n```"), ("Two", "more")]);
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn any_text_is_refused_or_gives_titled_findings(report in "(### [0-9]\\.|```|[a-zé ]{0,3}|\r?\n){0,12}") {
            match parse(&report) {
                Ok(found) => {
                    assert_ne!(found.len(), 0);
                    assert!(found.iter().all(|finding| !finding.title.is_empty()));
                }
                Err(_) => assert_eq!(report.trim(), ""),
            }
        }
    }
}
