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
use crate::model::report::{GateReport, Occasion, State};
use crate::model::text;
use crate::project::Project;
use crate::runs;

/// An agent is kept from stopping this many times in a row, and no more.
const MOST_HOLDS: u32 = 5;
/// Within the timeout that `init` gives the hook.
const WAIT_FOR_PAGE: Duration = Duration::from_mins(9);

/// What to print for one payload: nothing, or one JSON object. It never fails, since an exit code is a verdict.
pub(crate) fn answer(agent: Agent, input: &[u8]) -> Option<String> {
    let payload = match Payload::parse(input) {
        Ok(payload) => payload,
        Err(problem) => return Some(format::unreadable(&problem)),
    };
    let reply = react(agent, &payload).unwrap_or_else(|error| match Refusal::from_error(&error) {
        Refusal { kind: Kind::NotARepository, .. } => Reply::Pass,
        // An objection at stop that the agent cannot mend would have no bound.
        refusal if matches!(payload.event, Event::Stop { .. }) => Reply::Tell(refusal.in_full()),
        refusal => Reply::Object(refusal.in_full()),
    });
    format::render(agent, &payload, reply)
}

fn react(agent: Agent, payload: &Payload) -> Result<Reply> {
    if matches!(payload.event, Event::Irrelevant) {
        return Ok(Reply::Pass);
    }
    if let Some(folder) = payload.cwd.as_ref().filter(|folder| folder.is_dir()) {
        std::env::set_current_dir(folder)?;
    }
    let project = Project::open(Arc::new(SilentConsole), None)?;
    if let Some(model) = &payload.model {
        let vendor = match agent {
            Agent::Claude => "anthropic",
            Agent::Codex => "openai",
            Agent::Gemini => "google",
        };
        project.learn_agent_model(&Actor::agent(vendor, model));
    }
    Ok(match &payload.event {
        Event::Before(action) => before::objection(&project, action)?.map_or(Reply::Pass, Reply::Object),
        Event::After => describe(&broken_invariants(&project, WaitMode::AtMost(WAIT_FOR_PAGE))?)
            .map_or(Reply::Pass, Reply::Object),
        Event::Start => unfinished(&project)?.map_or(Reply::Pass, Reply::Object),
        Event::Stop { repeated } => at_stop(&project, &payload.session, *repeated)?,
        Event::Irrelevant => Reply::Pass,
    })
}

fn broken_invariants(project: &Project, wait: WaitMode) -> Result<Vec<GateReport>> {
    project.policies.on_disk()?;
    let has_invariants = check::binding_policies(project)?
        .iter()
        .flat_map(|policy| &policy.gates)
        .any(|gate| gate.stages.contains(&Stage::Action));
    if !has_invariants && project.current_run()?.is_none() {
        return Ok(Vec::new());
    }
    let scope = Scope::of(project, project.worktree_snapshot()?)?.asking("action", wait);
    let mut gates =
        check::check(project, &scope, &Selection::of_hook(Stage::Action), Occasion::Commit)?.gates;
    gates.retain(|gate| gate.blocks);
    Ok(gates)
}

fn describe(broken: &[GateReport]) -> Option<String> {
    let mut said = String::new();
    for GateReport { name, layer, decision, .. } in broken {
        let _ = writeln!(said, "The invariant {name} ({layer}) does not hold: {}", decision.summary);
        decision.details.iter().take(10).for_each(|detail| _ = writeln!(said, "  {detail}"));
        text::tail(&decision.output, 15).lines().for_each(|line| _ = writeln!(said, "  | {line}"));
        let _ = match (layer, decision.state) {
            (Layer::Assent, State::Pending) => writeln!(
                said,
                "Undo that change, or stop and tell the user. {}",
                decision.next.as_deref().unwrap_or_default()
            ),
            _ => writeln!(said, "Undo or repair that before you go on."),
        };
    }
    (!broken.is_empty()).then_some(said)
}

/// What the current run still lacks, unless only a person can supply it.
fn unfinished(project: &Project) -> Result<Option<String>> {
    let Some(run) = project.current_run()? else { return Ok(None) };
    let snapshot = project.worktree_snapshot()?;
    let report = runs::report(project, &run, Some(snapshot.tree))?;
    let undone: Vec<_> = report.criteria.iter().filter(|it| it.status.is_unproven()).collect();
    if !undone.is_empty() && undone.iter().all(|criterion| criterion.layer == Layer::Assent) {
        runs::assent_requests(project, &run, snapshot)?
            .iter()
            .try_for_each(|request| project.assent_queue().post(request))?;
        return Ok(None);
    }
    let mut said = format!("The run `{}` is not closed, so the work is not done.\n", report.slug);
    for criterion in undone.iter().take(20) {
        writeln!(
            said,
            "  {} is {}: {}",
            criterion.id,
            text::word(criterion.status),
            text::shorten(&text::one_line(&criterion.text), 200)
        )?;
    }
    let name = project.name_of_run(&run)?;
    Ok(Some(format!(
        "{said}Next: {}\nIf it cannot be done: git anchors close {name} --abandon --reason TEXT",
        report.next.unwrap_or_default()
    )))
}

fn at_stop(project: &Project, session: &str, repeated: bool) -> Result<Reply> {
    let objection = match broken_invariants(project, WaitMode::None) {
        Ok(broken)
            if broken
                .iter()
                .any(|gate| (gate.layer, gate.decision.state) == (Layer::Assent, State::Pending)) =>
        {
            None
        }
        Ok(broken) => describe(&broken).map_or_else(|| unfinished(project), |said| Ok(Some(said)))?,
        Err(error) => Some(Refusal::from_error(&error).in_full()),
    };
    let (store, name) = (project.repo.worktree_store().folder("holds"), Digest::of(&session).short());
    store.expire(Duration::from_hours(24));
    let Some(objection) = objection else {
        store.remove(&name);
        return Ok(Reply::Pass);
    };
    // After it was let go, the count starts again with the user's next turn.
    let holds = store.load::<u32>(&name).filter(|holds| repeated || *holds <= MOST_HOLDS).unwrap_or(0) + 1;
    store.save(&name, &holds)?;
    Ok(if holds <= MOST_HOLDS {
        Reply::Object(objection)
    } else {
        Reply::Tell(format!("the agent stopped with work unproven. {objection}"))
    })
}
