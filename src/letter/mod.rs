//! The letter layer: clauses that a machine decides.

mod count;
mod lines;

use anyhow::Result;
use bstr::ByteSlice;

pub use self::lines::patch_fingerprints;
use crate::git::Repo;
use crate::model::clause::{Command, Condition, ContentRule, LinePattern};
use crate::model::content::Change;
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::policy::is_policy_file;
use crate::model::report::{Decision, Detail, State};
use crate::model::text::counted;
use crate::workspace::Ran;

/// What a clause about content is decided on.
pub struct Facts<'a> {
    pub repo: &'a Repo,
    pub condition: &'a Condition,
    pub tree: Oid,
    /// How the gate's targets differ from the base, if the form needs that.
    pub changes: Vec<Change>,
    /// Take nothing from a cache.
    pub fresh: bool,
}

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

/// What a command's end means for its clause.
pub fn decide_command(command: &Command, ran: Ran) -> Decision {
    let decision = match &ran.end {
        Err(why) => Decision::new(State::Error, why),
        Ok(_) if !ran.changed.is_empty() => {
            Decision::new(State::Failed, "it changed the files that it checks")
                .with_details(ran.changed.iter().map(|path| Detail::new(path, None, "changed")).collect())
        }
        Ok(code) if *code == command.exit && ran.took.as_millis() < 100 => Decision::new(State::Passed, ""),
        Ok(code) if *code == command.exit => {
            Decision::new(State::Passed, format!("{:.1}s", ran.took.as_secs_f64()))
        }
        Ok(code) if command.exit == 0 => Decision::new(State::Failed, format!("exit {code}")),
        Ok(code) => Decision::new(State::Failed, format!("exit {code}, where {} was expected", command.exit)),
    };
    Decision { cached: ran.cached, exit: ran.end.ok(), output: ran.output, ..decision }
}

/// The lines of a file that match, apart from the policy's own statement of the pattern.
fn matching<'c>(
    pattern: &LinePattern,
    path: &RepoPath,
    content: &'c [u8],
) -> impl Iterator<Item = (usize, &'c [u8])> {
    let is_policy = is_policy_file(path);
    let states_it = move |line: &[u8]| {
        is_policy && line.replace(r"\\", r"\").contains_str(pattern.as_str().replace(r"\\", r"\"))
    };
    pattern.lines(content).filter(move |(_, line)| !states_it(line))
}
