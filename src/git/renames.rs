//! Telling a moved file from a new one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use anyhow::Result;
use bstr::ByteSlice;

use super::Repo;
use crate::model::content::Change;
use crate::model::id::Oid;
use crate::model::path::RepoPath;

/// How many deleted files are looked at for each added one. It keeps the search linear.
const MAX_LOOKUPS: usize = 1000;
/// How many of those, the likeliest, are compared in full.
const MAX_COMPARED: usize = 8;
/// Two files are one that moved if they share at least this much of their lines.
const MIN_SIMILARITY_PERCENT: usize = 50;

/// The hashes of a file's distinct lines, without the whitespace around them.
type LineSet = HashSet<u64>;

impl Repo {
    /// Joins each deleted file with the added one that it became, under the new path.
    pub fn join_renames(&self, changes: Vec<Change>) -> Result<Vec<Change>> {
        let mut deletions_by_blob: HashMap<Oid, Vec<Change>> = HashMap::new();
        let mut joined = Vec::new();
        for change in changes {
            match change.blob_before() {
                Some(blob) if change.after.is_none() => {
                    deletions_by_blob.entry(blob).or_default().push(change);
                }
                _ => joined.push(change),
            }
        }

        let mut deletions = join_exact_renames(&mut joined, deletions_by_blob);
        self.join_similar_renames(&mut joined, &mut deletions)?;
        joined.extend(deletions);
        Ok(joined)
    }

    /// Joins each added file with the most similar of `deletions`, and removes that one from the list.
    fn join_similar_renames(&self, changes: &mut [Change], deletions: &mut Vec<Change>) -> Result<()> {
        let mut additions: Vec<&mut Change> = changes
            .iter_mut()
            .filter(|change| change.before.is_none() && change.blob_after().is_some())
            .collect();
        if additions.is_empty() || deletions.is_empty() {
            return Ok(());
        }
        let mut sources = Candidates::new(self.line_sets(deletions.iter().filter_map(Change::blob_before))?);
        let added_lines = self.line_sets(additions.iter().filter_map(|addition| addition.blob_after()))?;

        // As in git, files that kept their name are paired first.
        let by_name = indices_by_name(deletions.iter().map(|deletion| &deletion.path));
        for (addition, lines) in additions.iter_mut().zip(&added_lines) {
            if let Some(only @ [_]) = by_name.get(addition.path.name()).map(Vec::as_slice) {
                addition.before =
                    sources.take_most_similar(only, lines).and_then(|index| deletions[index].before);
            }
        }
        for (addition, lines) in
            additions.iter_mut().zip(&added_lines).filter(|(addition, _)| addition.before.is_none())
        {
            let likeliest = sources.likeliest_for(lines);
            addition.before =
                sources.take_most_similar(&likeliest, lines).and_then(|index| deletions[index].before);
        }

        let mut is_taken = sources.is_taken.into_iter();
        deletions.retain(|_deletion| is_taken.next() == Some(false));
        Ok(())
    }

    /// For each of the `gone` files, the path of the `added` one that it became. Unlike in [`Self::join_renames`],
    /// several may lead to the same file, as its earlier versions do.
    pub fn find_new_paths(
        &self,
        gone: &[(RepoPath, Oid)],
        added: &[(RepoPath, Oid)],
    ) -> Result<Vec<Option<RepoPath>>> {
        let mut by_blob: HashMap<Oid, usize> = HashMap::new();
        for (index, (_, blob)) in added.iter().enumerate() {
            by_blob.entry(*blob).or_insert(index);
        }
        let mut found: Vec<Option<usize>> = gone.iter().map(|(_, blob)| by_blob.get(blob).copied()).collect();

        if found.contains(&None) && !added.is_empty() {
            let mut candidates = Candidates::new(self.line_sets(added.iter().map(|(_, blob)| *blob))?);
            let by_name = indices_by_name(added.iter().map(|(path, _)| path));
            let gone_lines = self.line_sets(gone.iter().map(|(_, blob)| *blob))?;
            for (index, lines) in gone_lines.iter().enumerate() {
                let (path, _) = &gone[index];
                if found[index].is_none()
                    && let Some(namesakes) = by_name.get(path.name())
                    && namesakes.len() <= MAX_COMPARED
                {
                    found[index] = candidates.most_similar(namesakes, lines);
                }
                if found[index].is_none() {
                    let likeliest = candidates.likeliest_for(lines);
                    found[index] = candidates.most_similar(&likeliest, lines);
                }
            }
        }
        Ok(found.into_iter().map(|index| Some(added[index?].0.clone())).collect())
    }

