//! The copy's Python environments: where they go, and whether they are copied or installed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use base64::Engine;

use super::supply::{Needs, SetupCommand, Sites, Step, Supply, nearest};
use super::transfer::Transfer;
use super::{python_install, uv};
use crate::dependencies::{Ecosystem, VirtualEnv, VirtualEnvKind};
use crate::model::id::Digest;
use crate::model::path::RepoPath;
use crate::system::store::Store;
use crate::system::variable;

/// The folder beside the copy in which Poetry finds its environments.
pub(super) const POETRY_FOLDER: &str = "poetry";
const NATIVE_BUILDS: [&str; 4] = ["setup.py", "Cargo.toml", "meson.build", "CMakeLists.txt"];
const NATIVE_SOURCES: [&str; 8] = [".c", ".cc", ".cpp", ".h", ".hpp", ".pyx", ".pxd", ".rs"];

pub(super) fn add_needs<'a>(sites: &'a Sites<'a>, needs: &mut Needs<'a>) -> Result<()> {
    let envs = &sites.installed.virtual_envs;
    let projects: BTreeSet<RepoPath> = envs.iter().map(|env| env.project.clone()).collect();
    for env in envs {
        let is_in_snapshot = match &env.kind {
            VirtualEnvKind::InWorktree(path) if sites.copy.tracks(path) => false,
            _ => env.project.is_top() || sites.copy.tracks(&env.project),
        };
        if is_in_snapshot {
            needs.supplies.push(supply(sites, env, &projects)?);
        }
    }

    // A project that the worktree does not have, and so has no environment for.
    for project in sites.manifests.folders_with(&["uv.lock", "poetry.lock"]) {
        if sites.installed.manifests.has(&project, "pyproject.toml") || projects.contains(&project) {
            continue;
        }
        let Some(command) = python_install::from_lock_file(sites, &project, None) else { continue };
        let manifests =
            sites.manifests.of_ecosystem(Ecosystem::Python).filter(|path| path.is_within(&project));
        needs.supplies.push(Supply {
            name: format!("python {project}"),
            key: sites.compare(manifests.cloned().collect(), None)?.digest,
            is_dependency: true,
            paths: Vec::new(),
            outside: None,
            steps: Box::new(|| Ok(vec![Step::Run(command)])),
        });
    }
    Ok(())
}

fn supply<'a>(
    sites: &'a Sites<'a>,
    env: &'a VirtualEnv,
    projects: &BTreeSet<RepoPath>,
) -> Result<Supply<'a>> {
    let both_sides = [&sites.manifests, &sites.installed.manifests];
    let mut inputs: BTreeSet<RepoPath> =
        both_sides.into_iter().flat_map(|side| side.of_ecosystem(Ecosystem::Python)).cloned().collect();
    inputs.extend(native_sources(sites, &env.project));
    inputs.retain(|path| nearest(projects, path) == Some(&env.project));
    let comparison = sites.compare(inputs, None)?;

    let target = place(env, sites.copy.root(), sites.home);
    let is_as_installed = comparison.differing.is_empty();
    let from_lock_file = if is_as_installed {
        None
    } else {
        python_install::from_lock_file(sites, &env.project, Some(&target))
    };
    let users_packages = if from_lock_file.is_some() { None } else { Some(env.stamp) };
    Ok(Supply {
        name: format!("python {}", env.folder.display()),
        key: Digest::of(&(is_as_installed, comparison.digest, users_packages)),
        is_dependency: true,
        paths: match &env.kind {
            VirtualEnvKind::InWorktree(path) => vec![path.clone()],
            VirtualEnvKind::Active(_) | VirtualEnvKind::Poetry => Vec::new(),
        },
        outside: place_beside_copy(env, sites.copy.root()),
        steps: Box::new(move || {
            let mut steps = Vec::from_iter(poetrys_choice(sites, env));
            if let Some(command) = from_lock_file {
                steps.extend([create_like(sites, env), Step::Run(command)]);
                return Ok(steps);
            }
            steps.push(Step::Copy {
                from: env.folder.clone(),
                to: target.clone(),
                transfer: Transfer::Packages,
            });
            if is_as_installed {
                steps.extend(uv::renew_records(sites, env, &target));
                steps.extend(python_install::generated_files(sites, env)?);
            } else {
                steps.extend(python_install::on_top_of_copy(sites, env, &target, &comparison.differing));
            }
            Ok(steps)
        }),
    })
}

