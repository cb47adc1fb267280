//! Scoring a judge on examples whose right answer is known.

use anyhow::Result;
use serde::Deserialize;

use super::{Judge, JudgePrompt, Section, builtin};
use crate::model::clause::{Builtin, JudgeQuestion};
use crate::model::console::Console;
use crate::model::document::Document;
use crate::model::policy::Policy;
use crate::model::refusal::Kind;
use crate::model::report::{CalibrationReport, ExampleReport};

/// A judge must agree with this share of the examples, in percent, besides passing none that should fail.
const LEAST_AGREEMENT: usize = 75;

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

    fn brief(&self, policy: &Policy) -> Result<JudgePrompt> {
        let of_policy =
            policy.gate(&self.gate).and_then(|gate| gate.judgment()).map(|judgment| judgment.asks.clone());
        let asks = of_policy.or(Builtin::ALL
            .into_iter()
            .find(|builtin| builtin.name() == self.gate)
            .map(JudgeQuestion::Builtin));
        let unknown = || {
            Kind::UnknownGate
                .because(format!("the example `{}` names no judgment gate", self.name))
                .choices(&self.gate, Builtin::ALL.map(Builtin::name))
        };
        let (items, guidance) = builtin::wording(&asks.ok_or_else(unknown)?, &[])?;
        let reference = self.context.iter().map(|text| Section::new("context", text)).collect();
        Ok(JudgePrompt {
            items,
            guidance,
            judged: vec![Section::new("the content", &self.content)],
            reference,
        })
    }
}

pub fn calibrate(
    judge: &Judge,
    policy: &Policy,
    examples: &[Example],
    console: &dyn Console,
) -> Result<CalibrationReport> {
    let briefs = examples
        .iter()
        .map(|example| Ok((format!("{} {}", example.gate, example.name), example.brief(policy)?)));
    let briefs = briefs.collect::<Result<Vec<_>>>()?;
    let (mut results, mut cost) = (Vec::new(), 0.0);
    judge.ask_all(&briefs, console, |at, judged| {
        // A judge that was never reached has shown nothing about its model.
        if let Some(why) = judged.answers.as_ref().err().filter(|_| judged.hopeless) {
            let refusal = Kind::RemoteUnreachable.because(format!("the judge could not be asked: {why}"));
            return Err(refusal.suggest("check its settings with `git anchors doctor`").into());
        }
        cost += judged.cost;
        let Example { gate, name, expect, .. } = &examples[at];
        let passed = judged.answers.as_ref().ok().map(|answers| answers.iter().all(|answer| answer.holds));
        results.push((
            at,
            ExampleReport {
                gate: gate.clone(),
                name: name.clone(),
                should_pass: *expect == Expected::Pass,
                passed,
                error: judged.answers.err(),
            },
        ));
        Ok(())
    })?;
    results.sort_by_key(|(at, _)| *at);
    let examples: Vec<ExampleReport> = results.into_iter().map(|(_, result)| result).collect();
    let count = |should_pass: bool, passed: Option<bool>| {
        examples.iter().filter(|it| (it.should_pass, it.passed) == (should_pass, passed)).count()
    };
    let (agreed, false_passes) =
        (count(true, Some(true)) + count(false, Some(false)), count(false, Some(true)));
    Ok(CalibrationReport {
        model: judge.settings.model().to_owned(),
        agreed,
        false_passes,
        false_fails: count(true, Some(false)),
        errors: count(true, None) + count(false, None),
        cost: judge.settings.price.map(|_| cost),
        accepted: false_passes == 0 && agreed > 0 && agreed * 100 >= examples.len() * LEAST_AGREEMENT,
        examples,
    })
}
