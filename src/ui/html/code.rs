//! Lines of code, with their numbers.

use bstr::ByteSlice;
use maud::{Markup, html};

use super::Site;
use crate::git::DiffRow;
use crate::model::path::RepoPath;
use crate::ui::page::visible;

/// The browser lays out only the groups of rows that are in sight.
const ROWS_IN_GROUP: usize = 200;
const ROW_HEIGHT: usize = 20;

/// `below` gives what stands under a line of the new text. With `has_ids`, line N can be linked to as `#LN`.
pub(super) fn rows(rows: &[DiffRow], has_ids: bool, below: &dyn Fn(usize) -> Option<Markup>) -> Markup {
    html! {
        @for group in rows.chunks(ROWS_IN_GROUP) {
            div.rows style={ "contain-intrinsic-size: auto " (group.len() * ROW_HEIGHT) "px" } {
                @for row in group {
                    @let id = if has_ids { row.new.map(|line| format!("L{line}")) } else { None };
                    div class=[class_of(row)] id=[id] {
                        i data-old=[row.old] data-new=[row.new] {}
                        (visible(&row.text.to_str_lossy()))
                    }
                    @if let Some(below) = row.new.and_then(below) { (below) }
                }
            }
        }
    }
}

fn class_of(row: &DiffRow) -> Option<&'static str> {
    match (row.old, row.new) {
        (None, _) => Some("added"),
        (_, None) => Some("removed"),
        _ => None,
    }
}

/// A stretch of a unified diff.
enum Part<'t> {
    File(RepoPath),
    Note(&'t str),
    Hunk(Vec<DiffRow<'t>>),
}

pub(super) fn unified_diff(site: &Site, diff: &str) -> Markup {
    let parts = parts_of(diff);
    html! {
        div.code {
            @for (index, part) in parts.iter().enumerate() {
                @match part {
                    Part::File(path) => div.file { (site.file(path, None)) },
                    Part::Note(note) => div.gap { (visible(note)) },
                    Part::Hunk(hunk) => {
                        @if index > 0 && matches!(parts[index - 1], Part::Hunk(_)) { div.gap { "…" } }
                        (rows(hunk, false, &|_| None))
                    }
                }
            }
        }
    }
}

/// A hunk is read by its counts, since a removed line may look like a file's header. The counts are too high if a
/// file has lone `\r`s, and no line may be lost then.
fn parts_of(diff: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    let mut lines = diff.lines().filter(|line| !line.starts_with('\\')).peekable();
    while let Some(line) = lines.next() {
        if let Some(old_name) = line.strip_prefix("--- ")
            && let Some(new_header) = lines.next_if(|next| next.starts_with("+++ "))
        {
            let name = new_header.strip_prefix("+++ b/").or(old_name.strip_prefix("a/"));
            parts.push(match name.and_then(|name| serde_json::from_value(name.into()).ok()) {
                Some(path) => Part::File(path),
                None => Part::Note(old_name),
            });
            continue;
        }
        let Some([mut old, mut new]) = ranges_of(line) else {
            parts.push(Part::Note(line));
            continue;
        };
        let mut hunk = Vec::new();
        while !(old.is_empty() && new.is_empty())
            && let Some(line) = lines.next_if(|next| !next.starts_with("@@"))
        {
            hunk.push(DiffRow {
                old: if line.starts_with('+') { None } else { old.next() },
                new: if line.starts_with('-') { None } else { new.next() },
                text: line.as_bytes().get(1..).unwrap_or_default(),
            });
        }
        parts.push(Part::Hunk(hunk));
    }
    parts
}

/// The old and the new line numbers of `@@ -1,2 +3 @@`.
fn ranges_of(header: &str) -> Option<[std::ops::Range<usize>; 2]> {
    let (old, new) = header.strip_prefix("@@ -")?.strip_suffix(" @@")?.split_once(" +")?;
    let range = |text: &str| {
        let (start, count) = text.split_once(',').unwrap_or((text, "1"));
        let start: usize = start.parse().ok()?;
        Some(start..start + count.parse::<usize>().ok()?)
    };
    Some([range(old)?, range(new)?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_carriage_return_hides_no_later_line() {
        let diff = "--- a/a.sql\n+++ b/a.sql\n@@ -1 +1,3 @@\n-top\n+a\r+b\r+c\n@@ -20 +22 @@\n--- note\n+DROP TABLE\n";
        let parts = parts_of(diff);
        let [Part::File(_), Part::Hunk(_), Part::Hunk(rows)] = parts.as_slice() else {
            panic!("not two hunks")
        };
        assert_eq!(rows[1].text, b"DROP TABLE");
        assert_eq!(rows[1].new, Some(22));
    }
}
