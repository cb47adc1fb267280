//! What the clauses about content look at.

use crate::git::Repo;
use crate::model::clause::{Condition, LinePattern};
use crate::model::content::Change;
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::policy::is_policy_file;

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

/// The lines of a file that match, apart from the policy's own statement of the pattern.
pub(super) fn matching<'c>(
    pattern: &LinePattern,
    path: &RepoPath,
    content: &'c str,
) -> impl Iterator<Item = (usize, &'c str)> {
    let is_policy = is_policy_file(path);
    let states_pattern = move |line: &str| {
        is_policy && line.replace(r"\\", r"\").contains(&pattern.as_str().replace(r"\\", r"\"))
    };
    pattern.lines(content).filter(move |(_, line)| !states_pattern(line))
}
