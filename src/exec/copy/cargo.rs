//! The copy's `target` folder, which starts with the dependencies that the user has built.
//!
//! Nothing that was built from the project's own sources is taken: cargo trusts such a file by its time.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::supply::{Needs, Sites, Step, Supply};
use super::transfer::Transfer;
use crate::dependencies::Manifests;
use crate::exec::environment::Environment;
use crate::model::id::Digest;
use crate::model::path::RepoPath;
use crate::system::files::{is_real_folder, names_in};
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
    let packages =
        packages_from_elsewhere(&std::fs::read_to_string(folder.join("Cargo.lock")).unwrap_or_default());

    let mut wanted = vec![PathBuf::from("CACHEDIR.TAG"), PathBuf::from(".rustc_info.json")];
    for profile in profiles(&users) {
        // Each unit that cargo builds is called NAME-HASH, and all of its files bear that hash.
        let mut hashes = HashSet::new();
        for unit in names_in(&users.join(&profile).join(".fingerprint")) {
            if let Some((name, hash)) = unit.to_string_lossy().rsplit_once('-')
                && packages.contains(name)
            {
                hashes.insert(hash.to_owned());
            }
        }
        for part in ["deps", "build", ".fingerprint"].map(|part| profile.join(part)) {
            for name in names_in(&users.join(&part)) {
                let text = name.to_string_lossy();
                let stem = text.split('.').next().unwrap_or_default();
                if stem.rsplit_once('-').is_some_and(|(_, hash)| hashes.contains(hash)) {
                    wanted.push(part.join(name));
                }
            }
        }
    }
    wanted.retain(|path| users.join(path).exists());
    let step = |path| Step::Copy { from: users.join(&path), to: ours.join(&path), transfer: Transfer::Plain };
    wanted.into_iter().map(step).collect()
}

/// Such as `debug`, or `wasm32-unknown-unknown/release`.
fn profiles(target: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for name in names_in(target) {
        folders.extend(names_in(&target.join(&name)).iter().map(|inner| Path::new(&name).join(inner)));
        folders.push(name.into());
    }
    folders.retain(|folder| is_real_folder(&target.join(folder).join(".fingerprint")));
    folders
}

/// The packages of a lock file that come from a registry or from git, and share their name with no other.
fn packages_from_elsewhere(lock_file: &str) -> HashSet<String> {
    let mut elsewhere = HashSet::new();
    let mut local = HashSet::new();
    for package in lock_file.split("[[package]]") {
        let Some(name) = package.lines().find_map(|line| line.strip_prefix("name = ")) else { continue };
        let names = if package.contains("\nsource = ") { &mut elsewhere } else { &mut local };
        names.insert(name.trim_matches('"').to_owned());
    }
    &elsewhere - &local
}
