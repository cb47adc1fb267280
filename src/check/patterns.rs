//! Patterns that match no file. One may be a typo that turns its gate off.

use anyhow::Result;

use super::Scope;
use crate::model::globs::Globs;
use crate::model::id::{Digest, Oid};
use crate::model::policy::Gate;
use crate::project::Project;

/// A warning for each such pattern.
pub fn unused_patterns(project: &Project, tree: Oid, gates: &[&Gate]) -> Result<Vec<String>> {
    if gates.iter().all(|gate| globs_of(gate).next().is_none()) {
        return Ok(Vec::new());
    }

    let files = project.repo.files(tree)?;
    let mut warnings = Vec::new();
    for gate in gates {
        for globs in globs_of(gate) {
            for pattern in globs.unused(&files) {
                warnings.push(warning(&gate.name, pattern));
            }
        }
    }
    Ok(warnings)
}

fn globs_of(gate: &Gate) -> impl Iterator<Item = &Globs> {
    let inputs = gate.command().and_then(|command| command.inputs.as_ref());
    let context = gate.judgment().and_then(|judgment| judgment.context.as_ref());
    [gate.paths.as_ref(), inputs, context].into_iter().flatten()
}

fn warning(gate_name: &str, pattern: &str) -> String {
    let is_regex = pattern.starts_with('^') || pattern.ends_with('$') || pattern.contains(r"\.");
    let advice = if is_regex { "; write a glob such as `*.py`, not a regular expression" } else { "" };
    format!("{gate_name}: `{pattern}` matches no file{advice}")
}

/// Looks again only when the gates or the set of files may have changed.
pub(super) fn cached_unused_patterns(
    project: &Project,
    scope: &Scope,
    gates: &[&Gate],
) -> Result<Vec<String>> {
    let head = project.repo.tree_of(scope.heads.first().copied())?;
    let mut changes = project.repo.diff(head, scope.snapshot.tree)?;
    changes.retain(|change| change.before.is_none() || change.after.is_none());

    let gate_digests: Vec<_> = gates.iter().map(|gate| gate.digest).collect();
    let added_or_removed: Vec<_> = changes.iter().map(|change| &change.path).collect();
    let key = Digest::of(&(gate_digests, head, added_or_removed));
    project.repo.cache().memo("patterns", key, || unused_patterns(project, scope.snapshot.tree, gates))
}
