//! Git's hooks: ours go in beside whatever is there, and come out again without a trace.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::git::Repo;
use crate::model::report::SetupReport;
use crate::model::text::shell_word;
use crate::system::{self, replace_file};

const SCRIPT: &str = include_str!("../../hooks/git-hook");
const SHORTCUT: &str = include_str!("../../hooks/commit-msg-shortcut");
const HUSKY_LINE: &str = include_str!("../../hooks/husky-line");
const CLONE_HOOKS: [&str; 4] = ["pre-commit", "pre-merge-commit", "commit-msg", "pre-push"];
const SERVER_HOOKS: [&str; 1] = ["pre-receive"];
const NO_MESSAGE_GATES_FILE: &str = "no-message-gates";

/// The folder in which hooks are installed.
struct HooksFolder {
    path: PathBuf,
    owner: Owner,
}

/// Who decides what is in the hooks folder.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    Git,
    /// The folder is `.husky`, with the user's own commands, which husky's generated files call.
    Husky,
    /// Something else has set `core.hooksPath`.
    Other,
}

impl HooksFolder {
    fn find(repo: &Repo) -> Result<Self> {
        let path = repo.hooks_dir()?;
        if let Some(husky) = path.ancestors().take(2).find(|folder| folder.ends_with(".husky")) {
            return Ok(Self { path: husky.to_owned(), owner: Owner::Husky });
        }

        let belongs_to_git = repo.config("core.hooksPath").is_none() || path.starts_with(repo.common_dir());
        let owner = if belongs_to_git { Owner::Git } else { Owner::Other };
        Ok(Self { path, owner })
    }
}

fn hook_names(repo: &Repo) -> &'static [&'static str] {
    if repo.is_bare() { &SERVER_HOOKS } else { &CLONE_HOOKS }
}

fn read_or_empty(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned()
}

/// Unlike [`Path::exists`], this also holds for a dangling symlink.
fn is_present(file: &Path) -> bool {
    file.symlink_metadata().is_ok()
}

fn is_our_script(file: &Path) -> bool {
    read_or_empty(file).contains("# Written by `git anchors init`")
}

/// Whether a hook calls us, whoever wrote it.
fn calls_anchors(file: &Path) -> bool {
    read_or_empty(file).lines().any(|line| {
        !line.trim_start().starts_with('#') && line.contains("anchors") && line.contains(" hook ")
    })
}

/// Where the user's hooks are moved to. It is a sibling of the hooks folder, so that a moved hook keeps
/// its name and its relative paths still work.
fn backup_folder(hooks_folder: &Path) -> PathBuf {
    hooks_folder.with_added_extension("before-anchors")
}

/// pre-commit and prek keep the hook that they displace under this name, and run it.
fn legacy_path(hook: &Path) -> PathBuf {
    hook.with_added_extension("legacy")
}

fn remove_our_legacy_script(hook: &Path) -> Result<()> {
    let legacy = legacy_path(hook);
    if is_our_script(&legacy) {
        fs::remove_file(legacy)?;
    }
    Ok(())
}

pub fn install(repo: &Repo, report: &mut SetupReport) -> Result<()> {
    let binary = std::env::current_exe()?.to_string_lossy().into_owned();
    let folder = HooksFolder::find(repo)?;
    match folder.owner {
        Owner::Git => install_scripts(repo, &folder.path, &binary, report),
        Owner::Husky => install_husky_lines(repo, &folder.path, &binary, report),
        Owner::Other => check(repo, report),
    }
}

fn install_scripts(repo: &Repo, folder: &Path, binary: &str, report: &mut SetupReport) -> Result<()> {
    for name in hook_names(repo) {
        let file = folder.join(name);
        remove_our_legacy_script(&file)?;
        if is_present(&file) && !is_our_script(&file) {
            back_up_hook(folder, name).with_context(|| format!("cannot move {} aside", file.display()))?;
            let backups = backup_folder(folder);
            report.ok(format!("your {name} hook moved to {}, and still runs first", backups.display()));
        }
        replace_file(&file, hook_script(name, binary).as_bytes(), 0o755)?;
    }
    report.ok(format!("installed the hooks {}", hook_names(repo).join(", ")));
    Ok(())
}

fn hook_script(name: &str, binary: &str) -> String {
    let shortcut = if name == "commit-msg" { SHORTCUT } else { "" };
    SCRIPT.replace("@SHORTCUT@", shortcut).replace("@HOOK@", name).replace("@BINARY@", &shell_word(binary))
}

fn install_husky_lines(repo: &Repo, folder: &Path, binary: &str, report: &mut SetupReport) -> Result<()> {
    repo.configure(&["anchors.binary", binary])?;
    for name in hook_names(repo) {
        let file = folder.join(name);
        if calls_anchors(&file) {
            continue;
        }
        let mut script = read_or_empty(&file);
        if script.starts_with("#!") && !script.contains('\n') {
            script.push('\n');
        }
        script.insert_str(shebang_length(&script), HUSKY_LINE);
        replace_file(&file, script.as_bytes(), 0o755)?;
    }
    report.ok("each hook in .husky has our line; commit those that changed");
    Ok(())
}

/// The length of the `#!` line with its newline, or 0 if there is none.
fn shebang_length(script: &str) -> usize {
    if !script.starts_with("#!") {
        return 0;
    }
    script.find('\n').map_or(script.len(), |newline| newline + 1)
}

