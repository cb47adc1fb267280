//! Which jobs the cache answers, and which results it is given.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Evaluator;
use crate::cache::{CacheKeys, CachedPass, CommandInput, ResultCache};
use crate::exec::{CommandResult, Job, JobState, Reuse, Target, Verdict};
use crate::model::content::Snapshot;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::report::Rewritten;
use crate::model::suite::TestRun;

pub(super) struct CommandCache<'a> {
    keys: CacheKeys<'a>,
    cache: ResultCache,
    target: Target<'a>,
    reuses_failures: bool,
}

#[derive(Serialize, Deserialize)]
struct CachedFailure {
    verdict: Verdict,
    output: String,
    changed: Vec<RepoPath>,
    ran_in_copy: bool,
    tests: Option<TestRun>,
    /// For a command that called git, the state of git in which it failed.
    git_state: Option<Digest>,
}

impl Evaluator<'_> {
    pub(super) fn command_cache(&self) -> Result<CommandCache<'_>> {
        let executor = self.executor()?;
        Ok(CommandCache {
            keys: CacheKeys::new(executor.worktree, executor.installed)?,
            cache: ResultCache::new(&self.project.repo),
            target: executor.target,
            reuses_failures: self.scope.reuses_failures,
        })
    }
}

impl CommandCache<'_> {
    /// A job that is due is done if its command has passed on `tree`.
    pub fn look_up(&mut self, job: &mut Job, tree: Oid) -> Result<()> {
        // The key is worked out in any case, so that it describes the environment before the command runs.
        let Some(key) = self.key(job, tree)? else { return Ok(()) };
        if self.target.reuse != Reuse::Results || !matches!(job.state, JobState::Due) {
            return Ok(());
        }
        let Some(pass) = self.cache.get(key) else { return self.look_up_failure(job, key, tree) };
        let fits_git = pass.git_states.is_empty() || pass.git_states.contains(&self.git_state(tree)?);
        if fits_git && pass.took <= job.command.timeout {
            let result = CommandResult {
                is_cached: true,
                output: pass.output,
                ran_in_copy: pass.ran_in_copy,
                tests: pass.tests,
                ..CommandResult::new(Verdict::Passed)
            };
            job.state = JobState::Done(result);
        }
        Ok(())
    }

    fn look_up_failure(&self, job: &mut Job, key: Digest, tree: Oid) -> Result<()> {
        if self.reuses_failures
            && let Some(failure) = self.cache.failure::<CachedFailure>(key)
            && (failure.git_state.is_none() || failure.git_state == Some(self.git_state(tree)?))
        {
            let CachedFailure { verdict, output, changed, ran_in_copy, tests, .. } = failure;
            let result = CommandResult {
                is_cached: true,
                output,
                changed,
                ran_in_copy,
                tests,
                ..CommandResult::new(verdict)
            };
            job.state = JobState::Done(result);
        }
        Ok(())
    }

    /// Takes in the result of a job that ran on `tree`.
    pub fn record(&mut self, job: &Job, tree: Oid) -> Result<()> {
        let Some(result) = job.result().filter(|result| !result.is_cached) else { return Ok(()) };
        let Some(key) = self.key(job, tree)? else { return Ok(()) };
        if !result.has_passed() {
            self.cache.remove(key);
            if self.reuses_failures {
                let CommandResult { verdict, output, changed, ran_in_copy, tests, git, .. } = result.clone();
                let git_state = if git.called_git { Some(self.git_state(tree)?) } else { None };
                self.cache.insert_failure(
                    key,
                    &CachedFailure { verdict, output, changed, ran_in_copy, tests, git_state },
                );
            }
            return Ok(());
        }
        let pass = CachedPass {
            took: result.took,
            output: result.output.clone(),
            ran_in_copy: result.ran_in_copy,
            tests: result.tests.clone(),
            git_states: if result.git.called_git { vec![self.git_state(tree)?] } else { Vec::new() },
        };
        self.cache.insert(key, pass);
        Ok(())
    }

    /// What is known of the old tests in `tree`, which `job` would run.
    pub fn rewritten(&mut self, job: &Job, tree: Oid) -> Result<Option<Rewritten>> {
        if self.target.reuse != Reuse::Results {
            return Ok(None);
        }
        Ok(self.key(job, tree)?.and_then(|key| self.cache.rewritten(key, self.target.snapshot.tree)))
    }

    pub fn record_rewritten(&mut self, job: &Job, tree: Oid, rewritten: &Rewritten) -> Result<()> {
        if let Some(key) = self.key(job, tree)? {
            self.cache.insert_rewritten(key, self.target.snapshot.tree, rewritten);
        }
        Ok(())
    }

    /// `None` for a job that is never cached.
    fn key(&mut self, job: &Job, tree: Oid) -> Result<Option<Digest>> {
        // `verify` goes without the `.env` that the key would claim.
        if !job.command.cache || self.target.message.is_some() || self.target.reuse == Reuse::Dependencies {
            return Ok(None);
        }
        let input = CommandInput {
            command: job.command,
            files: &job.files,
            copy: job.copy,
            tree,
            base: self.target.base,
        };
        Ok(Some(self.keys.key(&input)?))
    }

    fn git_state(&self, tree: Oid) -> Result<Digest> {
        self.keys.git_state(Snapshot { tree, ..self.target.snapshot }, self.target.changed_from)
    }
}
