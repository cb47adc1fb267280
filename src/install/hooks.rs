//! How git comes to run us: by our own scripts, by a line in husky's, or by its configuration.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::hook_files::{self, HUSKY_LINE, calls_anchors, hook_names, leads_to_anchors, read_or_empty};
use crate::git::Repo;
use crate::model::policy::HookRunner;
use crate::model::report::SetupReport;
use crate::model::text::shell_word;
use crate::system::{self, replace_file};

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
        if repo.config("core.hooksPath").is_none() {
            return Ok(Self { path: repo.common_dir().join("hooks"), owner: Owner::Git });
        }
        let path = repo.hooks_dir()?;
        if let Some(husky) = path.ancestors().take(2).find(|folder| folder.ends_with(".husky")) {
            return Ok(Self { path: husky.to_owned(), owner: Owner::Husky });
        }
        let owner = if path.starts_with(repo.common_dir()) { Owner::Git } else { Owner::Other };
        Ok(Self { path, owner })
    }
}

/// Whether git can run us without a hook in the folder, so that no other tool's files need change.
pub fn can_use_configuration(repo: &Repo) -> bool {
    repo.configured_hooks("pre-commit").is_some()
}

/// `may_edit` allows changes to the project's own files.
pub fn install(repo: &Repo, may_edit: bool, report: &mut SetupReport) -> Result<()> {
    let binary = std::env::current_exe()?.to_string_lossy().into_owned();
    let folder = HooksFolder::find(repo)?;
    // Other tools' scripts find us by this, and not by a launcher on `PATH`.
    repo.configure(&["anchors.binary", &binary])?;
    remove_from_configuration(repo)?;
    match folder.owner {
        Owner::Git => {
            hook_files::install(repo, &folder.path, &binary, report)?;
            // husky takes the hooks over at the next install of the project's packages.
            match repo.root().map(|root| root.join(".husky")) {
                Ok(husky) if husky.is_dir() && may_edit => install_husky_lines(repo, &husky, report),
                _ => Ok(()),
            }
        }
        Owner::Husky if calls_anchors(&read_or_empty(&folder.path.join("pre-commit"))) && may_edit => {
            install_husky_lines(repo, &folder.path, report)
        }
        Owner::Husky | Owner::Other if can_use_configuration(repo) => {
            configure(repo, &folder.path, &binary, report)
        }
        Owner::Husky if may_edit => install_husky_lines(repo, &folder.path, report),
        Owner::Husky | Owner::Other => check(repo, report),
    }
}

fn section_of(hook: &str) -> String {
    format!("hook.anchors-{hook}")
}

/// From git 2.54 on, these run before the hook in the folder.
fn configure(repo: &Repo, folder: &Path, binary: &str, report: &mut SetupReport) -> Result<()> {
    for name in hook_names(repo).iter().filter(|name| !leads_to_anchors(&folder.join(name))) {
        let section = section_of(name);
        repo.configure(&[&format!("{section}.command"), &format!("{} hook {name} --", shell_word(binary))])?;
        repo.configure(&[&format!("{section}.event"), name])?;
    }
    report.ok(format!("git now runs us by its configuration, beside the hooks in {}", folder.display()));
    Ok(())
}

fn remove_from_configuration(repo: &Repo) -> Result<()> {
    for section in hook_names(repo).iter().map(|name| section_of(name)) {
        if repo.config(&format!("{section}.command")).is_some() {
            repo.configure(&["--remove-section", &section])?;
        }
    }
    Ok(())
}

fn install_husky_lines(repo: &Repo, folder: &Path, report: &mut SetupReport) -> Result<()> {
    for name in hook_names(repo) {
        let file = folder.join(name);
        let script = read_script(&file)?;
        if !calls_anchors(&script.to_str_lossy()) {
            replace_file(&file, &with_husky_line(&script), 0o755)?;
        }
    }
    report.ok("each hook in .husky has our line; commit those that changed");
    Ok(())
}

/// A script that is to be edited. It may be in any encoding, and a missing one counts as empty.
fn read_script(file: &Path) -> Result<Vec<u8>> {
    if !file.is_file() {
        return Ok(Vec::new());
    }
    fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}

