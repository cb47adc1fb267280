//! Coding agents' hooks: a guard before each action, invariants after it, and the gates and the run at stop.

mod before;
mod briefing;
mod command;
mod git_hooks;
mod invariants;
mod own_hooks;
mod payload;
mod reach;
mod reply;
mod session;
mod stop;
mod unfinished;

use anyhow::Result;

pub use self::payload::Payload;
use self::payload::{Action, Event};
use self::reach::Worktrees;
use self::reply::Reply;
use self::session::Session;
use crate::install;
use crate::model::agent::Agent;
use crate::model::refusal::Refusal;
use crate::project::Project;
use crate::system::variable;

/// What to print for one payload: nothing, or one JSON object. `registered` is whose settings name the hook.
///
/// This never fails, because agents take a hook's exit code for a verdict.
pub(crate) fn answer(registered: Agent, input: &[u8]) -> Option<String> {
    let payload = match Payload::parse(input) {
        Ok(payload) => payload,
        Err(problem) => return Some(reply::render_parse_error(&problem)),
    };
    let agent = sender(registered, &payload);
    if agent != registered && has_hooks_of_its_own(agent, &payload) {
        return reply::render(agent, &payload, Reply::Pass);
    }

    let reply = match (handle_event(agent, &payload), &payload.event) {
        (Ok(reply), _) => reply,
        // A stop that was not counted must not be refused, or the agent could be kept working for ever.
        (Err(error), Event::Stop { .. } | Event::Prompt) => {
            Reply::TellUser(Refusal::from_error(&error).in_full())
        }
        (Err(error), _) => Reply::TellAgent(Refusal::from_error(&error).in_full()),
    };
    reply::render(agent, &payload, reply)
}

fn sender(registered: Agent, payload: &Payload) -> Agent {
    match (registered, payload.resembles) {
        (Agent::Claude, Some(Agent::Cursor)) => Agent::Cursor,
        (Agent::Claude, Some(Agent::Copilot)) if variable(Agent::Copilot.shell_variable()).is_some() => {
            Agent::Copilot
        }
        _ => registered,
    }
}

/// If so, it sends each event twice, and only one is to be answered.
fn has_hooks_of_its_own(agent: Agent, payload: &Payload) -> bool {
    let mut worktrees = Worktrees::default();
    worktrees.add_start();
    worktrees.add_around(&payload.cwd);
    worktrees.0.first().is_some_and(|top| install::has_agent_hooks(top, agent))
}

fn handle_event(agent: Agent, payload: &Payload) -> Result<Reply> {
    let worktrees = match &payload.event {
        Event::Irrelevant => return Ok(Reply::Pass),
        Event::Stop { repeated } => return stop::reply(agent, payload, *repeated),
        Event::SessionStart | Event::Prompt => Worktrees::of_agent(payload),
        Event::BeforeAction(action) | Event::AfterAction(action) => Worktrees::of_action(payload, action),
    };
    for top in &worktrees.0 {
        if let Some(project) = reach::open(top, agent, payload)?
            && let Some(message) = handle_in(&project, agent, payload)?
        {
            return Ok(Reply::TellAgent(message));
        }
    }
    Ok(Reply::Pass)
}

/// What one worktree has to say to the agent, if anything.
fn handle_in(project: &Project, agent: Agent, payload: &Payload) -> Result<Option<String>> {
    let session = Session::new(project, agent, payload);
    let is_adopted = session.is_adopted();
    // Without a note of the start, stop goes by HEAD. So a failure to take one is passed over.
    match &payload.event {
        Event::SessionStart if is_adopted => {
            session.forget_old();
            session.announce(&Action::Other);
            let _ = session.begin_before_acting();
            briefing::describe(project)
        }
        Event::Prompt if is_adopted => {
            session.end_delegation();
            let _ = session.begin_before_acting();
            Ok(None)
        }
        Event::BeforeAction(_) if !is_adopted && !install::has_agent_hooks(project.repo.root()?, agent) => {
            Ok(None)
        }
        Event::BeforeAction(action) => {
            let mut objection = before::objection(project, action)?;
            if objection.is_none() && agent == Agent::Gemini {
                objection = git_hooks::objection(project, action)?;
            }
            if objection.is_none() && is_adopted {
                let _ = session.begin();
                session.note_action();
                session.announce(action);
            }
            Ok(objection)
        }
        Event::AfterAction(action) => {
            session.withdraw(action);
            session.note_action();
            if agent == Agent::Gemini && is_adopted {
                git_hooks::publish_after_push(project, action);
            }
            invariants::objection_after_action(project)
        }
        Event::SessionStart | Event::Prompt | Event::Stop { .. } | Event::Irrelevant => Ok(None),
    }
}
