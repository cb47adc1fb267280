//! The gates' `fix` commands.

use anyhow::Result;

use super::command_cache::CommandCache;
use super::{Evaluator, Requirement, Scope, Selection, in_force};
use crate::exec::{CommandResult, FixResult, Fixer, Job, JobState, Verdict};
use crate::letter;
use crate::model::clause::Layer;
use crate::model::content::Source;
use crate::model::path::RepoPath;
use crate::model::refusal::Refusal;
use crate::model::report::{FixReport, GateReport, Origin};
use crate::project::Project;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fixes {
    All,
    /// Those of gates with `autofix`.
    Automatic,
}

/// Repairs the scope's snapshot, which is the worktree or the index. The project is out of date afterwards.
pub fn fix(project: &Project, scope: &Scope, selection: &Selection, wanted: Fixes) -> Result<FixReport> {
    let evaluator = Evaluator::new(project, scope);
    let requirements = in_force(project, scope, selection)?;
    let mut due = Vec::new();
    for requirement in &requirements {
        due.extend(evaluator.fix_job(requirement, wanted)?.map(|job| (requirement, job)));
    }
    if due.is_empty() {
        return Ok(FixReport::default());
    }

    let mut cache = evaluator.command_cache()?;
    let mut fixer = Fixer::new(evaluator.executor()?);
    let mut gates = Vec::new();
    for (requirement, mut job) in due {
        if let Err(error) = evaluator.run_fix(requirement, &mut job, &mut fixer, &mut cache) {
            job.state = JobState::Done(CommandResult::new(Verdict::of_refusal(Refusal::from_error(&error))));
        }
        gates.push(GateReport::of(job.name, Layer::Letter, letter::decide_command(&job)));
    }

    let own = if scope.all_files { evaluator.diff_from_commit(None)? } else { evaluator.own_changes()? };
    let own: Vec<RepoPath> = own.iter().map(|change| change.path.clone()).collect();
    let FixResult { fixed, unstaged, conflicts, undo } = fixer.finish(&own)?;
    Ok(FixReport { gates, fixed, conflicts, unstaged, undo })
}

impl Evaluator<'_> {
    fn fix_job<'r>(&self, requirement: &'r Requirement, wanted: Fixes) -> Result<Option<Job<'r>>> {
        let Some(in_force) = requirement.gate().filter(|gate| gate.origin == Origin::Snapshot) else {
            return Ok(None);
        };
        let Some(fix) = in_force.gate.fix.as_ref().filter(|fix| fix.automatic || wanted == Fixes::All) else {
            return Ok(None);
        };
        let condition = &requirement.condition;
        let is_due = self.scope.all_files
            || condition.paths.is_none()
            || self.own_changes()?.iter().any(|change| condition.covers_change(change));
        if !is_due {
            return Ok(None);
        }
        self.job(requirement, &fix.command)
    }

    fn run_fix(
        &self,
        requirement: &Requirement,
        job: &mut Job,
        fixer: &mut Fixer,
        cache: &mut CommandCache,
    ) -> Result<()> {
        if let Some(command) = requirement.command()
            && let Some(mut check) = self.job(requirement, command)?
        {
            cache.look_up(&mut check, fixer.tree())?;
            if check.result().is_some() {
                job.state = check.state;
                return Ok(());
            }
        }
        // The key is the command's, so a gate whose `run` is its `fix` has then passed too.
        let is_stable = fixer.run(job)?;
        if is_stable && self.scope.snapshot.source == Source::Index {
            cache.record(job, fixer.tree())?;
        }
        Ok(())
    }
}
