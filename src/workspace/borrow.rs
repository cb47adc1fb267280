//! Lends the worktree's installed dependencies to the kept copy.
//!
//! A link to `node_modules` or `.venv` would lead back to the worktree's sources, through workspace
//! links and editable installs. So they are copied, and whatever names the
//! worktree is rewritten to name the copy.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;

use super::site::search_path;
use crate::git::Checkout;
use crate::model::id::Digest;
use crate::model::path::RepoPath;
use crate::model::text;
use crate::system::store::Store;
use crate::system::{remove, variable};

const PROJECT_FILES: [&str; 5] =
    ["package.json", "pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"];
/// Build outputs that tools keep among dependencies.
const OUTPUTS: [&str; 5] = [".cache", ".vite", ".vite-temp", ".tmp", "__pycache__"];
const PYTHON_REDIRECT: &str = include_str!("sitecustomize.py");

/// For each borrowed path, how its source looked when it was mirrored.
pub(super) type Stamps = BTreeMap<RepoPath, Digest>;

pub(super) struct Loan<'a> {
    pub worktree: &'a Path,
    pub copy: &'a Checkout,
}

impl Loan<'_> {
    /// Brings the mirrors up to date, and returns their paths.
    pub fn mirror(
        &self,
        linked: &[RepoPath],
        is_tracked: impl Fn(&RepoPath) -> bool,
    ) -> Result<Vec<RepoPath>> {
        let mut wanted = Stamps::new();
        for (path, deep) in self
            .dependencies()
            .into_iter()
            .map(|path| (path, false))
            .chain(linked.iter().map(|path| (path.clone(), true)))
        {
            let source = self.worktree.join(path.as_path());
            if source.exists() && !is_tracked(&path) {
                wanted.insert(path, describe(&source, deep));
            }
        }
        let known: Stamps = self.copy.cache().load("borrowed").unwrap_or_default();
        let target = |path: &RepoPath| self.copy.root().join(path.as_path());
        let is_current = |path: &RepoPath| known.get(path) == wanted.get(path) && target(path).exists();
        if !known.keys().chain(wanted.keys()).all(is_current) {
            self.copy.cache().remove("borrowed");
            for path in known.keys().filter(|path| !wanted.contains_key(path) && !is_tracked(path)) {
                remove(&target(path))?;
            }
            for path in wanted.keys().filter(|path| !is_current(path)) {
                remove(&target(path))?;
                fs::create_dir_all(target(&path.parent()))?;
                self.mirror_entry(&self.worktree.join(path.as_path()).canonicalize()?, &target(path))?;
            }
            self.copy.cache().save("borrowed", &wanted)?;
        }
        Ok(wanted.into_keys().collect())
    }

    /// How the environment must differ, so that nothing in it leads back to the worktree.
    pub fn environment(&self, home: &Store) -> Result<Vec<(OsString, Option<OsString>)>> {
        let root = self.copy.root();
        let moved = |entry: PathBuf| {
            let counterpart = entry
                .strip_prefix(self.worktree)
                .ok()
                .map(|rest| root.join(rest).components().collect::<PathBuf>());
            counterpart.filter(|counterpart| counterpart.exists()).unwrap_or(entry)
        };
        let inherited =
            std::env::vars_os().filter(|(name, _)| name != "PWD" && !name.as_bytes().starts_with(b"GIT_"));
        let mut changed: BTreeMap<OsString, Option<OsString>> = BTreeMap::new();
        for (name, value) in inherited.chain(search_path().map(|path| ("PATH".into(), path))) {
            if value.as_bytes().contains_str(self.worktree.as_os_str().as_bytes()) {
                changed.insert(name, Some(std::env::join_paths(std::env::split_paths(&value).map(moved))?));
            }
        }
        // uv would repoint this environment at the copy, and cargo would run the worktree's binaries.
        changed.insert("UV_PROJECT_ENVIRONMENT".into(), None);
        if root.join("Cargo.toml").exists() || variable("CARGO_TARGET_DIR").is_some() {
            changed.insert("CARGO_TARGET_DIR".into(), Some(root.join("target").into()));
        }
        // An environment outside the worktree is not mirrored, so Python itself is redirected.
        let python = home.folder("python");
        if fs::read_to_string(python.path("sitecustomize.py")).ok().as_deref() != Some(PYTHON_REDIRECT) {
            python.create()?;
            fs::write(python.path("sitecustomize.py"), PYTHON_REDIRECT)?;
        }
        let users = changed
            .remove(&OsString::from("PYTHONPATH"))
            .flatten()
            .or_else(|| variable("PYTHONPATH").map(Into::into));
        let search = std::env::join_paths(
            [home.path("python")].into_iter().chain(users.iter().flat_map(std::env::split_paths)),
        )?;
        let python = [
            ("PYTHONPATH", search),
            ("ANCHORS_WORKTREE", self.worktree.into()),
            ("ANCHORS_COPY", root.into()),
        ];
        Ok(changed.into_iter().chain(python.map(|(name, value)| (name.into(), Some(value)))).collect())
    }

    /// The `node_modules` and virtual environments beside each of the snapshot's projects.
    fn dependencies(&self) -> BTreeSet<RepoPath> {
        let projects = self
            .copy
            .files_named(&PROJECT_FILES)
            .iter()
            .map(RepoPath::parent)
            .chain([RepoPath::default()])
            .collect::<BTreeSet<_>>();
        let active = variable("VIRTUAL_ENV").and_then(|active| {
            Some(RepoPath::new(Path::new(&active).strip_prefix(self.worktree).ok()?.as_os_str().as_bytes()))
        });
        let environments = projects
            .iter()
            .flat_map(|project| [".venv", "venv", "env", ".env"].map(|name| project.join(name.as_bytes())));
        let environments = environments
            .chain(active)
            .filter(|path| self.worktree.join(path.as_path()).join("pyvenv.cfg").exists());
        environments.chain(projects.iter().map(|project| project.join(b"node_modules"))).collect()
    }

    fn mirror_entry(&self, source: &Path, target: &Path) -> Result<()> {
        let found = source.symlink_metadata()?;
        if found.is_dir() {
            fs::create_dir(target)?;
            for entry in fs::read_dir(source)? {
                let name = entry?.file_name();
                if !OUTPUTS.iter().any(|output| name == *output) {
                    self.mirror_entry(&source.join(&name), &target.join(&name))?;
                }
            }
        } else if found.is_symlink() {
            std::os::unix::fs::symlink(self.link_target(source, target)?, target)?;
        } else if found.is_file() && found.len() < 256 * 1024 && is_installers(source) {
            fs::write(target, self.repointed(&fs::read(source)?))?;
            fs::set_permissions(target, found.permissions())?;
        } else if found.is_file() {
            fs::copy(source, target)?;
        }
        Ok(())
    }

    /// A link into the worktree leads into the copy. Any other leads where it did.
    fn link_target(&self, source: &Path, target: &Path) -> Result<PathBuf> {
        let written = fs::read_link(source)?;
        let from_top = target.strip_prefix(self.copy.root())?.parent().unwrap_or(Path::new(""));
        let stays_inside =
            RepoPath::new(from_top.as_os_str().as_bytes()).resolve(written.as_os_str().as_bytes()).is_some();
        Ok(if written.is_absolute() {
            OsString::from_vec(self.repointed(written.as_os_str().as_bytes())).into()
        } else if stays_inside {
            written
        } else {
            source.with_file_name(written)
        })
    }

    /// `content` with the worktree's path replaced, though not a longer name that starts like it.
    fn repointed(&self, content: &[u8]) -> Vec<u8> {
        let (from, to) = (self.worktree.as_os_str().as_bytes(), self.copy.root().as_os_str().as_bytes());
        if text::is_binary(content) {
            return content.to_vec();
        }
        let mut parts = content.split_str(from);
        let first = parts.next().unwrap_or_default().to_vec();
        parts.fold(first, |done, rest| {
            let goes_on =
                rest.first().is_some_and(|next| next.is_ascii_alphanumeric() || b"-_.".contains(next));
            [done.as_slice(), if goes_on { from } else { to }, rest].concat()
        })
    }
}

