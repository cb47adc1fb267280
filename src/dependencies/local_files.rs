//! The ignored files that belong to an installed project: its `.env`, registry settings and `link`.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Installed, deep_stamp};
use crate::git::Checkout;
use crate::model::id::Digest;
use crate::model::path::RepoPath;

const ENV_FILES: [&str; 2] = [".env", ".env.local"];
/// What says where packages come from, and in which versions.
const INSTALL_SETTINGS: [&str; 15] = [
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    "uv.toml",
    "poetry.toml",
    ".cargo/config.toml",
    ".python-version",
    ".tool-versions",
    "mise.local.toml",
    "package-lock.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    "uv.lock",
    "poetry.lock",
    "Cargo.lock",
];

/// An ignored file or folder of the worktree, which the kept copy gets too.
pub struct LocalFile {
    pub path: RepoPath,
    pub stamp: Digest,
    /// Whether it is a `.env` that the policy does not name. `verify` goes without those.
    pub is_personal: bool,
}

/// `folders` are where commands start, and `linked` is the policy's `link`.
pub fn local_files(
    checkout: &Checkout,
    installed: &Installed,
    folders: &[&RepoPath],
    linked: &[RepoPath],
) -> Result<Vec<LocalFile>> {
    let mut found = Vec::new();
    for path in linked {
        let file = checkout.root().join(path.as_path());
        if file.exists() && !installed.holds(path) {
            found.push(LocalFile { path: path.clone(), stamp: deep_stamp(&file), is_personal: false });
        }
    }

    let mut project_folders: BTreeSet<RepoPath> = folders.iter().copied().cloned().collect();
    project_folders.extend(installed.manifests.folders_with(&[
        "package.json",
        "pyproject.toml",
        "setup.py",
        "Cargo.toml",
    ]));
    project_folders.insert(RepoPath::default());
    for folder in project_folders {
        for name in ENV_FILES.into_iter().chain(INSTALL_SETTINGS) {
            let path = folder.join(name.as_bytes());
            let file = checkout.root().join(path.as_path());
            if file.is_file()
                && !linked.iter().any(|link| path.is_within(link))
                && checkout.is_ignored(&path)?
            {
                found.push(LocalFile {
                    path,
                    stamp: deep_stamp(&file),
                    is_personal: ENV_FILES.contains(&name),
                });
            }
        }
    }
    Ok(found)
}
