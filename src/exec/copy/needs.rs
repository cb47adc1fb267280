//! Gathering what the copy needs for one snapshot.

use anyhow::Result;

use super::supply::{Needs, SetupCommand, Sites, Step, Supply};
use super::{cargo, cmake, node, python};
use crate::dependencies::local_files;
use crate::exec::Reuse;
use crate::model::id::Digest;
use crate::model::path::RepoPath;
use crate::model::policy::CopySettings;
use crate::system::shell::users_path;

/// `folders` are where commands are to start. The supplies are in the order in which they must be made.
pub(super) fn gather<'a>(
    sites: &'a Sites<'a>,
    settings: &CopySettings,
    folders: &[&RepoPath],
    reuse: Reuse,
) -> Result<Needs<'a>> {
    let mut needs = Needs::default();
    cargo::add_needs(sites, &mut needs);
    if let Some(install) = &settings.install {
        add_policys_install(sites, install, &mut needs)?;
    } else {
        node::add_needs(sites, &mut needs)?;
        python::add_needs(sites, &mut needs)?;
        cmake::add_needs(sites, &mut needs);
    }

    for file in local_files(sites.worktree, sites.installed, folders, &settings.link)? {
        if file.is_personal && reuse == Reuse::Dependencies {
            continue;
        }
        let supply = sites.local_file(&file, &needs);
        needs.supplies.extend(supply);
    }
    // An install may need the registry's settings.
    needs.supplies.sort_by_key(|supply| supply.is_dependency);
    Ok(needs)
}

fn add_policys_install<'a>(sites: &'a Sites<'a>, install: &str, needs: &mut Needs<'a>) -> Result<()> {
    let manifests: Vec<RepoPath> = sites.manifests.all().cloned().collect();
    let mut command = SetupCommand::new(&RepoPath::default(), install);
    // The command may count on an active environment, which must not be the user's.
    let mut active = python::active_env(sites);
    if active.is_none() && install.contains("pip") && !install.contains("venv") {
        active = sites.installed.virtual_envs.iter().find(|env| env.project.is_top());
        if let Some(env) = active {
            let folder = python::place(env, sites.copy.root(), sites.home);
            let path = std::iter::once(folder.join("bin")).chain(std::env::split_paths(users_path()));
            command = command.with("VIRTUAL_ENV", &folder).with("PATH", std::env::join_paths(path)?.as_ref());
        }
    }
    needs.supplies.push(Supply {
        name: "install".to_owned(),
        key: Digest::of(&(
            install,
            sites.repo.entries(sites.tree, &manifests)?,
            manifests,
            active.map(|env| env.folder.to_string_lossy()),
        )),
        is_dependency: true,
        paths: Vec::new(),
        outside: active.and_then(|env| python::place_beside_copy(env, sites.copy.root())),
        steps: Box::new(move || {
            let mut steps = Vec::from_iter(active.map(|env| python::create_like(sites, env)));
            steps.push(Step::Run(command));
            Ok(steps)
        }),
    });
    Ok(())
}
