//! Line diffs and three-way merges of single files.

use std::fmt::Write;
use std::time::{Duration, Instant};

use anyhow::Result;
use bstr::ByteSlice;
use similar::{DiffOp, DiffTag};

use super::Repo;
use super::command::attempt;
use crate::model::content::Change;
use crate::model::text::is_binary;

/// After this long a diff settles for a correct answer that is not the shortest.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct LineDiff<'t> {
    before: Vec<&'t [u8]>,
    after: Vec<&'t [u8]>,
    steps: Vec<DiffOp>,
}

impl<'t> LineDiff<'t> {
    /// Line ends are not compared.
    pub fn new(before: &'t [u8], after: &'t [u8]) -> Self {
        let (before, after): (Vec<_>, Vec<_>) = (before.lines().collect(), after.lines().collect());
        let steps = similar::capture_diff_slices_deadline(
            similar::Algorithm::Myers,
            &before,
            &after,
            Some(Instant::now() + PATIENCE),
        );
        Self { before, after, steps }
    }

    /// The added lines, with their places counted from 0.
    pub fn added(&self) -> impl Iterator<Item = (usize, &'t [u8])> {
        self.changes().flat_map(DiffOp::new_range).map(|at| (at, self.after[at]))
    }

    pub fn removed(&self) -> impl Iterator<Item = &'t [u8]> {
        self.changes().flat_map(DiffOp::old_range).map(|at| self.before[at])
    }

    /// The line above each place that changed.
    pub fn places(&self) -> impl Iterator<Item = &'t [u8]> {
        self.changes().filter_map(|step| self.before.get(step.old_range().start.checked_sub(1)?).copied())
    }

    /// Added plus removed lines. Binary content that differs counts as one.
    pub fn size(before: &[u8], after: &[u8]) -> u64 {
        if is_binary(before) || is_binary(after) {
            return u64::from(before != after);
        }
        let diff = LineDiff::new(before, after);
        (diff.added().count() + diff.removed().count()) as u64
    }

    fn changes(&self) -> impl Iterator<Item = &DiffOp> {
        self.steps.iter().filter(|step| step.tag() != DiffTag::Equal)
    }
}

impl Repo {
    /// The changes as a unified diff.
    pub fn patch(&self, changes: &[Change]) -> Result<String> {
        let mut patch = String::new();
        for change in changes {
            let side = |prefix: &str, exists: bool| {
                if exists { format!("{prefix}/{}", change.path) } else { "/dev/null".to_owned() }
            };
            writeln!(
                patch,
                "--- {}\n+++ {}",
                side("a", change.before.is_some()),
                side("b", change.after.is_some())
            )?;
            if let Some((before, after)) =
                change.before.zip(change.after).filter(|(before, after)| before.mode != after.mode)
            {
                writeln!(patch, "{}", format!("mode {:?} -> {:?}", before.mode, after.mode).to_lowercase())?;
            }
            let (before, after) =
                (self.blob_or_empty(change.blob_before())?, self.blob_or_empty(change.blob_after())?);
            if change.blob_before().or(change.blob_after()).is_none()
                || is_binary(&before)
                || is_binary(&after)
            {
                let [before, after] = [change.before, change.after]
                    .map(|side| side.map_or("nothing".to_owned(), |entry| entry.id.short()));
                writeln!(patch, "not text: {before} -> {after}")?;
            } else {
                let (before, after) = (before.to_str_lossy(), after.to_str_lossy());
                write!(
                    patch,
                    "{}",
                    similar::TextDiff::configure()
                        .timeout(PATIENCE)
                        .diff_lines(&*before, &*after)
                        .unified_diff()
                )?;
            }
        }
        Ok(patch)
    }

    /// `ours` with the change from `base` to `theirs`; `None` where they conflict or are not text.
    pub fn merge_text(&self, base: &[u8], ours: &[u8], theirs: &[u8]) -> Result<Option<Vec<u8>>> {
        if ours == base || ours == theirs {
            return Ok(Some(theirs.to_vec()));
        }
        let folder = tempfile::tempdir()?;
        let mut git = self.git(["merge-file", "--stdout", "--quiet"]);
        for (name, content) in [("ours", ours), ("base", base), ("theirs", theirs)] {
            std::fs::write(folder.path().join(name), content)?;
            git.arg(folder.path().join(name));
        }
        let output = attempt(&mut git)?;
        Ok(output.status.success().then_some(output.stdout))
    }
}
