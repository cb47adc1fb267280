//! The copy's Node packages.

use std::collections::BTreeSet;

use anyhow::Result;
use bstr::ByteSlice;

use super::supply::{Generator, Needs, SetupCommand, Sites, Step, Supply, nearest};
use super::transfer::Transfer;
use crate::dependencies::{Ecosystem, NodeModules};
use crate::model::id::Digest;
use crate::model::path::RepoPath;
use crate::system::shell::is_installed;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Manager {
    Npm,
    Pnpm,
    YarnClassic,
    Yarn,
    Bun,
}

const LOCK_FILES: [(&str, Manager); 6] = [
    ("pnpm-lock.yaml", Manager::Pnpm),
    ("yarn.lock", Manager::Yarn),
    ("bun.lock", Manager::Bun),
    ("bun.lockb", Manager::Bun),
    ("package-lock.json", Manager::Npm),
    ("npm-shrinkwrap.json", Manager::Npm),
];
const HOOK_INSTALLERS: [&str; 3] = ["husky", "simple-git-hooks", "lefthook"];

pub(super) fn add_needs<'a>(sites: &'a Sites<'a>, needs: &mut Needs<'a>) -> Result<()> {
    // A root is a folder in which one runs the install. Its workspaces come with it.
    let mut roots = sites.manifests.folders_with(&LOCK_FILES.map(|(name, _)| name));
    roots.extend(sites.manifests.outermost_folders_with("package.json"));
    roots.insert(RepoPath::default());

    for root in &roots {
        let belongs = |path: &RepoPath| nearest(&roots, path) == Some(root);
        let modules: Vec<&NodeModules> =
            sites.installed.node_modules.iter().filter(|modules| belongs(&modules.project)).collect();
        let both_sides = [&sites.manifests, &sites.installed.manifests];
        let manifests = both_sides.into_iter().flat_map(|side| side.of_ecosystem(Ecosystem::Node));
        let manifests: BTreeSet<RepoPath> = manifests.filter(|path| belongs(path)).cloned().collect();
        let installed_in = modules.iter().find_map(|modules| modules.other_worktree.as_deref());
        let comparison = sites.compare(manifests, installed_in)?;

        // Yarn's `.pnp.cjs` leads to its cache by a relative path, so it cannot be moved.
        let is_plug_n_play =
            sites.installed.plug_n_play.contains(root) && sites.has_room_for(&root.join(b".pnp.cjs"));
        let must_install = is_plug_n_play || !comparison.differing.is_empty();
        let supply = if !must_install || !sites.manifests.has(root, "package.json") {
            copied(sites, root, &modules)
        } else if is_plug_n_play || !modules.is_empty() || is_new_or_top(sites, root) {
            Some(installed(sites, root, comparison.digest))
        } else {
            None
        };
        if let Some(supply) = supply {
            needs.supplies.push(supply);
            needs.generators.extend(lifecycle_scripts(sites, root));
        }
    }
    Ok(())
}

/// Where the user has installed nothing, a project of the snapshot may still need its first packages.
fn is_new_or_top(sites: &Sites, root: &RepoPath) -> bool {
    let is_new = !sites.installed.manifests.has(root, "package.json");
    (root.is_top() || is_new) && is_installed(manager(sites, root).program())
}

fn copied<'a>(sites: &Sites, root: &RepoPath, modules: &[&NodeModules]) -> Option<Supply<'a>> {
    let mut paths = Vec::new();
    let mut stamps = Vec::new();
    let mut steps = Vec::new();
    for modules in modules {
        let path = modules.project.join(b"node_modules");
        if sites.has_room_for(&path) {
            let to = sites.in_copy(&path);
            steps.push(Step::Copy { from: modules.folder.clone(), to, transfer: Transfer::Packages });
            stamps.push(modules.stamp);
            paths.push(path);
        }
    }
    if paths.is_empty() {
        return None;
    }
    Some(Supply {
        name: format!("node {root}"),
        key: Digest::of(&(&paths, stamps)),
        is_dependency: true,
        paths,
        outside: None,
        steps: Box::new(|| Ok(steps)),
    })
}

