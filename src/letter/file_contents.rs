//! The built-in checks that read files. All of them are served by one reading of each blob.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{CommitChanges, EarlierLine, changed_targets};
use crate::git::{BoundedBlob, Repo};
use crate::model::clause::Condition;
use crate::model::content::{Edit, Entry};
use crate::model::file_check::{self, Complaint, FileCheck};
use crate::model::file_type::{FileTypes, KnownFile};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::report::Detail;
use crate::model::text::is_data;

/// A gate whose check reads files.
pub struct ContentCheck<'a> {
    pub condition: &'a Condition,
    pub check: FileCheck,
    types: FileTypes,
}

/// What one check has against a file.
#[derive(Serialize, Deserialize)]
pub struct Finding {
    /// An index into the checks that [`check_contents`] was given.
    pub check: usize,
    pub complaint: Complaint,
}

impl<'a> ContentCheck<'a> {
    pub fn of(condition: &'a Condition, in_merge: bool) -> Option<Self> {
        let mut check = condition.clause.file_check()?.clone();
        if let FileCheck::CheckMergeConflict { assume_in_merge } = &mut check {
            *assume_in_merge |= in_merge;
        }
        // As in a pre-commit configuration, a gate's own `types` take the place of the check's.
        let usual_types = check.file_types()?;
        let types = match &condition.types {
            Some(types) if !check.has_fix() => types.clone(),
            _ => usual_types,
        };
        Some(Self { condition, check, types })
    }

    /// Certain only once the file's content is known.
    fn may_apply_to(&self, file: KnownFile) -> bool {
        let may_match = |types: &FileTypes| types.matches(file) != Some(false);
        may_match(&self.types)
            && self.condition.types.iter().all(may_match)
            && self.condition.covers(file.path)
    }

    fn complaint(&self, path: &RepoPath, blob: BoundedBlob) -> Option<Complaint> {
        if blob.is_whole {
            return self.check.complaint(path, blob.bytes);
        }
        if is_data(blob.bytes) {
            return None;
        }
        Some(Complaint::new(None, "over 32 MiB, which is too large to check; leave it out with `paths`"))
    }
}

/// The findings of `checks`, for each of `files` that has any.
pub fn check_contents(
    repo: &Repo,
    checks: &[ContentCheck],
    mut files: Vec<(RepoPath, Entry)>,
) -> Result<Vec<(RepoPath, Vec<Finding>)>> {
    files.retain(|(path, entry)| {
        checks.iter().any(|check| check.may_apply_to(KnownFile { path, mode: entry.mode, content: None }))
    });
    let blobs: Vec<Oid> = files.iter().map(|(_, entry)| entry.id).collect();
    let findings = repo.map_bounded_blobs(&blobs, |index, blob| {
        let (path, entry) = &files[index];
        let file = KnownFile { path, mode: entry.mode, content: Some(blob.bytes) };
        let mut findings = Vec::new();
        for (check_index, check) in checks.iter().enumerate() {
            if check.may_apply_to(file)
                && let Some(complaint) = check.complaint(path, blob)
            {
                findings.push(Finding { check: check_index, complaint });
            }
        }
        findings
    })?;
    let paths = files.into_iter().map(|(path, _)| path);
    Ok(paths.zip(findings).filter(|(_, findings)| !findings.is_empty()).collect())
}

/// Whether a file has more conflict markers than it had. A test's fixture may have had some all along.
pub fn has_new_markers(repo: &Repo, before: Option<Oid>, after: Option<Oid>) -> Result<bool> {
    if before == after {
        return Ok(false);
    }
    let count_markers = |content: &[u8]| file_check::conflict_markers(content, false).count();
    Ok(count_markers(&repo.blob_or_empty(after)?) > count_markers(&repo.blob_or_empty(before)?))
}

/// What `check` makes of the targets at `paths` of `tree`.
pub fn fix_files(repo: &Repo, check: &FileCheck, tree: Oid, paths: &[RepoPath]) -> Result<Vec<Edit>> {
    let entries = paths.iter().zip(repo.entries(tree, paths)?);
    let files: Vec<(&RepoPath, Entry)> = entries.filter_map(|(path, entry)| Some((path, entry?))).collect();
    let blobs: Vec<Oid> = files.iter().map(|(_, entry)| entry.id).collect();
    let fixed = repo.map_bounded_blobs(&blobs, |index, blob| {
        let (path, entry) = files[index];
        check.fixed(KnownFile { path, mode: entry.mode, content: blob.is_whole.then_some(blob.bytes) })
    })?;

    let mut edits = Vec::new();
    for ((path, entry), content) in files.into_iter().zip(fixed) {
        if let Some(content) = content {
            edits.push((path.clone(), Some(Entry { id: repo.new_blob(content)?, ..entry })));
        }
    }
    Ok(edits)
}

/// The private keys in versions of files that `history` has, and that neither end of the change has.
pub fn earlier_keys(
    repo: &Repo,
    condition: &Condition,
    history: &[std::rc::Rc<CommitChanges>],
    ends: [Oid; 2],
) -> Result<Vec<EarlierLine>> {
    let mut versions = Vec::new();
    for commit in history {
        for change in changed_targets(repo, condition, &commit.changes)? {
            versions.extend(change.blob_after().map(|blob| (commit.commit, &change.path, blob)));
        }
    }
    let blobs: Vec<Oid> = versions.iter().map(|(_, _, blob)| *blob).collect();
    let keys = repo.map_bounded_blobs(&blobs, |_, blob| file_check::private_key(blob.bytes))?;

    let mut found = Vec::new();
    for ((commit, path, blob), key) in versions.into_iter().zip(keys) {
        let Some(Complaint { line, text }) = key else { continue };
        if repo.blob_at(ends[0], path)? != Some(blob) && repo.blob_at(ends[1], path)? != Some(blob) {
            let detail = Detail::new(path, line, format!("in {}: {text}", commit.short()));
            found.push(EarlierLine { commit, detail, text: blob.to_string(), is_secret: true });
        }
    }
    Ok(found)
}
