//! The worktrees that an agent's action reaches, which need not be the one that it works in.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::command;
use super::payload::{Action, Payload};
use super::session::Session;
use crate::model::agent::Agent;
use crate::model::console::SilentConsole;
use crate::model::refusal::{Kind, Refusal};
use crate::project::Project;
use crate::system::files::normalize;
use crate::system::variable;

/// The top folders of worktrees, each once. A submodule is followed by the projects that it is part of.
#[derive(Default)]
pub(super) struct Worktrees(pub Vec<PathBuf>);

impl Worktrees {
    /// The one that the agent works in, or else the one that it was started in.
    pub fn of_agent(payload: &Payload) -> Self {
        let mut worktrees = Self::default();
        worktrees.add_around(&payload.cwd);
        if worktrees.0.is_empty() {
            worktrees.add_start();
        }
        worktrees
    }

    /// Those in which `action` edits a file or runs a command, after the agent's own.
    pub fn of_action(payload: &Payload, action: &Action) -> Self {
        let mut worktrees = Self::of_agent(payload);
        match action {
            Action::Shell(calls) => {
                for call in calls
                    .iter()
                    .filter(|call| !command::only_reads(call) || command::as_anchors(call).is_some())
                {
                    worktrees.add_around(&command::folder(call));
                    for file in command::written_files(call) {
                        worktrees.add_around(&file);
                    }
                }
            }
            Action::Edit(edits) => {
                for edit in edits {
                    worktrees.add_around(edit.path.parent().unwrap_or(&edit.path));
                    if let Ok(target) = edit.path.canonicalize() {
                        worktrees.add_around(&target);
                    }
                }
            }
            Action::UnknownShell(_) | Action::Delegate(_) | Action::Other => {}
        }
        worktrees
    }

    /// Adds the one that the agent was started in.
    pub fn add_start(&mut self) {
        let folder =
            variable("CLAUDE_PROJECT_DIR").map(PathBuf::from).or_else(|| std::env::current_dir().ok());
        self.add_around(&folder.unwrap_or_default());
    }

    pub fn add_around(&mut self, path: &Path) {
        let Some(mut top) = top_of(path) else { return };
        while !self.0.contains(&top) {
            self.0.push(top.clone());
            let Some(outer) = superproject(&top) else { return };
            top = outer;
        }
    }
}

/// `path`, with the links resolved in the part of it that exists.
pub(super) fn real_path(path: &Path) -> PathBuf {
    for existing in path.ancestors() {
        if let Ok(real) = existing.canonicalize() {
            return normalize(&real.join(path.strip_prefix(existing).unwrap_or(path)));
        }
    }
    path.to_owned()
}

/// Whether `folder` is in the worktree at `top` or in one of its submodules.
pub(super) fn is_part_of(folder: &Path, top: &Path) -> bool {
    let mut worktrees = Worktrees::default();
    worktrees.add_around(folder);
    worktrees.0.iter().any(|found| found == top)
}

/// The top folder of the worktree that holds `path`, which need not exist.
pub(super) fn top_of(path: &Path) -> Option<PathBuf> {
    real_path(path).ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned)
}

fn superproject(top: &Path) -> Option<PathBuf> {
    let outer = top_of(top.parent()?)?;
    let modules = std::fs::read_to_string(outer.join(".gitmodules")).ok()?;
    modules.contains(top.strip_prefix(&outer).ok()?.to_str()?).then_some(outer)
}

/// `None` if git itself would not work there.
pub(super) fn open(top: &Path, agent: Agent, payload: &Payload) -> Result<Option<Project>> {
    match Project::open(Arc::new(SilentConsole), top) {
        Ok(project) => {
            let actor = Session::new(&project, agent, payload).caller().actor();
            Ok(Some(project.acting_as(actor)))
        }
        Err(error) if matches!(Refusal::from_error(&error).kind, Kind::NotARepository | Kind::Untrusted) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
