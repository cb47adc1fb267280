//! Message gates on commits that are already made.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Evaluator, Requirement};
use crate::exec::{CopyContent, Executor, Job, JobState, Target};
use crate::letter;
use crate::model::ci::Landing;
use crate::model::id::{Digest, Oid};
use crate::model::message::{is_forges_squash, is_written_by_git};
use crate::model::report::{Decision, State};
use crate::model::text::{self, counted};

const SHOWN_COMMITS: usize = 10;

pub(super) struct CommitMessage {
    commit: Oid,
    pub text: String,
}

impl CommitMessage {
    pub fn digest(messages: &[Self]) -> Digest {
        Digest::of(&messages.iter().map(|message| &message.text).collect::<Vec<_>>())
    }

    fn line(&self) -> String {
        format!(
            "{} {}",
            self.commit.short(),
            text::shorten(self.text.lines().next().unwrap_or_default(), 100)
        )
    }
}

impl Evaluator<'_> {
    /// The messages that a gate binds, oldest first.
    pub(super) fn new_messages(&self, requirement: &Requirement) -> Result<Vec<CommitMessage>> {
        let repo = &self.project.repo;
        let mut messages = Vec::new();
        for commit in self.commits_under(requirement)? {
            let text = String::from_utf8_lossy(&repo.message(commit)?).into_owned();
            if repo.commit(commit)?.parents.len() > 1
                || is_written_by_git(&text)
                || self.is_squash(commit, &text)?
            {
                continue;
            }
            let condition = &requirement.condition;
            if !condition.has_targets()
                || !letter::changed_targets(repo, condition, &repo.changes_of(commit)?)?.is_empty()
            {
                messages.push(CommitMessage { commit, text });
            }
        }
        Ok(messages)
    }

    /// A push leaves out those that the remote has had before.
    pub(super) fn messages_to_check(&self, requirement: &Requirement) -> Result<Vec<CommitMessage>> {
        let mut messages = self.new_messages(requirement)?;
        if let Some(before) = self.scope.pushed_before {
            let unpushed: HashSet<Oid> =
                self.project.repo.commits(&self.scope.heads, &[before])?.into_iter().collect();
            messages.retain(|message| unpushed.contains(&message.commit));
        }
        Ok(messages)
    }

    /// Whether a forge made the commit on a protected branch, where nobody can reword it.
    fn is_squash(&self, commit: Oid, message: &str) -> Result<bool> {
        let repo = &self.project.repo;
        if self.scope.landing == Landing::LandedUnmarked {
            return Ok(true);
        }
        if !is_forges_squash(message, &repo.committer_email(commit)?) {
            return Ok(false);
        }
        let upstream = &self.project.upstream;
        Ok(self.scope.landing == Landing::Landed || upstream.base(&[commit])? == Some(commit))
    }

    pub(super) fn decide_messages(
        &self,
        requirement: &Requirement,
        messages: &[CommitMessage],
    ) -> Result<Decision> {
        let folder = tempfile::tempdir()?;
        let mut files: Vec<PathBuf> = Vec::new();
        for message in messages {
            let file = folder.path().join(message.commit.short());
            std::fs::write(&file, &message.text)?;
            files.push(file);
        }
        let decisions = self.run_on_messages(requirement, &files)?;

        let mut failed: Vec<(&CommitMessage, Decision)> = messages.iter().zip(decisions).collect();
        failed.retain(|(_, decision)| decision.state != State::Passed);
        let lines: Vec<String> =
            failed.iter().take(SHOWN_COMMITS).map(|(message, _)| message.line()).collect();
        let count = counted(failed.len(), "commit message");
        let Some((oldest, decision)) = failed.into_iter().next() else {
            return Ok(Decision::new(State::Passed, counted(messages.len(), "message")));
        };
        if decision.state != State::Failed {
            return Ok(decision);
        }
        let next = if self.scope.landing != Landing::Proposed {
            "That is on a protected branch, and cannot be reworded. It does not fail later pushes".to_owned()
        } else if Some(oldest.commit) == self.scope.snapshot.commit() {
            "Reword it: git commit --amend".to_owned()
        } else {
            format!("Reword from there on: git rebase -i {}^", oldest.commit.short())
        };
        Ok(Decision { summary: format!("it fails on {count}\n{}", lines.join("\n")), ..decision }
            .with_next(next))
    }

    /// One decision for each of `message_files`.
    fn run_on_messages(&self, requirement: &Requirement, message_files: &[PathBuf]) -> Result<Vec<Decision>> {
        let command = requirement.command().context("a message gate has a command")?;
        let files = self.files_to_give(requirement, command)?;
        let mut jobs = Vec::new();
        for file in message_files {
            jobs.push(Job {
                name: requirement.name(),
                command,
                files: files.clone(),
                message: Some(file),
                copy: &requirement.policy.copy,
                after: &[],
                state: JobState::Due,
            });
        }

        let executor = self.executor()?;
        if command.script.is_given_message() {
            executor.execute(&mut jobs.iter_mut().collect::<Vec<_>>())?;
        } else {
            // It reads COMMIT_EDITMSG, which only in the copy can be made to hold each message in turn.
            for job in &mut jobs {
                let executor =
                    Executor { target: Target { message: job.message, ..executor.target }, ..executor };
                executor.execute_in_copy(&mut [job], CopyContent::whole(self.scope.snapshot.tree));
            }
        }
        Ok(jobs.iter().map(letter::decide_command).collect())
    }
}
