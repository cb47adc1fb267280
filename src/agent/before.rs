//! What an agent may not do. This guards against mistakes; `verify` is the enforcement.

use std::path::Path;

use anyhow::Result;

use super::format::{Action, Content, FileEdit};
use super::shell::Command;
use super::{awaits_assent, broken_invariants, describe_invariants};
use crate::assent::WaitMode;
use crate::check::{self, Scope};
use crate::git::LineDiff;
use crate::model::path::RepoPath;
use crate::model::policy::{Grant, is_policy_file};
use crate::project::Project;

/// Commands that need the grant `open_pr`, even if its `shell` does not list them.
const OPEN_PR_COMMANDS: [&str; 4] = ["gh pr create", "gh pr new", "glab mr create", "hub pull-request"];

/// The parts of the git directory that hold the ledger and the hooks.
const LEDGER_PATHS: [&str; 4] = ["refs", "anchors", "hooks", "packed-refs"];

const SKIPS_HOOKS_MESSAGE: &str =
    "skipping git's hooks is not allowed, and CI would run the same gates. Fix what they report.";
const WRITES_LEDGER_MESSAGE: &str = "only git anchors itself writes the ledger and the hooks. Use its \
                                     commands, and `git anchors sync` to publish.";

/// Why the agent may not take `action`, or `None` if it may.
pub(super) fn objection(project: &Project, action: &Action) -> Result<Option<String>> {
    match action {
        Action::Shell(commands) => {
            for command in commands {
                if let Some(objection) = objection_to_command(project, command)? {
                    return Ok(Some(objection));
                }
            }
        }
        Action::Edit(edits) => {
            for edit in edits {
                if let Some(objection) = objection_to_edit(project, edit)? {
                    return Ok(Some(objection));
                }
            }
        }
    }
    objection_while_assent_is_pending(project, action)
}

fn objection_to_command(project: &Project, command: &Command) -> Result<Option<String>> {
    if command.skips_hooks() {
        return Ok(Some(SKIPS_HOOKS_MESSAGE.to_owned()));
    }
    if command.writes_ledger() {
        return Ok(Some(WRITES_LEDGER_MESSAGE.to_owned()));
    }
    if command.only_reads() {
        return Ok(None);
    }

    for policy in check::binding_policies(project)? {
        for (name, grant) in &policy.grants {
            if needs_grant(command, name, grant) {
                return Ok(Some(format!(
                    "this command needs the grant {name}. Run it as: git anchors act {name} -- COMMAND"
                )));
            }
        }
    }
    Ok(None)
}

fn needs_grant(command: &Command, name: &str, grant: &Grant) -> bool {
    if let Some(patterns) = &grant.shell
        && patterns.iter().any(|pattern| command.matches(pattern))
    {
        return true;
    }
    name == "open_pr" && OPEN_PR_COMMANDS.iter().any(|pattern| command.matches(pattern))
}

fn objection_to_edit(project: &Project, edit: &FileEdit) -> Result<Option<String>> {
    let file = std::path::absolute(&edit.path)?;
    let git_dir = project.repo.common_dir();
    if LEDGER_PATHS.iter().any(|part| file.starts_with(git_dir.join(part))) {
        return Ok(Some(WRITES_LEDGER_MESSAGE.to_owned()));
    }

    for path in affected_paths(project, &file) {
        if let Err(error) = project.policies.on_disk() {
            // The agent must be able to repair a broken policy.
            if is_policy_file(&path) {
                return Ok(None);
            }
            return Err(error);
        }
        if let Some(gate) = check::protector(project, &path)? {
            return Ok(Some(format!(
                "{path} must stay untouched ({gate}). Reach the goal another way, or tell the user why it \
                 must change."
            )));
        }
    }
    Ok(None)
}

/// The path of `file` in the repository and, if it is a symlink, that of its target.
fn affected_paths(project: &Project, file: &Path) -> Vec<RepoPath> {
    let mut paths = Vec::new();
    paths.extend(project.repo.locate(file));
    if let Ok(target) = file.canonicalize() {
        paths.extend(project.repo.locate(&target));
    }
    paths.dedup();
    paths
}

/// While a change waits for a person's assent, the agent may only look around, or undo it.
fn objection_while_assent_is_pending(project: &Project, action: &Action) -> Result<Option<String>> {
    if !project.assent_queue().has_pending("action") || project.policies.on_disk().is_err() {
        return Ok(None);
    }

    let mut pending_gates = broken_invariants(project, WaitMode::None)?;
    pending_gates.retain(awaits_assent);
    let pending_paths: Vec<&RepoPath> =
        pending_gates.iter().flat_map(|gate| &gate.decision.details).map(|detail| &detail.path).collect();
    if pending_gates.is_empty() || only_reads_or_undoes(project, action, &pending_paths) {
        return Ok(None);
    }

    let description = describe_invariants(&pending_gates);
    Ok(Some(format!("no further changes until a person answers. To undo: git restore PATH\n{description}")))
}

fn only_reads_or_undoes(project: &Project, action: &Action, pending_paths: &[&RepoPath]) -> bool {
    let locate_pending = |file: &Path| project.repo.locate(file).filter(|path| pending_paths.contains(&path));
    match action {
        Action::Shell(commands) => commands.iter().all(|command| {
            command.only_reads() || command.undoes(|file| locate_pending(Path::new(file)).is_some())
        }),
        Action::Edit(edits) => edits.iter().all(|edit| match locate_pending(&edit.path) {
            Some(path) => moves_toward_base(project, &path, edit).unwrap_or(false),
            None => false,
        }),
    }
}

/// Whether an edit brings the file nearer to its content at the base.
fn moves_toward_base(project: &Project, path: &RepoPath, edit: &FileEdit) -> Result<bool> {
    let current = std::fs::read_to_string(&edit.path).unwrap_or_default();
    let edited = match &edit.content {
        Content::Whole(content) => content.clone(),
        Content::Replace { old, new } => current.replace(old, new),
        // A patch is let through. The hook that runs after the action checks its result.
        Content::Unknown => return Ok(true),
    };

    let scope = Scope::of(project, project.worktree_snapshot()?)?;
    let base_tree = project.repo.tree_of(scope.base)?;
    let base = project.repo.blob_or_empty(project.repo.blob_at(base_tree, path)?)?;
    Ok(LineDiff::size(&base, edited.as_bytes()) < LineDiff::size(&base, current.as_bytes()))
}
