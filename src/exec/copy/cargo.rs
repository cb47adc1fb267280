//! The copy's `target` folder, which starts with the dependencies that the user has built.
//!
//! Nothing that was built from the project's own sources is taken: cargo trusts such a file by its time.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::supply::{Needs, Sites, Step, Supply};
use super::transfer::Transfer;
use crate::dependencies::Manifests;
use crate::exec::environment::Environment;
use crate::model::id::Digest;
use crate::model::path::RepoPath;
use crate::system::files::names_in;
use crate::system::variable;

pub(super) fn add_needs<'a>(sites: &'a Sites<'a>, needs: &mut Needs<'a>) {
    for workspace in sites.manifests.outermost_folders_with("Cargo.toml") {
        let path = workspace.join(b"target");
        if !sites.has_room_for(&path) {
            continue;
        }
        needs.supplies.push(Supply {
            name: format!("cargo {workspace}"),
            key: Digest::of(&()),
            is_dependency: false,
            paths: vec![path],
            outside: None,
            steps: Box::new(move || Ok(copy_built_dependencies(sites, &workspace))),
        });
    }
}

/// A target folder that is shared with the worktree would have cargo run the worktree's binaries.
pub(super) fn set_variables(manifests: &Manifests, root: &Path, environment: &mut Environment) {
    environment.remove("CARGO_BUILD_TARGET_DIR");
    environment.remove("CARGO_TARGET_DIR");
    match manifests.outermost_folders_with("Cargo.toml").as_slice() {
        [] => {}
        [workspace] => {
            let target = root.join(workspace.join(b"target").as_path());
            environment.set("CARGO_TARGET_DIR", &target);
            environment.set("CARGO_BUILD_BUILD_DIR", target);
        }
        _ => environment.set("CARGO_BUILD_BUILD_DIR", "{workspace-root}/target"),
    }
}

fn copy_built_dependencies(sites: &Sites, workspace: &RepoPath) -> Vec<Step> {
    let folder = sites.in_worktree(workspace);
    let users = folder.join(variable("CARGO_TARGET_DIR").as_deref().unwrap_or("target"));
    let ours = sites.in_copy(workspace).join("target");
    let packages = packages_from_elsewhere(&folder.join("Cargo.lock"));

    let mut wanted = vec![PathBuf::from("CACHEDIR.TAG"), PathBuf::from(".rustc_info.json")];
    for profile in profiles(&users) {
        wanted.extend(packages.iter().map(|package| profile.join("build").join(package)));
        wanted.extend(files_in_flat_layout(&users, &profile, &packages));
    }
    wanted.retain(|path| users.join(path).exists());
    let step = |path| Step::Copy { from: users.join(&path), to: ours.join(&path), transfer: Transfer::Plain };
    wanted.into_iter().map(step).collect()
}

/// A project may pin an older cargo, which has no folder for each package.
///
/// There each unit is called NAME-HASH, and all of its files bear that hash.
fn files_in_flat_layout(target: &Path, profile: &Path, packages: &HashSet<String>) -> Vec<PathBuf> {
    let mut hashes = HashSet::new();
    for unit in names_in(&target.join(profile).join(".fingerprint")) {
        if let Some((name, hash)) = unit.to_string_lossy().rsplit_once('-')
            && packages.contains(name)
        {
            hashes.insert(hash.to_owned());
        }
    }

    let mut files = Vec::new();
    for part in ["deps", "build", ".fingerprint"].map(|part| profile.join(part)) {
        for name in names_in(&target.join(&part)) {
            let text = name.to_string_lossy();
            let stem = text.split('.').next().unwrap_or_default();
            if stem.rsplit_once('-').is_some_and(|(_, hash)| hashes.contains(hash)) {
                files.push(part.join(name));
            }
        }
    }
    files
}

/// Such as `debug`, or `wasm32-unknown-unknown/release`.
fn profiles(target: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for name in names_in(target) {
        folders.extend(names_in(&target.join(&name)).iter().map(|inner| Path::new(&name).join(inner)));
        folders.push(name.into());
    }
    folders.retain(|folder| target.join(folder).join(".cargo-lock").is_file());
    folders
}

#[derive(Default, Deserialize)]
struct LockFile {
    package: Vec<LockedPackage>,
}

#[derive(Deserialize)]
struct LockedPackage {
    name: String,
    /// A registry or a git repository. The project's own packages have none.
    source: Option<String>,
}

/// The packages that are not the project's own, and share their name with none that is.
fn packages_from_elsewhere(lock_file: &Path) -> HashSet<String> {
    let content = std::fs::read(lock_file).unwrap_or_default();
    let locked: LockFile = toml::from_slice(&content).unwrap_or_default();
    let mut elsewhere = HashSet::new();
    let mut own = HashSet::new();
    for package in locked.package {
        // The name becomes part of a path.
        if package.source.is_some() && !package.name.contains(['/', '.']) && !package.name.is_empty() {
            elsewhere.insert(package.name);
        } else {
            own.insert(package.name);
        }
    }
    &elsewhere - &own
}