/// Whether installers write this file for one place on one machine, and may write it again in place.
fn is_installers(file: &Path) -> bool {
    let name = |path: &Path| path.file_name().unwrap_or_default().as_bytes().to_vec();
    let folder = file.parent().map(name).unwrap_or_default();
    matches!(folder.as_slice(), b"bin" | b".bin" | b"site-packages" | b"node_modules")
        || matches!(name(file).as_slice(), b"pyvenv.cfg" | b"direct_url.json" | b"RECORD")
}

/// Names, sizes and times: of everything if `deep`, else down to where installers put packages.
fn describe(path: &Path, deep: bool) -> Digest {
    let mut below = BTreeMap::new();
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| !OUTPUTS.iter().any(|output| entry.file_name() == *output)) {
        let name = entry.file_name().to_string_lossy().into_owned();
        let holds_packages = ["@", "python", "pypy"].iter().any(|start| name.starts_with(start))
            || ["lib", "bin", "site-packages"].contains(&name.as_str());
        let digest = match entry.metadata() {
            Ok(found) if found.is_dir() && (deep || holds_packages) => describe(&entry.path(), deep),
            found => Digest::of(
                &found.ok().map(|found| (found.ino(), found.len(), found.mtime(), found.mtime_nsec())),
            ),
        };
        below.insert(name, digest);
    }
    let own = path.metadata().ok().filter(fs::Metadata::is_file);
    Digest::of(&(own.map(|file| (file.len(), file.mtime(), file.mtime_nsec())), below))
}
