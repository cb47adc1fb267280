//! Telling the copy's build outputs from what was installed there.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::home::Home;
use super::state::CopyState;
use crate::dependencies::TOOL_CACHES;
use crate::git::ScratchRepo;
use crate::model::id::Digest;
use crate::model::path::RepoPath;
use crate::system::files;

/// What a supply's commands left, apart from whole folders of packages.
#[derive(Default)]
pub(super) struct Leavings {
    pub packages: Vec<RepoPath>,
    /// The outermost of the other paths.
    pub tops: Vec<RepoPath>,
    /// Those, and all that is in them.
    pub all: Vec<RepoPath>,
}

/// The paths of the copy that are neither content nor outputs.
pub(super) struct Kept<'a> {
    home: &'a Home,
    whole: BTreeSet<RepoPath>,
    /// These stay themselves, but not what is added to them.
    listed: BTreeSet<RepoPath>,
}

impl<'a> Kept<'a> {
    pub fn load(home: &'a Home, state: &CopyState) -> Self {
        let mut kept = Self { home, whole: BTreeSet::new(), listed: BTreeSet::new() };
        for (name, supply) in &state.supplies {
            kept.whole.extend(supply.whole.iter().cloned());
            kept.listed.extend(load_listing(home, name));
        }
        for path in &kept.whole {
            let folders = std::iter::successors(Some(path.parent()), |folder| Some(folder.parent()));
            kept.listed.extend(folders.take_while(|folder| !folder.is_top()));
        }
        kept
    }

    /// All else that the snapshot lacks. A folder stands for what is in it.
    fn outputs(&self, scratch: &ScratchRepo) -> Result<Vec<RepoPath>> {
        let mut outputs = Vec::new();
        let mut pending = scratch.unknown_paths()?;
        while let Some(path) = pending.pop() {
            if self.whole.contains(&path) {
                let caches = TOOL_CACHES.map(|cache| path.join(cache.as_bytes()));
                let exists = |cache: &RepoPath| self.home.root.join(cache.as_path()).exists();
                outputs.extend(
                    caches.into_iter().filter(|cache| path.name() == b"node_modules" && exists(cache)),
                );
            } else if self.listed.contains(&path) {
                pending.extend(children(self.home, &path));
            } else {
                outputs.push(path);
            }
        }
        Ok(outputs)
    }

    pub fn remove_outputs(&self, scratch: &ScratchRepo) -> Result<()> {
        for path in self.outputs(scratch)? {
            files::remove(&self.home.root.join(path.as_path()))
                .with_context(|| format!("cannot remove {path}"))?;
        }
        Ok(())
    }

    /// What has appeared since the outputs were last removed.
    pub fn leavings(&self, scratch: &ScratchRepo) -> Result<Leavings> {
        let mut leavings = Leavings::default();
        let mut pending = self.outputs(scratch)?;
        pending.retain(|path| !TOOL_CACHES.iter().any(|cache| path.name() == cache.as_bytes()));
        leavings.tops.clone_from(&pending);
        while let Some(path) = pending.pop() {
            let is_virtual_env = self.home.root.join(path.as_path()).join("pyvenv.cfg").exists();
            if is_virtual_env || matches!(path.name(), b"node_modules" | b"unplugged") {
                leavings.tops.retain(|top| *top != path);
                leavings.packages.push(path);
            } else {
                pending.extend(children(self.home, &path));
                leavings.all.push(path);
            }
        }
        Ok(leavings)
    }
}

pub(super) fn save_listing(home: &Home, supply: &str, paths: &[RepoPath]) -> Result<()> {
    home.store.folder("listings").save(&Digest::of(&supply).short(), &paths)
}

pub(super) fn load_listing(home: &Home, supply: &str) -> Vec<RepoPath> {
    home.store.folder("listings").load(&Digest::of(&supply).short()).unwrap_or_default()
}

/// Whether an install may have built one of `listing` from one of `lost`, as `dist/a.js` from `src/a.ts`.
pub(super) fn was_built_from(listing: &[RepoPath], lost: &[&RepoPath]) -> bool {
    fn stem(path: &RepoPath) -> &[u8] {
        path.name().split(|byte| *byte == b'.').next().unwrap_or_default()
    }
    let stems: BTreeSet<&[u8]> = lost.iter().map(|path| stem(path)).filter(|stem| !stem.is_empty()).collect();
    listing.iter().any(|path| stems.contains(stem(path)))
}

fn children(home: &Home, path: &RepoPath) -> Vec<RepoPath> {
    let folder = home.root.join(path.as_path());
    if !files::is_real_folder(&folder) {
        return Vec::new();
    }
    files::names_in(&folder).iter().map(|name| path.join(name.as_encoded_bytes())).collect()
}
