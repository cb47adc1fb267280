//! Our scripts in git's hooks folder. They go in beside whatever is there, and come out again without a trace.

use std::fs;
use std::os::unix::fs::{FileExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::git::Repo;
use crate::model::report::SetupReport;
use crate::model::text::shell_word;
use crate::system::files::names_in;
use crate::system::{self, replace_file};

const SCRIPT: &str = include_str!("../../hooks/git-hook");
const SHORTCUT: &str = include_str!("../../hooks/commit-msg-shortcut");
pub const HUSKY_LINE: &str = include_str!("../../hooks/husky-line");
pub const CLONE_HOOKS: [&str; 4] = ["pre-commit", "pre-merge-commit", "commit-msg", "pre-push"];
const SERVER_HOOKS: [&str; 1] = ["pre-receive"];
/// The other hooks that a project may come to have.
const OTHER_HOOKS: &str = "applypatch-msg pre-applypatch post-applypatch prepare-commit-msg post-commit pre-rebase \
    post-checkout post-merge post-rewrite pre-auto-gc";
const NO_MESSAGE_GATES_FILE: &str = "no-message-gates";

pub fn hook_names(repo: &Repo) -> &'static [&'static str] {
    if repo.is_bare() { &SERVER_HOOKS } else { &CLONE_HOOKS }
}

pub fn read_or_empty(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned()
}

/// Unlike [`Path::exists`], this also holds for a dangling symlink.
fn is_present(file: &Path) -> bool {
    file.symlink_metadata().is_ok()
}

fn is_our_script(file: &Path) -> bool {
    read_or_empty(file).contains("# Written by `git anchors init`")
}

/// Whether a script calls us, whoever wrote it.
pub fn calls_anchors(script: &str) -> bool {
    let is_call = |line: &str| {
        line.match_indices(" hook ").any(|(offset, word)| {
            names_our_program(&line[..offset]) && starts_with_hook_argument(&line[offset + word.len()..])
        })
    };
    script.lines().filter(|line| !line.trim_start().starts_with('#')).any(is_call)
}

/// `words` stand before the word `hook`. They may also look our program up, or take it from a variable.
fn names_our_program(words: &str) -> bool {
    ["git anchors", "git-anchors", "anchors.binary"].iter().any(|name| words.contains(name))
        || words.trim_end_matches(['"', '\'', '\\', '}']).ends_with("anchors")
}

/// Tells our `hook` command from the word in a message: it is followed by a hook's name, a variable or an option.
fn starts_with_hook_argument(words: &str) -> bool {
    let words = words.trim_start_matches([' ', '"', '\'', '\\']);
    words.starts_with(['$', '`'])
        || words.starts_with("--")
        || CLONE_HOOKS.iter().chain(&SERVER_HOOKS).any(|name| words.starts_with(name))
}

/// The command by which another tool's script runs one of our hooks.
pub fn call_of(hook: &str, arguments: &str) -> String {
    format!("\"$(git config anchors.binary || echo git-anchors)\" hook {hook} {arguments}")
}

/// Whether a hook calls us itself, or is the one of pre-commit or prek and has displaced our script.
pub fn leads_to_anchors(hook: &Path) -> bool {
    let script = read_or_empty(hook);
    calls_anchors(&script) || (is_our_script(&legacy_path(hook)) && script.contains("hook-impl"))
}

/// Where the user's hooks are moved to. It is a sibling of the hooks folder, so that a moved hook keeps
/// its name and its relative paths still work.
pub fn backup_folder(hooks_folder: &Path) -> PathBuf {
    hooks_folder.with_added_extension("before-anchors")
}

/// pre-commit and prek keep the hook that they displace under this name, and run it.
fn legacy_path(hook: &Path) -> PathBuf {
    hook.with_added_extension("legacy")
}

/// lefthook keeps the hook that it displaces too, but does not run it.
fn remove_our_displaced_script(hook: &Path) -> Result<()> {
    for displaced in [legacy_path(hook), hook.with_added_extension("old")] {
        if is_our_script(&displaced) {
            fs::remove_file(displaced)?;
        }
    }
    Ok(())
}

