//! Text from users and their programs: decoded, measured, shortened and quoted.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::Range;

use super::refusal::{Kind, Refusal};

/// The most that a policy, a body or any one text may hold.
pub const MAX_INPUT_BYTES: usize = 256 * 1024;

/// How much of a file git looks at to tell whether it is binary.
const SNIFFED_BYTES: usize = 8000;

/// Bytes as text with `\n` line ends and no byte order mark. `what` names the input in errors.
pub fn decode(bytes: &[u8], what: &str) -> Result<String, Refusal> {
    if bytes.len() > MAX_INPUT_BYTES {
        let limit = MAX_INPUT_BYTES / 1024;
        return Err(Kind::TooLarge
            .because(format!("{what} is larger than {limit} KiB"))
            .suggest("shorten it"));
    }
    let text = str::from_utf8(bytes).map_err(|error| {
        Kind::SchemaViolation.because(format!("{what} is not UTF-8: {error}")).suggest("save it as UTF-8")
    })?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// Trims `text`, and refuses it if it is blank.
pub fn required(text: &str, what: &str) -> Result<String, Refusal> {
    let decoded = decode(text.as_bytes(), what)?;
    let trimmed = decoded.trim();
    if trimmed.is_empty() {
        return Err(Kind::SchemaViolation
            .because(format!("{what} is blank"))
            .suggest(format!("give {what} some text")));
    }
    Ok(trimmed.to_owned())
}

/// The first `shown` items, and how many are left.
pub fn list<T: Display>(items: &[T], shown: usize) -> String {
    let first = items.iter().take(shown).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    match items.len().saturating_sub(shown) {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// `1 file`, `2 files`.
pub fn counted<N: Display + PartialEq + From<u8> + Copy>(count: N, noun: &str) -> String {
    let plural = if count == N::from(1) { "" } else { "s" };
    format!("{count} {noun}{plural}")
}

/// A variant of an enum as the word that JSON has for it.
pub fn variant_name(variant: impl std::fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

/// At most `bytes` of the start of `text`.
pub fn shorten(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        text.to_owned()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(bytes)])
    }
}

/// The last `lines` lines of `text`, within 200 bytes a line on average.
pub fn tail(text: &str, lines: usize) -> &str {
    let text = text.trim_end();
    let start_by_lines = match text.rmatch_indices('\n').nth(lines - 1) {
        Some((newline, _)) => newline + 1,
        None => 0,
    };
    let start_by_bytes = text.ceil_char_boundary(text.len().saturating_sub(lines * 200));
    &text[start_by_lines.max(start_by_bytes)..]
}

/// A program's output as a terminal would leave it: without colours, and without lines that it drew over.
pub fn plain(output: &str) -> String {
    let stripped = anstream::adapter::strip_str(output).to_string();
    let lines: Vec<&str> = stripped
        .split('\n')
        .map(|line| line.trim_end_matches('\r').rsplit('\r').next().unwrap_or(line))
        .collect();
    lines.join("\n")
}

/// Words with single spaces between them, so that re-wrapping a text does not change it.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Text that takes the place of a range of bytes in another text.
#[derive(Clone)]
pub struct Replacement {
    pub span: Range<usize>,
    pub text: String,
}

impl Replacement {
    pub fn new(span: Range<usize>, text: impl Into<String>) -> Self {
        Self { span, text: text.into() }
    }

    pub fn insertion(position: usize, text: impl Into<String>) -> Self {
        Self::new(position..position, text)
    }
}

/// `source` with all of `replacements` made. Insertions at the same position keep their order.
pub fn splice(source: &str, mut replacements: Vec<Replacement>) -> String {
    replacements.sort_by_key(|replacement| (replacement.span.start, replacement.span.end));
    let mut result = String::new();
    let mut copied = 0;
    for Replacement { span, text } in replacements {
        result += &source[copied..span.start.max(copied)];
        result += &text;
        copied = span.end.max(copied);
    }
    result + &source[copied..]
}

/// `word`, quoted if a shell would otherwise split or expand it.
pub fn shell_word(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-+./:@,".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// Whether git would take this content for binary.
pub fn is_binary(content: &[u8]) -> bool {
    content[..content.len().min(SNIFFED_BYTES)].contains(&0)
}

/// A file's content as text: UTF-16 after its byte order mark, else UTF-8 with `\u{fffd}` for any other byte.
pub fn of_file(content: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(content).0
}

/// Whether this is an image or the like, which matches any short pattern by chance.
///
/// Unlike in [`is_binary`], a NUL is not enough: adding one must not hide source code from a gate.
pub fn is_data(content: &[u8]) -> bool {
    if !is_binary(content) {
        return false;
    }
    let start = of_file(&content[..content.len().min(SNIFFED_BYTES)]);
    // The last character may only have been cut off.
    let start = start.strip_suffix(char::REPLACEMENT_CHARACTER).unwrap_or(&start);
    start.contains('\0') && start.contains(char::REPLACEMENT_CHARACTER)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tail_is_bounded_in_lines_and_bytes() {
        assert_eq!(tail("a\nb\nc\n", 2), "b\nc");
        assert_eq!(tail(&"é".repeat(1000), 1).len(), 200);
    }
}
