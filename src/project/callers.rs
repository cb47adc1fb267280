//! Which coding agent is running one of our commands.
//!
//! The variables of its shell name the program. Only its hook learns of the model and of subagents, so the hook
//! leaves a note before each shell command.

use std::io::IsTerminal;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::git::Repo;
use crate::model::actor::Actor;
use crate::model::agent::Agent;
use crate::model::refusal::{Kind, Refusal};
use crate::system::store::Store;
use crate::system::variable;

const LIFETIME: Duration = Duration::from_hours(24);

/// An agent or a subagent, as of its latest shell command.
#[derive(Clone, Serialize, Deserialize)]
pub struct Caller {
    pub agent: Agent,
    /// Its vendor and model, if it has told them.
    pub model: Option<Actor>,
    /// What tells it from the other agents on that model.
    pub role: Option<String>,
    pub is_subagent: bool,
    /// Our subcommands that the shell command names.
    pub subcommands: Vec<String>,
    pub at: SystemTime,
}

/// The hooks' notes, one for each agent and subagent.
pub struct Callers(Store);

/// What the user of a command calls themselves.
#[derive(Default)]
pub struct GivenName {
    /// From `--by`.
    pub flag: Option<Actor>,
    /// From `ANCHORS_BY`, which an agent may have inherited from a person.
    pub variable: Option<Actor>,
}

impl Callers {
    pub fn of(repo: &Repo) -> Self {
        Self(repo.store().folder("callers"))
    }

    pub fn get(&self, key: &str) -> Option<Caller> {
        self.0.load(key)
    }

    pub fn note(&self, key: &str, caller: &Caller) {
        self.0.cache(key, caller);
    }

    pub fn forget(&self, key: &str) {
        self.0.remove(key);
    }

    pub fn forget_old(&self) {
        self.0.expire(LIFETIME);
    }

    /// Who is running `subcommand`. An agent's hook knows better than any name that the agent gives.
    pub fn identify(&self, subcommand: &str, given: GivenName) -> Result<Option<Actor>, Refusal> {
        let agents: Vec<Agent> = Agent::ALL.into_iter().filter(|agent| is_in_shell_of(*agent)).collect();
        let Some(agent) = agents.first() else { return Ok(given.flag.or(given.variable)) };
        if let Some(person) = given.flag.as_ref().filter(|name| !name.is_agent()) {
            return Err(Kind::SelfValidation
                .because(format!(
                    "this runs in the shell of the agent {}, which cannot act as {person}",
                    agent.name()
                ))
                .suggest("leave out --by; a person runs their commands in a terminal of their own"));
        }

        let mut callers: Vec<Caller> = self.0.names().iter().filter_map(|key| self.get(key)).collect();
        callers.retain(|caller| {
            agents.contains(&caller.agent) && caller.at.elapsed().is_ok_and(|age| age < LIFETIME)
        });
        let names_it = |caller: &Caller| caller.subcommands.iter().any(|name| name == subcommand);
        // In doubt it is the main agent, which holds the run and so may do the least.
        callers.retain(|caller| names_it(caller) || !caller.is_subagent);
        if let Some(caller) = callers.iter().max_by_key(|caller| (names_it(caller), caller.at)) {
            return Ok(Some(caller.actor()));
        }
        let named = given.flag.or(given.variable.filter(Actor::is_agent));
        Ok(Some(named.unwrap_or_else(|| without_model(*agent))))
    }
}

impl Caller {
    pub fn actor(&self) -> Actor {
        let actor = self.model.clone().unwrap_or_else(|| without_model(self.agent));
        match &self.role {
            Some(role) => actor.in_role(role),
            None => actor,
        }
    }
}

fn without_model(agent: Agent) -> Actor {
    Actor::agent(agent.vendor(), &agent.name())
}

fn is_in_shell_of(agent: Agent) -> bool {
    // Older versions of Claude Code set only this, but its editor plug-ins also set it in a person's terminal.
    let is_older_claude = || variable("CLAUDECODE").is_some() && !std::io::stderr().is_terminal();
    variable(agent.shell_variable()).is_some() || (agent == Agent::Claude && is_older_claude())
}