/// Installing a project compiles these, so they count as its manifests do.
fn native_sources(sites: &Sites, project: &RepoPath) -> Vec<RepoPath> {
    let is_package = ["pyproject.toml", "setup.py"].iter().any(|name| sites.manifests.has(project, name));
    if !is_package || !NATIVE_BUILDS.iter().any(|name| sites.manifests.has(project, name)) {
        return Vec::new();
    }
    let is_native = |path: &&[u8]| NATIVE_SOURCES.iter().any(|ending| path.ends_with(ending.as_bytes()));
    sites.copy.indexed_paths().filter(is_native).map(RepoPath::new).collect()
}

/// The environment that `VIRTUAL_ENV` names.
pub(super) fn active_env<'a>(sites: &Sites<'a>) -> Option<&'a VirtualEnv> {
    let active = PathBuf::from(variable("VIRTUAL_ENV")?);
    sites.installed.virtual_envs.iter().find(|env| env.folder == active)
}

/// Where the copy has its own `env`.
pub(super) fn place(env: &VirtualEnv, root: &Path, home: &Store) -> PathBuf {
    match &env.kind {
        VirtualEnvKind::InWorktree(path) => root.join(path.as_path()),
        _ => home.path(&place_beside_copy(env, root).unwrap_or_default()),
    }
}

/// An environment that is outside the worktree stays outside the copy, where no linter will find it.
pub(super) fn place_beside_copy(env: &VirtualEnv, root: &Path) -> Option<String> {
    match &env.kind {
        VirtualEnvKind::InWorktree(_) => None,
        VirtualEnvKind::Active(variable) => Some(variable.to_lowercase()),
        VirtualEnvKind::Poetry => {
            let name = PoetryName::of(env);
            Some(format!(
                "{POETRY_FOLDER}/{}-py{}",
                name.for_project(&root.join(env.project.as_path())),
                name.python
            ))
        }
    }
}

/// Makes an empty environment with the same Python as the user's.
pub(super) fn create_like(sites: &Sites, env: &VirtualEnv) -> Step {
    let flags = if env.folder.join("bin/pip").exists() { "" } else { " --without-pip" };
    let script = format!(
        r#""$ANCHORS_PYTHON" -m venv{flags} "$ANCHORS_ENV" || "$ANCHORS_PYTHON" -m venv --without-pip "$ANCHORS_ENV""#
    );
    let command = SetupCommand::new(&RepoPath::default(), script)
        .with("ANCHORS_PYTHON", &env.folder.join("bin/python"))
        .with("ANCHORS_ENV", &place(env, sites.copy.root(), sites.home));
    Step::Run(SetupCommand { is_quiet: true, ..command })
}

/// Tells Poetry which Python to take in the copy, as `poetry env use` would.
fn poetrys_choice(sites: &Sites, env: &VirtualEnv) -> Option<Step> {
    if env.kind != VirtualEnvKind::Poetry {
        return None;
    }
    let mut sections = Vec::new();
    for env in sites.installed.virtual_envs.iter().filter(|env| env.kind == VirtualEnvKind::Poetry) {
        let name = PoetryName::of(env);
        let section = name.for_project(&sites.in_copy(&env.project));
        sections.push(format!("[\"{section}\"]\nminor = \"{0}\"\npatch = \"{0}\"\n", name.python));
    }
    Some(Step::Write { to: sites.home.folder(POETRY_FOLDER).path("envs.toml"), content: sections.concat() })
}

/// Poetry calls an environment `PACKAGE-HASH-pyVERSION`, where the hash is that of the project's path.
struct PoetryName {
    package: String,
    python: String,
}

impl PoetryName {
    const HASH_LENGTH: usize = 8;

    fn of(env: &VirtualEnv) -> Self {
        let name = env.folder.file_name().unwrap_or_default().to_string_lossy();
        let (with_hash, python) = name.rsplit_once("-py").unwrap_or((&name, ""));
        let package =
            with_hash.get(..with_hash.len().saturating_sub(Self::HASH_LENGTH + 1)).unwrap_or_default();
        Self { package: package.to_owned(), python: python.to_owned() }
    }

    fn for_project(&self, folder: &Path) -> String {
        let folder: PathBuf = folder.components().collect();
        let digest = Digest::of_bytes(folder.as_os_str().as_encoded_bytes()).subject();
        let hash = base64::engine::general_purpose::URL_SAFE.encode(digest.as_bytes());
        format!("{}-{}", self.package, &hash[..Self::HASH_LENGTH])
    }
}
