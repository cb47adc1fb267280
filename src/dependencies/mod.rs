//! What a command in the worktree uses beside the snapshot: installed packages and ignored settings.
//!
//! The cache's key holds a stamp of these, and the kept copy is given its own copies of them.

mod local_files;
mod manifests;
mod node;
mod python;
mod stamp;

use anyhow::Result;

pub use self::local_files::{LocalFile, local_files};
pub use self::manifests::{Ecosystem, Manifests};
pub use self::node::{NodeModules, TOOL_CACHES};
pub use self::python::{VirtualEnv, VirtualEnvKind};
pub use self::stamp::deep_stamp;
use crate::git::Worktree;
use crate::model::id::Digest;
use crate::model::path::RepoPath;
use crate::system::files::FileStamp;

/// Files in the home folder that tell a version manager's launchers which toolchain to start.
const TOOLCHAIN_CHOICES: [&str; 5] = [
    ".rustup/settings.toml",
    ".rustup/update-hashes",
    ".pyenv/version",
    ".tool-versions",
    ".config/mise/config.toml",
];

/// The dependencies that the worktree would use.
pub struct Installed {
    /// The manifests in the worktree's index.
    pub manifests: Manifests,
    /// The top folders of the repository's other worktrees.
    pub other_worktrees: Vec<std::path::PathBuf>,
    pub node_modules: Vec<NodeModules>,
    /// The projects that Yarn installed without `node_modules`.
    pub plug_n_play: Vec<RepoPath>,
    pub virtual_envs: Vec<VirtualEnv>,
    /// Differs once any of these, or the toolchain, has changed.
    pub stamp: Digest,
}

impl Installed {
    pub fn find(worktree: &Worktree) -> Result<Self> {
        let root = worktree.root()?;
        let manifests = Manifests::of(worktree.checkout()?);
        let other_worktrees = worktree.others();
        let home = std::env::home_dir().unwrap_or_default();
        let toolchain = Digest::of(&TOOLCHAIN_CHOICES.map(|file| FileStamp::of(&home.join(file))));

        let node_modules = node::find_modules(root, &other_worktrees, &manifests);
        let plug_n_play = node::find_plug_n_play(root, &manifests);
        let pythons = python::Finder { worktree, root, manifests: &manifests, toolchain };
        let virtual_envs = pythons.virtual_envs();

        let stamp = Digest::of(&(
            toolchain,
            node::interpreter_stamp(root, &manifests),
            node_modules.iter().map(|modules| (&modules.project, modules.stamp)).collect::<Vec<_>>(),
            &plug_n_play,
            virtual_envs.iter().map(|env| (&env.project, env.stamp)).collect::<Vec<_>>(),
            pythons.stamp_of_default_python(&virtual_envs),
        ));
        let plug_n_play = plug_n_play.into_iter().map(|(project, _)| project).collect();
        Ok(Self { manifests, other_worktrees, node_modules, plug_n_play, virtual_envs, stamp })
    }

    /// Whether `path` is one of the folders that the kept copy has its own of in any case.
    fn holds(&self, path: &RepoPath) -> bool {
        let project = path.parent();
        match path.name() {
            b"node_modules" => self.node_modules.iter().any(|modules| modules.project == project),
            b"target" => self.manifests.outermost_folders_with("Cargo.toml").contains(&project),
            _ => self.virtual_envs.iter().any(|env| env.kind == VirtualEnvKind::InWorktree(path.clone())),
        }
    }
}
