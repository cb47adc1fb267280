//! A change that adds or edits a gate runs it, so that the next author is not the first to find it broken.

use anyhow::Result;

use super::plan::{Action, Step};
use super::trial::Trial;
use super::{Evaluator, Requirement};
use crate::exec::JobState;
use crate::letter;
use crate::model::report::{Decision, State};
use crate::model::suite::scripts_run_by;
use crate::model::text::counted;

impl Evaluator<'_> {
    /// Whether what changed is the gate itself, or a script of the project's that it starts.
    pub(super) fn is_edited(&self, requirement: &Requirement) -> Result<bool> {
        let Some(in_force) = requirement.gate() else { return Ok(false) };
        if in_force.is_just_written {
            return Ok(true);
        }
        // A gate that the change replaces may go together with its script.
        if in_force.replaced.is_some() {
            return Ok(false);
        }
        let Some(command) = requirement.command() else { return Ok(false) };
        let scripts = scripts_run_by(&command.script, &command.dir);
        Ok(!scripts.is_empty() && self.own_changes()?.iter().any(|change| scripts.contains(&change.path)))
    }

    /// A commit does not wait for an edited gate to try the older files. But it must be able to start.
    pub(super) fn require_program(&self, requirement: &Requirement, decision: Decision) -> Result<Decision> {
        if decision.state == State::Skipped
            && let Some(command) = requirement.command()
            && self.is_edited(requirement)?
            && let Some(program) = self.executor()?.missing_program(command)?
        {
            let missing = Decision::new(State::Error, format!("`{program}` cannot be found"));
            return Ok(missing.with_next("Install it, or correct the gate's `run`"));
        }
        Ok(decision)
    }

    /// Gives an edited `{files}` gate the targets that the change leaves alone. Their failure only warns.
    ///
    /// That happens in the copy, since such a command may rewrite what it is given.
    pub(super) fn try_older_files(&self, step: &Step, decision: Decision) -> Result<Decision> {
        let requirement = step.requirement;
        let Some(command) = requirement.command().filter(|command| command.script.takes_files()) else {
            return Ok(decision);
        };
        let holds_here =
            matches!(decision.state, State::Passed | State::Skipped) && decision.signed_by.is_none();
        if !holds_here || requirement.is_message_gate() || !self.is_edited(requirement)? {
            return Ok(decision);
        }
        let given = self.files_to_give(requirement, command)?;
        let mut older = self.all_targets(requirement)?;
        older.retain(|path| given.binary_search(path).is_err());
        if older.is_empty() {
            return Ok(decision);
        }

        let trial = Trial { evaluator: self, requirement, command, files: &older };
        let mut job = trial.job(self.scope.snapshot.tree, &[])?;
        job.state = JobState::Done(trial.run_on_snapshot()?);
        let on_older = letter::decide_command(&job);
        let has_run = matches!(step.action, Action::NeedsCommand(_));
        let count = counted(older.len(), "older file");
        Ok(match on_older.state {
            State::Passed if has_run => decision,
            State::Passed => Decision { summary: count, ..on_older },
            // It has not even started once, so it would block every later change.
            State::Error if !has_run => on_older,
            _ => Decision {
                summary: format!(
                    "on {count}, which the next change to one must repair: {}",
                    on_older.summary
                ),
                only_warns: true,
                rewritten: decision.rewritten,
                copy: None,
                ..on_older
            },
        })
    }
}
