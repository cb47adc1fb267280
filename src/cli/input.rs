//! What several commands take: a body on stdin, paths, and the choice of a snapshot.

use std::io::{IsTerminal, Read};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

use crate::check::Scope;
use crate::model::content::Snapshot;
use crate::model::document::Document;
use crate::model::path::RepoPath;
use crate::model::refusal::Kind;
use crate::model::text::MAX_INPUT_BYTES;
use crate::project::Project;

/// Stdin, up to one byte more than `limit`.
pub fn stdin(limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::io::stdin().take(limit as u64 + 1).read_to_end(&mut bytes).context("cannot read stdin")?;
    Ok(bytes)
}

/// JSON or YAML on stdin. `example` shows what is expected.
pub fn body<T: DeserializeOwned>(example: &str) -> Result<T> {
    let bytes = if std::io::stdin().is_terminal() { Vec::new() } else { stdin(MAX_INPUT_BYTES)? };
    let document = Document::parse("stdin", &bytes, Kind::SchemaViolation)?;
    if document.value.is_null() {
        return Err(Kind::Usage
            .because("there is no body on stdin")
            .suggest(format!("pipe in JSON or YAML, such as {example}"))
            .into());
    }
    Ok(document.read()?)
}

pub fn paths(project: &Project, paths: &[PathBuf]) -> Result<Vec<RepoPath>> {
    paths.iter().map(|path| project.locate(path)).collect()
}

// The flags that choose a snapshot and its base. Not a doc comment, which clap would show as help.
#[derive(clap::Args)]
#[group(skip)]
pub struct Content {
    /// Take what is staged
    #[arg(long, conflicts_with = "rev")]
    pub staged: bool,
    /// Take this commit
    #[arg(long)]
    pub rev: Option<String>,
    /// Compare with where the content left this commit
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
}

impl Content {
    /// `default` gives the snapshot when neither `--rev` nor `--staged` is set.
    pub fn scope(&self, project: &Project, default: impl FnOnce() -> Result<Snapshot>) -> Result<Scope> {
        let snapshot = match &self.rev {
            Some(revision) => project.repo.snapshot_of(project.repo.resolve(revision)?)?,
            None if self.staged => project.staged_snapshot()?,
            None => default()?,
        };
        match &self.base {
            Some(base) => Scope::against(project, snapshot, project.repo.resolve(base)?),
            None => Scope::of(project, snapshot),
        }
    }
}
