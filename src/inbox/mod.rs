//! What waits for a person, from gates, runs and grants alike, and taking their answers.

mod waiting;

use anyhow::Result;

pub use self::waiting::{Inbox, Item};
use crate::assent::{Purpose, Request};
use crate::check::{Evaluator, Scope, Selection, assent_to, in_force};
use crate::model::console::Answer;
use crate::model::record::{AssentKind, FindingStep};
use crate::model::refusal::Kind;
use crate::model::report::{Answered, AssentReport};
use crate::model::suite::TestChanges;
use crate::project::Project;
use crate::{reviews, runs};

/// Posts and returns what a person has yet to allow in `scope`, and what they have refused.
pub fn gather(project: &Project, scope: &Scope) -> Result<Vec<Request>> {
    let mut requests: Vec<Request> =
        waiting::of_gates(project, scope)?.into_iter().map(|item| item.request).collect();
    requests.extend(about_rewritten_tests(project, scope)?);
    if let Some(run) = project.current_run()? {
        requests.extend(runs::assent_requests(project, &run, scope.snapshot)?);
    }

    for request in &requests {
        project.assent_queue().post(request)?;
    }
    Ok(requests)
}

/// This may run the tests, which a person who asks at a terminal can wait for.
fn about_rewritten_tests(project: &Project, scope: &Scope) -> Result<Vec<Request>> {
    let evaluator = Evaluator::new(project, scope).with_old_tests();
    let requirements = evaluator.gates_with_changed_tests(|tests| tests.on_change == TestChanges::Assent)?;
    let mut requests = Vec::new();
    for (requirement, report) in requirements.iter().zip(evaluator.evaluate(&requirements)?) {
        if let Some(rewritten) = report.decision.rewritten
            && report.blocks
        {
            requests.push(evaluator.change_request(&assent_to(requirement, &rewritten)?, "assent")?);
        }
    }
    Ok(requests)
}

pub fn overrule(project: &Project, scope: &Scope, name: &str, reason: &str) -> Result<Vec<Request>> {
    let mut requirements = in_force(project, scope, &Selection::named(&[name.to_owned()]))?;
    requirements.retain(|requirement| requirement.name() == name);
    let evaluator = Evaluator::new(project, scope);
    requirements.iter().map(|requirement| evaluator.overrule_request(requirement, reason)).collect()
}

pub fn policy_change(project: &Project, scope: &Scope) -> Result<Vec<Request>> {
    let requirements = in_force(project, scope, &Selection::named(&[]))?;
    Ok(Evaluator::new(project, scope).policy_request(&requirements)?.into_iter().collect())
}

/// Puts each request to the person at the controlling terminal.
pub fn ask(project: &Project, scope: &Scope, requests: &[Request]) -> Result<AssentReport> {
    if !requests.is_empty() && !project.console.has_terminal() {
        let refusal = Kind::NobodyToAsk
            .because("only a person at a terminal can answer, and there is no terminal here");
        return Err(refusal.suggest("ask a person to run this command in their own terminal").into());
    }

    project.places.work_on(scope.snapshot);
    let assent_queue = project.assent_queue();
    for request in requests {
        assent_queue.post(request)?;
    }

    let mut report = AssentReport::default();
    for request in requests {
        let yes = assent_queue.ask_on_terminal(request)?.map(|answer| answer == Answer::Yes);
        if yes == Some(true) {
            follow_up_on_yes(project, scope, &request.purpose)?;
        }
        report.answers.push(Answered { title: request.question.title.clone(), yes });
    }
    Ok(report)
}

/// Records an answer from the page. Returns `false` if another came first.
pub fn answer(project: &Project, item: &Item, answer: &Answer) -> Result<bool> {
    let project = project.open_worktree(&item.worktree)?;
    let scope = Scope::of(&project, project.worktree_snapshot()?)?;
    project.places.work_on(scope.snapshot);
    let assent_queue = project.assent_queue();
    if !item.is_posted {
        assent_queue.post(&item.request)?;
    }
    let is_recorded = assent_queue.answer(&item.request, answer)?;
    if is_recorded && *answer == Answer::Yes {
        follow_up_on_yes(&project, &scope, &item.request.purpose)?;
    }
    Ok(is_recorded)
}

fn follow_up_on_yes(project: &Project, scope: &Scope, purpose: &Purpose) -> Result<()> {
    if let Purpose::Assent { on: AssentKind::Overrule, subjects, paths } = purpose {
        let overruled: Vec<_> = subjects.iter().map(|(_, gate)| (gate.as_str(), paths.as_slice())).collect();
        reviews::close_judge_findings(project, scope.snapshot.tree, FindingStep::Overruled, &overruled)?;
    }
    // `verify` never reads an answer about an action, so that needs no signature.
    if !purpose.is_action() {
        warn_if_unsigned(project);
    }
    Ok(())
}

fn warn_if_unsigned(project: &Project) {
    if project.ledger.signing_key().is_none() {
        project.console.notice(
            "this answer counts for the hooks; `verify` believes only one that a key in the policy's `trust` signed",
        );
    }
}
