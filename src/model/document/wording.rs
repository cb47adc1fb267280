//! The parsers' complaints, in the words of someone who writes YAML.

use super::{DocumentError, Step};

/// A part of a complaint about syntax, and the likely fix.
const SYNTAX: [(&str, &str); 7] = [
    ("flow mapping", "inside { }, put a value in single quotes if it holds one of ,{}[] or `: `"),
    ("flow sequence", "inside [ ], put a value in single quotes if it holds one of ,{}[] or `: `"),
    ("duplicate", "give each key once, and start each item of a list with `- `"),
    ("unknown anchor", "define it above with `&`, or put a value that starts with * in single quotes"),
    ("more than one document", "remove the `---` in the middle"),
    (
        "did not find expected",
        "line up the keys of one item, and put a value in single quotes if it has quotes in it",
    ),
    ("mapping values", "line up the keys of one item, and put a value in single quotes if it holds `: `"),
];

/// Rust's name for what was expected, ours, and the likely fix.
const SHAPES: [(&[&str], &str, &str); 7] = [
    (&["a sequence"], "a list", "start each item with `- `, or put the items in [ ]"),
    (&["a map"], "keys with values", "write them as `{ KEY: VALUE }`"),
    (&["a string"], "text", "put it in quotes"),
    (&["a boolean"], "`true` or `false`", "write one of those, without quotes"),
    (&["u8", "a nonzero u8"], "one whole number up to 255", "write it in digits, without quotes"),
    (&["u64", "a nonzero u32"], "a whole number", "write it in digits, without quotes"),
    (&["f64"], "a number", "write it in digits, without quotes or a unit"),
];

/// What comes along when a text is copied from a page or a chat, and the fix.
const PASTED: [(&str, &str); 2] = [
    (":\u{a0}", "replace the no-break space after `:` with a plain one"),
    ("```", "remove the lines of backticks"),
];

/// The likely fix for a `complaint` about `text`.
pub fn for_syntax(complaint: &str, text: &str) -> &'static str {
    let pasted = PASTED.iter().find(|(part, _)| text.contains(part));
    pasted.or_else(|| SYNTAX.iter().find(|(part, _)| complaint.contains(part))).map_or(
        "indent with spaces, and put a value in single quotes if it starts with one of *!{[&\" or holds `: `",
        |(_, fix)| fix,
    )
}

/// What serde's `complaint` about the value at `path` means.
pub fn error(path: &str, complaint: &str) -> DocumentError {
    let mut quoted = complaint.split('`').skip(1).step_by(2);
    match (complaint.split(' ').take(2).collect::<Vec<_>>().as_slice(), quoted.next()) {
        (["unknown", "field"], Some(key)) => DocumentError {
            place: vec![Step::Name],
            ..DocumentError::new(format!("unknown key `{key}`")).choices(key, quoted)
        },
        (["unknown", "variant"], Some(word)) => {
            DocumentError::new(format!("unknown value `{word}`")).choices(word, quoted)
        }
        (["missing", "field"], Some(key)) => {
            DocumentError::new(format!("`{key}` is missing")).suggest(format!("add `{key}`"))
        }
        (["invalid", "type:" | "value:"], _) => wrong_shape(path, complaint),
        _ if path == "." => DocumentError::new(complaint),
        _ => DocumentError::new(format!("{path}: {complaint}")),
    }
}

fn wrong_shape(path: &str, complaint: &str) -> DocumentError {
    let rest = complaint.split_once(": ").map_or(complaint, |(_, rest)| rest);
    let (found, expected) = rest.rsplit_once(", expected ").unwrap_or((rest, "something else"));
    let found = match found {
        "sequence" => "a list",
        "map" => "keys with values",
        "null" | "unit value" => "nothing",
        _ => found.find(['"', '`']).map_or(found, |start| &found[start..]),
    };
    let subject = if path == "." { "the whole".to_owned() } else { format!("`{path}`") };
    let known = SHAPES.iter().find(|(names, ..)| names.contains(&expected));
    let (expected, fix) = known.map_or((expected, "write it in that form"), |(_, ours, fix)| (ours, fix));
    DocumentError::new(format!("{subject} takes {expected}, not {found}")).suggest(fix)
}
