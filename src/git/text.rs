//! Line diffs and three-way merges of single files.

use std::fmt::Write;
use std::time::{Duration, Instant};

use anyhow::Result;
use bstr::ByteSlice;
use similar::{Algorithm, DiffOp, DiffTag, TextDiff};

use super::Repo;
use super::command::run_unchecked;
use crate::model::content::{Change, Entry};
use crate::model::text::{self, is_binary};

/// After this long a diff settles for a correct answer that is not the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_secs(2);

/// The lines of two texts, and the operations that turn the first into the second.
pub struct LineDiff<'t> {
    before: Vec<&'t [u8]>,
    after: Vec<&'t [u8]>,
    operations: Vec<DiffOp>,
}

/// A line of a diff, with its number in each text that has it.
#[derive(Clone, Copy)]
pub struct DiffRow<'t> {
    pub old: Option<usize>,
    pub new: Option<usize>,
    pub text: &'t [u8],
}

impl<'t> LineDiff<'t> {
    /// Line ends are not compared.
    pub fn new(before: &'t [u8], after: &'t [u8]) -> Self {
        let before: Vec<_> = before.lines().collect();
        let after: Vec<_> = after.lines().collect();
        let deadline = Instant::now() + DIFF_TIMEOUT;
        let operations =
            similar::capture_diff_slices_deadline(Algorithm::Myers, &before, &after, Some(deadline));
        Self { before, after, operations }
    }

    /// The added lines, each with its index in the new text.
    pub fn added(&self) -> impl Iterator<Item = (usize, &'t [u8])> {
        self.changes().flat_map(DiffOp::new_range).map(|index| (index, self.after[index]))
    }

    pub fn removed(&self) -> impl Iterator<Item = &'t [u8]> {
        self.changes().flat_map(DiffOp::old_range).map(|index| self.before[index])
    }

    /// Every line of both texts, in the order of a unified diff.
    pub fn rows(&self) -> Vec<DiffRow<'t>> {
        let mut rows = Vec::with_capacity(self.after.len());
        for operation in &self.operations {
            let removed = |old: usize| DiffRow { old: Some(old + 1), new: None, text: self.before[old] };
            let added = |new: usize| DiffRow { old: None, new: Some(new + 1), text: self.after[new] };
            if operation.tag() == DiffTag::Equal {
                let pairs = operation.old_range().zip(operation.new_range());
                rows.extend(pairs.map(|(old, new)| DiffRow { old: Some(old + 1), ..added(new) }));
            } else {
                rows.extend(operation.old_range().map(removed).chain(operation.new_range().map(added)));
            }
        }
        rows
    }

    /// Where the new text has each change. A removal is an empty range.
    pub fn changed_ranges(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        self.changes().map(DiffOp::new_range)
    }

    /// The line above each place that changed.
    pub fn places(&self) -> impl Iterator<Item = &'t [u8]> {
        self.changes().filter_map(|change| {
            let index_above = change.old_range().start.checked_sub(1)?;
            self.before.get(index_above).copied()
        })
    }

    /// Added plus removed lines. Binary content that differs counts as one.
    pub fn size(before: &[u8], after: &[u8]) -> u64 {
        let before_text = text::of_file(before);
        let after_text = text::of_file(after);
        if is_binary(before_text.as_bytes()) || is_binary(after_text.as_bytes()) {
            return u64::from(before != after);
        }
        let diff = LineDiff::new(before_text.as_bytes(), after_text.as_bytes());
        (diff.added().count() + diff.removed().count()) as u64
    }

    fn changes(&self) -> impl Iterator<Item = &DiffOp> {
        self.operations.iter().filter(|operation| operation.tag() != DiffTag::Equal)
    }
}

impl Repo {
    /// Empty for what is missing, or is no plain file.
    pub fn file_text(&self, entry: Option<Entry>) -> Result<String> {
        let blob = entry.filter(Entry::is_file).map(|entry| entry.id);
        Ok(text::of_file(&self.blob_or_empty(blob)?).into_owned())
    }

    /// The changes as a unified diff.
    pub fn patch(&self, changes: &[Change]) -> Result<String> {
        let mut patch = String::new();
        for change in changes {
            write_patch_header(&mut patch, change)?;
            self.write_patch_body(&mut patch, change)?;
        }
        Ok(patch)
    }

    fn write_patch_body(&self, patch: &mut String, change: &Change) -> Result<()> {
        let before = self.blob_or_empty(change.blob_before())?;
        let after = self.blob_or_empty(change.blob_after())?;
        let has_blob = change.blob_before().is_some() || change.blob_after().is_some();
        if !has_blob || is_binary(&before) || is_binary(&after) {
            writeln!(patch, "not text: {} -> {}", short_id(change.before), short_id(change.after))?;
            return Ok(());
        }

        let before = before.to_str_lossy();
        let after = after.to_str_lossy();
        // As in git, a lone carriage return ends no line.
        let old_lines: Vec<&str> = before.split_inclusive('\n').collect();
        let new_lines: Vec<&str> = after.split_inclusive('\n').collect();
        let diff = TextDiff::configure()
            .timeout(DIFF_TIMEOUT)
            .newline_terminated(true)
            .diff_slices(&old_lines, &new_lines);
        write!(patch, "{}", diff.unified_diff())?;
        Ok(())
    }

    /// `ours` with the change from `base` to `theirs`; `None` where they conflict or are not text.
    pub fn merge_text(&self, base: &[u8], ours: &[u8], theirs: &[u8]) -> Result<Option<Vec<u8>>> {
        if ours == base || ours == theirs {
            return Ok(Some(theirs.to_vec()));
        }

        let folder = tempfile::tempdir()?;
        let mut git = self.git(["merge-file", "--stdout", "--quiet"]);
        for (name, content) in [("ours", ours), ("base", base), ("theirs", theirs)] {
            let file = folder.path().join(name);
            std::fs::write(&file, content)?;
            git.arg(file);
        }
        let output = run_unchecked(&mut git)?;
        Ok(output.status.success().then_some(output.stdout))
    }
}

fn write_patch_header(patch: &mut String, change: &Change) -> std::fmt::Result {
    match change.before {
        Some(_) => writeln!(patch, "--- a/{}", change.path)?,
        None => writeln!(patch, "--- /dev/null")?,
    }
    match change.after {
        Some(_) => writeln!(patch, "+++ b/{}", change.path)?,
        None => writeln!(patch, "+++ /dev/null")?,
    }

    if let Some(before) = change.before
        && let Some(after) = change.after
        && before.mode != after.mode
    {
        let modes = format!("{:?} -> {:?}", before.mode, after.mode);
        writeln!(patch, "mode {}", modes.to_lowercase())?;
    }
    Ok(())
}

fn short_id(entry: Option<Entry>) -> String {
    match entry {
        Some(entry) => entry.id.short(),
        None => "nothing".to_owned(),
    }
}
