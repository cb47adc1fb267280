//! The gates' fixes.

use anyhow::Result;

use super::command_cache::CommandCache;
use super::evaluator::or_error;
use super::{Evaluator, Requirement, Scope, Selection, in_force};
use crate::exec::{FixResult, Fixer, Job};
use crate::letter;
use crate::model::clause::Layer;
use crate::model::content::Source;
use crate::model::file_check::FileCheck;
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::report::{Decision, FixReport, GateReport};
use crate::project::Project;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fixes {
    All,
    /// Those of gates with `autofix`.
    Automatic,
}

enum DueFix<'r> {
    Command(Box<Job<'r>>),
    /// With the files to give it.
    Builtin(&'r FileCheck, Vec<RepoPath>),
}

struct FixOutcome {
    /// The content that the fix was given.
    given: Oid,
    report: GateReport,
}

/// Repairs the scope's snapshot, which is the worktree or the index. The project is out of date afterwards.
pub fn fix(project: &Project, scope: &Scope, selection: &Selection, wanted: Fixes) -> Result<FixReport> {
    let evaluator = Evaluator::new(project, scope);
    let requirements = in_force(project, scope, selection)?;
    let mut due = Vec::new();
    for requirement in &requirements {
        due.extend(evaluator.due_fix(requirement, wanted)?.map(|fix| (requirement, fix)));
    }
    if due.is_empty() {
        return Ok(FixReport::default());
    }

    let mut cache = evaluator.command_cache()?;
    let mut fixer = Fixer::new(evaluator.executor()?);
    let mut outcomes = Vec::new();
    for (requirement, fix) in &mut due {
        outcomes.push(evaluator.apply_fix(requirement, fix, &mut fixer, &mut cache));
    }
    // A gate that is its own fix must pass on the final content. Here it can do so without writing to the user's files.
    for ((requirement, fix), outcome) in due.iter_mut().zip(&mut outcomes) {
        let is_its_own_fix = requirement.gate().is_some_and(|in_force| in_force.gate.is_its_own_fix());
        if is_its_own_fix && outcome.given != fixer.tree() && scope.snapshot.source == Source::Index {
            *outcome = evaluator.apply_fix(requirement, fix, &mut fixer, &mut cache);
        }
    }
    let gates = outcomes.into_iter().map(|outcome| outcome.report).collect();

    let own = if scope.all_files { evaluator.diff_from_commit(None)? } else { evaluator.own_changes()? };
    let own: Vec<RepoPath> = own.iter().map(|change| change.path.clone()).collect();
    let FixResult { fixed, unstaged, conflicts, undo } = fixer.finish(&own)?;
    Ok(FixReport { gates, fixed, conflicts, unstaged, undo })
}

impl Evaluator<'_> {
    fn due_fix<'r>(&self, requirement: &'r Requirement, wanted: Fixes) -> Result<Option<DueFix<'r>>> {
        let Some(in_force) = requirement.gate().filter(|gate| gate.origin.is_current()) else {
            return Ok(None);
        };
        let Some(fix) = in_force.gate.fix.as_ref().filter(|fix| fix.automatic || wanted == Fixes::All) else {
            return Ok(None);
        };
        let is_due = self.scope.all_files
            || !requirement.condition.has_targets()
            || !self.named_targets(requirement, &self.own_changes()?)?.is_empty();
        if !is_due {
            return Ok(None);
        }
        if let Some(command) = &fix.command {
            return Ok(self.job(requirement, command)?.map(|job| DueFix::Command(Box::new(job))));
        }
        let mut changes = self.changes_to_check(requirement)?;
        changes.retain(|change| change.after.is_some_and(|entry| entry.is_file()));
        let files = changes.into_iter().map(|change| change.path).collect();
        Ok(requirement.condition.clause.file_check().map(|check| DueFix::Builtin(check, files)))
    }

    fn apply_fix(
        &self,
        requirement: &Requirement,
        fix: &mut DueFix,
        fixer: &mut Fixer,
        cache: &mut CommandCache,
    ) -> FixOutcome {
        let given = fixer.tree();
        let decision = match fix {
            DueFix::Command(job) => {
                self.run_fix(requirement, job, fixer, cache).map(|()| letter::decide_command(job))
            }
            DueFix::Builtin(check, files) => letter::fix_files(&self.project.repo, check, given, files)
                .and_then(|edits| fixer.apply(&edits))
                .map(|()| Decision::holds_if(true, "")),
        };
        FixOutcome { given, report: GateReport::of(requirement.name(), Layer::Letter, or_error(decision)) }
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
