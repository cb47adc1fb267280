//! The records about a commit or a file, and taking the text out of one.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::ledger::Draft;
use crate::model::content::Change;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::record::{Body, LedgerRef, Note, Record, Redact, Tag};
use crate::model::refusal::Kind;
use crate::project::Project;

/// The records on a commit's tree, on the files that it changed, and of the runs that were proven on it.
pub fn about_commit(project: &Project, commit: Oid) -> Result<Vec<Record>> {
    let (repo, ledger) = (&project.repo, &project.ledger);
    let tree = repo.tree_of(Some(commit))?;
    let mut records = ledger.note(LedgerRef::Evidence, tree)?.records();
    let blobs: BTreeSet<Oid> = repo.changes_of(commit)?.iter().filter_map(Change::blob_after).collect();
    for blob in blobs {
        records.extend(
            [
                ledger.note(LedgerRef::Evidence, blob)?.records(),
                ledger.note(LedgerRef::Reviews, blob)?.records(),
            ]
            .concat(),
        );
    }
    records.extend(ledger.tagged(LedgerRef::Runs, Tag::ProvenOn(tree))?.iter().flat_map(Note::records));
    Ok(by_time(records))
}

/// The records that name a file, and those on its current content under any name.
pub fn about_path(project: &Project, path: &RepoPath) -> Result<Vec<Record>> {
    let current = project.repo.blob_at(project.worktree_snapshot()?.tree, path)?;
    let mut records = Vec::new();
    for ledger_ref in [LedgerRef::Evidence, LedgerRef::Reviews] {
        let subjects: BTreeSet<Oid> = project
            .ledger
            .subjects(ledger_ref, &[Tag::Path(path)])?
            .concat()
            .into_iter()
            .chain(current)
            .collect();
        for subject in subjects {
            records.extend(project.ledger.note(ledger_ref, subject)?.records());
        }
    }
    Ok(by_time(records))
}

fn by_time(mut records: Vec<Record>) -> Vec<Record> {
    records.sort_by(|a, b| a.at.cmp(&b.at));
    records
}

/// Redacts the record whose id starts so, or the one that holds such a finding.
pub fn redact(project: &Project, id: &str) -> Result<Digest> {
    let mut named = Vec::new();
    for ledger_ref in LedgerRef::ALL {
        let notes = id
            .get(..6)
            .map(|start| project.ledger.tagged(ledger_ref, Tag::Id(start)))
            .transpose()?
            .unwrap_or_default();
        let is_named = |it: &Record| {
            it.id.is_named_by(id) || (0..it.body.findings().len()).any(|index| it.part(index).is_named_by(id))
        };
        named
            .extend(notes.iter().flat_map(Note::records).filter(is_named).map(|record| (ledger_ref, record)));
    }
    match named.as_slice() {
        [(ledger_ref, record)] => {
            let redaction =
                Draft::on(*ledger_ref, record.subject(), Body::Redact(Redact { record: record.id }));
            project.ledger.append(&project.by(), vec![redaction], &[]).map(|_| record.id)
        }
        [] => Err(Kind::UnknownRecord
            .because(format!("there is no record `{id}`"))
            .suggest("`git anchors log` shows the ids of the records about a commit, a file or a run")
            .into()),
        _ => Err(Kind::Ambiguous
            .because(format!("several records start with `{id}`"))
            .choices("", named.iter().map(|(_, it)| it.id.to_string()))
            .into()),
    }
}
