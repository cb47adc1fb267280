//! What an agent may not do. This guards against mistakes; `verify` is the enforcement.

use std::path::Path;

use anyhow::Result;

use super::format::{Action, Content, FileEdit};
use super::shell::Command;
use super::{broken_invariants, describe};
use crate::assent::WaitMode;
use crate::check::{self, Scope};
use crate::git::LineDiff;
use crate::model::clause::Layer;
use crate::model::path::RepoPath;
use crate::model::policy::is_policy_file;
use crate::model::report::{GateReport, State};
use crate::project::Project;

const OPENS_A_REQUEST: [&str; 4] = ["gh pr create", "gh pr new", "glab mr create", "hub pull-request"];

pub(super) fn objection(project: &Project, action: &Action) -> Result<Option<String>> {
    let own = match action {
        Action::Shell(commands) => {
            commands.iter().find_map(|command| to_command(project, command).transpose()).transpose()?
        }
        Action::Edit(edits) => {
            edits.iter().find_map(|edit| to_edit(project, edit).transpose()).transpose()?
        }
    };
    own.map_or_else(|| while_waiting(project, action), |objection| Ok(Some(objection)))
}

fn to_command(project: &Project, command: &Command) -> Result<Option<String>> {
    if command.skips_hooks() {
        return Ok(Some(
            "skipping git's hooks is not allowed, and CI would run the same gates. Fix what they report."
                .to_owned(),
        ));
    }
    if command.writes_ledger() {
        return Ok(Some(LEDGER.to_owned()));
    }
    if command.only_reads() {
        return Ok(None);
    }
    for policy in check::binding_policies(project)? {
        for (name, grant) in &policy.grants {
            let usual = OPENS_A_REQUEST.into_iter().filter(|_| name == "open_pr");
            if grant
                .shell
                .iter()
                .flat_map(|own| own.iter().map(String::as_str))
                .chain(usual)
                .any(|pattern| command.matches(pattern))
            {
                return Ok(Some(format!(
                    "this command needs the grant {name}. Run it as: git anchors act {name} -- COMMAND"
                )));
            }
        }
    }
    Ok(None)
}

const LEDGER: &str = "only git anchors itself writes the ledger and the hooks. Use its commands, and `git \
                      anchors sync` to publish.";

fn to_edit(project: &Project, edit: &FileEdit) -> Result<Option<String>> {
    let absolute = std::path::absolute(&edit.path)?;
    if ["refs", "anchors", "hooks", "packed-refs"]
        .iter()
        .any(|part| absolute.starts_with(project.repo.common_dir().join(part)))
    {
        return Ok(Some(LEDGER.to_owned()));
    }
    let mut paths: Vec<RepoPath> = [Some(absolute.clone()), absolute.canonicalize().ok()]
        .iter()
        .flatten()
        .filter_map(|path| project.repo.locate(path))
        .collect();
    paths.dedup();
    for path in paths {
        match project.policies.on_disk() {
            Err(_) if is_policy_file(&path) => return Ok(None),
            broken => drop(broken?),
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

/// While a change waits for a person's assent, the agent may only look around, or undo it.
fn while_waiting(project: &Project, action: &Action) -> Result<Option<String>> {
    if !project.assent_queue().has_pending("action") || project.policies.on_disk().is_err() {
        return Ok(None);
    }
    let mut waiting: Vec<GateReport> = broken_invariants(project, WaitMode::None)?;
    waiting.retain(|gate| (gate.layer, gate.decision.state) == (Layer::Assent, State::Pending));
    let paths: Vec<&RepoPath> =
        waiting.iter().flat_map(|gate| &gate.decision.details).map(|detail| &detail.path).collect();
    let is_waiting = |file: &Path| project.repo.locate(file).filter(|path| paths.contains(&path));
    let is_allowed = match action {
        Action::Shell(commands) => commands.iter().all(|command| {
            command.only_reads() || command.undoes(|file| is_waiting(file.as_ref()).is_some())
        }),
        Action::Edit(edits) => edits.iter().all(|edit| {
            is_waiting(&edit.path).is_some_and(|path| moves_back(project, &path, edit).unwrap_or(false))
        }),
    };
    Ok(describe(&waiting)
        .filter(|_| !is_allowed)
        .map(|said| format!("no further changes until a person answers. To undo: git restore PATH\n{said}")))
}

/// Whether an edit brings the file nearer to the base. A patch is let through; its result is checked after it.
fn moves_back(project: &Project, path: &RepoPath, edit: &FileEdit) -> Result<bool> {
    let now = std::fs::read_to_string(&edit.path).unwrap_or_default();
    let next = match &edit.content {
        Content::Whole(content) => content.clone(),
        Content::Replace { old, new } => now.replace(old, new),
        Content::Unknown => return Ok(true),
    };
    let base = project.repo.tree_of(Scope::of(project, project.worktree_snapshot()?)?.base)?;
    let then = project.repo.blob_or_empty(project.repo.blob_at(base, path)?)?;
    Ok(LineDiff::size(&then, next.as_bytes()) < LineDiff::size(&then, now.as_bytes()))
}
