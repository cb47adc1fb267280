//! Coding agents' hooks: a guard before each action, invariants after it, and the run at stop.

mod before;
mod format;
mod shell;
mod split;

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

pub use self::format::Payload;
use self::format::{Event, Reply};
use crate::assent::WaitMode;
use crate::check::{self, Scope, Selection};
use crate::install::Agent;
use crate::model::actor::Actor;
use crate::model::clause::Layer;
use crate::model::console::SilentConsole;
use crate::model::id::Digest;
use crate::model::policy::Stage;
use crate::model::refusal::{Kind, Refusal};
use crate::model::report::{CriterionReport, GateReport, Occasion, RunReport, State};
use crate::model::text;
use crate::project::Project;
use crate::runs;

/// An agent is kept from stopping this many times in a row, and no more.
const MAX_BLOCKED_STOPS: u32 = 5;
/// How long to wait for an answer on the local page. It is within the timeout that `init` gives the hook.
const ASSENT_TIMEOUT: Duration = Duration::from_mins(9);

/// What to print for one payload: nothing, or one JSON object.
///
/// This never fails, because agents take a hook's exit code for a verdict.
pub(crate) fn answer(agent: Agent, input: &[u8]) -> Option<String> {
    let payload = match Payload::parse(input) {
        Ok(payload) => payload,
        Err(problem) => return Some(format::render_parse_error(&problem)),
    };
    let reply = match handle_event(agent, &payload) {
        Ok(reply) => reply,
        Err(error) => reply_to_error(&payload.event, &error),
    };
    format::render(agent, &payload, reply)
}

fn reply_to_error(event: &Event, error: &anyhow::Error) -> Reply {
    let refusal = Refusal::from_error(error);
    if refusal.kind == Kind::NotARepository {
        return Reply::Pass;
    }
    match event {
        // This stop was not counted, so an objection could keep the agent working for ever.
        Event::Stop { .. } => Reply::TellUser(refusal.in_full()),
        _ => Reply::Object(refusal.in_full()),
    }
}

fn handle_event(agent: Agent, payload: &Payload) -> Result<Reply> {
    if matches!(payload.event, Event::Irrelevant) {
        return Ok(Reply::Pass);
    }

    if let Some(folder) = &payload.cwd
        && folder.is_dir()
    {
        std::env::set_current_dir(folder)?;
    }
    let project = Project::open(Arc::new(SilentConsole), None)?;
    if let Some(model) = &payload.model {
        project.learn_agent_model(&Actor::agent(vendor_of(agent), model));
    }

    let objection = match &payload.event {
        Event::SessionStart => objection_to_unfinished_run(&project)?,
        Event::BeforeAction(action) => before::objection(&project, action)?,
        Event::AfterAction => objection_after_action(&project)?,
        Event::Stop { repeated } => return reply_to_stop(&project, &payload.session, *repeated),
        Event::Irrelevant => None,
    };
    Ok(objection.map_or(Reply::Pass, Reply::Object))
}

fn vendor_of(agent: Agent) -> &'static str {
    match agent {
        Agent::Claude => "anthropic",
        Agent::Codex => "openai",
        Agent::Gemini => "google",
    }
}

fn objection_after_action(project: &Project) -> Result<Option<String>> {
    let broken = broken_invariants(project, WaitMode::AtMost(ASSENT_TIMEOUT))?;
    if broken.is_empty() {
        return Ok(None);
    }
    Ok(Some(describe_invariants(&broken)))
}

/// The gates of the `action` stage that block the worktree.
fn broken_invariants(project: &Project, wait: WaitMode) -> Result<Vec<GateReport>> {
    // A broken policy is an error, even if no invariant is in force.
    project.policies.on_disk()?;

    let has_invariants = check::binding_policies(project)?
        .iter()
        .flat_map(|policy| &policy.gates)
        .any(|gate| gate.stages.contains(&Stage::Action));
    if !has_invariants && project.current_run()?.is_none() {
        return Ok(Vec::new());
    }

    let scope = Scope::of(project, project.worktree_snapshot()?)?.asking("action", wait);
    let report = check::check(project, &scope, &Selection::of_hook(Stage::Action), Occasion::Commit)?;
    Ok(report.gates.into_iter().filter(|gate| gate.blocks).collect())
}

