//! Standing in for git's hooks, which Gemini CLI switches off in its shell.
//!
//! This runs before the person has allowed the command, so nothing of it is executed but a plain `git add`,
//! on a copy of the index.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::command::{self, COMMIT_FLAGS_WITH_VALUE, Subcommand};
use super::payload::Action;
use super::{invariants, reach};
use crate::assent::WaitMode;
use crate::check::{self, Scope, Selection};
use crate::model::policy::Stage;
use crate::model::push::{PushedRef, is_dry_run};
use crate::model::report::{CheckReport, GateReport, Occasion};
use crate::model::shell::Call;
use crate::project::Project;
use crate::publish;

const PLAIN_ADD_FLAGS: [&str; 9] =
    ["-A", "--all", "-u", "--update", "-f", "--force", "-v", "--verbose", "--"];
const COMMIT_OPTIONS_WITH_VALUE: [&str; 7] =
    ["--message", "--file", "--author", "--date", "--fixup", "--squash", "--trailer"];
const PUSH_OPTIONS_WITH_VALUE: [&str; 5] = ["-o", "--push-option", "--repo", "--receive-pack", "--exec"];

const COMMIT_ALONE: &str = "the gates must see what is committed, and here they cannot tell. Stage it with \
                            `git add` first, then run `git commit` as a command of its own, without paths.";
const UNKNOWN_FOLDER: &str =
    "the gates cannot tell in which folder git would run. Name it without variables.";
const PUSH_ALONE: &str = "the gates must see what is pushed, and here they cannot tell. Run \
                          `git push REMOTE BRANCH` as a command of its own.";

/// Why a commit or a push in `action` is blocked, if one is.
pub(super) fn objection(project: &Project, action: &Action) -> Result<Option<String>> {
    let Action::Shell(calls) = action else { return Ok(None) };
    for (index, call) in calls.iter().enumerate() {
        let runs_hooks = command::as_git(call).is_some_and(|git| matches!(git.name, "commit" | "push"));
        if runs_hooks && !command::has_known_folder(call) {
            return Ok(Some(UNKNOWN_FOLDER.to_owned()));
        }
        let Some(git) = git_in(project, call) else { continue };
        if git.arguments.iter().any(|word| word == "--dry-run") {
            continue;
        }
        let earlier = &calls[..index];
        let objection = match git.name {
            "commit" if has_gates(project, [Stage::Commit, Stage::Message])? => {
                objection_to_commit(project, call, &git, earlier)?
            }
            "push"
                if has_gates(project, [Stage::Push, Stage::Message])?
                    && is_dry_run(&call.words) == Some(false) =>
            {
                objection_to_push(project, call, &git, earlier)?
            }
            _ => None,
        };
        if objection.is_some() {
            return Ok(objection);
        }
    }
    Ok(None)
}

/// Only what the remote now has is published, so it does not matter whether the push went through.
pub(super) fn publish_after_push(project: &Project, action: &Action) {
    let Action::Shell(calls) = action else { return };
    let has_pushed =
        calls.iter().any(|call| git_in(project, call).is_some() && is_dry_run(&call.words) == Some(false));
    if has_pushed
        && project.upstream.remote.is_some()
        && project.repo.config_flag("anchors.publish") != Some(false)
    {
        // The next push or `sync` takes along what this could not.
        let _ = publish::sync(project, false);
    }
}

/// `call` as a git command, if it is one and runs in this worktree.
fn git_in<'c>(project: &Project, call: &'c Call) -> Option<Subcommand<'c>> {
    let git = command::as_git(call)?;
    let top = reach::top_of(&command::folder(call));
    (top.as_deref() == project.repo.root().ok()).then_some(git)
}

fn has_gates(project: &Project, stages: [Stage; 2]) -> Result<bool> {
    let policies = check::binding_policies(project)?;
    Ok(policies
        .iter()
        .flat_map(|policy| &policy.gates)
        .any(|gate| stages.iter().any(|stage| gate.stages.contains(stage))))
}

fn objection_to_commit(
    project: &Project,
    call: &Call,
    git: &Subcommand,
    earlier: &[Call],
) -> Result<Option<String>> {
    let mut additions: Vec<(PathBuf, Vec<String>)> = Vec::new();
    for call in earlier.iter().filter(|call| !command::only_reads(call)) {
        let is_plain = |word: &String| !word.starts_with('-') || PLAIN_ADD_FLAGS.contains(&word.as_str());
        match git_in(project, call) {
            Some(add) if add.name == "add" && call.is_literal && add.arguments.iter().all(is_plain) => {
                additions.push((command::folder(call), add.arguments.to_vec()));
            }
            _ => return Ok(Some(COMMIT_ALONE.to_owned())),
        }
    }
    let Some(commit) = CommitArguments::parse(git.arguments) else {
        return Ok(Some(COMMIT_ALONE.to_owned()));
    };
    if commit.takes_all {
        additions.push((project.repo.root()?.to_owned(), vec!["--update".to_owned()]));
    }

    let folder = tempfile::tempdir()?;
    let project = project.reopen()?;
    if !additions.is_empty() {
        project.worktree.use_index(project.repo.index_after_adding(&additions, folder.path())?)?;
    }
    let scope = Scope::of(&project, project.staged_snapshot()?)?.asking("commit", WaitMode::None);
    let mut reports =
        vec![check::check(&project, &scope, &Selection::of_hook(Stage::Commit), Occasion::Commit)?];
    // A message that is not in the command line is checked at the push.
    if call.is_literal && !commit.paragraphs.is_empty() {
        reports.push(check_message(&project, scope, &commit.paragraphs, folder.path())?);
    }
    Ok(describe("commit", reports))
}

