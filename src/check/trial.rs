//! Running a command that passed on the snapshot once more, on other content, to see whether it fails there.

use anyhow::{Context, Result};

use super::{Evaluator, Requirement};
use crate::exec::{CommandResult, CopyContent, Job, JobState};
use crate::letter;
use crate::model::clause::Command;
use crate::model::id::Oid;
use crate::model::path::RepoPath;

/// A command of a requirement that has passed on the snapshot.
pub(super) struct Trial<'a> {
    pub evaluator: &'a Evaluator<'a>,
    pub requirement: &'a Requirement,
    pub command: &'a Command,
    /// What `{files}` was on the snapshot.
    pub files: &'a [RepoPath],
}

impl Trial<'_> {
    /// Runs it in the kept copy, unless it has passed on that content. `restored` may join `{files}`.
    pub fn run(&self, content: CopyContent, restored: &[RepoPath]) -> Result<CommandResult> {
        let mut job = self.job(content.tree, restored)?;
        let mut cache = self.evaluator.command_cache()?;
        cache.look_up(&mut job, content.tree)?;
        let is_known = job.result().is_some_and(|result| result.ran_in_copy);
        if !is_known {
            let mut prerequisites = self.prerequisites();
            let mut jobs: Vec<&mut Job> = prerequisites.iter_mut().chain([&mut job]).collect();
            self.evaluator.executor()?.execute_in_copy(&mut jobs, content);
            cache.record(&job, content.tree)?;
        }
        job.result().cloned().context("the command did not run")
    }

    /// Whether it is known to have passed on `tree`, in the copy or not.
    pub fn has_passed_on(&self, tree: Oid) -> Result<bool> {
        let mut job = self.job(tree, &[])?;
        self.evaluator.command_cache()?.look_up(&mut job, tree)?;
        Ok(job.result().is_some_and(CommandResult::has_passed))
    }

    /// A failure in the copy tells nothing about the content, unless the snapshot passes there.
    pub fn run_on_snapshot(&self) -> Result<CommandResult> {
        self.run(CopyContent::whole(self.evaluator.scope.snapshot.tree), &[])
    }

    pub fn job(&self, tree: Oid, restored: &[RepoPath]) -> Result<Job<'_>> {
        let mut files = self.files.to_vec();
        if self.command.script.takes_files() {
            let repo = &self.evaluator.project.repo;
            let entries = restored.iter().cloned().zip(repo.entries(tree, restored)?);
            let restored: Vec<_> = entries.filter_map(|(path, entry)| Some((path, entry?))).collect();
            let targets = letter::targets(repo, &self.requirement.condition, &restored)?;
            files.extend(targets.into_iter().map(|(path, _)| path));
            files.sort();
            files.dedup();
            let mut entries = repo.entries(tree, &files)?.into_iter();
            files.retain(|_path| entries.next().flatten().is_some_and(|entry| entry.is_file()));
        }
        Ok(self.job_of(self.requirement.name(), self.command, files))
    }

    /// The gates that may build something for it, each after those that it waits for.
    fn prerequisites(&self) -> Vec<Job<'_>> {
        let policy = &self.requirement.policy;
        let mut gates: Vec<_> =
            self.requirement.waits_for().iter().filter_map(|name| policy.gate(name)).collect();
        gates.sort_by_cached_key(|gate| policy.prerequisites(gate).len());
        let builds = gates.into_iter().filter_map(|gate| Some((gate, gate.command()?)));
        builds
            .filter(|(_, command)| !command.script.takes_files())
            .map(|(gate, command)| self.job_of(&gate.name, command, Vec::new()))
            .collect()
    }

    fn job_of<'j>(&'j self, name: &'j str, command: &'j Command, files: Vec<RepoPath>) -> Job<'j> {
        let after = self.requirement.waits_for();
        Job {
            name,
            command,
            files,
            message: None,
            copy: &self.requirement.policy.copy,
            after,
            state: JobState::Due,
        }
    }
}
