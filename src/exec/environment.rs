//! How a command's variables differ from ours.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::cache_folder;
use crate::dependencies::Installed;
use crate::git::{self, Repo, Worktree};
use crate::model::content::Mode;
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::text::shell_word;
use crate::system::shell::{find_program, users_path};
use crate::system::{files, variable};

/// Names the gates to leave out of a hook. No command sees it: one that obeyed it would pass having checked less.
pub const SKIP_VARIABLE: &str = "SKIP";
/// Set for the commands in the kept copy, which is to get no hooks.
pub const IN_COPY_VARIABLE: &str = "ANCHORS_IN_COPY";
const PYTHON_REDIRECT: &str = include_str!("sitecustomize.py");
const GIT_WRAPPER: &str = include_str!("git-wrapper");

/// Variables to set, or with `None` to remove.
#[derive(Clone)]
pub(super) struct Environment {
    changes: BTreeMap<OsString, Option<OsString>>,
    /// Where the projects' own programs are, outermost first.
    programs: Vec<ProgramFolder>,
    /// The folder of the wrapper for git, which lasts as long as this does.
    wrapper: Option<Rc<TempDir>>,
}

/// `node_modules/.bin`, or the `bin` of a virtual environment. It need not exist.
#[derive(Clone)]
pub(super) struct ProgramFolder {
    /// The commands that start in this folder, or below it, have it on their `PATH`.
    pub project: RepoPath,
    pub folder: PathBuf,
}

impl ProgramFolder {
    /// Those of the worktree. An environment that the user has activated is the only one that counts.
    pub fn all_installed(installed: &Installed) -> Vec<Self> {
        let mut folders = Vec::new();
        for modules in &installed.node_modules {
            folders.push(Self { project: modules.project.clone(), folder: modules.folder.join(".bin") });
        }
        if variable("VIRTUAL_ENV").is_none() {
            // Of several in one project, `.venv` is the usual one.
            let mut envs: Vec<_> = installed.virtual_envs.iter().collect();
            envs.sort_by_key(|env| (&env.project, !env.folder.ends_with(".venv"), &env.folder));
            envs.dedup_by_key(|env| &env.project);
            folders.extend(
                envs.iter().map(|env| Self { project: env.project.clone(), folder: env.folder.join("bin") }),
            );
        }
        folders
    }

    /// A commit must not bring its own stand-in for a program that a gate starts.
    fn is_content(&self, repo: &Repo, root: &Path, tree: Oid) -> Result<bool> {
        let Ok(path) = self.folder.strip_prefix(root) else { return Ok(false) };
        let path = RepoPath::new(path.as_os_str().as_encoded_bytes());
        let is_behind_link = repo.entry(tree, &path.parent())?.is_some_and(|entry| entry.mode != Mode::Tree);
        Ok(is_behind_link || repo.entry(tree, &path)?.is_some())
    }
}

/// The `PATH` of a command that starts in `dir` of the worktree, which holds `tree`.
pub fn search_path_in_worktree(
    worktree: &Worktree,
    installed: &Installed,
    tree: Oid,
    dir: &RepoPath,
) -> Result<OsString> {
    Ok(Environment::of_worktree(worktree, installed, tree)?.search_path(dir))
}

impl Environment {
    /// As in the user's own shell.
    pub fn new() -> Self {
        let changes =
            BTreeMap::from([("PATH".into(), Some(users_path().to_owned())), (SKIP_VARIABLE.into(), None)]);
        Self { changes, programs: Vec::new(), wrapper: None }
    }

    /// `root` is the checkout of `tree` in which commands run.
    pub fn set_programs(
        &mut self,
        folders: Vec<ProgramFolder>,
        repo: &Repo,
        root: &Path,
        tree: Oid,
    ) -> Result<()> {
        self.programs.clear();
        for programs in folders {
            if !programs.is_content(repo, root, tree)? {
                self.programs.push(programs);
            }
        }
        self.programs.sort_by(|a, b| a.project.cmp(&b.project));
        Ok(())
    }

