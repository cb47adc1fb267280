//! Scoring a judge on examples whose right answer is known.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;

use super::{Judge, JudgePrompt, JudgeResult, Section, builtin};
use crate::model::clause::{Builtin, JudgeQuestion};
use crate::model::console::Console;
use crate::model::document::Document;
use crate::model::policy::Policy;
use crate::model::refusal::Kind;
use crate::model::report::{CalibrationReport, ExampleReport};

/// A judge must agree with this share of the examples, in percent, besides passing none that should fail.
const MIN_AGREEMENT_PERCENT: usize = 75;

/// Content for a gate to judge, and the verdict that it should get.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "the form `{ gate: G, name: NAME, expect: pass, content: TEXT }`")]
pub struct Example {
    /// A gate of the policy, or a built-in one.
    pub gate: String,
    name: String,
    expect: Expected,
    /// A file's text, or a diff for a `clause` gate.
    content: String,
    context: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Expected {
    Pass,
    Fail,
}

impl Example {
    pub fn builtin() -> Result<Vec<Self>> {
        Self::parse("examples.yml", include_bytes!("builtin/examples.yml"))
    }

    pub fn parse(name: &str, bytes: &[u8]) -> Result<Vec<Self>> {
        Ok(Document::parse(name, bytes, Kind::SchemaViolation)?.read()?)
    }

    fn question(&self, policy: &Policy) -> Result<JudgeQuestion> {
        if let Some(gate) = policy.gate(&self.gate)
            && let Some(judgment) = gate.judgment()
        {
            return Ok(judgment.asks.clone());
        }
        if let Some(builtin) = Builtin::named(&self.gate) {
            return Ok(JudgeQuestion::Builtin(builtin));
        }
        Err(Kind::UnknownGate
            .because(format!("the example `{}` names no judgment gate", self.name))
            .choices(&self.gate, Builtin::ALL.map(Builtin::name))
            .into())
    }

    fn prompt(&self, policy: &Policy) -> Result<JudgePrompt> {
        let items = builtin::rubric_items(&self.question(policy)?)?;
        let mut reference = Vec::new();
        if let Some(context) = &self.context {
            reference.push(Section::new("context", context));
        }
        Ok(JudgePrompt {
            items,
            guidance: String::new(),
            judged: vec![Section::new("the content", &self.content)],
            reference,
        })
    }

    fn report(&self, result: JudgeResult) -> ExampleReport {
        let (passed, error) = match result.answers {
            Ok(_) => (Some(result.is_pass()), None),
            Err(error) => (None, Some(error)),
        };
        ExampleReport {
            gate: self.gate.clone(),
            name: self.name.clone(),
            should_pass: self.expect == Expected::Pass,
            passed,
            error,
        }
    }
}

pub fn calibrate(
    judge: &Judge,
    policy: &Policy,
    examples: &[Example],
    console: &dyn Console,
) -> Result<CalibrationReport> {
    let mut prompts = Vec::new();
    for example in examples {
        let label = format!("{} {}", example.gate, example.name);
        prompts.push((label, example.prompt(policy)?));
    }

    // Results arrive in any order, and are reported in that of the examples.
    let mut reports = BTreeMap::new();
    let mut cost = 0.0;
    judge.ask_all(&prompts, console, |index, result| {
        // A judge that was never reached has shown nothing about its model.
        if result.is_fatal
            && let Err(reason) = &result.answers
        {
            let refusal = Kind::RemoteUnreachable.because(format!("the judge could not be asked: {reason}"));
            return Err(refusal.suggest("check its settings with `git anchors doctor`").into());
        }
        cost += result.cost;
        reports.insert(index, examples[index].report(result));
        Ok(())
    })?;

    Ok(score(judge, reports.into_values().collect(), cost))
}

fn score(judge: &Judge, examples: Vec<ExampleReport>, cost: f64) -> CalibrationReport {
    let mut agreed = 0;
    let mut false_passes = 0;
    let mut false_fails = 0;
    let mut errors = 0;
    for example in &examples {
        match example.passed {
            Some(passed) if passed == example.should_pass => agreed += 1,
            Some(true) => false_passes += 1,
            Some(false) => false_fails += 1,
            None => errors += 1,
        }
    }

    let agrees_enough = agreed > 0 && agreed * 100 >= examples.len() * MIN_AGREEMENT_PERCENT;
    CalibrationReport {
        model: judge.settings.model().to_owned(),
        agreed,
        false_passes,
        false_fails,
        errors,
        cost: judge.settings.price.is_some().then_some(cost),
        accepted: false_passes == 0 && agrees_enough,
        examples,
    }
}
