//! The number of matching lines over all targets.

use std::cmp::Ordering;
use std::collections::HashMap;

use anyhow::Result;

use super::{Facts, matching};
use crate::git::ListingCache;
use crate::model::clause::{Bound, LinePattern};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::report::{Decision, Detail};
use crate::model::text::counted;

pub fn within(
    pattern: &LinePattern,
    min: Option<Bound>,
    max: Option<Bound>,
    facts: &Facts,
) -> Result<Decision> {
    let Facts { repo, condition, changes, .. } = facts;
    let count = |files: Vec<(RepoPath, Oid)>| -> Result<Vec<(RepoPath, u64)>> {
        let (paths, blobs): (Vec<RepoPath>, Vec<Oid>) =
            files.into_iter().filter(|(path, _)| condition.covers(path)).unzip();
        let counts =
            repo.count_in_texts(&blobs, |at, content| matching(pattern, &paths[at], content).count() as u64)?;
        Ok(paths.into_iter().zip(counts).filter(|(_, count)| *count > 0).collect())
    };
    let memory = (!facts.fresh).then(|| ListingCache::of("counts", condition.digest));
    let now: HashMap<RepoPath, u64> = repo.derive(memory, facts.tree, count)?.into_iter().collect();
    let total: u64 = now.values().sum();

    let before = count(
        changes.iter().filter_map(|change| Some((change.path.clone(), change.blob_before()?))).collect(),
    )?;
    let before: HashMap<RepoPath, u64> = before.into_iter().collect();
    let of = |counts: &HashMap<RepoPath, u64>, path| counts.get(path).copied().unwrap_or(0);
    let at_base = total + before.values().sum::<u64>()
        - changes.iter().map(|change| of(&now, &change.path)).sum::<u64>();

    let limit = |bound: Bound| if let Bound::Lines(lines) = bound { lines } else { at_base };
    let mut bounds = [(min, Ordering::Less, "at least"), (max, Ordering::Greater, "at most")].into_iter();
    let broken = bounds.find_map(|(bound, wrong, words)| {
        Some((bound?, wrong, words)).filter(|(bound, ..)| total.cmp(&limit(*bound)) == wrong)
    });
    let found = counted(total, "matching line");
    Ok(match broken {
        None => Decision::holds_if(true, found),
        Some((Bound::Named(_), wrong, _)) => {
            let moved = changes
                .iter()
                .map(|change| (&change.path, of(&now, &change.path), of(&before, &change.path)));
            let word = if wrong.is_lt() { "fewer" } else { "more" };
            let details = moved.filter(|(_, now, before)| now.cmp(before) == wrong);
            let details = details.map(|(path, now, before)| {
                Detail::new(path, None, format!("{} {word}", now.abs_diff(before)))
            });
            Decision::holds_if(false, format!("{found}, {at_base} at the base"))
                .with_details(details.collect())
        }
        Some((Bound::Lines(lines), wrong, words)) => {
            let mut details: Vec<Detail> = now
                .iter()
                .filter(|_| wrong.is_gt())
                .map(|(path, count)| Detail::new(path, None, counted(*count, "line")))
                .collect();
            details.sort_by(|a, b| a.path.cmp(&b.path));
            Decision::holds_if(false, format!("{found}, {words} {lines}")).with_details(details)
        }
    })
}