fn check_message(project: &Project, scope: Scope, paragraphs: &[&str], folder: &Path) -> Result<CheckReport> {
    let file = folder.join("message");
    std::fs::write(&file, paragraphs.join("\n\n") + "\n")?;
    let scope = Scope { message: Some(file), ..scope };
    check::check(project, &scope, &Selection::of_hook(Stage::Message), Occasion::Commit)
}

#[derive(Default)]
struct CommitArguments<'a> {
    takes_all: bool,
    paragraphs: Vec<&'a str>,
}

impl<'a> CommitArguments<'a> {
    /// `None` if they choose files or parts of files.
    fn parse(arguments: &'a [String]) -> Option<Self> {
        let mut commit = Self::default();
        let mut words = arguments.iter().map(String::as_str);
        while let Some(word) = words.next() {
            match word {
                "--all" => commit.takes_all = true,
                "--message" => commit.paragraphs.extend(words.next()),
                "--patch" | "--interactive" | "--only" => return None,
                _ if word.starts_with("--pathspec") => return None,
                _ if COMMIT_OPTIONS_WITH_VALUE.contains(&word) => drop(words.next()),
                _ if word.starts_with("--") => commit.paragraphs.extend(word.strip_prefix("--message=")),
                _ => {
                    let letters = word.strip_prefix('-')?;
                    let value_flag = letters.find(|letter| COMMIT_FLAGS_WITH_VALUE.contains(letter));
                    let (flags, rest) = letters.split_at(value_flag.unwrap_or(letters.len()));
                    if flags.contains(['p', 'o']) {
                        return None;
                    }
                    commit.takes_all |= flags.contains('a');
                    let value = if matches!(rest, "m" | "F" | "C" | "c" | "t") {
                        words.next()
                    } else {
                        rest.get(1..)
                    };
                    if rest.starts_with('m') {
                        commit.paragraphs.extend(value);
                    }
                }
            }
        }
        Some(commit)
    }
}

fn objection_to_push(
    project: &Project,
    call: &Call,
    git: &Subcommand,
    earlier: &[Call],
) -> Result<Option<String>> {
    let is_foreseeable = call.is_literal && earlier.iter().all(command::only_reads);
    let push = if is_foreseeable { Push::parse(project, git.arguments)? } else { None };
    let Some(push) = push else { return Ok(Some(PUSH_ALONE.to_owned())) };

    let is_upstream =
        project.upstream.source().is_some_and(|source| project.repo.is_remote(&source, &push.remote));
    let mut reports = Vec::new();
    for pushed in push.refs.iter().filter(|pushed| pushed.holds_code()) {
        if let Some(scope) = Scope::of_pushed(project, pushed, is_upstream)? {
            let report = check::check(
                project,
                &scope.asking("push", WaitMode::None),
                &Selection::of_push(),
                Occasion::Push,
            )?;
            check::record(project, &report);
            reports.push(report);
        }
    }
    Ok(describe("push", reports))
}

/// What git would tell its hook, worked out without asking the remote.
struct Push {
    remote: String,
    refs: Vec<PushedRef>,
}

impl Push {
    /// `None` for more than some named refs, or the current branch.
    fn parse(project: &Project, arguments: &[String]) -> Result<Option<Self>> {
        let repo = &project.repo;
        let mut operands = Vec::new();
        let mut words = arguments.iter().map(String::as_str);
        while let Some(word) = words.next() {
            match word {
                "--all" | "--branches" | "--mirror" | "--tags" => return Ok(None),
                "-d" | "--delete" => return Ok(Some(Self { remote: String::new(), refs: Vec::new() })),
                _ if PUSH_OPTIONS_WITH_VALUE.contains(&word) => drop(words.next()),
                _ if word.starts_with('-') => {}
                _ => operands.push(word),
            }
        }
        let remote = operands.first().copied().or(project.upstream.remote.as_deref()).unwrap_or("origin");
        let refspecs = if operands.len() > 1 { &operands[1..] } else { &["HEAD"] };

        let mut refs = Vec::new();
        for refspec in refspecs
            .iter()
            .map(|refspec| refspec.trim_start_matches('+'))
            .filter(|refspec| !refspec.starts_with(':'))
        {
            let (source, target) = refspec.split_once(':').unwrap_or((refspec, ""));
            let Some(new) = repo.try_resolve(source)? else { return Ok(None) };
            let name = match (target, repo.local_branch_named(source)?) {
                ("", Some(branch)) => format!("refs/heads/{branch}"),
                ("", None) => format!("refs/tags/{source}"),
                _ if target.starts_with("refs/") => target.to_owned(),
                _ => format!("refs/heads/{target}"),
            };
            let old = match name.strip_prefix("refs/heads/") {
                Some(branch) if repo.remotes().iter().any(|known| known == remote) => {
                    repo.reference(&format!("refs/remotes/{remote}/{branch}"))?
                }
                _ => None,
            };
            if old != Some(new) {
                refs.push(PushedRef { name, old, new: Some(new), source: Some(source.to_owned()) });
            }
        }
        Ok(Some(Self { remote: remote.to_owned(), refs }))
    }
}

fn describe(what: &str, reports: Vec<CheckReport>) -> Option<String> {
    let blocking: Vec<GateReport> =
        reports.into_iter().flat_map(|report| report.gates).filter(|gate| gate.blocks).collect();
    if blocking.is_empty() {
        return None;
    }
    let gates = invariants::describe_gates(&blocking);
    Some(format!("the {what} is blocked, so nothing of this command was run.\n{gates}"))
}
