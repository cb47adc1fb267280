//! Finding the packages that Python would import.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::stamp::{Detail, folder_stamp};
use super::{Ecosystem, Manifests};
use crate::git::Worktree;
use crate::model::id::Digest;
use crate::model::path::RepoPath;
use crate::system::files::{FileStamp, names_in};
use crate::system::shell::{find_program, users_path};
use crate::system::{self, variable};

const PRINT_SITE_FOLDERS: &str =
    r"import site; print('\n'.join(site.getsitepackages() + [site.getusersitepackages()]))";

pub struct VirtualEnv {
    /// The folder of the project that it serves.
    pub project: RepoPath,
    pub folder: PathBuf,
    pub kind: VirtualEnvKind,
    pub stamp: Digest,
}

#[derive(PartialEq, Eq)]
pub enum VirtualEnvKind {
    /// At this path of the worktree.
    InWorktree(RepoPath),
    /// Elsewhere, and named by this variable.
    Active(&'static str),
    /// In Poetry's own folder, under a name made from the project's path.
    Poetry,
}

impl VirtualEnv {
    fn new(project: RepoPath, folder: PathBuf, kind: VirtualEnvKind) -> Option<Self> {
        let settings = FileStamp::of(&folder.join("pyvenv.cfg"))?;
        let packages: Vec<Digest> = site_folders(&folder).iter().map(|site| packages_stamp(site)).collect();
        Some(Self { project, folder, kind, stamp: Digest::of(&(settings, packages)) })
    }

    /// The `*.dist-info` folder of each installed package.
    pub fn distributions(&self) -> Vec<PathBuf> {
        let mut found = Vec::new();
        for site in site_folders(&self.folder) {
            let names = names_in(&site).into_iter();
            found.extend(
                names
                    .filter(|name| name.as_encoded_bytes().ends_with(b".dist-info"))
                    .map(|name| site.join(name)),
            );
        }
        found
    }
}

pub(super) struct Finder<'a> {
    pub worktree: &'a Worktree,
    pub root: &'a Path,
    pub manifests: &'a Manifests,
    /// The stamp of the version managers' settings.
    pub toolchain: Digest,
}

/// The folders that a program named, and what they depended on then.
#[derive(Serialize, Deserialize)]
struct CachedAnswer {
    key: Digest,
    folders: Vec<PathBuf>,
}

