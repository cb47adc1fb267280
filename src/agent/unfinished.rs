//! What a run still lacks, as an agent is told.

use std::fmt::Write;

use anyhow::Result;

use crate::model::clause::Layer;
use crate::model::run::Run;
use crate::model::text;
use crate::project::Project;
use crate::runs;

const SHOWN_CRITERIA: usize = 10;

/// `None` for a closed run that is still proven. If only assents are left, this asks for them and does not object.
pub(super) fn objection(project: &Project, run: &Run) -> Result<Option<String>> {
    let snapshot = project.worktree_snapshot()?;
    let report = runs::report(project, run, Some(snapshot.tree))?;
    let Some(next) = &report.next else { return Ok(None) };

    let unproven: Vec<_> =
        report.criteria.iter().filter(|criterion| criterion.status.is_unproven()).collect();
    if !unproven.is_empty() && unproven.iter().all(|criterion| criterion.layer == Layer::Assent) {
        for request in runs::assent_requests(project, run, snapshot)? {
            project.assent_queue().post(&request)?;
        }
        return Ok(None);
    }

    let problem = if run.is_open() { "is not closed" } else { "was closed before your last edits" };
    let mut message = format!("The run `{}` {problem}, so the work is not done.\n", report.slug);
    for criterion in unproven.iter().take(SHOWN_CRITERIA) {
        let status = text::variant_name(criterion.status);
        let summary = text::shorten(&text::one_line(&criterion.text), 200);
        let _ = writeln!(message, "  {} is {status}: {summary}", criterion.id);
    }
    let _ = write!(message, "Next: {next}");
    if run.is_open() {
        let name = project.name_of_run(run)?;
        let _ = write!(message, "\nIf it cannot be done: git anchors close {name} --abandon --reason TEXT");
    }
    Ok(Some(message))
}
