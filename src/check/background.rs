//! What a judge is told beside the content.

use std::fmt::Write;

use anyhow::Result;

use super::{Evaluator, Requirement, Scope, Selection, in_force};
use crate::judgment::Section;
use crate::model::clause::Layer;
use crate::model::record::{Body, LedgerRef, Record};
use crate::model::report::State;
use crate::model::run::Run;
use crate::model::text;
use crate::project::Project;

const SHOWN_MESSAGES: usize = 20;
const MAX_MESSAGE_BYTES: usize = 1000;

/// What the change is for, as far as `own_run` does not tell: its closed runs, and its commits' messages.
pub fn intent(project: &Project, scope: &Scope, own_run: Option<&Run>) -> Result<Vec<Section>> {
    let mut sections = Vec::new();
    if own_run.is_none() {
        let closed_runs = Evaluator::new(project, scope).closed_runs()?;
        sections
            .extend(closed_runs.iter().filter(|closed| closed.is_certain()).map(|closed| plan(&closed.run)));
    }

    let Some(head) = scope.heads.first() else { return Ok(sections) };
    let mut messages = Vec::new();
    for commit in project.repo.commits(&[*head], scope.base.as_slice())?.into_iter().take(SHOWN_MESSAGES) {
        messages.push(text::shorten(text::of_file(&project.repo.message(commit)?).trim(), MAX_MESSAGE_BYTES));
    }
    if !messages.is_empty() {
        sections
            .push(Section::new("the author's commit messages, which prove nothing", messages.join("\n\n")));
    }
    Ok(sections)
}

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
pub fn results(
    project: &Project,
    scope: &Scope,
    own_run: Option<&Run>,
    runs_no_code: bool,
) -> Result<Section> {
    let scope = Scope { asking: None, ..scope.clone() };
    let evaluator = Evaluator::new(project, &scope);
    let mut facts = describe_gates(&evaluator, runs_no_code)?;

    let closed_runs = evaluator.closed_runs()?;
    let matching_runs = closed_runs.iter().filter(|closed| closed.is_certain()).map(|closed| &closed.run);
    let open_run = own_run.filter(|run| run.is_open());
    for run in matching_runs.chain(open_run) {
        let state = if run.is_open() { "open" } else { "closed" };
        writeln!(facts, "run {} is {state}: {}", run.anchor.slug, run.anchor.goal)?;
        for criterion in evaluator.not_done(run)? {
            writeln!(facts, "  not done: {}", criterion.spec.describe())?;
        }
    }
    Ok(Section::new("results of gates and runs, measured by the tool", facts))
}

fn describe_gates(evaluator: &Evaluator, runs_no_code: bool) -> Result<String> {
    let Evaluator { project, scope, .. } = evaluator;
    let mut to_evaluate = Vec::new();
    let mut to_look_up = Vec::new();
    for requirement in in_force(project, scope, &Selection::new(&Selection::OF_CHECK, &[]))? {
        if requirement.condition.layer() != Layer::Letter {
            continue;
        }
        if runs_no_code && requirement.command().is_some() {
            to_look_up.push(requirement);
        } else {
            to_evaluate.push(requirement);
        }
    }

    let mut facts = String::new();
    for report in evaluator.evaluate(&to_evaluate)? {
        let summary = if report.decision.state == State::Passed { "" } else { &report.decision.summary };
        writeln!(facts, "gate {}: {} {summary}", report.name, text::variant_name(report.decision.state))?;
    }

    let records = project.ledger.records(LedgerRef::Evidence, scope.snapshot.tree)?;
    for requirement in &to_look_up {
        writeln!(facts, "gate {}: {}", requirement.name(), describe_recorded_result(&records, requirement))?;
    }
    Ok(facts)
}

fn describe_recorded_result(records: &[Record], requirement: &Requirement) -> &'static str {
    for record in records.iter().rev() {
        if let Body::Result(result) = &record.body
            && result.definition == requirement.condition.digest
        {
            return if result.passed { "passed, as recorded" } else { "failed, as recorded" };
        }
    }
    "no result"
}
