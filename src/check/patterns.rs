//! Patterns that match no file. One may be a typo that turns its gate off.

use anyhow::Result;

use super::Scope;
use crate::model::id::{Digest, Oid};
use crate::model::policy::Gate;
use crate::project::Project;

/// A warning for each such pattern.
pub fn unused_patterns(project: &Project, tree: Oid, gates: &[&Gate]) -> Result<Vec<String>> {
    let patterns = gates.iter().flat_map(|gate| {
        let (inputs, context) = (
            gate.command().and_then(|it| it.inputs.as_ref()),
            gate.judgment().and_then(|it| it.context.as_ref()),
        );
        [gate.paths.as_ref(), inputs, context].into_iter().flatten().map(|globs| (&gate.name, globs))
    });
    let patterns: Vec<_> = patterns.collect();
    let files = if patterns.is_empty() { Vec::new() } else { project.repo.files(tree)? };
    let unused = patterns.into_iter().flat_map(|(name, globs)| {
        globs.unused(files.iter().map(|(path, _)| path)).into_iter().map(move |pattern| (name, pattern))
    });
    let warning = |(name, pattern): (&String, &str)| {
        let is_regex = pattern.starts_with('^') || pattern.ends_with('$') || pattern.contains(r"\.");
        let advice = if is_regex { "; write a glob such as `*.py`, not a regular expression" } else { "" };
        format!("{name}: `{pattern}` matches no file{advice}")
    };
    Ok(unused.map(warning).collect())
}

/// Looks again only when the gates or the set of files may have changed.
pub(super) fn unused_patterns_once(project: &Project, scope: &Scope, gates: &[&Gate]) -> Result<Vec<String>> {
    let head = project.repo.tree_of(scope.heads.first().copied())?;
    let mut changes = project.repo.diff(head, scope.snapshot.tree)?;
    changes.retain(|change| change.before.is_none() || change.after.is_none());
    let key = Digest::of(&(
        gates.iter().map(|gate| gate.digest).collect::<Vec<_>>(),
        head,
        changes.iter().map(|it| &it.path).collect::<Vec<_>>(),
    ));
    project.repo.cache().memo("patterns", key, || unused_patterns(project, scope.snapshot.tree, gates))
}
