//! What happens before a commit: the automatic fixes, the gates, and then those on its message.

use std::path::Path;

use anyhow::{Context, Result};

use super::fix::{Fixes, fix};
use super::{Scope, Selection, check};
use crate::assent::WaitMode;
use crate::model::clause::Layer;
use crate::model::id::Oid;
use crate::model::message::Cleanup;
use crate::model::policy::Stage;
use crate::model::report::{CheckReport, Decision, FixReport, GateReport, Occasion, State};
use crate::model::text;
use crate::project::Project;
use crate::system::{self, ancestry};

const SHOWN_PATHS: usize = 10;
const SHOWN_LINES: usize = 20;

/// Decides the commit gates on what is staged. `scope` is that of the index.
pub fn check_commit(project: &Project, scope: &Scope) -> Result<CheckReport> {
    let scope = scope.clone().asking("commit", WaitMode::Unlimited);
    check(project, &scope, &Selection::of_hook(Stage::Commit), Occasion::Commit)
}

pub fn fix_and_check_commit(project: &Project, scope: &Scope) -> Result<CheckReport> {
    let fixes = fix(project, scope, &Selection::of_hook(Stage::Commit), Fixes::Automatic)?;
    let failed_checks = failed_checks(project, scope, &fixes)?;
    announce(project, &fixes, &failed_checks);
    let scope = &Scope { failed_checks, ..scope.clone() };
    let mut report = if fixes.fixed.is_empty() && fixes.unstaged.is_empty() {
        check_commit(project, scope)?
    } else {
        let project = project.reopen()?;
        check_commit(&project, &Scope { snapshot: project.staged_snapshot()?, ..scope.clone() })?
    };

    // The usual advice is to run the fix, which has just been done.
    for gate in report.gates.iter_mut().filter(|gate| gate.blocks && gate.from.is_current()) {
        if gate.decision.state == State::Failed
            && let Some(fix) = fixes.gates.iter().find(|fix| fix.name == gate.name)
        {
            gate.decision.next = Some(step_after_fix(fix, &fixes));
        }
    }
    if report.snapshot != scope.snapshot.tree && would_be_empty(project, scope, report.snapshot)? {
        let decision =
            Decision::new(State::Failed, "the fixes undid the whole change, so nothing is left to commit");
        let decision = decision.with_next("For an empty commit: git commit --allow-empty");
        report.gates.push(GateReport::of("autofix", Layer::Letter, decision));
    }
    Ok(report)
}

/// Decides the message gates on `file`, without the comments and the diff that git will take out of it.
pub fn check_message(project: &Project, file: &Path) -> Result<CheckReport> {
    let repo = &project.repo;
    let arguments = git_arguments();
    let flag = arguments.iter().enumerate().rev().find_map(|(index, word)| {
        match word.strip_prefix("--cleanup")? {
            "" => arguments.get(index + 1).cloned(),
            value => Some(value.trim_start_matches('=').to_owned()),
        }
    });
    let mode = flag.or_else(|| repo.config("commit.cleanup"));
    let comment = repo.config("core.commentString").or_else(|| repo.config("core.commentChar"));
    let cleanup = Cleanup {
        mode: mode.as_deref().unwrap_or("default"),
        // This is how git tells its hooks that it opens no editor.
        was_edited: system::variable("GIT_EDITOR").as_deref() != Some(":"),
        comment: comment.as_deref().unwrap_or("#"),
    };
    let written = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    let message = cleanup.apply(&written);

    // An empty message makes git give up, and no gate need say so first.
    let mut selection = Selection::of_hook(Stage::Message);
    selection.without_commands =
        message.is_empty() && !arguments.iter().any(|word| word.starts_with("--allow-empty-m"));

    let cleaned = tempfile::NamedTempFile::with_prefix("COMMIT_EDITMSG-")?;
    std::fs::write(&cleaned, &message)?;
    let given = if message == written { std::path::absolute(file)? } else { cleaned.path().to_owned() };
    let scope = Scope { message: Some(given), ..Scope::of(project, project.staged_snapshot()?)? };
    let report = check(project, &scope.asking("commit", WaitMode::Unlimited), &selection, Occasion::Commit)?;

    // A gate may add to the message, such as a trailer.
    let edited = std::fs::read(&cleaned)?;
    if edited != message {
        std::fs::write(file, edited)?;
    }
    Ok(report)
}

/// The command line of the git that started this hook, since git does not tell a hook of its flags.
fn git_arguments() -> Vec<String> {
    let is_git = |words: &Vec<String>| words.first().is_some_and(|program| program.ends_with("git"));
    ancestry::command_lines().find(is_git).unwrap_or_default()
}

/// The fixes that failed and are their gate's own command too. Running that again would tell nothing new.
fn failed_checks(project: &Project, scope: &Scope, fixes: &FixReport) -> Result<Vec<GateReport>> {
    let mut failed: Vec<GateReport> =
        fixes.gates.iter().filter(|fix| fix.decision.state == State::Failed).cloned().collect();
    if failed.is_empty() {
        return Ok(failed);
    }
    let policy = project.policies.in_tree(scope.snapshot.tree)?.unwrap_or_default();
    failed.retain_mut(|fix| {
        let Some(gate) = policy.gate(&fix.name) else { return false };
        fix.definition = gate.digest;
        gate.is_its_own_fix()
    });
    Ok(failed)
}

fn announce(project: &Project, fixes: &FixReport, failed_checks: &[GateReport]) {
    let is_news = |fix: &&GateReport| fix.blocks && failed_checks.iter().all(|check| check.name != fix.name);
    let notice = |text: String| project.console.notice(&text);
    for GateReport { name, decision, .. } in fixes.gates.iter().filter(is_news) {
        let output = text::tail(&decision.output, SHOWN_LINES);
        notice(format!("the fix of {name} failed, and was not applied: {}\n{output}", decision.summary));
    }
    for (what, paths) in [
        ("fixed", &fixes.fixed),
        ("changed by a fix, and not staged:", &fixes.unstaged),
        ("not fixed, since that conflicts with unstaged edits:", &fixes.conflicts),
    ] {
        if !paths.is_empty() {
            notice(format!("{what} {}", text::list(paths, SHOWN_PATHS)));
        }
    }
    if let Some(undo) = &fixes.undo {
        notice(format!("to bring back what the fixes replaced: {undo}"));
    }
}

fn step_after_fix(fix: &GateReport, fixes: &FixReport) -> String {
    if fix.blocks || !fixes.conflicts.is_empty() {
        return "Fix what can be fixed in the worktree, then stage it: git anchors fix".to_owned();
    }
    match fixes.staging_command() {
        Some(command) => format!("Stage what its fix wrote to other files: {command}"),
        None => format!("The fix of {} has run; repair the rest by hand", fix.name),
    }
}

/// Whether git would now make an empty commit that nobody asked for. It tests that only before its hook.
fn would_be_empty(project: &Project, scope: &Scope, tree: Oid) -> Result<bool> {
    let [head] = scope.heads.as_slice() else { return Ok(false) };
    let repo = &project.repo;
    let head = repo.commit(*head)?;
    let parent_tree = match head.parents.as_slice() {
        [parent] if repo.has(*parent) => Some(repo.commit(*parent)?.tree),
        _ => None,
    };
    if tree != head.tree && Some(tree) != parent_tree {
        return Ok(false);
    }
    let words = git_arguments();
    if words.iter().any(|word| word == "--allow-empty") {
        return Ok(false);
    }
    let is_amend = words.iter().any(|word| word.starts_with("--am"));
    Ok(if is_amend { Some(tree) == parent_tree } else { tree == head.tree })
}