fn installed<'a>(sites: &'a Sites<'a>, root: &RepoPath, manifests: Digest) -> Supply<'a> {
    let root = root.clone();
    Supply {
        name: format!("node {root}"),
        key: Digest::of(&("installed", manifests)),
        is_dependency: true,
        paths: Vec::new(),
        outside: None,
        steps: Box::new(move || {
            let mut steps = Vec::new();
            // The project's own cache of packages spares the network.
            let cache = root.join(b".yarn/cache");
            if sites.in_worktree(&cache).is_dir() && !sites.copy.tracks(&cache) {
                let from = sites.in_worktree(&cache);
                steps.push(Step::Copy { from, to: sites.in_copy(&cache), transfer: Transfer::Plain });
            }
            let is_locked = LOCK_FILES.iter().any(|(name, _)| sites.manifests.has(&root, name));
            steps.push(Step::Run(SetupCommand::new(&root, manager(sites, &root).install_command(is_locked))));
            Ok(steps)
        }),
    }
}

/// The project's own `postinstall` and `prepare`, which often generate or build something from its sources.
fn lifecycle_scripts(sites: &Sites, root: &RepoPath) -> Option<Generator> {
    let manifest = std::fs::read(sites.in_copy(root).join("package.json")).ok()?;
    let manifest: serde_json::Value =
        serde_json::from_slice(manifest.trim_start_with(|c| c == '\u{feff}')).ok()?;
    let mut names = vec!["postinstall", "prepare"];
    names.retain(|name| {
        let Some(script) = manifest["scripts"][name].as_str() else { return false };
        script.contains("&&") || !HOOK_INSTALLERS.iter().any(|installer| script.contains(installer))
    });
    if names.is_empty() {
        return None;
    }

    let manager = manager(sites, root);
    // Yarn's own install does not run it.
    if manager == Manager::Yarn {
        names.retain(|name| *name != "prepare");
    }
    let commands: Vec<String> =
        names.iter().map(|name| format!("{} run {name}", manager.program())).collect();
    if commands.is_empty() {
        return None;
    }
    Some(Generator { command: SetupCommand::new(root, commands.join(" && ")), reads_content: true })
}

/// By the snapshot's lock file, or else by one that the worktree ignores.
fn manager(sites: &Sites, root: &RepoPath) -> Manager {
    for folder in [sites.in_copy(root), sites.in_worktree(root)] {
        for (name, manager) in LOCK_FILES {
            let lock_file = folder.join(name);
            if !lock_file.exists() {
                continue;
            }
            let is_classic = || !std::fs::read(&lock_file).unwrap_or_default().contains_str("__metadata:");
            return if manager == Manager::Yarn && is_classic() { Manager::YarnClassic } else { manager };
        }
    }
    if sites.manifests.has(root, "pnpm-workspace.yaml") { Manager::Pnpm } else { Manager::Npm }
}

impl Manager {
    fn program(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::YarnClassic | Self::Yarn => "yarn",
            Self::Bun => "bun",
        }
    }

    fn install_command(self, is_locked: bool) -> &'static str {
        match (self, is_locked) {
            (Self::Npm, true) => "npm ci --prefer-offline --no-audit --no-fund",
            (Self::Npm, false) => "npm install --prefer-offline --no-audit --no-fund",
            (Self::Pnpm, true) => "pnpm install --frozen-lockfile --prefer-offline",
            (Self::Pnpm, false) => "pnpm install --no-frozen-lockfile --prefer-offline",
            (Self::YarnClassic, true) => "yarn install --frozen-lockfile --prefer-offline",
            (Self::YarnClassic, false) => "yarn install --prefer-offline",
            (Self::Yarn, true) => "YARN_NM_MODE=classic yarn install --immutable",
            (Self::Yarn, false) => "YARN_NM_MODE=classic yarn install --no-immutable",
            (Self::Bun, true) => "bun install --frozen-lockfile --backend=copyfile",
            (Self::Bun, false) => "bun install --backend=copyfile",
        }
    }
}
