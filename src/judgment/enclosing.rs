//! The functions around changed lines, found by indentation so that any language will do.

use std::ops::Range;

use anyhow::Result;

use super::Section;
use crate::git::{LineDiff, Repo};
use crate::model::content::Change;
use crate::model::text::is_binary;

/// A longer block is taken for a class or a module, and a smaller one within it is shown.
const MAX_BLOCK_LINES: usize = 150;
/// What the diff itself shows around a change.
const DIFF_CONTEXT: usize = 3;

/// The blocks of the new text that hold a change, where the diff does not show all of them.
pub(super) fn sections(repo: &Repo, changes: &[Change]) -> Result<Vec<Section>> {
    let mut sections = Vec::new();
    for change in changes.iter().filter(|change| change.before.is_some()) {
        let before = repo.file_text(change.before)?;
        let after = repo.file_text(change.after)?;
        if is_binary(after.as_bytes()) {
            continue;
        }
        let lines: Vec<&str> = after.lines().collect();
        let ranges = LineDiff::new(before.as_bytes(), after.as_bytes()).changed_ranges().collect();
        for block in blocks(&lines, ranges) {
            let name =
                format!("lines {} to {} of {}, after the change", block.start + 1, block.end, change.path);
            sections.push(
                Section::new(name, lines[block.clone()].join("\n")).of_file(&change.path, block.start + 1),
            );
        }
    }
    Ok(sections)
}

fn blocks(lines: &[&str], changed: Vec<Range<usize>>) -> Vec<Range<usize>> {
    let mut blocks: Vec<Range<usize>> = Vec::new();
    for range in changed {
        for line in [range.start, range.end.saturating_sub(1).max(range.start)] {
            if blocks.last().is_some_and(|block| block.contains(&line)) {
                continue;
            }
            let is_in_diff = |block: &Range<usize>| {
                block.start + DIFF_CONTEXT >= range.start && block.end <= range.end + DIFF_CONTEXT
            };
            let Some(block) = largest_block(lines, line).filter(|block| !is_in_diff(block)) else { continue };
            match blocks.last_mut() {
                Some(last) if block.start <= last.end => {
                    *last = last.start.min(block.start)..last.end.max(block.end);
                }
                _ => blocks.push(block),
            }
        }
    }
    blocks
}

/// The largest block around `line` that is not too long, with the comments and attributes above it.
fn largest_block(lines: &[&str], line: usize) -> Option<Range<usize>> {
    let mut found = None;
    let mut inner_depth = usize::MAX;
    for head in (line.saturating_sub(MAX_BLOCK_LINES)..lines.len().min(line + 1)).rev() {
        let Some(depth) = depth_of(lines[head]).filter(|depth| *depth < inner_depth) else { continue };
        inner_depth = depth;
        let length = lines[head + 1..]
            .iter()
            .take(MAX_BLOCK_LINES)
            .take_while(|line| depth_of(line).is_none_or(|inner| inner > depth))
            .count();
        if length == MAX_BLOCK_LINES {
            break;
        }
        let is_preamble = |line: &&&str| line.trim_start().starts_with(['/', '#', '@', '*']);
        let preamble = lines[..head].iter().rev().take(MAX_BLOCK_LINES).take_while(is_preamble).count();
        found = Some(head - preamble..head + 1 + length);
    }
    found
}

/// Twice its indentation. A line that closes a block, or goes on with its head, counts as within it.
fn depth_of(line: &str) -> Option<usize> {
    let text = line.trim_start();
    let continues = text.starts_with(['{', '}', ')', ']']) || matches!(text.trim_end(), "end" | "where");
    (!text.is_empty()).then(|| 2 * (line.len() - text.len()) + usize::from(continues))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_method_of_a_long_class_is_shown_whole_and_without_its_neighbours() {
        let body = "        step()\n".repeat(8);
        let method = format!("    @cached\n    def method(\n        self,\n    ):\n{body}\n");
        let class = format!("class Long:\n{}", method.repeat(20));
        let lines: Vec<&str> = class.lines().collect();
        assert_eq!(blocks(&lines, vec![23..24, 24..25]), vec![14..27; 1]);
    }
}