fn awaits_assent(gate: &GateReport) -> bool {
    gate.layer == Layer::Assent && gate.decision.state == State::Pending
}

fn describe_invariants(broken: &[GateReport]) -> String {
    let mut message = String::new();
    for gate in broken {
        let GateReport { name, layer, decision, .. } = gate;
        let _ = writeln!(message, "The invariant {name} ({layer}) does not hold: {}", decision.summary);
        for detail in decision.details.iter().take(10) {
            let _ = writeln!(message, "  {detail}");
        }
        for line in text::tail(&decision.output, 15).lines() {
            let _ = writeln!(message, "  | {line}");
        }

        if awaits_assent(gate) {
            let next = decision.next.as_deref().unwrap_or_default();
            let _ = writeln!(message, "Undo that change, or stop and tell the user. {next}");
        } else {
            message.push_str("Undo or repair that before you go on.\n");
        }
    }
    message
}

/// What the current run still lacks. If only assents are left, this asks for them and does not object.
fn objection_to_unfinished_run(project: &Project) -> Result<Option<String>> {
    let Some(run) = project.current_run()? else { return Ok(None) };
    let snapshot = project.worktree_snapshot()?;
    let report = runs::report(project, &run, Some(snapshot.tree))?;

    let unproven: Vec<_> =
        report.criteria.iter().filter(|criterion| criterion.status.is_unproven()).collect();
    if !unproven.is_empty() && unproven.iter().all(|criterion| criterion.layer == Layer::Assent) {
        for request in runs::assent_requests(project, &run, snapshot)? {
            project.assent_queue().post(&request)?;
        }
        return Ok(None);
    }

    let run_name = project.name_of_run(&run)?;
    Ok(Some(describe_unfinished_run(&report, &run_name, &unproven)))
}

fn describe_unfinished_run(report: &RunReport, run_name: &str, unproven: &[&CriterionReport]) -> String {
    let mut message = format!("The run `{}` is not closed, so the work is not done.\n", report.slug);
    for criterion in unproven.iter().take(20) {
        let status = text::variant_name(criterion.status);
        let summary = text::shorten(&text::one_line(&criterion.text), 200);
        let _ = writeln!(message, "  {} is {status}: {summary}", criterion.id);
    }
    let _ = writeln!(message, "Next: {}", report.next.as_deref().unwrap_or_default());
    let _ = write!(message, "If it cannot be done: git anchors close {run_name} --abandon --reason TEXT");
    message
}

/// Keeps the agent working while there is an objection, up to [`MAX_BLOCKED_STOPS`] times in a row.
fn reply_to_stop(project: &Project, session: &str, repeated: bool) -> Result<Reply> {
    let objection = objection_to_stopping(project)?;

    let counters = project.repo.worktree_store().folder("holds");
    let key = Digest::of(&session).short();
    counters.expire(Duration::from_hours(24));
    let Some(objection) = objection else {
        counters.remove(&key);
        return Ok(Reply::Pass);
    };

    let mut blocked_stops: u32 = counters.load(&key).unwrap_or(0);
    // Once the agent has been allowed to stop, the count starts again with the user's next turn.
    if !repeated && blocked_stops > MAX_BLOCKED_STOPS {
        blocked_stops = 0;
    }
    blocked_stops += 1;
    counters.save(&key, &blocked_stops)?;

    if blocked_stops > MAX_BLOCKED_STOPS {
        return Ok(Reply::TellUser(format!("the agent stopped with work unproven. {objection}")));
    }
    Ok(Reply::Object(objection))
}

fn objection_to_stopping(project: &Project) -> Result<Option<String>> {
    let broken = match broken_invariants(project, WaitMode::None) {
        Ok(broken) => broken,
        Err(error) => return Ok(Some(Refusal::from_error(&error).in_full())),
    };
    // The agent has to stop in order to tell the user that a change needs their assent.
    if broken.iter().any(awaits_assent) {
        return Ok(None);
    }
    if !broken.is_empty() {
        return Ok(Some(describe_invariants(&broken)));
    }
    objection_to_unfinished_run(project)
}
