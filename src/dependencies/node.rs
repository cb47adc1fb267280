//! Finding the packages that Node would load.

use std::path::{Path, PathBuf};

use super::stamp::{Detail, deep_stamp, folder_stamp};
use super::{Ecosystem, Manifests};
use crate::model::id::Digest;
use crate::model::path::RepoPath;
use crate::system::files::{FileStamp, names_in};
use crate::system::shell::{find_program, users_path};

/// Build outputs that tools keep at the top of `node_modules`.
pub const TOOL_CACHES: [&str; 4] = [".cache", ".vite", ".vite-temp", ".tmp"];

/// One `node_modules` folder.
pub struct NodeModules {
    /// The folder whose code uses it.
    pub project: RepoPath,
    /// Where it really is. That may be above the worktree, or behind a link.
    pub folder: PathBuf,
    /// The other worktree that it was installed for, if not for this one.
    pub other_worktree: Option<PathBuf>,
    pub stamp: Digest,
}

impl NodeModules {
    /// The other worktree, if one of these packages is a link to its sources.
    pub fn borrowed_sources(&self) -> Option<&Path> {
        let other = self.other_worktree.as_deref()?;
        let mut packages = Vec::new();
        for name in names_in(&self.folder) {
            let path = self.folder.join(&name);
            if name.as_encoded_bytes().starts_with(b"@") {
                packages.extend(names_in(&path).iter().map(|scoped| path.join(scoped)));
            }
            packages.push(path);
        }
        let is_source =
            |real: PathBuf| real.starts_with(other) && !real.iter().any(|name| name == "node_modules");
        packages.iter().filter_map(|package| package.canonicalize().ok()).any(is_source).then_some(other)
    }
}

pub(super) fn find_modules(
    root: &Path,
    other_worktrees: &[PathBuf],
    manifests: &Manifests,
) -> Vec<NodeModules> {
    // Node searches the folders above too, which is how a nested worktree finds its packages.
    let is_node_project = manifests.of_ecosystem(Ecosystem::Node).next().is_some();
    let nearest_with_packages = if is_node_project {
        root.ancestors().find(|folder| has_packages(folder)).unwrap_or(root)
    } else {
        root
    };
    let is_other_worktree = other_worktrees.iter().any(|other| other == nearest_with_packages);

    let mut found = Vec::new();
    for project in manifests.project_folders(Ecosystem::Node) {
        let mut holder = root.join(project.as_path());
        if !has_packages(&holder) && (project.is_top() || is_other_worktree) {
            holder = nearest_with_packages.join(project.as_path());
        }
        let Ok(folder) = holder.join("node_modules").canonicalize() else { continue };
        let worktrees = other_worktrees.iter().map(PathBuf::as_path).chain([root]);
        // Worktrees may be nested, and the innermost sorts last.
        let owner = worktrees.filter(|worktree| folder.starts_with(worktree)).max();
        found.push(NodeModules {
            project,
            other_worktree: owner.filter(|owner| *owner != root).map(Path::to_owned),
            stamp: stamp(&folder),
            folder,
        });
    }
    found
}

/// Each project that has Yarn's `.pnp.cjs`, with the stamp of that file.
pub(super) fn find_plug_n_play(root: &Path, manifests: &Manifests) -> Vec<(RepoPath, FileStamp)> {
    let with_stamp = |project: RepoPath| {
        let stamp = FileStamp::of(&root.join(project.as_path()).join(".pnp.cjs"))?;
        Some((project, stamp))
    };
    manifests.folders_with(&["yarn.lock"]).into_iter().filter_map(with_stamp).collect()
}

/// Commands such as `npm test` do not name the `node` that runs them.
pub(super) fn interpreter_stamp(root: &Path, manifests: &Manifests) -> Option<FileStamp> {
    manifests.of_ecosystem(Ecosystem::Node).next()?;
    FileStamp::of(&find_program("node", users_path(), root)?)
}

/// A tool may have made the folder only for its cache.
fn has_packages(project: &Path) -> bool {
    let mut entries = std::fs::read_dir(project.join("node_modules")).into_iter().flatten().flatten();
    entries.any(|entry| !TOOL_CACHES.iter().any(|cache| entry.file_name() == *cache))
}

/// Installers replace a package's folder whole, so the folders' own times tell.
fn stamp(folder: &Path) -> Digest {
    let packages = folder_stamp(folder, &|name, found| match name {
        b".pnpm" | b".store" | b".bun" | [b'@', ..] if found.is_dir() => Detail::Contents,
        b".package-lock.json" | b".modules.yaml" | b".yarn-state.yml" | b".yarn-integrity" => Detail::Time,
        [b'.', ..] => Detail::Nothing,
        _ => Detail::Time,
    });
    // Prisma generates its client here, and rewrites it in place.
    Digest::of(&(packages, deep_stamp(&folder.join(".prisma"))))
}
