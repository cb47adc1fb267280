//! How much of a target changed since its last review.

use std::collections::HashMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::git::LineDiff;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::policy::Gate;
use crate::model::record::{Body, LedgerRef, Tag};
use crate::model::report::LastReview;
use crate::project::Project;

/// Fewer are measured sooner than a long list is read or saved.
const REMEMBER_FROM: usize = 64;

#[derive(Clone, Serialize, Deserialize)]
pub struct Measure {
    pub changed_lines: u64,
    pub last: Option<LastReview>,
}

/// A blob, and the one that was last reviewed under its path.
type Pair = (Oid, Option<Oid>);
type Measured = (RepoPath, (Oid, Measure));

/// A review of one file changes nothing about the others, so their measures outlive it.
pub fn measure(project: &Project, gate: &Gate, due: Vec<(RepoPath, Oid)>) -> Result<Vec<Measured>> {
    let Some(question) = gate.question() else { return Ok(Vec::new()) };
    let tags: Vec<Tag> = due.iter().map(|(path, _)| Tag::ReviewedUnder { path, question }).collect();
    let reviewed = project.ledger.subjects(LedgerRef::Reviews, &tags)?;
    let pairs: Vec<Pair> =
        due.iter().zip(reviewed).map(|((_, blob), earlier)| (*blob, earlier.last().copied())).collect();

    let (store, name) = (project.repo.listings(), format!("measures-{}", question.short()));
    let remembered = (pairs.len() > REMEMBER_FROM).then(|| store.load(&name)).flatten();
    let mut known: HashMap<Pair, Measure> = remembered.unwrap_or_default();
    let unknown: Vec<Pair> = pairs.iter().copied().filter(|pair| !known.contains_key(pair)).collect();
    known.extend(unknown.iter().copied().zip(measure_pairs(project, question, &unknown)?));
    if unknown.len() > REMEMBER_FROM {
        store.cache(&name, &pairs.iter().map(|pair| (pair, &known[pair])).collect::<Vec<_>>());
    }
    Ok(due.into_iter().zip(pairs).map(|((path, blob), pair)| (path, (blob, known[&pair].clone()))).collect())
}

fn measure_pairs(project: &Project, question: Digest, pairs: &[Pair]) -> Result<Vec<Measure>> {
    let repo = &project.repo;
    let before = pairs.iter().map(|(_, earlier)| repo.blob_or_empty(earlier.filter(|blob| repo.has(*blob))));
    let before = before.collect::<Result<Vec<_>>>()?;
    let blobs: Vec<Oid> = pairs.iter().map(|(blob, _)| *blob).collect();
    let sizes = repo.map_blobs(&blobs, |at, content| LineDiff::size(&before[at], content))?;
    let measure = |((_, earlier), changed_lines): (&Pair, u64)| {
        let last = earlier.map(|blob| last_review(project, question, blob)).transpose()?.flatten();
        Ok(Measure { changed_lines, last })
    };
    pairs.iter().zip(sizes).map(measure).collect()
}

fn last_review(project: &Project, question: Digest, blob: Oid) -> Result<Option<LastReview>> {
    let records = project.ledger.note(LedgerRef::Reviews, blob)?.records().into_iter();
    let reviews =
        records.filter(|record| matches!(&record.body, Body::Review(it) if it.question == question));
    let latest = reviews.max_by(|a, b| a.at.cmp(&b.at));
    Ok(latest.map(|record| LastReview { by: record.fact.by, at: record.fact.at, blob }))
}
