//! The variables of commands in the copy. None may lead back to what the user has installed.

use std::ffi::OsString;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::home::Home;
use super::moves::Moves;
use super::supply::Sites;
use super::{cargo, python};
use crate::dependencies::Ecosystem;
use crate::exec::environment::{Environment, IN_COPY_VARIABLE, ProgramFolder};
use crate::model::path::RepoPath;
use crate::model::text::shell_word;
use crate::system::shell::users_path;
use crate::system::variable;

/// What the installers of git hooks take for "do nothing".
const NO_HOOK_INSTALLERS: [(&str, &str); 3] =
    [("HUSKY", "0"), ("SKIP_INSTALL_SIMPLE_GIT_HOOKS", "1"), ("LEFTHOOK", "0")];

pub(super) fn for_gates(sites: &Sites, moves: &Moves, home: &Home) -> Result<Environment> {
    let mut environment = Environment::new();
    let inherited = std::env::vars_os().filter(|(name, _)| {
        !["PATH", "PWD", "OLDPWD", "_"].iter().any(|own| name == own)
            && !name.as_encoded_bytes().starts_with(b"GIT_")
    });
    for (name, value) in inherited.chain([("PATH".into(), users_path().to_owned())]) {
        if moves.is_named_in(value.as_encoded_bytes()) {
            let entries = std::env::split_paths(&value).map(|entry| counterpart(entry, sites, moves));
            environment.set(name, std::env::join_paths(entries)?);
        }
    }

    // uv would repoint the user's environment at the copy. Both it and pnpm would link to the user's very files.
    if leads_outside(environment.get("UV_PROJECT_ENVIRONMENT"), home) {
        environment.remove("UV_PROJECT_ENVIRONMENT");
    }
    environment.set(IN_COPY_VARIABLE, "1");
    environment.set("UV_LINK_MODE", "copy");
    if !sites.manifests.folders_with(&["pnpm-lock.yaml", "pnpm-workspace.yaml"]).is_empty() {
        environment.set("npm_config_package_import_method", "clone-or-copy");
        environment.set("pnpm_config_package_import_method", "clone-or-copy");
    }
    environment.set("POETRY_VIRTUALENVS_PATH", home.store.path(python::POETRY_FOLDER));
    cargo::set_variables(&sites.manifests, &home.root, &mut environment);

    environment.set_programs(program_folders(sites, moves, home), sites.repo, &home.root, sites.tree)?;

    // A Python that belongs to no virtual environment is not copied, so it is redirected.
    let worktree = sites.worktree.root();
    let mut worktrees = sites.installed.other_worktrees.clone();
    worktrees.push(worktree.to_owned());
    environment.redirect_python(worktree, &home.root, &worktrees)?;
    Ok(environment)
}

/// The copies of the worktree's, and where the copy's own installs put theirs.
fn program_folders(sites: &Sites, moves: &Moves, home: &Home) -> Vec<ProgramFolder> {
    let mut folders = Vec::new();
    for (ecosystem, name) in [(Ecosystem::Node, "node_modules/.bin"), (Ecosystem::Python, ".venv/bin")] {
        for project in sites.manifests.project_folders(ecosystem) {
            if ecosystem == Ecosystem::Node || variable("VIRTUAL_ENV").is_none() {
                folders.push(ProgramFolder { folder: home.root.join(project.as_path()).join(name), project });
            }
        }
    }
    for programs in ProgramFolder::all_installed(sites.installed) {
        if let Some(folder) = moves.path(&programs.folder)
            && folders.iter().all(|known| known.folder != folder)
        {
            folders.push(ProgramFolder { folder, ..programs });
        }
    }
    folders
}

/// An installer writes to whichever environment it finds, so it must find none but the copy's.
pub(super) fn for_installs(gates: &Environment, home: &Home) -> Result<Environment> {
    let mut environment = gates.clone();
    environment.clear_programs();
    if let Some(active) =
        environment.get("VIRTUAL_ENV").filter(|active| leads_outside(Some(active.clone()), home))
    {
        let path = environment.get("PATH").unwrap_or_default();
        let others = std::env::split_paths(&path).filter(|entry| !entry.starts_with(&active));
        environment.set("PATH", std::env::join_paths(others)?);
        environment.remove("VIRTUAL_ENV");
    }
    for name in ["CONDA_PREFIX", "UV_SYSTEM_PYTHON", "PIP_TARGET", "PIP_PREFIX", "PIP_USER"] {
        environment.remove(name);
    }
    environment.set("PIP_REQUIRE_VIRTUALENV", "1");
    environment.set("POETRY_VIRTUALENVS_CREATE", "true");
    for (name, value) in NO_HOOK_INSTALLERS {
        environment.set(name, value);
    }
    Ok(environment)
}

/// A script that starts a shell, or the command that it is given, as a gate in the copy is started.
pub(super) fn entry_script(environment: &Environment, root: &Path) -> Result<String> {
    let mut script = format!("cd {} || exit\n", shell_word(&root.to_string_lossy()));
    for (name, value) in environment.changes() {
        let Some(name) =
            name.to_str().filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
        else {
            continue;
        };
        match value {
            Some(value) => writeln!(script, "export {name}={}", shell_word(&value.to_string_lossy()))?,
            None => writeln!(script, "unset {name}")?,
        }
    }
    writeln!(
        script,
        "export PATH={}",
        shell_word(&environment.search_path(&RepoPath::default()).to_string_lossy())
    )?;
    Ok(script + "[ $# -gt 0 ] || set -- \"${SHELL:-sh}\"\nexec \"$@\"\n")
}

/// A path that only the worktree has, such as a folder of tools, stays as it is.
fn counterpart(entry: PathBuf, sites: &Sites, moves: &Moves) -> PathBuf {
    let is_in_env = sites.installed.virtual_envs.iter().any(|env| entry.starts_with(&env.folder));
    match moves.path(&entry) {
        Some(path) if is_in_env || path.exists() => path,
        _ => entry,
    }
}

fn leads_outside(path: Option<OsString>, home: &Home) -> bool {
    let Some(path) = path else { return false };
    !crate::system::files::normalize(&home.root.join(path)).starts_with(home.store.path(""))
}
