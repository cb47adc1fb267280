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

/// Up to this many targets, measuring them is faster than reading or saving the cache.
const CACHE_THRESHOLD: usize = 64;

/// How far a blob is from the one that was last reviewed under its path.
#[derive(Clone, Serialize, Deserialize)]
pub struct Measure {
    pub changed_lines: u64,
    /// `None` if nothing under the path was ever reviewed.
    pub last_review: Option<LastReview>,
}

/// The content of a target that is due, and its measure.
#[derive(Serialize, Deserialize)]
pub struct MeasuredBlob {
    pub blob: Oid,
    pub measure: Measure,
}

/// The two blobs that a measure compares.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct BlobPair {
    current: Oid,
    last_reviewed: Option<Oid>,
}

/// Measures are cached by their pair of blobs, so that reviewing one file keeps those of the others.
pub fn measure(
    project: &Project,
    gate: &Gate,
    due: Vec<(RepoPath, Oid)>,
) -> Result<Vec<(RepoPath, MeasuredBlob)>> {
    let Some(question) = gate.question() else { return Ok(Vec::new()) };
    let pairs = pair_with_last_reviewed(project, question, &due)?;

    let store = project.repo.listings();
    let cache_name = format!("measures-{}", question.short());
    let mut measures: HashMap<BlobPair, Measure> = if pairs.len() > CACHE_THRESHOLD {
        store.load(&cache_name).unwrap_or_default()
    } else {
        HashMap::new()
    };

    let missing: Vec<BlobPair> = pairs.iter().copied().filter(|pair| !measures.contains_key(pair)).collect();
    measures.extend(measure_pairs(project, question, &missing)?);
    if missing.len() > CACHE_THRESHOLD {
        // Only the pairs that are still due are saved, so the cache does not grow for ever.
        let entries: Vec<_> = pairs.iter().map(|pair| (pair, &measures[pair])).collect();
        store.cache(&cache_name, &entries);
    }

    let rows = due
        .into_iter()
        .zip(pairs)
        .map(|((path, blob), pair)| (path, MeasuredBlob { blob, measure: measures[&pair].clone() }));
    Ok(rows.collect())
}

fn pair_with_last_reviewed(
    project: &Project,
    question: Digest,
    files: &[(RepoPath, Oid)],
) -> Result<Vec<BlobPair>> {
    let tags: Vec<Tag> = files.iter().map(|(path, _)| Tag::ReviewedUnder { path, question }).collect();
    let reviewed_by_path = project.ledger.subjects(LedgerRef::Reviews, &tags)?;

    let pairs = files
        .iter()
        .zip(reviewed_by_path)
        .map(|((_, blob), reviewed)| BlobPair { current: *blob, last_reviewed: reviewed.last().copied() });
    Ok(pairs.collect())
}

fn measure_pairs(
    project: &Project,
    question: Digest,
    pairs: &[BlobPair],
) -> Result<Vec<(BlobPair, Measure)>> {
    let repo = &project.repo;
    let mut old_contents = Vec::with_capacity(pairs.len());
    for pair in pairs {
        // A blob that was reviewed in another clone may be missing here. It then counts as empty.
        let old_blob = pair.last_reviewed.filter(|blob| repo.has(*blob));
        old_contents.push(repo.blob_or_empty(old_blob)?);
    }

    let blobs: Vec<Oid> = pairs.iter().map(|pair| pair.current).collect();
    let sizes = repo.map_blobs(&blobs, |index, content| LineDiff::size(&old_contents[index], content))?;

    let mut measures = Vec::with_capacity(pairs.len());
    for (pair, changed_lines) in pairs.iter().zip(sizes) {
        let last_review = match pair.last_reviewed {
            Some(blob) => last_review(project, question, blob)?,
            None => None,
        };
        measures.push((*pair, Measure { changed_lines, last_review }));
    }
    Ok(measures)
}

fn last_review(project: &Project, question: Digest, blob: Oid) -> Result<Option<LastReview>> {
    let records = project.ledger.note(LedgerRef::Reviews, blob)?.records();
    let latest = records
        .into_iter()
        .filter(|record| matches!(&record.body, Body::Review(review) if review.question == question))
        .max_by(|a, b| a.at.cmp(&b.at));
    Ok(latest.map(|record| LastReview { by: record.fact.by, at: record.fact.at, blob }))
}