    fn line_sets(&self, blobs: impl Iterator<Item = Oid>) -> Result<Vec<LineSet>> {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let blobs: Vec<Oid> = blobs.collect();
        self.map_blobs(&blobs, |_, content| {
            content.lines().map(|line| hasher.hash_one(line.trim())).collect()
        })
    }
}

fn indices_by_name<'p>(paths: impl Iterator<Item = &'p RepoPath>) -> HashMap<&'p [u8], Vec<usize>> {
    let mut by_name: HashMap<&[u8], Vec<usize>> = HashMap::new();
    for (index, path) in paths.enumerate() {
        by_name.entry(path.name()).or_default().push(index);
    }
    by_name
}

/// Joins each added file with a deleted one of the same content. Returns the other deletions, sorted by path.
fn join_exact_renames(
    changes: &mut [Change],
    mut deletions_by_blob: HashMap<Oid, Vec<Change>>,
) -> Vec<Change> {
    for addition in changes.iter_mut().filter(|change| change.before.is_none()) {
        if let Some(blob) = addition.blob_after()
            && let Some(deletion) = deletions_by_blob.get_mut(&blob).and_then(Vec::pop)
        {
            addition.before = deletion.before;
        }
    }

    let mut deletions: Vec<Change> = deletions_by_blob.into_values().flatten().collect();
    deletions.sort_by(|a, b| a.path.cmp(&b.path));
    deletions
}

/// The files on one side of a rename, among which those on the other side are looked for.
struct Candidates {
    lines: Vec<LineSet>,
    is_taken: Vec<bool>,
    /// The files that have each line, the last one first.
    by_line: HashMap<u64, Vec<usize>>,
}

impl Candidates {
    fn new(lines: Vec<LineSet>) -> Self {
        let mut by_line: HashMap<u64, Vec<usize>> = HashMap::new();
        for (index, file) in lines.iter().enumerate().rev() {
            for line in file {
                by_line.entry(*line).or_default().push(index);
            }
        }
        Self { is_taken: vec![false; lines.len()], lines, by_line }
    }

    /// The files that share the most of the rarest of `lines`.
    fn likeliest_for(&mut self, lines: &LineSet) -> Vec<usize> {
        let mut rarest_first = Vec::new();
        for line in lines {
            let Some(files) = self.by_line.get_mut(line) else { continue };
            while files.pop_if(|index| self.is_taken[*index]).is_some() {}
            rarest_first.push((files.len(), *line));
        }
        rarest_first.sort_unstable();

        let mut shared: BTreeMap<usize, usize> = BTreeMap::new();
        let lookups = rarest_first.iter().flat_map(|(_, line)| self.by_line[line].iter().rev());
        for index in lookups.take(MAX_LOOKUPS).filter(|index| !self.is_taken[**index]) {
            *shared.entry(*index).or_default() += 1;
        }
        let mut candidates: Vec<usize> = shared.keys().copied().collect();
        candidates.sort_by_key(|index| Reverse(shared[index]));
        candidates.truncate(MAX_COMPARED);
        candidates
    }

    /// The file of `among` that is most like `lines`, if one is similar enough.
    fn most_similar(&self, among: &[usize], lines: &LineSet) -> Option<usize> {
        let (index, percent) = among
            .iter()
            .filter(|index| !self.is_taken[**index])
            .map(|index| (*index, similarity_percent(&self.lines[*index], lines)))
            .min_by_key(|(_, percent)| Reverse(*percent))?;
        (percent >= MIN_SIMILARITY_PERCENT).then_some(index)
    }

    /// Like [`Self::most_similar`], and no later search finds that file.
    fn take_most_similar(&mut self, among: &[usize], lines: &LineSet) -> Option<usize> {
        let index = self.most_similar(among, lines)?;
        self.is_taken[index] = true;
        Some(index)
    }
}

fn similarity_percent(a: &LineSet, b: &LineSet) -> usize {
    let larger_size = a.len().max(b.len()).max(1);
    a.intersection(b).count() * 100 / larger_size
}