    /// An installer is to find none of what it is about to replace.
    pub fn clear_programs(&mut self) {
        self.programs.clear();
    }

    /// The `PATH` of a command that starts in `dir`.
    pub fn search_path(&self, dir: &RepoPath) -> OsString {
        let path = self.get("PATH").unwrap_or_default();
        let own = self
            .programs
            .iter()
            .rev()
            .filter(|programs| dir.is_within(&programs.project) && programs.folder.is_dir());
        let folders = own.map(|programs| programs.folder.clone()).chain(std::env::split_paths(&path));
        std::env::join_paths(folders).unwrap_or(path)
    }

    /// For commands in the worktree.
    pub fn of_worktree(worktree: &Worktree, installed: &Installed, tree: Oid) -> Result<Self> {
        let root = worktree.root()?;
        let mut environment = Self::new();
        environment.set_programs(ProgramFolder::all_installed(installed), &worktree.repo, root, tree)?;
        if installed.manifests.has_python_sources && !installed.other_worktrees.is_empty() {
            environment.redirect_python(root, root, &installed.other_worktrees)?;
        }
        if let Some(index) = worktree.checkout()?.temporary_index() {
            // Without the wrapper, a gate that calls git runs again in the copy.
            let _ = environment.wrap_git(worktree, &index);
        }
        Ok(environment)
    }

    pub fn get(&self, name: impl AsRef<OsStr>) -> Option<OsString> {
        match self.changes.get(name.as_ref()) {
            Some(changed) => changed.clone(),
            None => std::env::var_os(name),
        }
    }

    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.changes.insert(name.into(), Some(value.into()));
    }

    pub fn remove(&mut self, name: &str) {
        self.changes.insert(name.into(), None);
    }

    pub fn changes(&self) -> impl Iterator<Item = (&OsStr, Option<&OsStr>)> {
        self.changes.iter().map(|(name, value)| (name.as_os_str(), value.as_deref()))
    }

    pub fn apply_to(&self, command: &mut Command) {
        git::clear_environment(command);
        for (name, value) in self.changes() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }

    /// Has any Python import from `checkout` what it would import from the sources in `others`.
    pub fn redirect_python(&mut self, worktree: &Path, checkout: &Path, others: &[PathBuf]) -> Result<()> {
        self.put_first(
            "PYTHONPATH",
            cache_folder::folder_with(worktree, "sitecustomize.py", PYTHON_REDIRECT)?,
        )?;
        self.set("ANCHORS_CHECKOUT", checkout);
        let others: Vec<&OsStr> = others.iter().map(|other| other.as_os_str()).collect();
        self.set("ANCHORS_OTHER_CHECKOUTS", others.join(OsStr::new("\n")));
        Ok(())
    }

    /// `GIT_INDEX_FILE` itself would also reach the repositories that a test makes, and damage both.
    fn wrap_git(&mut self, worktree: &Worktree, index: &Path) -> Result<()> {
        let root = worktree.root()?;
        let git = find_program("git", users_path(), root).context("there is no git on PATH")?;
        let word = |path: &Path| shell_word(&path.to_string_lossy());
        let script = GIT_WRAPPER
            .replace("@GIT@", &word(&git))
            .replace("@GIT_DIR@", &word(worktree.repo.git_dir()))
            .replace("@INDEX@", &word(index));
        let folder = TempDir::with_prefix_in("git-", cache_folder::open(root)?.path(""))?;
        std::fs::write(folder.path().join("git"), script)?;
        files::set_executable(&folder.path().join("git"), true)?;
        self.put_first("PATH", folder.path().to_owned())?;
        self.wrapper = Some(Rc::new(folder));
        Ok(())
    }

    fn put_first(&mut self, name: &str, folder: PathBuf) -> Result<()> {
        let mut folders = vec![folder];
        if let Some(present) = self.get(name).filter(|present| !present.is_empty()) {
            folders.extend(std::env::split_paths(&present));
        }
        self.set(name, std::env::join_paths(folders)?);
        Ok(())
    }
}
