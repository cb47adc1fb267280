//! The number of matching lines over all targets.

use std::collections::HashMap;

use anyhow::Result;

use super::facts::{Facts, matching};
use super::targets;
use crate::git::ListingCache;
use crate::model::clause::{Bound, LinePattern};
use crate::model::content::{Change, Entry};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::report::{Decision, Detail};
use crate::model::text::counted;

/// The number of matching lines in each file that has any.
type CountsByPath = HashMap<RepoPath, u64>;

/// The matching lines in the snapshot, and at its base.
struct LineCounts<'a> {
    changes: &'a [Change],
    /// For all targets.
    now: CountsByPath,
    /// For the changed targets only, since the others are the same as now.
    before: CountsByPath,
    total: u64,
    total_at_base: u64,
}

/// Which way a count is past its bound.
#[derive(Clone, Copy)]
enum Violation {
    TooFew,
    TooMany,
}

pub fn within(
    pattern: &LinePattern,
    min: Option<Bound>,
    max: Option<Bound>,
    facts: &Facts,
) -> Result<Decision> {
    let counts = LineCounts::new(pattern, facts)?;

    if let Some(min) = min
        && counts.total < counts.resolve(min)
    {
        return Ok(counts.failure(min, Violation::TooFew));
    }
    if let Some(max) = max
        && counts.total > counts.resolve(max)
    {
        return Ok(counts.failure(max, Violation::TooMany));
    }
    Ok(Decision::holds_if(true, counts.summary()))
}

impl<'a> LineCounts<'a> {
    fn new(pattern: &LinePattern, facts: &'a Facts) -> Result<Self> {
        let cache =
            if facts.fresh { None } else { Some(ListingCache::of("line-counts", facts.condition.digest)) };
        let now = facts
            .repo
            .derive_from_entries(cache, facts.tree, |files| count_in_targets(pattern, facts, &files))?;
        let now: CountsByPath = now.into_iter().collect();

        let mut old_files = Vec::new();
        for change in &facts.changes {
            if let Some(entry) = change.before {
                old_files.push((change.path.clone(), entry));
            }
        }
        let before: CountsByPath = count_in_targets(pattern, facts, &old_files)?.into_iter().collect();

        let total: u64 = now.values().sum();
        let in_changed_before: u64 = before.values().sum();
        let in_changed_now: u64 = facts.changes.iter().map(|change| count_of(&now, &change.path)).sum();
        let total_at_base = total + in_changed_before - in_changed_now;
        Ok(Self { changes: &facts.changes, now, before, total, total_at_base })
    }

    /// The number of lines that `bound` stands for.
    fn resolve(&self, bound: Bound) -> u64 {
        match bound {
            Bound::Lines(lines) => lines,
            Bound::Named(_) => self.total_at_base,
        }
    }

    fn summary(&self) -> String {
        counted(self.total, "matching line")
    }

    fn failure(&self, bound: Bound, violation: Violation) -> Decision {
        let summary = self.summary();
        match (bound, violation) {
            (Bound::Named(_), _) => {
                Decision::holds_if(false, format!("{summary}, {} at the base", self.total_at_base))
                    .with_details(self.files_that_moved(violation))
            }
            (Bound::Lines(min), Violation::TooFew) => {
                Decision::holds_if(false, format!("{summary}, at least {min}"))
            }
            (Bound::Lines(max), Violation::TooMany) => {
                Decision::holds_if(false, format!("{summary}, at most {max}"))
                    .with_details(self.files_with_matches())
            }
        }
    }

    /// The changed files whose count went the wrong way.
    fn files_that_moved(&self, violation: Violation) -> Vec<Detail> {
        let mut details = Vec::new();
        for change in self.changes {
            let now = count_of(&self.now, &change.path);
            let before = count_of(&self.before, &change.path);
            let text = match violation {
                Violation::TooFew if now < before => format!("{} fewer", before - now),
                Violation::TooMany if now > before => format!("{} more", now - before),
                _ => continue,
            };
            details.push(Detail::new(&change.path, None, text));
        }
        details
    }

    fn files_with_matches(&self) -> Vec<Detail> {
        let mut details: Vec<Detail> =
            self.now.iter().map(|(path, count)| Detail::new(path, None, counted(*count, "line"))).collect();
        details.sort_by(|a, b| a.path.cmp(&b.path));
        details
    }
}

/// Counts the matching lines of the targets among `files`, and leaves out those that have none.
fn count_in_targets(
    pattern: &LinePattern,
    facts: &Facts,
    files: &[(RepoPath, Entry)],
) -> Result<Vec<(RepoPath, u64)>> {
    let (paths, blobs): (Vec<RepoPath>, Vec<Oid>) = targets(facts.repo, facts.condition, files)?
        .into_iter()
        .filter_map(|(path, entry)| Some((path, entry.blob()?)))
        .unzip();
    let counts = facts
        .repo
        .count_in_texts(&blobs, |index, content| matching(pattern, &paths[index], content).count() as u64)?;
    Ok(paths.into_iter().zip(counts).filter(|(_, count)| *count > 0).collect())
}

fn count_of(counts: &CountsByPath, path: &RepoPath) -> u64 {
    counts.get(path).copied().unwrap_or(0)
}
