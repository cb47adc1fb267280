//! The result of one call to a judge, and the records that follow from it.

use super::backend::Usage;
use super::citation::Quotable;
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
    // A verdict on one file needs no path in its findings.
    let path = if case.target.is_some() { None } else { cited_path(&answer.citation, case, prompt) };
    let mut lines = Vec::new();
    if !answer.explanation.is_empty() && answer.explanation != answer.remediation {
        lines.push(answer.explanation.clone());
    }
    if !answer.citation.is_empty() {
        lines.push(format!("cites: \"{}\"", answer.citation));
    }
    lines.push(format!("remedy: {}", answer.remediation));
    FindingText { title: format!("Not so: {}", case.item(answer.item)), detail: lines.join("\n"), path }
}

/// The file whose part of the judged diff holds `citation`. The parts are in the order of the paths.
fn cited_path(citation: &str, case: &Case, prompt: &JudgePrompt) -> Option<RepoPath> {
    let mut remaining = prompt.judged.first()?.text.as_str();
    for (index, path) in case.paths.iter().enumerate() {
        let end = case.paths.get(index + 1).and_then(|next_path| find_header(remaining, next_path));
        let (file_diff, rest) = remaining.split_at(end.unwrap_or(remaining.len()));
        if Quotable::new(file_diff).has(citation) {
            return Some(path.clone());
        }
        remaining = rest;
    }
    None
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
