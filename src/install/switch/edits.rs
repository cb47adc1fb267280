//! Changing other tools' files, and putting them back.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::git::Repo;
use crate::model::report::SetupReport;
use crate::system::{files, replace_file};

const RECORD: &str = "switched-files";

#[derive(Serialize, Deserialize)]
pub(super) struct FileEdit {
    /// From the top of the worktree, unless it is absolute.
    pub path: PathBuf,
    pub content: String,
    /// A hook that its tool writes anew at each install, so that it holds nothing of the user's.
    pub is_generated: bool,
}

#[derive(Serialize, Deserialize)]
struct AppliedEdit {
    edit: FileEdit,
    before: Option<Vec<u8>>,
}

impl FileEdit {
    pub fn of(path: impl Into<PathBuf>, content: String) -> Self {
        Self { path: path.into(), content, is_generated: false }
    }
}

/// Returns the names of the user's files that it changed.
pub(super) fn apply(repo: &Repo, edits: Vec<FileEdit>) -> Result<Vec<String>> {
    let root = repo.root()?;
    let mut applied: Vec<AppliedEdit> = repo.store().load(RECORD).unwrap_or_default();
    let mut changed = Vec::new();
    for mut edit in edits {
        let file = root.join(&edit.path);
        let before = fs::read(&file).ok();
        if before.as_ref().is_some_and(|bytes| bytes.windows(2).any(|pair| pair == b"\r\n"))
            && !edit.path.starts_with(".husky")
        {
            edit.content = edit.content.replace('\n', "\r\n");
        }
        if !edit.is_generated {
            changed.push(edit.path.display().to_string());
        }
        let content = edit.content.clone();
        let mode = if edit.is_generated || edit.path.starts_with(".husky") { 0o755 } else { 0o644 };
        applied.push(AppliedEdit { edit, before });
        repo.store().save(RECORD, &applied)?;
        replace_file(&file, content.as_bytes(), mode)?;
    }
    Ok(changed)
}

/// Undoes what [`apply`] did in this clone, and keeps what the user has changed in those files since.
pub fn restore(repo: &Repo, report: &mut SetupReport) -> Result<()> {
    let Ok(root) = repo.root() else { return Ok(()) };
    let applied: Vec<AppliedEdit> = repo.store().load(RECORD).unwrap_or_default();
    for AppliedEdit { edit, before } in applied.into_iter().rev() {
        let file = root.join(&edit.path);
        let name = edit.path.display();
        let Ok(present) = fs::read(&file) else { continue };
        let original = before.clone().unwrap_or_default();
        let restored = if edit.is_generated {
            Some(original)
        } else {
            repo.merge_text(edit.content.as_bytes(), &present, &original)?
        };
        match restored {
            Some(content) if content.is_empty() && before.is_none() => files::remove(&file)?,
            Some(content) => replace_file(&file, &content, 0o644)?,
            None => {
                let kept = file.with_added_extension("before-anchors");
                replace_file(&kept, &before.unwrap_or_default(), 0o644)?;
                report.problem(
                    format!("{name} has changed since `init`, in lines that `init` changed too"),
                    format!("bring back its checks from {name}.before-anchors"),
                );
                continue;
            }
        }
        if !edit.is_generated {
            report.ok(format!("{name} is as it was before `init`"));
        }
    }
    repo.store().remove(RECORD);
    Ok(())
}
