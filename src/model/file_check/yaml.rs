//! YAML that a safe loader accepts: one document, with standard tags, known aliases, and no key twice.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::LazyLock;

use libyaml_safer::{EventData, Parser, ScalarStyle};
use regex::{Captures, Regex};

use super::Complaint;
use crate::model::text;

const STANDARD_TAGS: [&str; 12] =
    ["null", "bool", "int", "float", "binary", "timestamp", "omap", "pairs", "set", "str", "seq", "map"];
/// The parser's time grows with the square of the depth.
const MAX_NESTING: usize = 500;

/// A collection whose end has not come yet.
enum Open {
    Sequence,
    Mapping { keys: HashSet<Key>, expects_key: bool },
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    text: String,
    /// `1` and `"1"` are two keys, but `a` and `"a"` are one.
    is_string: bool,
}

/// What a node is to the collection around it.
#[derive(PartialEq, Eq)]
enum Role {
    Key,
    Value,
}

#[derive(Default)]
struct Loader {
    open: Vec<Open>,
    anchors: HashSet<String>,
}

pub(super) fn check(content: &[u8], multiple_documents: bool, syntax_only: bool) -> Result<(), Complaint> {
    // The parser expects the last line to end.
    let text = format!("{}\n", separate_tags_from_commas(super::syntax::utf8(content)?));
    let mut parser = Parser::new();
    parser.set_input(text.as_bytes());

    let mut loader = Loader::default();
    let mut documents = 0;
    let mut depth = 0;
    loop {
        let event = parser.parse().map_err(|error| {
            Complaint::new(error.problem_mark().and_then(|mark| line_number(mark.line)), error.problem())
        })?;
        let complain = |problem: String| Complaint::new(line_number(event.start_mark.line), problem);
        match event.data {
            EventData::StreamEnd => return Ok(()),
            EventData::DocumentStart { .. } => documents += 1,
            EventData::SequenceStart { .. } | EventData::MappingStart { .. } => depth += 1,
            EventData::SequenceEnd | EventData::MappingEnd => depth -= 1,
            _ => {}
        }
        if depth > MAX_NESTING {
            return Err(complain(format!("it is nested more than {MAX_NESTING} deep")));
        }
        if syntax_only {
            continue;
        }
        if documents > 1 && !multiple_documents {
            return Err(complain(
                "a second document, which needs `args: --allow-multiple-documents`".to_owned(),
            ));
        }
        loader.take(event.data).map_err(complain)?;
    }
}

/// libyaml-safer 0.3 panics on a comma right after a tag, as in `[!a, b]`. A space between them means the same.
///
/// What only looks like a tag is inside a scalar or a comment, where one more space changes no verdict.
fn separate_tags_from_commas(text: &str) -> Cow<'_, str> {
    // The first form is a verbatim tag, which may have commas of its own.
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?<tag>!<[^>\s]*>|![\w;/?:@&=+$.%!~*'()-]*)(?<comma>,)?").expect("the pattern is valid")
    });
    TAG.replace_all(text, |found: &Captures| match found.name("comma") {
        Some(_) => format!("{} ,", &found["tag"]),
        None => found[0].to_owned(),
    })
}

fn line_number(index: u64) -> Option<usize> {
    usize::try_from(index + 1).ok()
}

impl Loader {
    fn take(&mut self, event: EventData) -> Result<(), String> {
        match event {
            EventData::DocumentStart { .. } => self.anchors.clear(),
            EventData::Alias { anchor } => {
                if !self.anchors.contains(&anchor) {
                    return Err(format!("there is no anchor for *{anchor}"));
                }
                self.advance();
            }
            EventData::Scalar { anchor, tag, value, style, .. } => {
                let is_string = tag.is_some() || style != ScalarStyle::Plain || is_plain_string(&value);
                self.begin_node(anchor, tag)?;
                let key = Key { text: value, is_string };
                if self.advance() == Role::Key
                    && let Some(Open::Mapping { keys, .. }) = self.open.last_mut()
                    && let Some(earlier) = keys.replace(key)
                {
                    return Err(format!("the key `{}` is there twice", text::shorten(&earlier.text, 100)));
                }
            }
            EventData::SequenceStart { anchor, tag, .. } => {
                self.begin_node(anchor, tag)?;
                self.advance();
                self.open.push(Open::Sequence);
            }
            EventData::MappingStart { anchor, tag, .. } => {
                self.begin_node(anchor, tag)?;
                if self.advance() == Role::Key {
                    return Err("a mapping is used as a key; quote a value that starts with {{".to_owned());
                }
                self.open.push(Open::Mapping { keys: HashSet::new(), expects_key: true });
            }
            EventData::SequenceEnd | EventData::MappingEnd => drop(self.open.pop()),
            EventData::StreamStart { .. } | EventData::StreamEnd | EventData::DocumentEnd { .. } => {}
        }
        Ok(())
    }

    fn begin_node(&mut self, anchor: Option<String>, tag: Option<String>) -> Result<(), String> {
        self.anchors.extend(anchor);
        let Some(tag) = tag.filter(|tag| tag != "!") else { return Ok(()) };
        match tag.strip_prefix("tag:yaml.org,2002:") {
            Some(name) if STANDARD_TAGS.contains(&name) => Ok(()),
            _ => Err(format!("the tag {} needs `args: --unsafe`", text::shorten(&tag, 100))),
        }
    }

    /// Moves on by one node of the innermost collection, and says what that node is.
    fn advance(&mut self) -> Role {
        let Some(Open::Mapping { expects_key, .. }) = self.open.last_mut() else { return Role::Value };
        let role = if *expects_key { Role::Key } else { Role::Value };
        *expects_key = !*expects_key;
        role
    }
}

fn is_plain_string(text: &str) -> bool {
    let is_number = text.parse::<f64>().is_ok() && text.contains(|c: char| c.is_ascii_digit());
    !is_number && !["", "~", "null", "true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word))
}
