//! What an agent may not do. This guards against mistakes; `verify` is the enforcement.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::payload::{Action, FileEdit};
use super::{command, invariants, own_hooks, reach};
use crate::assent::WaitMode;
use crate::check::{self, Scope};
use crate::git::LineDiff;
use crate::model::path::RepoPath;
use crate::model::policy::{Grant, is_policy_file};
use crate::model::shell::{Call, base_name};
use crate::project::Project;

/// Commands that need the grant `open_pr`, even if its `shell` does not list them.
const OPEN_PR_COMMANDS: [&str; 4] = ["gh pr create", "gh pr new", "glab mr create", "hub pull-request"];

/// The parts of the git directory that hold the ledger and the hooks.
const LEDGER_PATHS: [&str; 5] = ["refs/anchors", "refs/anchors-remote", "anchors", "hooks", "packed-refs"];

const SKIPS_HOOKS: &str =
    "skipping git's hooks is not allowed, and CI would run the same gates. Fix what they report.";
const WRITES_LEDGER: &str = "only git anchors itself writes the ledger and the hooks. Use its \
                             commands, and `git anchors sync` to publish.";
const TAKES_NAME_OF_PERSON: &str =
    "an agent cannot act under a person's name. Leave that out: your hooks tell who you are.";
const FOR_A_PERSON: &str = "only a person may run that command. If it is needed, tell the user.";
const UNREADABLE: &str = "this command line is nested too deeply, or is not bash, so it cannot be checked. \
                          Run its commands one by one.";

/// Why the agent may not take `action`, or `None` if it may.
pub(super) fn objection(project: &Project, action: &Action) -> Result<Option<String>> {
    match action {
        Action::Shell(calls) => {
            for call in calls {
                if let Some(objection) = objection_to_call(project, call)? {
                    return Ok(Some(objection));
                }
            }
        }
        Action::UnknownShell(script) if names_guarded_program(project, script)? => {
            return Ok(Some(UNREADABLE.to_owned()));
        }
        Action::Edit(edits) => {
            for edit in edits {
                if let Some(objection) = objection_to_edit(project, edit)? {
                    return Ok(Some(objection));
                }
            }
        }
        Action::UnknownShell(_) | Action::Delegate(_) | Action::Other => {}
    }
    objection_while_assent_is_pending(project, action)
}

fn objection_to_call(project: &Project, call: &Call) -> Result<Option<String>> {
    let asks_for_help = call.words.iter().any(|word| word == "-h" || word == "--help");
    let is_for_a_person =
        command::as_anchors(call).is_some_and(|ours| matches!(ours.name, "uninstall" | "assent"));
    let written_files = command::written_files(call);
    let root = project.repo.root()?;
    // Another repository is asked by itself, if it uses us.
    let folder = command::folder(call);
    let is_elsewhere = command::has_known_folder(call)
        && reach::top_of(&folder).is_some()
        && !reach::is_part_of(&folder, root);
    for (applies, objection) in [
        (command::skips_hooks(call) && !is_elsewhere, SKIPS_HOOKS),
        (
            command::writes_ledger_refs(call) || written_files.iter().any(|file| is_in_ledger(project, file)),
            WRITES_LEDGER,
        ),
        (command::takes_name_of_person(call), TAKES_NAME_OF_PERSON),
        (is_for_a_person && !asks_for_help, FOR_A_PERSON),
        (own_hooks::are_written_by(root, call), own_hooks::WRITES_THEIR_FILE),
    ] {
        if applies {
            return Ok(Some(objection.to_owned()));
        }
    }
    if command::only_reads(call) {
        return Ok(None);
    }

    for policy in check::binding_policies(project)? {
        for (name, grant) in &policy.grants {
            if patterns_of(name, grant).any(|pattern| command::matches(call, pattern)) {
                return Ok(Some(format!(
                    "this command needs the grant {name}. Run it as: git anchors act {name} -- COMMAND"
                )));
            }
        }
    }
    Ok(None)
}

fn patterns_of<'g>(name: &str, grant: &'g Grant) -> impl Iterator<Item = &'g str> {
    let known: &[&str] = if name == "open_pr" { &OPEN_PR_COMMANDS } else { &[] };
    let listed = grant.shell.iter().flat_map(|patterns| patterns.iter());
    listed.map(String::as_str).chain(known.iter().copied())
}

