//! What a judge is told beside the content.

use std::fmt::Write;

use anyhow::Result;

use super::judge::JudgeSession;
use super::{Evaluator, Requirement, Scope, Selection, in_force};
use crate::judgment::Section;
use crate::model::clause::Layer;
use crate::model::record::{Body, LedgerRef};
use crate::model::report::State;
use crate::model::run::Run;
use crate::model::text;

pub fn plan(run: &Run) -> Section {
    let mut text =
        format!("goal: {}\nplan: {}", run.anchor.goal, run.anchor.plan.as_deref().unwrap_or("none"));
    for record in &run.records {
        if let Body::Claim(claim) = &record.body {
            text.extend(["\nclaim: ", &claim.note]);
        }
    }
    Section::new("the author's goal, plan and unproven claims", text)
}

/// How the letter gates and the change's runs really stand.
pub fn results(session: &JudgeSession) -> Result<Section> {
    let scope = Scope { asking: None, ..session.scope.clone() };
    let evaluator = Evaluator::new(session.project, &scope);
    let mut facts = of_gates(&evaluator, session.runs_no_code)?;
    let closed = evaluator.closed_runs()?;
    let closed = closed.iter().filter(|it| it.is_certain).map(|it| &it.run);
    for run in closed.chain(session.run.filter(|run| run.is_open())) {
        let state = if run.is_open() { "open" } else { "closed" };
        writeln!(facts, "run {} is {state}: {}", run.anchor.slug, run.anchor.goal)?;
        for criterion in evaluator.not_done(run)? {
            writeln!(facts, "  not done: {}", criterion.spec.describe())?;
        }
    }
    Ok(Section::new("results of gates and runs, measured by the tool", facts))
}

fn of_gates(evaluator: &Evaluator, runs_no_code: bool) -> Result<String> {
    let Evaluator { project, scope, .. } = evaluator;
    let gates = in_force(project, scope, &Selection::new(&Selection::OF_CHECK, &[]))?;
    let letter = gates.into_iter().filter(|gate| gate.condition.layer() == Layer::Letter);
    let (unrun, gates): (Vec<Requirement>, Vec<Requirement>) =
        letter.partition(|gate| runs_no_code && gate.command().is_some());
    let mut facts = String::new();
    for report in evaluator.evaluate(&gates)? {
        let summary = if report.decision.state == State::Passed { "" } else { &report.decision.summary };
        writeln!(facts, "gate {}: {} {summary}", report.name, text::variant_name(report.decision.state))?;
    }
    let records = project.ledger.records(LedgerRef::Evidence, scope.snapshot.tree)?;
    for gate in unrun {
        let recorded = records.iter().rev().find_map(|record| match &record.body {
            Body::Result(result) if result.definition == gate.condition.digest => {
                Some(if result.passed { "passed, as recorded" } else { "failed, as recorded" })
            }
            _ => None,
        });
        writeln!(facts, "gate {}: {}", gate.name(), recorded.unwrap_or("no result"))?;
    }
    Ok(facts)
}
