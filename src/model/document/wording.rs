//! The parsers' complaints, in the words of someone who writes YAML.

use super::error::{DocumentError, Step};

/// A part of a complaint about syntax, and the likely fix.
const SYNTAX_FIXES: [(&str, &str); 8] = [
    ("scanning an alias", "put a value that starts with * in single quotes, as in '*.py'"),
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

/// A type of value that a key takes.
struct Shape {
    /// What serde's errors call it.
    serde_names: &'static [&'static str],
    /// What our errors call it.
    name: &'static str,
    fix: &'static str,
}

const SHAPES: [Shape; 7] = [
    Shape {
        serde_names: &["a sequence"],
        name: "a list",
        fix: "start each item with `- `, or put the items in [ ]",
    },
    Shape { serde_names: &["a map"], name: "keys with values", fix: "write them as `{ KEY: VALUE }`" },
    Shape { serde_names: &["a string"], name: "text", fix: "put it in quotes" },
    Shape {
        serde_names: &["a boolean"],
        name: "`true` or `false`",
        fix: "write one of those, without quotes",
    },
    Shape {
        serde_names: &["u8", "a nonzero u8"],
        name: "one whole number up to 255",
        fix: "write it in digits, without quotes",
    },
    Shape {
        serde_names: &["u64", "a nonzero u32"],
        name: "a whole number",
        fix: "write it in digits, without quotes",
    },
    Shape { serde_names: &["f64"], name: "a number", fix: "write it in digits, without quotes or a unit" },
];

/// What comes along when a text is copied from a page or a chat, and the fix.
const PASTE_FIXES: [(&str, &str); 2] = [
    (":\u{a0}", "replace the no-break space after `:` with a plain one"),
    ("```", "remove the lines of backticks"),
];

/// The likely fix for a `complaint` about `text`.
pub fn syntax_fix(complaint: &str, text: &str) -> &'static str {
    for (fragment, fix) in PASTE_FIXES {
        if text.contains(fragment) {
            return fix;
        }
    }
    for (fragment, fix) in SYNTAX_FIXES {
        if complaint.contains(fragment) {
            return fix;
        }
    }
    "indent with spaces, and put a value in single quotes if it starts with one of *!{[&\" or holds `: `"
}

/// What serde's `complaint` about the value at `path` means.
pub fn explain(path: &str, complaint: &str) -> DocumentError {
    // serde writes, for example: unknown field `a`, expected `b` or `c`
    let first_words: Vec<&str> = complaint.split(' ').take(2).collect();
    let mut quoted = complaint.split('`').skip(1).step_by(2);
    let first_quoted = quoted.next();

    match (first_words.as_slice(), first_quoted) {
        (["unknown", "field"], Some(key)) => {
            let mut error = DocumentError::new(format!("unknown key `{key}`")).choices(key, quoted);
            error.place.push(Step::Name);
            error
        }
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

/// Rewords a complaint of the form `invalid type: FOUND, expected SHAPE`.
fn wrong_shape(path: &str, complaint: &str) -> DocumentError {
    let rest = complaint.split_once(": ").map_or(complaint, |(_, rest)| rest);
    let (found, expected) = rest.rsplit_once(", expected ").unwrap_or((rest, "something else"));
    let found = match found {
        "sequence" => "a list",
        "map" => "keys with values",
        "null" | "unit value" => "nothing",
        // serde names the type before a quoted value. The value is enough.
        _ => match found.find(['"', '`']) {
            Some(quote) => &found[quote..],
            None => found,
        },
    };

    let subject = if path == "." { "the whole".to_owned() } else { format!("`{path}`") };
    let (expected, fix) = match SHAPES.iter().find(|shape| shape.serde_names.contains(&expected)) {
        Some(shape) => (shape.name, shape.fix),
        None => (expected, "write it in that form"),
    };
    DocumentError::new(format!("{subject} takes {expected}, not {found}")).suggest(fix)
}
