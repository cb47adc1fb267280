//! Reading other tools' configuration files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;
use serde_json::Value;

use crate::install::hook_files::backup_folder;
use crate::model::document::Document;
use crate::model::path::RepoPath;
use crate::model::refusal::{Kind, Refusal};
use crate::model::text;
use crate::project::Project;

pub(super) const PACKAGE_FILE: &str = "package.json";

pub(super) struct Sources {
    pub root: PathBuf,
    pub hooks_folder: PathBuf,
    /// The tracked files below the top folder.
    pub nested_files: Vec<RepoPath>,
    /// Null if there is no `package.json`.
    pub package: Value,
}

/// A configuration file at the top of the worktree.
pub(super) struct Source {
    pub name: String,
    /// Without a byte order mark, and with `\n` line ends.
    pub text: String,
}

impl Sources {
    pub fn of(project: &Project) -> Result<Self> {
        let repo = &project.repo;
        let files = repo.files(project.worktree.ordinary_index_tree()?)?;
        let mut sources = Self {
            root: repo.root()?.to_owned(),
            hooks_folder: repo.hooks_dir()?,
            nested_files: files
                .into_iter()
                .map(|(path, _)| path)
                .filter(|path| !path.parent().is_top())
                .collect(),
            package: Value::Null,
        };
        if let Some(package) = sources.first_of(&[PACKAGE_FILE])? {
            sources.package = package.json()?;
        }
        Ok(sources)
    }

    pub fn first_of(&self, names: &[impl AsRef<str>]) -> Result<Option<Source>> {
        let Some(name) = names.iter().map(AsRef::as_ref).find(|name| self.root.join(name).is_file()) else {
            return Ok(None);
        };
        let bytes = std::fs::read(self.root.join(name)).with_context(|| format!("cannot read {name}"))?;
        Ok(Some(Source { name: name.to_owned(), text: text::decode(&bytes, name)? }))
    }

    /// What a hook of git's holds now, or held before `init` moved it.
    pub fn installed_hook(&self, name: &str) -> String {
        let folders = [self.hooks_folder.clone(), backup_folder(&self.hooks_folder)];
        folders.iter().filter_map(|folder| std::fs::read_to_string(folder.join(name)).ok()).collect()
    }
}

impl Source {
    fn extension(&self) -> &str {
        Path::new(&self.name).extension().and_then(|extension| extension.to_str()).unwrap_or_default()
    }

    pub fn is_json(&self) -> bool {
        matches!(self.extension(), "json" | "jsonc")
    }

    pub fn is_toml(&self) -> bool {
        self.extension() == "toml"
    }

    pub fn is_program(&self) -> bool {
        matches!(self.extension(), "js" | "cjs" | "mjs" | "ts" | "cts" | "mts")
    }

    /// As YAML, JSON or TOML, by its name.
    pub fn value(&self) -> Result<Value, Refusal> {
        if self.is_toml() {
            return toml::from_str(&self.text).map_err(|error| self.refuse(error.to_string().trim_end()));
        }
        if self.is_json() {
            return self.json();
        }
        Ok(Document::parse(&self.name, self.text.as_bytes(), Kind::InvalidConfig)?.value)
    }

    fn json(&self) -> Result<Value, Refusal> {
        Ok(self.syntax_tree()?.to_serde_value().unwrap_or_default())
    }

    pub fn syntax_tree(&self) -> Result<CstRootNode, Refusal> {
        CstRootNode::parse(&self.text, &ParseOptions::default()).map_err(|error| self.refuse(error))
    }

    /// What a program exports, if that is written out as a plain object.
    pub fn exported_object(&self) -> Option<Value> {
        let (before, object) =
            self.text.split_once("export default").or_else(|| self.text.split_once("module.exports ="))?;
        let is_comment =
            |line: &str| line.is_empty() || line.starts_with(['/', '*']) || line.contains("use strict");
        if !before.lines().map(str::trim).all(is_comment) {
            return None;
        }
        let object =
            CstRootNode::parse(object.trim().trim_end_matches(';'), &ParseOptions::default()).ok()?;
        object.to_serde_value().filter(Value::is_object)
    }

    /// Its value in the shape that its tool expects.
    pub fn read<T: serde::de::DeserializeOwned>(&self, value: &Value) -> Result<T, Refusal> {
        serde_path_to_error::deserialize(value).map_err(|error| self.refuse(error))
    }

    pub fn refuse(&self, problem: impl std::fmt::Display) -> Refusal {
        Kind::InvalidConfig
            .because(format!("{} cannot be read: {problem}", self.name))
            .suggest("repair it, and run `git anchors init` again; nothing was changed")
    }
}
