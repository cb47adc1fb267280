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
const IN_A_CLONE: [&str; 4] = ["pre-commit", "pre-merge-commit", "commit-msg", "pre-push"];

/// Who decides what is in the folder where git looks for hooks.
enum Owner {
    Git(PathBuf),
    /// The folder of the user's own commands, which husky's generated files call.
    Husky(PathBuf),
    Other(PathBuf),
}

fn owner(repo: &Repo) -> Result<Owner> {
    let folder = repo.hooks_dir()?;
    let husky = folder.ancestors().take(2).find(|folder| folder.ends_with(".husky"));
    Ok(match husky {
        Some(husky) => Owner::Husky(husky.to_owned()),
        None if repo.config("core.hooksPath").is_none() || folder.starts_with(repo.common_dir()) => {
            Owner::Git(folder)
        }
        None => Owner::Other(folder),
    })
}

fn names(repo: &Repo) -> &'static [&'static str] {
    if repo.is_bare() { &["pre-receive"] } else { &IN_A_CLONE }
}

fn read(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned()
}

fn is_ours(file: &Path) -> bool {
    read(file).contains("# Written by `git anchors init`")
}

/// Whether someone's own hook calls us.
fn calls_us(file: &Path) -> bool {
    read(file).lines().any(|line| {
        !line.trim_start().starts_with('#') && line.contains("anchors") && line.contains(" hook ")
    })
}

/// As deep as the hooks' own folder, so that a moved hook's name and relative paths stay as they were.
fn aside(folder: &Path) -> PathBuf {
    folder.with_added_extension("before-anchors")
}

/// pre-commit and prek keep the hook that they displace under this name, and run it.
fn displaced(file: &Path) -> PathBuf {
    file.with_added_extension("legacy")
}

fn remove_displaced(file: &Path) -> std::io::Result<()> {
    if is_ours(&displaced(file)) { fs::remove_file(displaced(file)) } else { Ok(()) }
}

pub fn install(repo: &Repo, report: &mut SetupReport) -> Result<()> {
    let binary = std::env::current_exe()?.to_string_lossy().into_owned();
    match owner(repo)? {
        Owner::Git(folder) => {
            for name in names(repo) {
                let file = folder.join(name);
                remove_displaced(&file)?;
                if file.symlink_metadata().is_ok() && !is_ours(&file) {
                    move_aside(&folder, name)
                        .with_context(|| format!("cannot move {} aside", file.display()))?;
                    report.ok(format!(
                        "your {name} hook moved to {}, and still runs first",
                        aside(&folder).display()
                    ));
                }
                replace_file(
                    &file,
                    SCRIPT
                        .replace("@SHORTCUT@", if *name == "commit-msg" { SHORTCUT } else { "" })
                        .replace("@HOOK@", name)
                        .replace("@BINARY@", &shell_word(&binary))
                        .as_bytes(),
                    0o755,
                )?;
            }
            report.ok(format!("installed the hooks {}", names(repo).join(", ")));
        }
        Owner::Husky(folder) => {
            repo.configure(&["anchors.binary", &binary])?;
            for file in names(repo).iter().map(|name| folder.join(name)).filter(|file| !calls_us(file)) {
                let own = read(&file);
                let (shebang, rest) = own.split_at(if own.starts_with("#!") {
                    own.find('\n').map_or(own.len(), |end| end + 1)
                } else {
                    0
                });
                replace_file(&file, [shebang, HUSKY_LINE, rest].concat().as_bytes(), 0o755)?;
            }
            report.ok("each hook in .husky has our line; commit those that changed");
        }
        Owner::Other(_) => check(repo, report)?,
    }
    Ok(())
}

/// Tells the `commit-msg` hook of the same `git` process whether it need start us at all.
pub fn announce_message_gates(repo: &Repo, any: bool) {
    let process = if any { 0 } else { std::os::unix::process::parent_id() };
    let file = fs::File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .open(repo.store().path("no-message-gates"));
    if file.and_then(|file| file.write_all_at(format!("{process:<10}\n").as_bytes(), 0)).is_err() {
        repo.store().remove("no-message-gates");
    }
}

