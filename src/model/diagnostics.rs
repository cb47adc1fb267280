//! What a linter or a compiler complains of, compared between two of its runs.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::text;

/// How a place is named: `a.py:3`, `a.ts(3,5)`, or `3:5` below the file's name.
static PLACE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\w\.\w+(:\d+|\(\d+,\d+\))|^\s+\d+:\d+\s").expect("it is valid"));
/// What differs without the complaint being another: numbers, and the folder in which the command ran.
static INCIDENTAL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[^\s:(]*/|\d+").expect("it is valid"));

/// The complaints in `now` that `before` lacks, or has less often. Each is one line, with its place.
pub fn new_in(now: &str, before: &str) -> Vec<String> {
    let key = |complaint: &str| INCIDENTAL.replace_all(complaint, "").into_owned();
    let mut known: HashMap<String, usize> = HashMap::new();
    for complaint in complaints(before) {
        *known.entry(key(&complaint)).or_default() += 1;
    }

    let mut new = Vec::new();
    for complaint in complaints(now) {
        match known.get_mut(&key(&complaint)) {
            Some(count) if *count > 0 => *count -= 1,
            _ => new.push(complaint),
        }
    }
    new
}

fn complaints(output: &str) -> Vec<String> {
    let mut complaints = Vec::new();
    let mut previous = "";
    for line in output.lines() {
        if PLACE.is_match(line) {
            // Rust's tools and ruff put the place on a line of its own, below the message.
            let message = if line.trim_start().starts_with("-->") { previous } else { "" };
            complaints.push(text::one_line(&format!("{message} {line}")));
        }
        previous = line;
    }
    complaints
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_complaint_is_new_unless_it_has_only_moved() {
        let before =
            "/copy/a.py:3:1: unused x\nF401 unused os\n --> b.py:1:1\n/copy/a.py:9:1: unused y\nFound 3";
        let now = "/repo/a.py:4:1: unused x\nsyntax error\n --> b.py:7:1\nFound 2";
        assert_eq!(new_in(now, before), ["syntax error --> b.py:7:1"]);
        assert_eq!(new_in("a.py:1: ugly\na.py:2: ugly", "a.py:1: ugly"), ["a.py:2: ugly"]);
    }
}
