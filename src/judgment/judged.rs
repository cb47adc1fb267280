//! What one call came to, and the records that follow from it.

use super::backend::Usage;
use super::{Case, JudgePrompt};
use crate::model::id::Oid;
use crate::model::record::{FindingText, ItemAnswer, Spend, Verdict};
use crate::model::text::one_line;

pub struct JudgeResult {
    pub answers: Result<Vec<ItemAnswer>, String>,
    /// `None` if no call was made.
    pub usage: Option<Usage>,
    pub cost: f64,
    /// No call can get through, whatever it asks.
    pub hopeless: bool,
    pub(super) sampled: bool,
}

impl JudgeResult {
    pub fn spend(&self, run: Option<Oid>) -> Option<Spend> {
        #[expect(
            clippy::cast_possible_truncation,
            clippy::cast_sign_loss,
            reason = "a cost is small and not negative"
        )]
        let micros = (self.cost * 1e6).ceil() as u64;
        self.usage.map(|usage| Spend {
            run_id: run,
            input_tokens: usage.input,
            output_tokens: usage.output,
            micros,
        })
    }

    /// The verdict is worked out here from the items; the model is never asked for one.
    pub fn verdict(&self, case: &Case, brief: &JudgePrompt, head: Option<Oid>) -> Option<Verdict> {
        let items = self.answers.clone().ok()?;
        let finding = |answer: &ItemAnswer| {
            let files = brief.judged.iter().flat_map(|section| section.text.split("\n--- "));
            let cited =
                case.paths.iter().zip(files).find(|(_, text)| one_line(text).contains(&answer.citation));
            FindingText {
                title: format!("Not so: {}", case.item(answer.item)),
                detail: format!("cites: \"{}\"\nremedy: {}", answer.citation, answer.remediation),
                path: cited.filter(|_| case.target.is_none()).map(|(path, _)| path.clone()),
            }
        };
        let findings: Vec<FindingText> = items.iter().filter(|answer| !answer.holds).map(finding).collect();
        Some(Verdict {
            passed: findings.is_empty(),
            items,
            findings,
            sampled: self.sampled,
            ..case.blank_verdict(head)
        })
    }
}

impl Case {
    pub fn blank_verdict(&self, head: Option<Oid>) -> Verdict {
        let paths = self.paths.iter().take(200).cloned().collect();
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
