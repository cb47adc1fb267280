//! What waits for a person, from gates, runs and grants alike, and taking their answers.

use anyhow::Result;

use crate::assent::{Purpose, Request, WaitMode};
use crate::check::{Evaluator, Scope, Selection, in_force};
use crate::model::clause::Layer;
use crate::model::console::Answer;
use crate::model::record::{AssentKind, FindingStep};
use crate::model::refusal::Kind;
use crate::model::report::{Answered, AssentReport, State};
use crate::project::Project;
use crate::{reviews, runs};

/// Posts and returns what a person has yet to allow in `scope`, with what they refused if `refused_too`.
pub fn gather(project: &Project, scope: &Scope, refused_too: bool) -> Result<Vec<Request>> {
    let scope = scope.clone().asking("assent", WaitMode::None);
    let mut gates = in_force(project, &scope, &Selection::any())?;
    gates.retain(|gate| gate.condition.layer() == Layer::Assent);
    let evaluator = Evaluator::new(project, &scope);
    let mut requests = Vec::new();
    for (gate, report) in gates.iter().zip(evaluator.evaluate(&gates)?) {
        if report.decision.state == State::Pending || (refused_too && report.decision.state == State::Failed)
        {
            requests.push(evaluator.change_request(gate, "assent")?);
        }
    }
    if let Some(run) = project.current_run()?.filter(|_| refused_too) {
        requests.extend(runs::assent_requests(project, &run, scope.snapshot)?);
    }
    requests.iter().try_for_each(|request| project.assent_queue().post(request))?;
    Ok(requests)
}

pub fn overrule(project: &Project, scope: &Scope, name: &str, reason: &str) -> Result<Vec<Request>> {
    let mut gates = in_force(project, scope, &Selection::named(&[name.to_owned()]))?;
    gates.retain(|gate| gate.name() == name);
    let evaluator = Evaluator::new(project, scope);
    gates.iter().map(|gate| evaluator.overrule_request(gate, reason)).collect()
}

pub fn policy_change(project: &Project, scope: &Scope) -> Result<Vec<Request>> {
    let gates = in_force(project, scope, &Selection::named(&[]))?;
    Ok(Evaluator::new(project, scope).policy_request(&gates)?.into_iter().collect())
}

/// Puts each request to the person at the controlling terminal.
pub fn ask(project: &Project, scope: &Scope, requests: &[Request]) -> Result<AssentReport> {
    if !requests.is_empty() && !project.console.has_terminal() {
        let refusal = Kind::NobodyToAsk
            .because("only a person at a terminal can answer, and there is no terminal here");
        return Err(refusal.suggest("ask a person to run this command in their own terminal").into());
    }
    let (assent_queue, mut report) = (project.assent_queue(), AssentReport::default());
    requests.iter().try_for_each(|request| assent_queue.post(request))?;
    for request in requests {
        let yes = assent_queue.ask_on_terminal(request)?.map(|answer| answer == Answer::Yes);
        if let (Some(true), Purpose::Assent { on: AssentKind::Overrule, subjects, paths }) =
            (yes, &request.purpose)
        {
            let ended: Vec<_> = subjects.iter().map(|(_, gate)| (gate.as_str(), paths.as_slice())).collect();
            reviews::close_judge_findings(project, scope.snapshot.tree, FindingStep::Overruled, &ended)?;
        }
        if yes == Some(true) && !matches!(request.purpose, Purpose::Assent { on: AssentKind::Action, .. }) {
            warn_if_unsigned(project);
        }
        report.answers.push(Answered { title: request.question.title.clone(), yes });
    }
    Ok(report)
}

fn warn_if_unsigned(project: &Project) {
    if project.ledger.signing_key().is_none() {
        project.console.notice(
            "this answer counts for the hooks; `verify` believes only one that a key in the policy's `trust` signed",
        );
    }
}
