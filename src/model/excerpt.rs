//! The part of a failed command's output that tells why it failed.

use std::sync::LazyLock;

use regex::Regex;

use super::text;

const MAX_LINE_BYTES: usize = 200;
/// A runner's summary is in its last lines.
const LAST_LINES: usize = 4;
/// The values of a failed comparison, or the source line of a diagnostic, follow the line that names it.
const FOLLOWING_LINES: usize = 2;

/// The message itself, which goes before the frames that lead to it.
static STATES_CAUSE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^E |^error|^\s*[\w.]*(Error|Exception):|panicked at").expect("it is valid")
});
static SHOWS_FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)error|fail|panick|assert|expected|received|^E |^> |[✗✕×●]|\w\.\w+:\d+")
        .expect("it is valid")
});
static SHOWS_PASS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[✓✔]|\bPASS(ED)?\b|\.\.\. ok$|^ok |^=== RUN").expect("it is valid"));

/// About `budget` bytes of `output`, without colours: its end, and the first lines that tell of a failure.
///
/// `None` if all of it fits. A line of only `…` stands where lines were left out.
pub fn cut(output: &str, budget: usize) -> Option<String> {
    let plain = text::plain(output);
    if plain.len() <= budget {
        return None;
    }
    let lines: Vec<String> = plain
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| text::shorten(line.trim_end(), MAX_LINE_BYTES))
        .collect();

    let mut is_kept = vec![false; lines.len()];
    let mut used = 0;
    for index in by_importance(&lines) {
        if index >= lines.len() || is_kept[index] {
            continue;
        }
        used += lines[index].len() + 1;
        if used > budget {
            break;
        }
        is_kept[index] = true;
    }

    let mut shown: Vec<&str> = Vec::new();
    for (line, is_kept) in lines.iter().zip(is_kept) {
        if is_kept {
            shown.push(line);
        } else if shown.last() != Some(&"…") {
            shown.push("…");
        }
    }
    Some(shown.join("\n"))
}

/// The indices of the lines worth showing, the most important first. They may repeat, or lie past the end.
fn by_importance(lines: &[String]) -> Vec<usize> {
    let from_the_end = (0..lines.len()).rev();
    let mut indices: Vec<usize> = from_the_end.clone().take(LAST_LINES).collect();

    for (index, line) in lines.iter().enumerate() {
        if line.trim_start().starts_with("--> ") {
            // This is the place of the message on the line above.
            indices.extend(index.saturating_sub(1)..=index);
        } else if STATES_CAUSE.is_match(line) {
            indices.extend(index..=index + FOLLOWING_LINES);
        }
    }

    let mut shows_any_failure = false;
    for (index, line) in lines.iter().enumerate() {
        if SHOWS_FAILURE.is_match(line) && !SHOWS_PASS.is_match(line) {
            indices.extend(index..=index + FOLLOWING_LINES);
            shows_any_failure = true;
        }
    }
    if !shows_any_failure {
        indices.extend(from_the_end);
    }
    indices
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_among_many_passes_is_kept_with_the_summary() {
        let passes = "test handles_errors ... \x1b[32mok\x1b[0m\n".repeat(500);
        let output =
            format!("{passes}thread 'a' panicked at src/a.rs:3:\n left: 1\n right: 2\n{passes}1 of 1001\n");
        let excerpt = cut(&output, 600).unwrap();
        assert!(
            excerpt.starts_with("…\nthread 'a' panicked at src/a.rs:3:\n left: 1\n right: 2\n…\n"),
            "{excerpt}"
        );
        assert!(excerpt.ends_with("... ok\n1 of 1001") && excerpt.len() < 700, "{excerpt}");
        let frames = "lib/parser.py:12: in parse\n    return self.item()\n".repeat(99);
        assert!(
            cut(&format!("{frames}E   Unexpected character\n{passes}"), 600)
                .unwrap()
                .contains("E   Unexpected")
        );
        assert_eq!(cut("short", 600), None);
    }
}
