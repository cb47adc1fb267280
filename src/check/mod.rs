//! Picks the clauses in force, and asks the layer of each.

pub mod act;
mod advice;
mod background;
mod carried;
mod closed_run;
mod commands;
mod evaluator;
pub mod fix;
mod guard;
mod in_force;
pub mod judge;
mod patterns;
mod people;
pub mod push;
pub mod receive;
mod results;
mod scope;
mod selection;
pub mod verify;

use anyhow::Result;

pub use self::advice::likely_snapshot;
pub use self::closed_run::patch_fingerprints;
pub use self::evaluator::Evaluator;
pub use self::guard::{binding_policies, protector};
pub use self::in_force::{InForce, in_force};
pub use self::patterns::unused_patterns;
pub use self::results::record;
pub use self::scope::Scope;
pub use self::selection::Selection;
use crate::model::report::{CheckReport, Occasion, Origin, State};
use crate::project::Project;

/// Decides the selected gates on the scope's snapshot.
pub fn check(
    project: &Project,
    scope: &Scope,
    selection: &Selection,
    occasion: Occasion,
) -> Result<CheckReport> {
    let gates = in_force(project, scope, selection)?;
    let mut reports = Evaluator::new(project, scope).evaluate(&gates)?;
    for report in reports.iter_mut().filter(|report| report.decision.state == State::Passed) {
        report.decision.output.clear();
    }
    let own = gates.iter().filter(|gate| gate.origin == Origin::Snapshot).map(|gate| &gate.gate);
    let warnings = if occasion == Occasion::Check {
        patterns::unused_patterns_once(project, scope, &own.collect::<Vec<_>>())?
    } else {
        Vec::new()
    };
    let Scope { snapshot, base, .. } = *scope;
    Ok(CheckReport {
        snapshot: snapshot.tree,
        commit: snapshot.commit(),
        base,
        gates: reports,
        to_review: 0,
        warnings,
        occasion,
    })
}