impl Finder<'_> {
    pub fn virtual_envs(&self) -> Vec<VirtualEnv> {
        let projects = self.manifests.project_folders(Ecosystem::Python);
        let mut found: Vec<VirtualEnv> = Vec::new();
        for project in &projects {
            for name in names_in(&self.root.join(project.as_path())) {
                let path = project.join(name.as_encoded_bytes());
                let folder = self.root.join(path.as_path());
                found.extend(VirtualEnv::new(project.clone(), folder, VirtualEnvKind::InWorktree(path)));
            }
        }

        let main_project = self.manifests.of_ecosystem(Ecosystem::Python).map(RepoPath::parent).min();
        for name in ["VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"] {
            let Some(folder) = variable(name).map(|folder| self.root.join(folder)) else { continue };
            if found.iter().any(|known| known.folder == folder) {
                continue;
            }
            let kind = match folder.strip_prefix(self.root) {
                Ok(path) => VirtualEnvKind::InWorktree(RepoPath::new(path.as_os_str().as_encoded_bytes())),
                // Without a manifest, nothing says that it belongs to this project.
                Err(_) if main_project.is_none() => continue,
                Err(_) => VirtualEnvKind::Active(name),
            };
            found.extend(VirtualEnv::new(main_project.clone().unwrap_or_default(), folder, kind));
        }

        for project in self.manifests.folders_with(&["pyproject.toml"]) {
            if self.uses_poetry(&project) && found.iter().all(|known| known.project != project) {
                let folder = self.folders_printed_by(&project, "poetry", &["env", "info", "--path"]).pop();
                found.extend(
                    folder.and_then(|folder| VirtualEnv::new(project, folder, VirtualEnvKind::Poetry)),
                );
            }
        }
        found
    }

    /// The packages of the `python3` on `PATH`, unless that belongs to one of `envs`.
    pub fn stamp_of_default_python(&self, envs: &[VirtualEnv]) -> Vec<Digest> {
        let is_known = |python: PathBuf| envs.iter().any(|env| python.starts_with(&env.folder));
        if !self.manifests.has_python_sources
            || find_program("python3", users_path(), self.root).is_none_or(is_known)
        {
            return Vec::new();
        }
        // Isolated, it runs nothing of the worktree's.
        let sites =
            self.folders_printed_by(&RepoPath::default(), "python3", &["-I", "-c", PRINT_SITE_FOLDERS]);
        sites.iter().map(|site| packages_stamp(site)).collect()
    }

    fn uses_poetry(&self, project: &RepoPath) -> bool {
        self.root.join(project.as_path()).join("poetry.lock").exists()
    }

    /// The folders that `program` prints. Starting it would take longer than a hook, so its answer is kept.
    fn folders_printed_by(&self, project: &RepoPath, program: &str, arguments: &[&str]) -> Vec<PathBuf> {
        let folder = self.root.join(project.as_path());
        let Some(file) = find_program(program, users_path(), &folder) else { return Vec::new() };
        let key_of = |answer: &[PathBuf]| self.answer_key(program, &file, &folder, answer);

        let store = self.worktree.repo.cache().folder("pythons");
        let name = format!("{program}-{}", Digest::of_bytes(folder.as_os_str().as_encoded_bytes()).short());
        let is_recent = system::age(&store.path(&name)).is_some_and(|age| age < Duration::from_hours(24));
        if let Some(cached) = store.load::<CachedAnswer>(&name)
            && is_recent
            && cached.key == key_of(&cached.folders)
        {
            return cached.folders;
        }
        let output = Command::new(&file).args(arguments).current_dir(&folder).stdin(Stdio::null()).output();
        let Some(output) = output.ok().filter(|output| output.status.success()) else { return Vec::new() };
        let folders: Vec<PathBuf> =
            output.stdout.lines().map(|line| line.to_path_lossy().into_owned()).collect();
        store.cache(&name, &CachedAnswer { key: key_of(&folders), folders: folders.clone() });
        folders
    }

    /// A digest of all that the `answer` of `program`, started from `file` in `folder`, depends on.
    fn answer_key(&self, program: &str, file: &Path, folder: &Path, answer: &[PathBuf]) -> Digest {
        let version_files = [".python-version", ".tool-versions", "mise.toml", "poetry.toml"];
        let variables: BTreeMap<String, String> = system::variables()
            .filter(|(name, _)| name.starts_with("PY") || name.starts_with("POETRY"))
            .collect();

        // Poetry keeps its environments in one folder, and names the chosen one in `envs.toml` there.
        let mut poetry_stamps = Vec::new();
        if program == "poetry" {
            for env in answer {
                poetry_stamps.push(FileStamp::of(&env.with_file_name("envs.toml")));
                poetry_stamps.push(FileStamp::of(&env.with_file_name("")));
            }
        }
        Digest::of(&(
            (file.to_string_lossy(), FileStamp::of(file), self.toolchain),
            version_files.map(|name| FileStamp::of(&folder.join(name))),
            variables,
            poetry_stamps,
        ))
    }
}

fn site_folders(env: &Path) -> Vec<PathBuf> {
    let lib = env.join("lib");
    names_in(&lib).iter().map(|version| lib.join(version).join("site-packages")).collect()
}

/// A package's folder gets a new time when Python first compiles it, so only its name counts.
fn packages_stamp(site: &Path) -> Digest {
    folder_stamp(site, &|name, found| match name {
        b"__pycache__" => Detail::Nothing,
        _ if found.is_dir() && !name.ends_with(b".dist-info") => Detail::Name,
        _ => Detail::Time,
    })
}
