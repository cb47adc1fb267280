//! Installing a Python project in the copy, and what an install leaves among the sources.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;

use super::supply::{SetupCommand, Sites, Step};
use super::transfer::Transfer;
use crate::dependencies::{Ecosystem, Manifests, VirtualEnv};
use crate::model::path::RepoPath;
use crate::model::text::shell_word;
use crate::system::shell::{find_program, users_path};

/// The install that the snapshot's lock file calls for, if the user has its tool. `env` is where it goes.
pub(super) fn from_lock_file(sites: &Sites, project: &RepoPath, env: Option<&Path>) -> Option<SetupCommand> {
    // The tool may itself be installed in the user's environment, which is not on the install's PATH.
    let tool = |lock_file, name| {
        let program = find_program(name, users_path(), "/".as_ref())?;
        sites.manifests.has(project, lock_file).then(|| shell_word(&program.to_string_lossy()))
    };
    let (variable, script) = if let Some(uv) = tool("uv.lock", "uv") {
        let lock = std::fs::read(sites.in_copy(project).join("uv.lock")).unwrap_or_default();
        let extras = if lock.contains_str("\nconflicts = ") { "" } else { " --all-extras" };
        ("UV_PROJECT_ENVIRONMENT", format!("{uv} sync --frozen --all-packages{extras}"))
    } else if let Some(poetry) = tool("poetry.lock", "poetry") {
        ("VIRTUAL_ENV", format!("{poetry} install --no-interaction --all-extras"))
    } else {
        let program = tool("pdm.lock", "pdm").or_else(|| tool("Pipfile.lock", "pipenv"))?;
        ("VIRTUAL_ENV", format!("{program} sync --dev"))
    };
    let command = SetupCommand::new(project, script);
    Some(match env {
        Some(env) => command.with(variable, env),
        None => command,
    })
}

/// Without a lock file, only the user's environment tells which tools the project needs.
///
/// So a copy of it is brought up to the snapshot's manifests, which differ at `differing`.
pub(super) fn on_top_of_copy(
    sites: &Sites,
    env: &VirtualEnv,
    target: &Path,
    differing: &[RepoPath],
) -> Vec<Step> {
    let (pip, yes) = if env.folder.join("bin/pip").exists() {
        (r#""$VIRTUAL_ENV/bin/python" -m pip"#, " --yes")
    } else {
        ("uv pip", "")
    };
    let mut scripts = Vec::new();

    let before = words_of_manifests(&sites.installed.manifests, sites.worktree.root());
    let now = words_of_manifests(&sites.manifests, sites.copy.root());
    let mut dropped: Vec<String> =
        env.distributions().iter().filter_map(|folder| package_name(folder)).collect();
    dropped.retain(|name| before.contains(name) && !now.contains(name) && name != "pip");
    if !dropped.is_empty() {
        scripts.push(format!("{pip} uninstall{yes} {}", dropped.join(" ")));
    }

    let mut wanted = Vec::new();
    for path in differing.iter().filter(|path| path.name().ends_with(b".txt") && sites.copy.tracks(path)) {
        wanted.push(format!("-r {}", path.as_argument_from(&env.project).as_shell_word()));
    }
    for project in installed_projects(sites, env) {
        let folder = project.as_argument_from(&env.project);
        // Installers only warn of an extra that a project lacks.
        wanted
            .push(format!("-e {}", shell_word(&format!("./{folder}[dev,test,tests]").replace("././", "."))));
    }
    if !wanted.is_empty() {
        scripts.push(format!("{pip} install {}", wanted.join(" ")));
    }
    let step = |script| Step::Run(SetupCommand::new(&env.project, script).with("VIRTUAL_ENV", target));
    scripts.into_iter().map(step).collect()
}

/// The ignored files that installing the project wrote among its sources, such as `_version.py`.
pub(super) fn generated_files(sites: &Sites, env: &VirtualEnv) -> Result<Vec<Step>> {
    let mut version_lines = Vec::new();
    for path in
        sites.manifests.of_ecosystem(Ecosystem::Python).filter(|path| !path.name().ends_with(b".lock"))
    {
        let content = std::fs::read(sites.in_copy(path)).unwrap_or_default();
        version_lines.extend(content.lines().filter(|line| line.contains_str("version")).flatten());
    }
    let mut steps = Vec::new();
    for path in sites.worktree.ignored_paths()? {
        let name = path.name();
        let is_version_file =
            name.ends_with(b".py") && (name.contains_str("version") || version_lines.contains_str(name));
        let is_extension =
            name.ends_with(b".so") && (name.contains_str(".cpython-") || name.contains_str(".abi3."));
        if (is_version_file || is_extension || name.ends_with(b".egg-info"))
            && path.is_within(&env.project)
            && sites.has_room_for(&path)
        {
            steps.push(Step::Copy {
                from: sites.in_worktree(&path),
                to: sites.in_copy(&path),
                transfer: Transfer::Plain,
            });
        }
    }
    Ok(steps)
}

/// The snapshot's projects that are installed in `env` from one of the repository's worktrees.
fn installed_projects(sites: &Sites, env: &VirtualEnv) -> Vec<RepoPath> {
    let sources: Vec<PathBuf> =
        env.distributions().iter().filter_map(|folder| source_folder(folder)).collect();
    let worktrees =
        || sites.installed.other_worktrees.iter().map(PathBuf::as_path).chain([sites.worktree.root()]);
    let is_installed = |project: &RepoPath| {
        let folder = sites.in_worktree(project);
        // An older editable install leaves no record of its source, only this folder.
        let has_egg_info = || {
            let names = crate::system::files::names_in(&folder);
            names.iter().any(|name| name.as_encoded_bytes().ends_with(b".egg-info"))
        };
        worktrees().any(|top| sources.contains(&top.join(project.as_path()))) || has_egg_info()
    };
    sites.manifests.folders_with(&["pyproject.toml", "setup.py"]).into_iter().filter(is_installed).collect()
}

/// The folder that a package was installed from, if not from a registry.
pub(super) fn source_folder(distribution: &Path) -> Option<PathBuf> {
    let origin: serde_json::Value =
        serde_json::from_slice(&std::fs::read(distribution.join("direct_url.json")).ok()?).ok()?;
    let path = origin["url"].as_str()?.strip_prefix("file://")?;
    Some(percent_encoding::percent_decode_str(path).decode_utf8().ok()?.into_owned().into())
}

fn package_name(distribution: &Path) -> Option<String> {
    let (name, _version) = distribution.file_name()?.to_str()?.split_once('-')?;
    Some(normalized(name))
}

/// Every word of the manifests that could name a package.
fn words_of_manifests(manifests: &Manifests, root: &Path) -> BTreeSet<String> {
    let mut words = BTreeSet::new();
    for path in manifests.of_ecosystem(Ecosystem::Python) {
        let content = std::fs::read(root.join(path.as_path())).unwrap_or_default();
        for line in content.to_str_lossy().lines().filter(|line| !line.trim_start().starts_with('#')) {
            words.extend(
                line.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).map(normalized),
            );
        }
    }
    words
}

fn normalized(name: &str) -> String {
    name.to_lowercase().replace(['-', '.'], "_")
}