/// What cannot be read is let through only if it has nothing to do with git or with a grant.
fn names_guarded_program(project: &Project, script: &str) -> Result<bool> {
    let policies = check::binding_policies(project)?;
    let mut programs = vec!["git", "anchors", "git-anchors"];
    for (name, grant) in policies.iter().flat_map(|policy| &policy.grants) {
        programs
            .extend(patterns_of(name, grant).filter_map(|pattern| pattern.split(' ').next()).map(base_name));
    }
    let mut words = script.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
    Ok(words.any(|word| programs.contains(&word)))
}

fn is_in_ledger(project: &Project, file: &Path) -> bool {
    let file = reach::real_path(file);
    LEDGER_PATHS.iter().any(|part| file.starts_with(project.repo.common_dir().join(part)))
}

fn objection_to_edit(project: &Project, edit: &FileEdit) -> Result<Option<String>> {
    if is_in_ledger(project, &edit.path)
        || reach::real_path(&edit.path).starts_with(project.repo.common_dir().join("refs"))
    {
        return Ok(Some(WRITES_LEDGER.to_owned()));
    }
    if own_hooks::are_removed_by(project.repo.root()?, edit) {
        return Ok(Some(own_hooks::REMOVES_THEM.to_owned()));
    }

    for path in affected_paths(project, &edit.path) {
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
    // A worktree may lie in a folder of another, whose patterns are not about it.
    let root = project.repo.root().unwrap_or(file);
    paths.retain(|path| reach::is_part_of(root.join(path.as_path()).parent().unwrap_or(root), root));
    paths
}

/// While a change waits for a person's assent, the agent may only look around, or undo it.
fn objection_while_assent_is_pending(project: &Project, action: &Action) -> Result<Option<String>> {
    if !project.assent_queue().has_pending("action") || project.policies.on_disk().is_err() {
        return Ok(None);
    }

    let mut pending_gates = invariants::broken(project, WaitMode::None)?;
    pending_gates.retain(invariants::awaits_assent);
    let pending_paths: Vec<&RepoPath> =
        pending_gates.iter().flat_map(|gate| &gate.decision.details).map(|detail| &detail.path).collect();
    if pending_gates.is_empty() || only_reads_or_undoes(project, action, &pending_paths) {
        return Ok(None);
    }

    let description = invariants::describe(&pending_gates);
    Ok(Some(format!("no further changes until a person answers. To undo: git restore PATH\n{description}")))
}

fn only_reads_or_undoes(project: &Project, action: &Action, pending_paths: &[&RepoPath]) -> bool {
    let locate_pending = |file: &Path| project.repo.locate(file).filter(|path| pending_paths.contains(&path));
    match action {
        Action::Shell(calls) => calls.iter().all(|call| {
            let undoes = |files: Vec<PathBuf>| files.iter().all(|file| locate_pending(file).is_some());
            command::only_reads(call) || command::undone_files(call).is_some_and(undoes)
        }),
        Action::UnknownShell(_) => false,
        Action::Delegate(_) | Action::Other => true,
        Action::Edit(edits) => edits.iter().all(|edit| match locate_pending(&edit.path) {
            Some(path) => moves_toward_base(project, &path, edit).unwrap_or(false),
            None => false,
        }),
    }
}

/// Whether an edit brings the file nearer to its content at the base.
fn moves_toward_base(project: &Project, path: &RepoPath, edit: &FileEdit) -> Result<bool> {
    let current = std::fs::read_to_string(&edit.path).unwrap_or_default();
    // A patch is let through. The hook that runs after the action checks its result.
    let Some(edited) = edit.result(&current) else { return Ok(true) };

    let scope = Scope::of(project, project.worktree_snapshot()?)?;
    let base_tree = project.repo.tree_of(scope.base)?;
    let base = project.repo.blob_or_empty(project.repo.blob_at(base_tree, path)?)?;
    Ok(LineDiff::size(&base, edited.as_bytes()) < LineDiff::size(&base, current.as_bytes()))
}