pub fn install(repo: &Repo, folder: &Path, binary: &str, report: &mut SetupReport) -> Result<()> {
    if folder.is_symlink() {
        replace_linked_folder(folder)?;
        report.ok(format!(
            "{} was a link; the hooks behind it are untouched, and still run first",
            folder.display()
        ));
    }
    for name in hook_names(repo) {
        let file = folder.join(name);
        remove_our_displaced_script(&file)?;
        if is_present(&file) && !is_our_script(&file) {
            if calls_anchors(&read_or_empty(&file)) {
                continue;
            }
            back_up_hook(folder, name).with_context(|| format!("cannot move {} aside", file.display()))?;
            let backups = backup_folder(folder);
            report.ok(format!("your {name} hook moved to {}", backups.display()));
        }
        replace_file(&file, hook_script(name, binary).as_bytes(), 0o755)?;
    }
    report.ok(format!("installed the hooks {}", hook_names(repo).join(", ")));
    Ok(())
}

/// The folder behind the link may be tracked, or shared by other clones. So the link becomes the folder of earlier
/// hooks, and a real folder leads to the hooks there that are not ours.
fn replace_linked_folder(folder: &Path) -> Result<()> {
    let backups = backup_folder(folder);
    ensure!(
        !is_present(&backups),
        "{} is a link, and {} is in the way; remove one",
        folder.display(),
        backups.display()
    );
    fs::rename(folder, &backups)?;
    fs::create_dir(folder)?;
    let mut names = names_in(&backups);
    names.extend(OTHER_HOOKS.split(' ').map(Into::into));
    for name in names {
        let link = folder.join(&name);
        if !CLONE_HOOKS.iter().chain(&SERVER_HOOKS).any(|hook| name == *hook) && !is_present(&link) {
            symlink(Path::new("..").join(backups.file_name().unwrap_or_default()).join(&name), link)?;
        }
    }
    Ok(())
}

fn hook_script(name: &str, binary: &str) -> String {
    let shortcut = if name == "commit-msg" { SHORTCUT } else { "" };
    SCRIPT.replace("@SHORTCUT@", shortcut).replace("@HOOK@", name).replace("@BINARY@", &shell_word(binary))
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
    ensure!(!backups.is_symlink(), "{} leads to your own hooks, so remove this one", backups.display());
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
            symlink(target, link)?;
        }
    }
    Ok(())
}

/// Removes the links in `holder` to their namesakes in `folder`.
fn unlink_neighbours(holder: &Path, folder: &Path) -> Result<()> {
    let Ok(entries) = fs::read_dir(holder) else { return Ok(()) };
    for entry in entries.flatten() {
        let neighbour = Path::new(folder.file_name().unwrap_or_default()).join(entry.file_name());
        if fs::read_link(entry.path()).is_ok_and(|target| target.ends_with(neighbour)) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

/// Removes our scripts, and puts back the hooks that they replaced.
pub fn remove(repo: &Repo, folder: &Path) -> Result<()> {
    let backups = backup_folder(folder);
    for name in hook_names(repo) {
        let hook = folder.join(name);
        remove_our_displaced_script(&hook)?;
        if !is_our_script(&hook) {
            continue;
        }
        fs::remove_file(&hook)?;
        let backup = backups.join(name);
        if is_present(&backup) && !backups.is_symlink() {
            fs::rename(backup, hook)?;
        }
    }

    // Either folder stays if it still holds a file of the user's.
    if !backups.is_symlink() {
        unlink_neighbours(&backups, folder)?;
        let _ = fs::remove_dir(backups);
        return Ok(());
    }
    unlink_neighbours(folder, &backups)?;
    fs::remove_dir(folder).and_then(|()| fs::rename(&backups, folder)).with_context(|| {
        format!(
            "cannot make {} a link again; empty it, and give {} its name",
            folder.display(),
            backups.display()
        )
    })
}
