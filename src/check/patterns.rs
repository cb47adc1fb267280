//! Gates that may be off by mistake: patterns that match no file, and policies that nothing reads.

use anyhow::Result;

use super::Scope;
use crate::model::globs::{Globs, REGEX_PREFIX};
use crate::model::id::{Digest, Oid};
use crate::model::policy::{FILE_NAMES, Gate, is_policy_file};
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

/// A warning for each policy file below the top whose folder `projects` does not list.
pub fn unlisted_projects(project: &Project, tree: Oid) -> Result<Vec<String>> {
    let listed = match project.policies.in_tree(tree) {
        Ok(Some(policy)) => policy.projects.clone(),
        _ => Vec::new(),
    };
    let mut warnings = Vec::new();
    for (path, _) in project.repo.files(tree)?.into_iter().filter(|(path, _)| is_policy_file(path)) {
        let folder = path.parent();
        if !folder.is_top() && !listed.contains(&folder) {
            warnings.push(format!(
                "{path} is not read, since `projects` in {} does not list {folder}",
                FILE_NAMES[0]
            ));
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
    let advice = if is_regex && !pattern.contains(REGEX_PREFIX) {
        "; write a glob such as `*.py`, or put `regex:` before a regular expression"
    } else {
        ""
    };
    format!("{gate_name}: `{pattern}` matches no file{advice}")
}

/// Looks again only when the gates or the set of files may have changed.
pub(super) fn cached_warnings(project: &Project, scope: &Scope, gates: &[&Gate]) -> Result<Vec<String>> {
    let head = project.repo.tree_of(scope.heads.first().copied())?;
    let mut changes = project.repo.diff(head, scope.snapshot.tree)?;
    changes.retain(|change| change.before.is_none() || change.after.is_none());

    let gate_digests: Vec<_> = gates.iter().map(|gate| gate.digest).collect();
    let added_or_removed: Vec<_> = changes.iter().map(|change| &change.path).collect();
    let tree = scope.snapshot.tree;
    let policy = project.policies.in_tree(tree)?;
    let key =
        Digest::of(&(gate_digests, head, added_or_removed, policy.as_ref().map(|policy| &policy.projects)));
    project.repo.cache().memo("patterns", key, || {
        Ok([unused_patterns(project, tree, gates)?, unlisted_projects(project, tree)?].concat())
    })
}
