//! The gates' `fix` commands.

use anyhow::Result;

use super::{Evaluator, Scope, Selection, in_force};
use crate::letter;
use crate::model::clause::Layer;
use crate::model::content::Source;
use crate::model::report::{FixReport, GateReport, Origin};
use crate::project::Project;

/// Repairs the scope's snapshot, which is the worktree or the index. `automatic` takes only `autofix` gates.
pub fn fix(project: &Project, scope: &Scope, selection: &Selection, automatic: bool) -> Result<FixReport> {
    let evaluator = Evaluator::new(project, scope);
    let gates = in_force(project, scope, selection)?;
    let mut jobs = Vec::new();
    for gate in gates.iter().filter(|gate| gate.origin == Origin::Snapshot) {
        let Some(fix) = gate.fix.as_ref().filter(|fix| fix.automatic || !automatic) else { continue };
        if scope.all_files
            || gate.paths.is_none()
            || evaluator.changed(gate)?.iter().any(|change| gate.covers(&change.path))
        {
            jobs.extend(evaluator.job(gate, &fix.command)?);
        }
    }
    if jobs.is_empty() {
        return Ok(FixReport::default());
    }
    let (workspace, setting) = (&project.workspace, evaluator.setting());
    let fixed = if scope.snapshot.source == Source::Index {
        let own = if scope.all_files {
            evaluator.diff(project.repo.empty_tree())?
        } else {
            evaluator.own_changes()?
        };
        workspace.fix_staged(
            &jobs,
            &setting,
            &own.iter().map(|change| change.path.clone()).collect::<Vec<_>>(),
        )?
    } else {
        workspace.fix_worktree(&jobs, &setting)?
    };
    let gates = jobs
        .iter()
        .zip(fixed.ran)
        .map(|(job, ran)| GateReport::of(job.name, Layer::Letter, letter::decide_command(job.command, ran)));
    // Many fixers exit non-zero to say that they changed something.
    let gates = gates.map(|gate| GateReport {
        blocks: gate.blocks && (fixed.changed.is_empty() || gate.decision.exit.is_none()),
        ..gate
    });
    Ok(FixReport { gates: gates.collect(), fixed: fixed.changed, conflicts: fixed.conflicts })
}