/// Our line comes first, or right after the `#!` line.
fn with_husky_line(script: &[u8]) -> Vec<u8> {
    if !script.starts_with(b"#!") {
        return [HUSKY_LINE.as_bytes(), script].concat();
    }
    let (shebang, rest) = script.split_once_str("\n").unwrap_or((script, b""));
    [shebang, b"\n", HUSKY_LINE.as_bytes(), rest].concat()
}

pub fn remove(repo: &Repo, report: &mut SetupReport) -> Result<()> {
    let folder = HooksFolder::find(repo)?;
    // Our scripts may have been installed before `core.hooksPath` was set.
    let own_folder = repo.common_dir().join("hooks");
    hook_files::remove(repo, if folder.owner == Owner::Git { &folder.path } else { &own_folder })?;
    remove_lines(repo, &folder.path, report)?;
    if folder.owner == Owner::Git
        && let Ok(root) = repo.root()
    {
        remove_lines(repo, &root.join(".husky"), report)?;
    }

    remove_from_configuration(repo)?;
    if repo.config("anchors.binary").is_some() {
        repo.configure(&["--unset", "anchors.binary"])?;
    }
    report.ok("git runs none of our hooks now, and has back any that were there before");
    Ok(())
}

fn remove_lines(repo: &Repo, folder: &Path, report: &mut SetupReport) -> Result<()> {
    let mut has_edited = false;
    for name in hook_names(repo) {
        let file = folder.join(name);
        let script = read_script(&file)?;
        has_edited |= script.contains_str(HUSKY_LINE) && has_our_line_at_head(repo, &file)?;
        if script == HUSKY_LINE.as_bytes() {
            fs::remove_file(&file)?;
        } else if script.contains_str(HUSKY_LINE) {
            replace_file(&file, &script.replace(HUSKY_LINE, ""), 0o755)?;
        } else if calls_anchors(&script.to_str_lossy()) {
            report.warn(format!("{} still calls git anchors", file.display()), "remove that line");
        }
    }
    if has_edited {
        report.warn(
            format!("our line is out of the files in {}, which your team may share", folder.display()),
            "if it took the place of checks, bring those back by reverting that commit. To undo this: git restore .husky",
        );
    }
    Ok(())
}

fn has_our_line_at_head(repo: &Repo, file: &Path) -> Result<bool> {
    let Some(path) = repo.locate(file) else { return Ok(false) };
    let committed = repo.blob_at(repo.tree_of(repo.head()?)?, &path)?;
    Ok(repo.blob_or_empty(committed)?.contains_str(HUSKY_LINE))
}

pub fn check(repo: &Repo, report: &mut SetupReport) -> Result<()> {
    let folder = HooksFolder::find(repo)?;
    // With husky, git starts generated files in another folder, which call those in `.husky`.
    let git_hooks_dir = repo.hooks_dir()?;
    let mut missing = Vec::new();
    for &name in hook_names(repo) {
        let is_executable =
            git_hooks_dir.join(name).metadata().is_ok_and(|metadata| system::is_executable(&metadata));
        let hook = folder.path.join(name);
        let is_in_folder = is_executable && (leads_to_anchors(&hook) || lefthook_calls_us(repo, &hook, name));
        if !is_in_folder && !is_configured(repo, name) {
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
        Owner::Other if can_use_configuration(repo) => "git anchors init",
        Owner::Husky => "run your package manager's install in this worktree, then: git anchors init",
        Owner::Other => {
            "core.hooksPath belongs to something else, so have each of them run: git anchors hook NAME -- \
             \"$@\""
        }
    };
    report.problem(problem, next_step);
    Ok(())
}

fn is_configured(repo: &Repo, hook: &str) -> bool {
    let calls_us = |name: &String| {
        repo.config(&format!("hook.{name}.command")).is_some_and(|command| calls_anchors(&command))
    };
    repo.configured_hooks(hook).unwrap_or_default().iter().any(calls_us)
}

fn lefthook_calls_us(repo: &Repo, file: &Path, hook: &str) -> bool {
    let Ok(root) = repo.root() else { return false };
    let has_call = |name: &String| {
        read_or_empty(&root.join(name))
            .lines()
            .any(|line| calls_anchors(line) && line.contains(&format!(" hook {hook}")))
    };
    HookRunner::of_hook(&read_or_empty(file)) == Some(HookRunner::Lefthook)
        && super::switch::lefthook_files().iter().any(has_call)
}
