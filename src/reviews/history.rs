//! The records about a commit or a file, and taking the text out of one.

use std::collections::BTreeSet;

use anyhow::Result;

use super::id_tag;
use crate::cache::ResultCache;
use crate::ledger::Draft;
use crate::model::content::Change;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::record::{Body, LedgerRef, Record, Redact, Tag};
use crate::model::refusal::Kind;
use crate::project::Project;

/// The records on a commit's tree, on the files that it changed, and of the runs that were proven on it.
pub fn about_commit(project: &Project, commit: Oid) -> Result<Vec<Record>> {
    let repo = &project.repo;
    let ledger = &project.ledger;
    let tree = repo.tree_of(Some(commit))?;
    let mut records = ledger.note(LedgerRef::Evidence, tree)?.records();

    let blobs: BTreeSet<Oid> = repo.changes_of(commit)?.iter().filter_map(Change::blob_after).collect();
    for blob in blobs {
        records.extend(ledger.note(LedgerRef::Evidence, blob)?.records());
        records.extend(ledger.note(LedgerRef::Reviews, blob)?.records());
    }

    for run_note in ledger.tagged(LedgerRef::Runs, Tag::ProvenOn(tree))? {
        records.extend(run_note.records());
    }
    Ok(sorted_by_time(records))
}

/// The records about each of the commits after `base`, and those of the runs and findings that belong to them.
pub fn about_range(project: &Project, base: Oid, tip: Oid) -> Result<Vec<Record>> {
    let branch = project.repo.branch_of(project.repo.snapshot_of(tip)?)?;
    let belongings = project.belongings(&project.work(tip, Some(base), branch)?)?;
    let mut records = Vec::new();
    for commit in &belongings.commits {
        records.extend(about_commit(project, *commit)?);
    }
    for run in &belongings.own.runs {
        records.extend(project.ledger.note(LedgerRef::Runs, *run)?.records());
    }
    for finding in &belongings.own.findings {
        records
            .extend(records_named_by(project, &finding.to_string())?.into_iter().map(|(_, record)| record));
    }
    let mut seen = BTreeSet::new();
    records.retain(|record| seen.insert(record.id));
    Ok(sorted_by_time(records))
}

/// The records that name a file, and those on its current content under any name.
pub fn about_path(project: &Project, path: &RepoPath) -> Result<Vec<Record>> {
    let ledger = &project.ledger;
    let current_blob = project.repo.blob_at(project.worktree_snapshot()?.tree, path)?;

    let mut records = Vec::new();
    for ledger_ref in [LedgerRef::Evidence, LedgerRef::Reviews] {
        let mut subjects = BTreeSet::from_iter(ledger.subjects(ledger_ref, &[Tag::Path(path)])?.concat());
        subjects.extend(current_blob);
        for subject in subjects {
            records.extend(ledger.note(ledger_ref, subject)?.records());
        }
    }
    Ok(sorted_by_time(records))
}

fn sorted_by_time(mut records: Vec<Record>) -> Vec<Record> {
    records.sort_by(|a, b| a.at.cmp(&b.at));
    records
}

/// Redacts the record whose id starts with `id`, or the one that holds a finding whose id does.
pub fn redact(project: &Project, id: &str) -> Result<Digest> {
    let candidates = records_named_by(project, id)?;
    match candidates.as_slice() {
        [(ledger_ref, record)] => {
            let body = Body::Redact(Redact { record: record.id });
            let draft = Draft::on(*ledger_ref, record.subject(), body);
            project.ledger.append(&project.author(), vec![draft])?;
            // The same command has most likely printed the same for the run's other evidence, and for the cache.
            project.kept.remove_outputs(&project.ledger.note(*ledger_ref, record.subject())?.records())?;
            ResultCache::new(&project.repo).clear();
            Ok(record.id)
        }
        [] => Err(Kind::UnknownRecord
            .because(format!("there is no record `{id}`"))
            .suggest("`git anchors log` shows the ids of the records about a commit, a file or a run")
            .into()),
        _ => Err(Kind::Ambiguous
            .because(format!("several records start with `{id}`"))
            .choices("", candidates.iter().map(|(_, record)| record.id.to_string()))
            .into()),
    }
}

fn records_named_by(project: &Project, id: &str) -> Result<Vec<(LedgerRef, Record)>> {
    let Some(tag) = id_tag(id) else { return Ok(Vec::new()) };

    let mut records = Vec::new();
    for ledger_ref in LedgerRef::ALL {
        for note in project.ledger.tagged(ledger_ref, tag)? {
            for record in note.records() {
                if record.id.is_named_by(id) || has_finding_named_by(&record, id) {
                    records.push((ledger_ref, record));
                }
            }
        }
    }
    Ok(records)
}

fn has_finding_named_by(record: &Record, id: &str) -> bool {
    (0..record.body.findings().len()).any(|index| record.part(index).is_named_by(id))
}
