//! Findings: read from a reviewer's text, and folded to a state.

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
    let mut sections: Vec<(&str, Vec<&str>)> = Vec::new();
    let mut preamble = Vec::new();
    let mut in_code = false;
    for line in report.lines() {
        in_code ^= line.trim_start().starts_with("```");
        match (heading(line).filter(|_| !in_code), sections.last_mut()) {
            (Some(title), _) => sections.push((title, Vec::new())),
            (None, Some((_, lines))) => lines.push(line),
            (None, None) => preamble.push(line),
        }
    }
    match sections.first_mut() {
        // Nothing that the reviewer wrote is lost: an introduction goes with the first finding.
        Some((_, lines)) => drop(lines.splice(0..0, preamble)),
        None => sections.push((preamble[0], preamble[1..].to_vec())),
    }
    let finding = |(title, lines): (&str, Vec<&str>)| FindingText {
        title: title.trim().to_owned(),
        detail: lines.join("\n").trim().to_owned(),
        path: None,
    };
    Ok(sections.into_iter().map(finding).collect())
}

fn heading(line: &str) -> Option<&str> {
    let (number, title) = line.trim_start().strip_prefix("###")?.trim_start().split_once(['.', ')'])?;
    let numbered = !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit());
    numbered.then_some(if title.trim().is_empty() { line } else { title })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FindingState {
    Open,
    Dismissed,
    Overruled,
    Resolved,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub id: String,
    pub path: RepoPath,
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
    pub steps: Vec<Outcome>,
}

impl Finding {
    /// The findings that `records` open, with what `outcomes` made of them.
    pub fn fold(records: &[Record], outcomes: &[Record]) -> Vec<Self> {
        let mut findings = Vec::new();
        for record in records {
            let (gate, head, layer) = match &record.body {
                Body::Review(review) => (&review.gate, review.head, None),
                Body::Verdict(verdict) => (&verdict.gate, verdict.head, Some(Layer::Judgment)),
                _ => continue,
            };
            for (index, found) in record.body.findings().iter().enumerate() {
                let hash = record.part(index);
                let steps = outcomes.iter().filter_map(|record| match &record.body {
                    Body::Outcome(outcome) if outcome.finding == hash => Some(outcome.clone()),
                    _ => None,
                });
                let steps: Vec<Outcome> = steps.collect();
                findings.push(Self {
                    id: hash.short(),
                    path: found.path.as_ref().or(record.body.paths().first()).cloned().unwrap_or_default(),
                    gate: gate.clone(),
                    title: found.title.clone(),
                    state: steps
                        .iter()
                        .map(|step| state_after(step, &steps, layer))
                        .max()
                        .unwrap_or(FindingState::Open),
                    detail: found.detail.clone(),
                    by: record.by.clone(),
                    at: record.at.clone(),
                    layer,
                    hash,
                    subject: record.subject(),
                    head,
                    steps,
                });
            }
        }
        findings
    }

    /// Whether `command` was seen to fail on content other than `snapshot`.
    pub fn failed_elsewhere(&self, command: &str, snapshot: Oid) -> bool {
        failed_elsewhere(&self.steps, Some(command), Some(snapshot))
    }

    /// The next step of this finding, with nothing else known about it yet.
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

fn failed_elsewhere(steps: &[Outcome], command: Option<&str>, snapshot: Option<Oid>) -> bool {
    let is_same = |step: &Outcome| step.command.as_deref() == command;
    steps.iter().any(|step| step.step == FindingStep::Failing && is_same(step) && step.snapshot != snapshot)
}

fn state_after(outcome: &Outcome, steps: &[Outcome], layer: Option<Layer>) -> FindingState {
    let judged = layer == Some(Layer::Judgment);
    match outcome.step {
        FindingStep::Resolved if failed_elsewhere(steps, outcome.command.as_deref(), outcome.snapshot) => {
            FindingState::Resolved
        }
        FindingStep::Passed if judged => FindingState::Resolved,
        FindingStep::Overruled if judged => FindingState::Overruled,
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
        let found: Vec<_> = found.iter().map(|it| (it.title.as_str(), it.detail.as_str())).collect();
        assert_eq!(found, [("One", "Intro\n```\n### 2. code\n```"), ("Two", "more")]);
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn any_text_is_refused_or_gives_titled_findings(report in "(### [0-9]\\.|```|[a-zé ]{0,3}|\r?\n){0,12}") {
            match parse(&report) {
                Ok(found) => assert!(!found.is_empty() && found.iter().all(|it| !it.title.is_empty())),
                Err(_) => assert!(report.trim().is_empty()),
            }
        }
    }
}
