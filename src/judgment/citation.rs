//! Whether a judge's quote is really in a text. A model quotes what it reads, and not always the bytes.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::text::one_line;

/// A shorter quote could be found in any text by chance.
const MIN_BYTES: usize = 3;

/// A text, in the forms in which it may be quoted.
pub(super) struct Quotable {
    exact: String,
    /// Without Markdown's marks: once with the `+` and `-` of a diff's lines, and once without.
    plain: [String; 2],
}

impl Quotable {
    pub fn new(text: &str) -> Self {
        let lines: Vec<&str> =
            text.lines().map(|line| line.strip_prefix(['+', '-']).unwrap_or(line)).collect();
        Self { exact: one_line(text), plain: [without_marks(text), without_marks(&lines.join(" "))] }
    }

    /// An ellipsis in `citation` may stand for any part of the text.
    pub fn has(&self, citation: &str) -> bool {
        let citation = one_line(citation);
        // A text that is shorter than the minimum must still be quotable.
        if citation == self.exact || (citation.len() >= MIN_BYTES && self.exact.contains(&citation)) {
            return true;
        }
        let citation = without_marks(&citation);
        let parts: Vec<&str> = citation.split("...").map(str::trim).filter(|part| !part.is_empty()).collect();
        !parts.is_empty()
            && parts.iter().all(|part| part.len() >= MIN_BYTES)
            && self.plain.iter().any(|text| has_in_order(text, &parts))
    }
}

/// The index of the line of `text` on which the first passage that has `citation` starts.
pub(super) fn line_of(citation: &str, text: &str) -> Option<usize> {
    if citation.is_empty() {
        return None;
    }
    let lines: Vec<&str> = text.lines().collect();
    let indices: Vec<usize> = (0..lines.len()).collect();
    let has = |first: usize, last: usize| Quotable::new(&lines[first..=last].join("\n")).has(citation);

    // A quote may span lines. So bisect for the line on which it ends, and then for the one on which it starts.
    let last = indices.partition_point(|last| !has(0, *last));
    if last == lines.len() {
        return None;
    }
    indices[..=last].partition_point(|first| has(*first, last)).checked_sub(1)
}

fn has_in_order(text: &str, parts: &[&str]) -> bool {
    parts.iter().try_fold(text, |rest, part| Some(rest.split_once(part)?.1)).is_some()
}

/// Without Markdown's marks, the targets of its links, and quotation marks of any style.
fn without_marks(text: &str) -> String {
    static MARKS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\]\([^()\s]*\)|[*_`#\[\]"'“”‘’]"#).expect("the pattern is valid"));
    one_line(&MARKS.replace_all(text, "").replace('…', "..."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quote_must_be_there_and_be_too_long_for_chance() {
        for (text, citation, counts) in [
            ("+one\n+  two", "one two", true),
            ("+one\n+  two", "+one\n+ two", true),
            ("+one\n+  two", "one", true),
            ("+one\n+  two", "on", false),
            ("+one\n+  two", "two one", false),
            ("x", "x", true),
            ("x", "", false),
            ("# The *slab* [store](a.md)", "\"The slab store\"", true),
            ("It's a `name`", "It’s a name", true),
            ("one two three", "one … three", true),
            ("one two three", "three ... one", false),
            ("one two three", "o ... t", false),
            ("one two three", "...", false),
            ("one two three", "***", false),
        ] {
            assert_eq!(Quotable::new(text).has(citation), counts, "{citation:?} in {text:?}");
        }
    }
}
