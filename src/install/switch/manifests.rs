//! What the repositories of pre-commit hooks say of their own hooks, as far as the tools have fetched them.

use std::path::PathBuf;

use serde::Deserialize;

use crate::system::files::names_in;
use crate::system::variable;

#[derive(Deserialize)]
pub(super) struct HookManifest {
    pub id: String,
    pub entry: String,
    #[serde(default)]
    pub args: Vec<String>,
    pub stages: Option<Vec<String>>,
}

pub(super) fn fetched() -> Vec<HookManifest> {
    let home = || Some(std::env::home_dir()?.join(".cache"));
    let cache = variable("XDG_CACHE_HOME").map(PathBuf::from).or_else(home).unwrap_or_default();
    let store = |name: &str, usual: &str| variable(name).map_or_else(|| cache.join(usual), PathBuf::from);

    let mut manifests = Vec::new();
    for folder in [store("PRE_COMMIT_HOME", "pre-commit"), store("PREK_HOME", "prek").join("repos")] {
        for name in names_in(&folder) {
            let Ok(bytes) = std::fs::read(folder.join(name).join(".pre-commit-hooks.yaml")) else { continue };
            manifests.extend(serde_yaml::from_slice::<Vec<HookManifest>>(&bytes).unwrap_or_default());
        }
    }
    manifests
}