fn move_aside(folder: &Path, name: &str) -> Result<()> {
    let (aside, moved) = (aside(folder), aside(folder).join(name));
    fs::create_dir_all(&aside)?;
    // Another tool has replaced our hook with its own again. What was moved before is kept too.
    if moved.symlink_metadata().is_ok() && fs::read(&moved).ok() != fs::read(folder.join(name)).ok() {
        fs::rename(&moved, aside.join(format!("{name}.{}.old", &system::random_token()?[..6])))?;
    }
    fs::rename(folder.join(name), moved)?;
    // A hook may load files that lie beside it.
    for neighbour in fs::read_dir(folder)?.flatten().map(|entry| entry.file_name()) {
        let is_loadable = !neighbour.as_encoded_bytes().ends_with(b".sample")
            && !IN_A_CLONE.iter().any(|hook| neighbour == *hook);
        if is_loadable && aside.join(&neighbour).symlink_metadata().is_err() {
            std::os::unix::fs::symlink(
                Path::new("..").join(folder.file_name().unwrap_or_default()).join(&neighbour),
                aside.join(&neighbour),
            )?;
        }
    }
    Ok(())
}

pub fn remove(repo: &Repo, report: &mut SetupReport) -> Result<()> {
    let owner = owner(repo)?;
    let folder =
        if let Owner::Git(folder) = &owner { folder.clone() } else { repo.common_dir().join("hooks") };
    names(repo).iter().try_for_each(|name| remove_displaced(&folder.join(name)))?;
    for name in names(repo).iter().filter(|name| is_ours(&folder.join(name))) {
        fs::remove_file(folder.join(name))?;
        if aside(&folder).join(name).symlink_metadata().is_ok() {
            fs::rename(aside(&folder).join(name), folder.join(name))?;
        }
    }
    for entry in fs::read_dir(aside(&folder)).into_iter().flatten().flatten() {
        if fs::read_link(entry.path()).is_ok_and(|target| {
            target.ends_with(Path::new(folder.file_name().unwrap_or_default()).join(entry.file_name()))
        }) {
            fs::remove_file(entry.path())?;
        }
    }
    let _ = fs::remove_dir(aside(&folder));
    if let Owner::Husky(folder) | Owner::Other(folder) = &owner {
        for file in names(repo).iter().map(|name| folder.join(name)) {
            match read(&file) {
                own if own == HUSKY_LINE => fs::remove_file(&file)?,
                own if own.contains(HUSKY_LINE) => {
                    replace_file(&file, own.replace(HUSKY_LINE, "").as_bytes(), 0o755)?;
                }
                _ if calls_us(&file) => {
                    report.warn(format!("{} still calls git anchors", file.display()), "remove that line");
                }
                _ => {}
            }
        }
    }
    if repo.config("anchors.binary").is_some() {
        repo.configure(&["--unset", "anchors.binary"])?;
    }
    report.ok("git runs none of our hooks now, and has back any that were there before");
    Ok(())
}

pub fn check(repo: &Repo, report: &mut SetupReport) -> Result<()> {
    let owner = owner(repo)?;
    let (Owner::Git(folder) | Owner::Husky(folder) | Owner::Other(folder)) = &owner;
    let started = repo.hooks_dir()?;
    let runs = |name: &&str| {
        let file = folder.join(name);
        (calls_us(&file) || (is_ours(&displaced(&file)) && read(&file).contains("hook-impl")))
            && started.join(name).metadata().is_ok_and(|file| system::is_executable(&file))
    };
    let missing: Vec<&str> = names(repo).iter().copied().filter(|name| !runs(name)).collect();
    let problem =
        format!("git anchors is not run by these hooks in {}: {}", folder.display(), missing.join(", "));
    match owner {
        _ if missing.is_empty() => report.ok("the hooks are installed"),
        Owner::Git(_) => report.problem(problem, "git anchors init"),
        Owner::Husky(_) => report
            .problem(problem, "run your package manager's install in this worktree, then: git anchors init"),
        Owner::Other(_) => report.problem(
            problem,
            "core.hooksPath belongs to something else, so have each of them run: git anchors hook NAME -- \
             \"$@\"",
        ),
    }
    Ok(())
}
