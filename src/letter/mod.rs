//! The letter layer: clauses that a machine decides.

mod count;
mod facts;
mod file_contents;
mod file_names;
mod history;
mod lines;
mod targets;

use anyhow::Result;

pub use self::facts::Facts;
pub use self::file_contents::{ContentCheck, check_contents, earlier_keys, fix_files, has_new_markers};
pub use self::file_names::{broken_links, case_conflicts, large_files};
pub use self::history::{CommitChanges, EarlierLine, HistorySearch};
pub use self::lines::patch_fingerprints;
pub use self::targets::{changed_targets, targets};
use crate::exec::{Job, Verdict};
use crate::model::clause::ContentRule;
use crate::model::content::Change;
use crate::model::report::{Decision, Detail, State};
use crate::model::suite::TestRun;
use crate::model::text::counted;

pub fn decide(form: &ContentRule, facts: Facts) -> Result<Decision> {
    match form {
        ContentRule::Untouched => Ok(untouched(&facts.changes)),
        ContentRule::Forbid(pattern) => lines::forbid(pattern, &facts),
        ContentRule::MaxChangedLines(most) => lines::at_most(*most, facts),
        ContentRule::Count { pattern, min, max } => count::within(pattern, *min, *max, &facts),
    }
}

fn untouched(changes: &[Change]) -> Decision {
    let summary = if changes.is_empty() {
        String::new()
    } else {
        format!("{} touched", counted(changes.len(), "protected file"))
    };
    let details = changes.iter().map(|change| Detail::new(&change.path, None, change.verb()));
    Decision::holds_if(changes.is_empty(), summary).with_details(details.collect())
}

/// The decision on a `run` clause, from what came of its job.
pub fn decide_command(job: &Job) -> Decision {
    let Some(result) = job.result() else { return Decision::new(State::Error, "it did not run") };
    let summary = result.verdict.summary(job.command.exit);
    let decision = match &result.verdict {
        Verdict::Error { next, .. } => {
            Decision { next: next.clone(), ..Decision::new(State::Error, summary) }
        }
        Verdict::Cancelled => Decision::new(State::Error, summary),
        _ if !result.changed.is_empty() => {
            let details = result.changed.iter().map(|path| Detail::new(path, None, "changed")).collect();
            Decision::new(State::Failed, "it changed the files that it checks").with_details(details)
        }
        Verdict::Failed { .. } | Verdict::Unproven(_) => Decision::new(State::Failed, summary),
        Verdict::Passed if result.took.as_millis() < 100 => Decision::new(State::Passed, ""),
        Verdict::Passed => Decision::new(State::Passed, format!("{:.1}s", result.took.as_secs_f64())),
    };

    let exit = match &result.verdict {
        Verdict::Error { .. } | Verdict::Cancelled => None,
        Verdict::Failed { exit, .. } => Some(*exit),
        Verdict::Passed | Verdict::Unproven(_) => Some(job.command.exit),
    };
    Decision {
        cached: result.is_cached,
        exit,
        output: result.output.clone(),
        copy: result.copy.clone(),
        tests: result.tests.as_ref().map(TestRun::counts),
        ..decision
    }
}
