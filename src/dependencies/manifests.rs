//! The files that say what a project depends on: manifests and lock files.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use crate::git::Checkout;
use crate::model::path::RepoPath;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ecosystem {
    Node,
    Python,
    Cargo,
    CMake,
    /// Known only so that the policy's `install` runs again when such a file changes.
    Other,
}

pub struct Manifests {
    files: Vec<(RepoPath, Ecosystem)>,
    pub has_python_sources: bool,
}

impl Manifests {
    /// Those that the checkout's index has.
    pub fn of(checkout: &Checkout) -> Self {
        let mut manifests = Self { files: Vec::new(), has_python_sources: false };
        for path in checkout.indexed_paths() {
            manifests.has_python_sources |= path.ends_with(b".py");
            if let Some(ecosystem) = Ecosystem::of_manifest(path) {
                manifests.files.push((RepoPath::new(path), ecosystem));
            }
        }
        manifests
    }

    pub fn all(&self) -> impl Iterator<Item = &RepoPath> {
        self.files.iter().map(|(path, _)| path)
    }

    pub fn of_ecosystem(&self, ecosystem: Ecosystem) -> impl Iterator<Item = &RepoPath> {
        self.files.iter().filter(move |(_, found)| *found == ecosystem).map(|(path, _)| path)
    }

    pub fn has(&self, folder: &RepoPath, name: &str) -> bool {
        let wanted = folder.join(name.as_bytes());
        self.files.binary_search_by(|(path, _)| path.cmp(&wanted)).is_ok()
    }

    /// The folders that hold a file with one of these names.
    pub fn folders_with(&self, names: &[&str]) -> BTreeSet<RepoPath> {
        let has_name = |path: &&RepoPath| names.iter().any(|name| name.as_bytes() == path.name());
        self.all().filter(has_name).map(RepoPath::parent).collect()
    }

    /// Those of [`Self::folders_with`] that lie within no other.
    pub fn outermost_folders_with(&self, name: &str) -> Vec<RepoPath> {
        let mut outermost: Vec<RepoPath> = Vec::new();
        for folder in self.folders_with(&[name]) {
            if !outermost.iter().any(|outer| folder.is_within(outer)) {
                outermost.push(folder);
            }
        }
        outermost
    }

    /// The folders of this ecosystem's manifests, and the top, where packages may be installed without one.
    pub fn project_folders(&self, ecosystem: Ecosystem) -> BTreeSet<RepoPath> {
        self.of_ecosystem(ecosystem).map(RepoPath::parent).chain([RepoPath::default()]).collect()
    }
}

impl Ecosystem {
    /// `None` if the file at `path` is no manifest.
    fn of_manifest(path: &[u8]) -> Option<Self> {
        let (folder, name) = path.rsplit_once_str("/").unwrap_or((b"", path));
        let is_requirements = || name.starts_with(b"requirements") || name.ends_with(b"requirements.txt");
        match name {
            b"package.json"
            | b"package-lock.json"
            | b"npm-shrinkwrap.json"
            | b".npmrc"
            | b"pnpm-lock.yaml"
            | b"pnpm-workspace.yaml"
            | b".pnpmfile.cjs"
            | b"yarn.lock"
            | b".yarnrc"
            | b".yarnrc.yml"
            | b"bun.lock"
            | b"bun.lockb" => Some(Self::Node),
            b"pyproject.toml" | b"setup.py" | b"setup.cfg" | b"uv.lock" | b"poetry.lock" | b"pdm.lock"
            | b"Pipfile" | b"Pipfile.lock" | b".python-version" => Some(Self::Python),
            b"Cargo.toml" | b"Cargo.lock" => Some(Self::Cargo),
            b"CMakeLists.txt" | b"CMakePresets.json" => Some(Self::CMake),
            b"go.mod"
            | b"go.sum"
            | b"Gemfile"
            | b"Gemfile.lock"
            | b"composer.json"
            | b"composer.lock"
            | b"mix.exs"
            | b"mix.lock"
            | b"pom.xml"
            | b"build.gradle"
            | b"build.gradle.kts"
            | b"pubspec.yaml"
            | b"pubspec.lock"
            | b"deno.json"
            | b"deno.lock"
            | b"environment.yml"
            | b"pixi.toml"
            | b"pixi.lock"
            | b"meson.build"
            | b"vcpkg.json"
            | b"conanfile.txt"
            | b"Podfile.lock"
            | b"packages.lock.json" => Some(Self::Other),
            _ if name.ends_with(b".txt") && (is_requirements() || folder.ends_with(b"requirements")) => {
                Some(Self::Python)
            }
            _ if name.ends_with(b".patch") && folder.ends_with(b"patches") => Some(Self::Node),
            _ if name.ends_with(b".cmake") => Some(Self::CMake),
            _ => None,
        }
    }
}
