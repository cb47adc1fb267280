//! Text from users and their programs: measured, shortened, masked and quoted.

use std::fmt::Display;
use std::sync::LazyLock;

use regex::Regex;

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

/// Words with single spaces between them, so that re-wrapping a text does not change it.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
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

/// Whether this is an image or the like, which matches any short pattern by chance.
///
/// Unlike in [`is_binary`], a NUL is not enough: adding one must not hide source code from a gate.
pub fn is_data(content: &[u8]) -> bool {
    let start = &content[..content.len().min(SNIFFED_BYTES)];
    if !is_binary(start) {
        return false;
    }
    // An error without a length is only a character that was cut off at the end of `start`.
    str::from_utf8(start).is_err_and(|error| error.error_len().is_some())
}

const SECRET_NAME: &str = "secret|token|passw(?:or)?d|passphrase|credential|(?:api|access|private)[_-]?key";

/// Matches the names of environment variables that are likely to hold a secret.
static SECRET_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("(?i-u){SECRET_NAME}|_key$|_pass$|auth")).expect("valid"));

/// Matches secrets in text. The named groups hold what comes before a secret, and are kept.
static SECRET_SHAPE: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = [
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|\z)",
        r"(?-u:\b)(?:gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_live_|xox[abprs]-|npm_|hf_|pypi-|AIza)[0-9A-Za-z_-]{16,}",
        r"(?:AKIA|ASIA)[0-9A-Z]{16}",
        r"eyJ[0-9A-Za-z_-]{8,}\.[0-9A-Za-z_-]{8,}\.[0-9A-Za-z_-]*",
        r"(?<url>://[^/ \n:@]+:)[^/ \n@]+",
        r"(?<header>(?i-u:bearer|basic) )[0-9A-Za-z._~+/=-]{16,}",
        &format!(r#"(?<name>(?i-u:{SECRET_NAME})[0-9A-Za-z_]*["']? *[=:] *["']?)[^: \n"'][^ \n"']{{3,}}"#),
    ];
    Regex::new(&shapes.join("|")).expect("valid")
});

/// Hides what looks like a secret, and the value of each variable whose name suggests one.
pub fn mask(text: &str, environment: impl IntoIterator<Item = (String, String)>) -> String {
    let mut masked = text.to_owned();
    for (name, value) in environment {
        if value.len() >= 6 && SECRET_VARIABLE.is_match(&name) {
            masked = masked.replace(&value, "***");
        }
    }
    SECRET_SHAPE.replace_all(&masked, "${url}${header}${name}***").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_and_test_output_is_not() {
        let environment =
            [("DEPLOY_TOKEN", "hunter2hunter2"), ("LANG", "passed")].map(|(k, v)| (k.into(), v.into()));
        let text =
            "a hunter2hunter2 b\npassword=swordfish\nhttps://me:pw123@example.com\ntoken::parses passed";
        assert_eq!(
            mask(text, environment),
            "a *** b\npassword=***\nhttps://me:***@example.com\ntoken::parses passed"
        );
    }

    #[test]
    fn a_tail_is_bounded_in_lines_and_bytes() {
        assert_eq!(tail("a\nb\nc\n", 2), "b\nc");
        assert_eq!(tail(&"é".repeat(1000), 1).len(), 200);
    }
}
