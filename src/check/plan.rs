//! What it takes to decide each requirement. Planning starts no command and asks nobody.

use anyhow::Result;

use super::evaluator::or_error;
use super::file_checks::FileFindings;
use super::messages::CommitMessage;
use super::{Evaluator, Requirement};
use crate::exec::{Executor, Job, JobState, Target};
use crate::model::clause::{Clause, Command};
use crate::model::id::Digest;
use crate::model::report::{Decision, State};

pub(super) struct Step<'r> {
    pub requirement: &'r Requirement,
    pub action: Action<'r>,
    /// Of the files or messages that its command is given. A signed result is for just those.
    pub files_digest: Option<Digest>,
}

pub(super) enum Action<'r> {
    Decided(Decision),
    NeedsCommand(Job<'r>),
    /// No target changed, but a gate that waits for it may need what its command builds.
    Skipped(Job<'r>),
    /// It waits for the tests gates' reports, which may be those of this plan's own commands.
    NeedsTest(&'r str),
    NeedsPerson,
    /// The command of a message gate runs once for each of these.
    NeedsMessages(Vec<CommitMessage>),
}

impl<'r> Step<'r> {
    pub fn job_mut(&mut self) -> Option<&mut Job<'r>> {
        match &mut self.action {
            Action::NeedsCommand(job) | Action::Skipped(job) => Some(job),
            Action::Decided(_) | Action::NeedsTest(_) | Action::NeedsPerson | Action::NeedsMessages(_) => {
                None
            }
        }
    }
}

impl Evaluator<'_> {
    pub(super) fn plan<'r>(&self, requirements: &'r [Requirement]) -> Result<Vec<Step<'r>>> {
        let findings = self.read_for_checks(requirements)?;
        let mut plan = Vec::new();
        for requirement in requirements {
            let action = self
                .action(requirement, &findings)
                .unwrap_or_else(|error| Action::Decided(or_error(Err(error))));
            let files_digest = match &action {
                Action::NeedsCommand(job) => Some(Digest::of(&job.files)),
                Action::NeedsMessages(messages) => Some(CommitMessage::digest(messages)),
                _ => None,
            };
            let mut step = Step { requirement, action, files_digest };
            if let Some(files_digest) = files_digest {
                // What another gate waits for may build something for it, so a signature does not stand in.
                let is_awaited = || {
                    requirements
                        .iter()
                        .any(|other| other.waits_for().iter().any(|name| name == requirement.name()))
                };
                if !self.scope.trust.is_local()
                    && !is_awaited()
                    && let Some(signed) = self.signed_pass(requirement, files_digest)?
                {
                    step.action = Action::Decided(signed);
                }
            }
            plan.push(step);
        }
        Ok(plan)
    }

    /// A plan in which every requirement's own command runs, whoever has signed for it.
    pub(super) fn plan_commands<'r>(&self, requirements: &'r [Requirement]) -> Result<Vec<Step<'r>>> {
        let findings = self.read_for_checks(requirements)?;
        let step = |requirement| {
            Ok(Step { requirement, action: self.action(requirement, &findings)?, files_digest: None })
        };
        requirements.iter().map(step).collect()
    }

    fn action<'r>(&self, requirement: &'r Requirement, findings: &FileFindings) -> Result<Action<'r>> {
        if let Some(accepted) = self.accepted_change(requirement)? {
            return Ok(Action::Decided(accepted));
        }
        if let Some(failed) =
            self.scope.failed_checks.iter().find(|failed| failed.definition == requirement.condition.digest)
        {
            return Ok(Action::Decided(failed.decision.clone()));
        }
        let decision = match &requirement.condition.clause {
            Clause::Judgment(judgment) => self.decide_judgment(requirement, judgment)?,
            Clause::Assent(_) => return Ok(Action::NeedsPerson),
            Clause::NamedTest(name) => return Ok(Action::NeedsTest(name)),
            Clause::Run(_) if requirement.is_message_gate() && self.scope.snapshot.commit().is_some() => {
                match self.messages_to_check(requirement)? {
                    messages if messages.is_empty() => {
                        Decision::new(State::Skipped, "there is no new message")
                    }
                    messages => return Ok(Action::NeedsMessages(messages)),
                }
            }
            Clause::Run(command) => return self.command_action(requirement, command),
            _ if self.is_skipped(requirement)? => {
                self.with_earlier_lines(requirement, Decision::new(State::Skipped, "no target changed"))?
            }
            Clause::Content(rule) => self.decide_content(requirement, rule)?,
            Clause::Check(check) => self.decide_check(requirement, check, findings)?,
            Clause::ClosedRun => self.decide_closed_run()?,
        };
        Ok(Action::Decided(decision))
    }

    fn command_action<'r>(&self, requirement: &'r Requirement, command: &'r Command) -> Result<Action<'r>> {
        let is_skipped = self.is_skipped(requirement)?;
        Ok(match self.job(requirement, command)? {
            Some(job) if is_skipped => Action::Skipped(Job { state: JobState::Skipped, ..job }),
            Some(job) => Action::NeedsCommand(job),
            None if is_skipped => Action::Decided(Decision::new(State::Skipped, "no target changed")),
            None => Action::Decided(Decision::new(State::Skipped, "there is no file to give it")),
        })
    }

    fn is_skipped(&self, requirement: &Requirement) -> Result<bool> {
        let has_targets = requirement.condition.has_targets()
            || requirement.command().is_some_and(|command| command.script.takes_files());
        if !has_targets || requirement.gate().is_none() {
            return Ok(false);
        }
        if !self.scope.only.is_empty() {
            return Ok(!self.has_changed_target(requirement)?);
        }
        Ok(!self.scope.all_files && !self.has_changed_target(requirement)? && !self.is_edited(requirement)?)
    }

    /// `None` if the command takes files and there are none to give it.
    pub(super) fn job<'r>(
        &self,
        requirement: &'r Requirement,
        command: &'r Command,
    ) -> Result<Option<Job<'r>>> {
        let files = self.files_to_give(requirement, command)?;
        if files.is_empty() && command.script.takes_files() {
            return Ok(None);
        }
        Ok(Some(Job {
            name: requirement.name(),
            command,
            files,
            message: None,
            copy: &requirement.policy.copy,
            after: requirement.waits_for(),
            state: JobState::Due,
        }))
    }

    pub fn executor(&self) -> Result<Executor<'_>> {
        let Self { project, scope, .. } = *self;
        Ok(Executor {
            worktree: &project.worktree,
            installed: project.installed()?,
            console: &*project.console,
            watcher: None,
            colours: self.occasion.is_some() && project.console.shows_colours(),
            target: Target {
                snapshot: scope.snapshot,
                base: scope.base.unwrap_or(project.repo.empty_tree()),
                changed_from: scope.changed_from,
                message: scope.message.as_deref(),
                reuse: scope.reuse,
            },
        })
    }
}
