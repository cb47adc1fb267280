//! Picks the requirements in force, plans how to decide each, and reports how they came out.

mod absent;
pub mod act;
mod advice;
mod background;
mod changes;
mod closed_run;
mod command_cache;
pub mod commit;
mod decide;
mod early_failures;
mod edited_gates;
mod evaluate;
mod evaluator;
mod failed_earlier;
mod fails_before;
mod file_checks;
pub mod fix;
mod guard;
mod history;
mod in_force;
pub mod judge;
mod messages;
mod named_tests;
mod old_tests;
mod patterns;
mod people;
mod personal;
mod plan;
mod recall;
pub mod receive;
mod requirement;
mod results;
mod scope;
mod selection;
mod swap;
mod trial;
pub mod verify;

use anyhow::Result;

pub use self::advice::likely_snapshot;
pub use self::closed_run::{ClosedRun, patch_fingerprints};
pub use self::evaluator::Evaluator;
pub use self::fails_before::Before;
pub use self::guard::{binding_policies, protector};
pub use self::in_force::in_force;
pub use self::old_tests::assent_to;
pub use self::patterns::{unlisted_projects, unused_patterns};
pub use self::recall::branch_gate;
pub use self::requirement::Requirement;
pub use self::results::record;
pub use self::scope::{RunCommands, Scope};
pub use self::selection::Selection;
use crate::model::report::{CheckReport, Occasion, Origin, Shown, State};
use crate::project::Project;

/// Decides the selected gates on the scope's snapshot.
pub fn check(
    project: &Project,
    scope: &Scope,
    selection: &Selection,
    occasion: Occasion,
) -> Result<CheckReport> {
    project.places.work_on(scope.snapshot);
    let requirements = in_force(project, scope, selection)?;
    let mut reports = Evaluator::new(project, scope).on(occasion).evaluate(&requirements)?;
    for report in reports.iter_mut().filter(|report| report.decision.state == State::Passed) {
        if scope.verbose {
            report.shown = Shown::WantsOutput;
        } else {
            report.decision.output.clear();
        }
    }

    let mut warnings = Vec::new();
    if occasion == Occasion::Check {
        let snapshot_gates: Vec<_> = requirements
            .iter()
            .filter_map(Requirement::gate)
            .filter(|in_force| in_force.origin == Origin::Snapshot)
            .map(|in_force| &in_force.gate)
            .collect();
        warnings = patterns::cached_warnings(project, scope, &snapshot_gates)?;
    }
    if occasion == Occasion::Verify && requirements.iter().any(|requirement| requirement.command().is_some())
    {
        warnings = absent::content_not_checked_out(project, scope.snapshot.tree)?;
    }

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
