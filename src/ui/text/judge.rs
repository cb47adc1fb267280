//! Verdicts, dry runs and calibration.

use super::check::{decision, mark};
use super::{Render, widest};
use crate::model::path::RepoPath;
use crate::model::report::{CalibrationReport, DryRunReport, JudgeReport, State};
use crate::model::text::counted;
use crate::ui::page::{BAD, BOLD, DIM, GOOD, PLAIN, Page};

fn cost_suffix(cost: Option<f64>) -> String {
    match cost {
        Some(cost) => format!(", costing {cost:.4}"),
        None => String::new(),
    }
}

/// The gate, and the file unless the whole change is judged.
fn case_label(gate: &str, path: Option<&RepoPath>) -> String {
    match path {
        Some(path) => format!("{gate} {path}"),
        None => gate.to_owned(),
    }
}

impl Render for JudgeReport {
    fn render(&self, page: &mut Page) {
        if self.verdicts.is_empty() {
            let why = if self.all_files {
                "No judgment gate has anything to judge there."
            } else {
                "Nothing needs a verdict. To judge targets that did not change, add --all-files."
            };
            page.line(PLAIN, why);
            return;
        }

        let width =
            widest(self.verdicts.iter().map(|verdict| case_label(&verdict.gate, verdict.path.as_ref())));
        for verdict in &self.verdicts {
            let (style, symbol) = mark(verdict.decision.state);
            let label = case_label(&verdict.gate, verdict.path.as_ref());
            page.put(style, symbol);
            page.put(PLAIN, format!(" {label:width$}  "));
            page.put(DIM, "judgment  ");
            decision(page, &verdict.decision, &[]);
        }

        page.line(DIM, format!("{}{}.", counted(self.calls, "call"), cost_suffix(self.cost)));
        if self.verdicts.iter().any(|verdict| verdict.decision.state == State::Failed) {
            page.next_step("change the content and judge again; a fail stands for this content");
        }
    }
}

impl Render for DryRunReport {
    const PAGED: bool = true;

    fn render(&self, page: &mut Page) {
        for call in &self.calls {
            let key = if call.sends_key { "with your key" } else { "with no key" };
            page.put(BOLD, case_label(&call.gate, call.path.as_ref()));
            page.line(PLAIN, format!(": about {} tokens to {}, {key}", call.likely_tokens, call.to));
            page.quote(&format!("{}\n\n{}", call.system, call.prompt));
        }

        let calls = counted(self.calls.len(), "call");
        let cost = match (self.likely_cost, self.most_cost) {
            (Some(likely), Some(most)) => format!(", likely costing {likely:.4} and at most {most:.4}"),
            _ => String::new(),
        };
        page.line(PLAIN, format!("Would make {calls}{cost}. Nothing was sent."));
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
        let total = self.examples.len();
        let mistakes = format!("false passes: {false_passes}, false fails: {false_fails}, errors: {errors}");
        let cost = cost_suffix(self.cost);
        page.line(PLAIN, format!("{model} agrees on {agreed} of {total} examples; {mistakes}{cost}."));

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
