//! The result of one call to a judge, and the records that follow from it.

use super::backend::Usage;
use super::citation::line_of;
use super::{Case, JudgePrompt};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::record::{FindingText, ItemAnswer, Spend, Verdict};

/// A verdict lists no more paths than this, so that a huge change keeps its record small.
const MAX_VERDICT_PATHS: usize = 200;

/// What came of sending one prompt.
pub struct JudgeResult {
    /// The checked answers, or why there are none.
    pub answers: Result<Vec<ItemAnswer>, String>,
    /// `None` if no call was made.
    pub usage: Option<Usage>,
    /// In the currency of the judge's `price`; zero without one.
    pub cost: f64,
    /// No call can get through, whatever it asks.
    pub is_fatal: bool,
    /// The model refused temperature 0, so it may answer otherwise next time.
    pub(super) sampled: bool,
}

impl JudgeResult {
    pub(super) fn not_asked(reason: &str) -> Self {
        Self { answers: Err(reason.to_owned()), usage: None, cost: 0.0, is_fatal: true, sampled: false }
    }

    pub(super) fn is_pass(&self) -> bool {
        self.answers.as_ref().is_ok_and(|answers| answers.iter().all(|answer| answer.holds))
    }

    /// The record of what the call cost; `None` if none was made.
    pub fn spend(&self, run: Option<Oid>) -> Option<Spend> {
        let usage = self.usage?;
        #[expect(
            clippy::cast_possible_truncation,
            clippy::cast_sign_loss,
            reason = "a cost is small and not negative"
        )]
        let micros = (self.cost * 1e6).ceil() as u64;
        Some(Spend { run_id: run, input_tokens: usage.input, output_tokens: usage.output, micros })
    }

    /// The verdict is worked out here from the items; the model is never asked for one.
    pub fn verdict(&self, case: &Case, prompt: &JudgePrompt, head: Option<Oid>) -> Option<Verdict> {
        let answers = self.answers.as_ref().ok()?;
        let findings: Vec<FindingText> = answers
            .iter()
            .filter(|answer| !answer.holds)
            .map(|answer| finding_for(answer, case, prompt))
            .collect();

        Some(Verdict {
            passed: findings.is_empty(),
            items: answers.clone(),
            findings,
            sampled: self.sampled,
            ..case.blank_verdict(head)
        })
    }
}

fn finding_for(answer: &ItemAnswer, case: &Case, prompt: &JudgePrompt) -> FindingText {
    let place = cited_place(&answer.citation, case, prompt);
    let mut lines = Vec::new();
    if !answer.explanation.is_empty() && answer.explanation != answer.remediation {
        lines.push(answer.explanation.clone());
    }
    if !answer.citation.is_empty() {
        lines.push(format!("cites: \"{}\"", answer.citation));
    }
    lines.push(format!("remedy: {}", answer.remediation));
    FindingText {
        title: format!("Not so: {}", case.item(answer.item)),
        detail: lines.join("\n"),
        line: place.as_ref().and_then(|(_, line)| *line),
        // A verdict on one file needs no path in its findings.
        path: if case.target.is_some() { None } else { place.map(|(path, _)| path) },
    }
}

/// The judged file that has `citation`, and the line there, unless the file is gone.
fn cited_place(citation: &str, case: &Case, prompt: &JudgePrompt) -> Option<(RepoPath, Option<usize>)> {
    if case.target.is_none()
        && let Some(place) = place_in_diff(citation, &case.paths, &prompt.judged.first()?.text)
    {
        return Some(place);
    }
    prompt.sections().find_map(|section| {
        let (path, first_line) = section.place.as_ref().filter(|(path, _)| case.paths.contains(path))?;
        Some((path.clone(), Some(first_line + line_of(citation, &section.text)?)))
    })
}

/// The parts of `diff` are in the order of `paths`.
fn place_in_diff(citation: &str, paths: &[RepoPath], diff: &str) -> Option<(RepoPath, Option<usize>)> {
    let mut remaining = diff;
    for (index, path) in paths.iter().enumerate() {
        let end = paths.get(index + 1).and_then(|next_path| find_header(remaining, next_path));
        let (file_diff, rest) = remaining.split_at(end.unwrap_or(remaining.len()));
        if let Some(cited) = line_of(citation, file_diff) {
            return Some((path.clone(), new_line_number(file_diff, cited)));
        }
        remaining = rest;
    }
    None
}

/// Where the line of a file's diff at `index` is in the new text. A removed line is where the next one is.
fn new_line_number(diff: &str, index: usize) -> Option<usize> {
    let mut number = None;
    for line in diff.lines().take(index) {
        if let Some(header) = line.strip_prefix("@@ ") {
            number = header.split_once('+')?.1.split([',', ' ']).next()?.parse().ok();
        } else if line.starts_with([' ', '+']) {
            number = number.map(|number: usize| number + 1);
        }
    }
    number.filter(|number| *number > 0)
}

/// Where the part about `path` starts. `--- ` alone does not tell, since a removed `-- comment` starts so too.
fn find_header(diff: &str, path: &RepoPath) -> Option<usize> {
    let changed = format!("--- a/{path}\n+++ b/{path}\n");
    let added = format!("--- /dev/null\n+++ b/{path}\n");
    let deleted = format!("--- a/{path}\n+++ /dev/null\n");
    [changed, added, deleted].iter().filter_map(|header| diff.find(header)).min()
}

impl Case {
    /// A failing verdict on this case with no answers, for the caller to fill in.
    pub fn blank_verdict(&self, head: Option<Oid>) -> Verdict {
        let paths = self.paths.iter().take(MAX_VERDICT_PATHS).cloned().collect();
        Verdict {
            gate: self.gate.clone(),
            key: self.key,
            passed: false,
            manual: false,
            paths,
            head,
            items: Vec::new(),
            findings: Vec::new(),
            reason: None,
            sampled: false,
        }
    }
}