/// Tells the `commit-msg` hook of the same `git` process whether it need start us at all.
pub fn announce_message_gates(repo: &Repo, has_message_gates: bool) {
    // The hook skips us if the file holds the id of its parent process, which is never 0.
    let git_process_id = if has_message_gates { 0 } else { std::os::unix::process::parent_id() };
    let line = format!("{git_process_id:<10}\n");

    let path = repo.store().path(NO_MESSAGE_GATES_FILE);
    let file = fs::File::options().write(true).create(true).truncate(false).open(path);
    if file.and_then(|file| file.write_all_at(line.as_bytes(), 0)).is_err() {
        repo.store().remove(NO_MESSAGE_GATES_FILE);
    }
}

fn back_up_hook(folder: &Path, name: &str) -> Result<()> {
    let backups = backup_folder(folder);
    fs::create_dir_all(&backups)?;

    let hook = folder.join(name);
    let backup = backups.join(name);
    // There is a backup already if another tool has since replaced our hook with its own. Keep both.
    if is_present(&backup) && fs::read(&backup).ok() != fs::read(&hook).ok() {
        let token = system::random_token()?;
        fs::rename(&backup, backups.join(format!("{name}.{}.old", &token[..6])))?;
    }
    fs::rename(hook, backup)?;

    link_neighbours(folder)
}

/// A hook may load files that lie beside it, so the backup folder gets a symlink to each.
fn link_neighbours(folder: &Path) -> Result<()> {
    let backups = backup_folder(folder);
    for entry in fs::read_dir(folder)?.flatten() {
        let name = entry.file_name();
        let is_sample = name.as_encoded_bytes().ends_with(b".sample");
        let is_hook = CLONE_HOOKS.iter().any(|hook| name == *hook);
        let link = backups.join(&name);
        if !is_sample && !is_hook && !is_present(&link) {
            let target = Path::new("..").join(folder.file_name().unwrap_or_default()).join(&name);
            std::os::unix::fs::symlink(target, link)?;
        }
    }
    Ok(())
}

fn unlink_neighbours(folder: &Path) -> Result<()> {
    let Ok(entries) = fs::read_dir(backup_folder(folder)) else { return Ok(()) };
    for entry in entries.flatten() {
        let neighbour = Path::new(folder.file_name().unwrap_or_default()).join(entry.file_name());
        if fs::read_link(entry.path()).is_ok_and(|target| target.ends_with(neighbour)) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

pub fn remove(repo: &Repo, report: &mut SetupReport) -> Result<()> {
    let folder = HooksFolder::find(repo)?;
    if folder.owner == Owner::Git {
        remove_scripts(repo, &folder.path)?;
    } else {
        // Our scripts may have been installed before `core.hooksPath` was set.
        remove_scripts(repo, &repo.common_dir().join("hooks"))?;
        remove_husky_lines(repo, &folder.path, report)?;
    }

    if repo.config("anchors.binary").is_some() {
        repo.configure(&["--unset", "anchors.binary"])?;
    }
    report.ok("git runs none of our hooks now, and has back any that were there before");
    Ok(())
}

/// Removes our scripts, and puts back the hooks that they replaced.
fn remove_scripts(repo: &Repo, folder: &Path) -> Result<()> {
    for name in hook_names(repo) {
        remove_our_legacy_script(&folder.join(name))?;
    }

    let backups = backup_folder(folder);
    for name in hook_names(repo) {
        let hook = folder.join(name);
        if !is_our_script(&hook) {
            continue;
        }
        fs::remove_file(&hook)?;
        let backup = backups.join(name);
        if is_present(&backup) {
            fs::rename(backup, hook)?;
        }
    }

    unlink_neighbours(folder)?;
    // The folder stays if it still holds a file of the user's.
    let _ = fs::remove_dir(backups);
    Ok(())
}

fn remove_husky_lines(repo: &Repo, folder: &Path, report: &mut SetupReport) -> Result<()> {
    for name in hook_names(repo) {
        let file = folder.join(name);
        let script = read_or_empty(&file);
        if script == HUSKY_LINE {
            fs::remove_file(&file)?;
        } else if script.contains(HUSKY_LINE) {
            replace_file(&file, script.replace(HUSKY_LINE, "").as_bytes(), 0o755)?;
        } else if calls_anchors(&file) {
            report.warn(format!("{} still calls git anchors", file.display()), "remove that line");
        }
    }
    Ok(())
}

pub fn check(repo: &Repo, report: &mut SetupReport) -> Result<()> {
    let folder = HooksFolder::find(repo)?;
    // With husky, git starts generated files in another folder, which call those in `.husky`.
    let git_hooks_dir = repo.hooks_dir()?;
    let mut missing = Vec::new();
    for &name in hook_names(repo) {
        let is_executable =
            git_hooks_dir.join(name).metadata().is_ok_and(|metadata| system::is_executable(&metadata));
        if !is_executable || !leads_to_anchors(&folder.path.join(name)) {
            missing.push(name);
        }
    }
    if missing.is_empty() {
        report.ok("the hooks are installed");
        return Ok(());
    }

    let problem =
        format!("git anchors is not run by these hooks in {}: {}", folder.path.display(), missing.join(", "));
    let next_step = match folder.owner {
        Owner::Git => "git anchors init",
        Owner::Husky => "run your package manager's install in this worktree, then: git anchors init",
        Owner::Other => {
            "core.hooksPath belongs to something else, so have each of them run: git anchors hook NAME -- \
             \"$@\""
        }
    };
    report.problem(problem, next_step);
    Ok(())
}

/// Whether a hook calls us itself, or is the one of pre-commit or prek and has displaced our script.
fn leads_to_anchors(hook: &Path) -> bool {
    calls_anchors(hook) || (is_our_script(&legacy_path(hook)) && read_or_empty(hook).contains("hook-impl"))
}
