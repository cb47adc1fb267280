//! What the hooks remember of one conversation, in each repository that it works in.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::command;
use super::payload::{Action, Event, Payload};
use crate::model::actor::Actor;
use crate::model::agent::Agent;
use crate::model::id::{Digest, Oid};
use crate::project::{Caller, Callers, Project};
use crate::system::store::Store;
use crate::system::variable;

/// A conversation that is taken up again after this long starts anew.
const LIFETIME: Duration = Duration::from_hours(7 * 24);
const START_PREFIX: &str = "start-";

pub(super) struct Session<'a> {
    project: &'a Project,
    agent: Agent,
    payload: &'a Payload,
    pub store: Store,
    /// What this worktree's files in the store are named by.
    worktree: String,
}

/// A worktree as the agent found it.
#[derive(Serialize, Deserialize)]
pub(super) struct Start {
    pub top: PathBuf,
    pub tree: Oid,
    pub head: Option<Oid>,
    /// The length of HEAD's reflog.
    pub head_moves: usize,
    pub last_closed_run: Option<Oid>,
}

impl<'a> Session<'a> {
    pub fn new(project: &'a Project, agent: Agent, payload: &'a Payload) -> Self {
        let store = all_sessions(project).folder(&Digest::of(&payload.session).short());
        let worktree = Digest::of_bytes(project.repo.git_dir().as_os_str().as_encoded_bytes()).short();
        Self { project, agent, payload, store, worktree }
    }

    /// An agent may pass through a repository that does not use us, and nothing is to be left there.
    pub fn is_adopted(&self) -> bool {
        let calls_us = match &self.payload.event {
            Event::BeforeAction(Action::Shell(calls)) => {
                calls.iter().any(|call| command::as_anchors(call).is_some())
            }
            _ => false,
        };
        calls_us || self.project.repo.store().exists() || !matches!(self.project.policies.on_disk(), Ok(None))
    }

    pub fn forget_old(&self) {
        all_sessions(self.project).expire(LIFETIME);
        Callers::of(&self.project.repo).forget_old();
    }

    /// Notes how the worktree is, unless the agent is in the middle of some work there.
    pub fn begin(&self) -> Result<()> {
        let name = self.start_name();
        if self.store.has(&name) && !self.store.has(&self.finished_name()) {
            return Ok(());
        }
        let project = self.project;
        let tree = project.worktree_snapshot()?.tree;
        project.kept.keep_snapshot(tree)?;
        let start = Start {
            top: project.repo.root()?.to_owned(),
            tree,
            head: project.repo.head()?,
            head_moves: project.repo.reflog(&project.repo.own_head_name())?.len(),
            last_closed_run: project.last_closed_run(),
        };
        self.store.save(&name, &start)?;
        self.resume();
        Ok(())
    }

    /// Like [`Self::begin`], at a session's start and at each prompt. Until the agent has acted, the note is taken
    /// anew each time, since any edits so far are the person's.
    pub fn begin_before_acting(&self) -> Result<()> {
        if self.store.has(&self.idle_name())
            || self.start().is_none()
            || self.store.has(&self.finished_name())
        {
            self.finish();
            self.begin()?;
            self.store.save(&self.idle_name(), &())?;
        }
        Ok(())
    }

    pub fn note_action(&self) {
        self.store.remove(&self.idle_name());
    }

    /// That file exists from a prompt until the agent's first action.
    fn idle_name(&self) -> String {
        format!("idle-{}", self.worktree)
    }

    /// The agent has stopped with nothing broken. What changes until it begins again is not its doing.
    pub fn finish(&self) {
        if self.start().is_some() {
            self.store.cache(&self.finished_name(), &());
        }
    }

    pub fn resume(&self) {
        self.store.remove(&self.finished_name());
        self.note_action();
    }

    fn finished_name(&self) -> String {
        format!("finished-{}", self.worktree)
    }

    pub fn start(&self) -> Option<Start> {
        self.store.load(&self.start_name())
    }

    fn start_name(&self) -> String {
        format!("{START_PREFIX}{}", self.worktree)
    }

    /// Each worktree of this repository that the agent has worked in.
    pub fn worktrees(&self) -> Vec<PathBuf> {
        let names = self.store.names().into_iter().filter(|name| name.starts_with(START_PREFIX));
        names
            .filter_map(|name| self.store.load::<Start>(&name))
            .map(|start| start.top)
            .filter(|top| top.is_dir())
            .collect()
    }

    /// Tells the commands of `action` who is running them.
    pub fn announce(&self, action: &Action) {
        let mut subcommands = Vec::new();
        match action {
            Action::Shell(calls) => {
                subcommands
                    .extend(calls.iter().filter_map(command::as_anchors).map(|ours| ours.name.to_owned()));
            }
            Action::Delegate(name) => return self.store.cache("delegate", name),
            Action::Edit(_) => return,
            Action::UnknownShell(_) | Action::Other => {}
        }

        let caller = Caller { subcommands, ..self.caller() };
        if !caller.is_subagent
            && let Some(model) = &caller.model
        {
            self.project.learn_agent_model(model);
        }
        Callers::of(&self.project.repo).note(&self.caller_key(self.subagent().as_deref()), &caller);
    }

    /// Who has sent the payload. Not every payload tells the model, so an earlier one's may stand in.
    pub fn caller(&self) -> Caller {
        let subagent = self.subagent();
        Caller {
            agent: self.agent,
            model: self
                .model()
                .or_else(|| Callers::of(&self.project.repo).get(&self.caller_key(None))?.model),
            role: self.role(subagent.as_deref()),
            is_subagent: subagent.is_some(),
            subcommands: Vec::new(),
            at: SystemTime::now(),
        }
    }

    /// A subagent's name must not outlast its command, or its parent's next script could run under it.
    pub fn withdraw(&self, action: &Action) {
        if let Some(subagent) = self.subagent() {
            Callers::of(&self.project.repo).forget(&self.caller_key(Some(&subagent)));
        }
        if matches!(action, Action::Delegate(_)) {
            self.end_delegation();
        }
    }

    pub fn end_delegation(&self) {
        self.store.remove("delegate");
    }

    /// Gemini CLI does not mark a subagent's actions, but its parent waits while they go on.
    fn subagent(&self) -> Option<String> {
        match self.agent {
            Agent::Gemini => self.store.load("delegate"),
            _ => self.payload.subagent.clone(),
        }
    }

    fn model(&self) -> Option<Actor> {
        // The model cannot change a hook's variables, so this is the word of whoever started the agent.
        let named = variable("ANCHORS_BY").and_then(|name| name.parse().ok()).filter(Actor::is_agent);
        named.or_else(|| Some(Actor::agent(self.agent.vendor(), self.payload.model.as_ref()?)))
    }

    fn role(&self, subagent: Option<&str>) -> Option<String> {
        let short = |id: &str| Digest::of(&id).short()[..4].to_owned();
        match (self.agent, &self.payload.agent_type, subagent) {
            (Agent::Gemini, ..) => subagent.map(str::to_owned),
            // Cursor's subagents differ from their parent only in their conversation.
            (Agent::Cursor, ..) => Some(short(&self.payload.session)),
            (_, name, Some(id)) => Some(format!("{}-{}", name.as_deref().unwrap_or("subagent"), short(id))),
            (_, name, None) => name.clone(),
        }
    }

    fn caller_key(&self, subagent: Option<&str>) -> String {
        Digest::of(&(&self.payload.session, subagent)).short()
    }
}

fn all_sessions(project: &Project) -> Store {
    project.repo.store().folder("sessions")
}
