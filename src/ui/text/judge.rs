//! Verdicts, dry runs and calibration.

use super::check::{decision, mark};
use super::{Render, widest};
use crate::model::report::{CalibrationReport, DryRunReport, JudgeReport, State};
use crate::model::text::counted;
use crate::ui::page::{BAD, BOLD, DIM, GOOD, PLAIN, Page};

fn costing(cost: Option<f64>) -> String {
    cost.map(|cost| format!(", costing {cost:.4}")).unwrap_or_default()
}

impl Render for JudgeReport {
    fn render(&self, page: &mut Page) {
        let label = |at: usize| {
            self.verdicts[at]
                .path
                .iter()
                .fold(self.verdicts[at].gate.clone(), |gate, path| format!("{gate} {path}"))
        };
        let width = widest((0..self.verdicts.len()).map(label));
        for (at, verdict) in self.verdicts.iter().enumerate() {
            let (style, mark) = mark(verdict.decision.state);
            page.put(style, mark).put(PLAIN, format!(" {:width$}  ", label(at))).put(DIM, "judgment  ");
            decision(page, &verdict.decision, &[]);
        }
        if self.verdicts.is_empty() {
            let why = if self.all_files {
                "No judgment gate has anything to judge there."
            } else {
                "Nothing needs a verdict. To judge targets that did not change, add --all-files."
            };
            return page.line(PLAIN, why);
        }
        page.line(DIM, format!("{}{}.", counted(self.calls, "call"), costing(self.cost)));
        if self.verdicts.iter().any(|verdict| verdict.decision.state == State::Failed) {
            page.next_step("change the content and judge again; a fail stands for this content");
        }
    }
}

impl Render for DryRunReport {
    const PAGED: bool = true;

    fn render(&self, page: &mut Page) {
        for call in &self.calls {
            let path = call.path.as_ref().map(|path| format!(" {path}")).unwrap_or_default();
            let key = if call.sends_key { "with your key" } else { "with no key" };
            page.put(BOLD, format!("{}{path}", call.gate))
                .line(PLAIN, format!(": about {} tokens to {}, {key}", call.likely_tokens, call.to));
            page.quote(&format!("{}\n\n{}", call.system, call.prompt));
        }
        let cost = self
            .likely_cost
            .zip(self.most_cost)
            .map(|(likely, most)| format!(", likely costing {likely:.4} and at most {most:.4}"));
        page.line(
            PLAIN,
            format!(
                "Would make {}{}. Nothing was sent.",
                counted(self.calls.len(), "call"),
                cost.unwrap_or_default()
            ),
        );
    }
}

impl Render for CalibrationReport {
    fn render(&self, page: &mut Page) {
        for example in &self.examples {
            let outcome = match (example.should_pass, example.passed) {
                (_, None) => format!("error: {}", example.error.as_deref().unwrap_or_default()),
                (false, Some(true)) => "a false pass".to_owned(),
                (true, Some(false)) => "a false fail".to_owned(),
                _ => continue,
            };
            page.put(BAD, "✗ ").line(PLAIN, format!("{} ({}): {outcome}", example.gate, example.name));
        }
        let Self { model, agreed, false_passes, false_fails, errors, .. } = self;
        let totals = format!(
            "false passes: {false_passes}, false fails: {false_fails}, errors: {errors}{}",
            costing(self.cost)
        );
        page.line(
            PLAIN,
            format!("{model} agrees on {agreed} of {} examples; {totals}.", self.examples.len()),
        );
        if self.accepted {
            page.line(GOOD, "Accepted.");
        } else {
            page.line(
                BAD,
                "Rejected: a judge must pass nothing that should fail, and agree on three in four. Choose \
                 another model.",
            );
        }
    }
}
