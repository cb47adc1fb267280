//! A record as one line of JSON.
//!
//! Its id and signature cover its *skeleton*: the line with all free text blanked, and a salted
//! digest of that text. Redaction leaves the skeleton, so it can change no id and no outcome.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Body, Fact, Record};
use crate::model::document::drop_nulls;
use crate::model::id::Digest;
use crate::model::refusal::{Kind, Refusal};
use crate::model::text;

/// Format 2 adds the kind `link`. A line names the first format that has its kind.
const FORMAT_VERSION: u64 = 2;
const MAX_LINE_BYTES: usize = 1 << 20;
/// What a new line leaves free of [`MAX_LINE_BYTES`], so that it can still be signed.
const SIGNATURE_ROOM: usize = 8192;
pub const REDACTED: &str = "[redacted]";

/// A string under one of these keys, at any depth, is free text.
const TEXT_KEYS: [&str; 18] = [
    "env",
    "rubric",
    "goal",
    "plan",
    "text",
    "run",
    "test",
    "clause",
    "note",
    "reason",
    "verdict",
    "command",
    "output",
    "value",
    "title",
    "detail",
    "citation",
    "remediation",
];

/// Why a line is not a record that this version can read.
#[derive(Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// It breaks the format, for this reason.
    Malformed(String),
    /// It is in a later version of the format.
    Newer,
}

impl Record {
    /// Makes a record, and its line without a signature. `salt` is random.
    pub fn seal(fact: &Fact, salt: &str) -> Result<(Self, String), Refusal> {
        let mut value = serde_json::to_value(fact).expect("facts have string keys");
        drop_nulls(&mut value);
        let version = if matches!(fact.body, Body::Link(_)) { 2 } else { 1 };
        let mut fields = Map::from_iter([("v".to_owned(), version.into())]);
        if let Value::Object(fact_fields) = value {
            fields.extend(fact_fields);
        }

        let texts = take_free_text(&mut fields.clone());
        fields.insert("seal".to_owned(), Digest::of(&(salt, texts)).to_string().into());
        fields.insert("salt".to_owned(), salt.into());
        let line = Value::Object(fields).to_string();

        if line.len() < MAX_LINE_BYTES - SIGNATURE_ROOM
            && let Ok(record) = Self::parse(line.as_bytes())
        {
            return Ok((record, line));
        }
        Err(Kind::TooLarge.because("the record would be larger than 1 MiB").suggest("shorten its text"))
    }

    pub fn parse(line: &[u8]) -> Result<Self, Unreadable> {
        let mut value = parse_json(line)?;
        let fact = parse_fact(&value)?;

        // Turn `value` into the skeleton.
        let fields = value.as_object_mut().ok_or_else(|| malformed("it is no object"))?;
        let signature = fields.shift_remove("sig");
        let salt = fields.shift_remove("salt");
        let texts = take_free_text(fields);
        if !matches_seal(fields.get("seal"), salt.as_ref(), &texts) {
            return Err(malformed("its text does not match its seal"));
        }

        let skeleton = value.to_string();
        let signatures = match signature {
            Some(Value::String(signature)) => vec![signature],
            _ => Vec::new(),
        };
        Ok(Self {
            id: Digest::of_bytes(skeleton.as_bytes()),
            fact,
            redacted: salt.is_none(),
            skeleton,
            signatures,
        })
    }

    /// What is left of this record's line once it is redacted.
    pub(super) fn redacted_line(&self) -> String {
        let mut line = self.skeleton.clone();
        for signature in &self.signatures {
            line = Self::signed_line(&line, signature);
        }
        line
    }

    /// `line` with `signature` as its last key.
    pub fn signed_line(line: &str, signature: &str) -> String {
        format!("{},\"sig\":{}}}", line.strip_suffix('}').unwrap_or(line), Value::from(signature))
    }
}

fn malformed(problem: &str) -> Unreadable {
    Unreadable::Malformed(problem.to_owned())
}

/// Reads a line as JSON, and checks its size, version and spelling.
fn parse_json(line: &[u8]) -> Result<Value, Unreadable> {
    if line.len() > MAX_LINE_BYTES {
        return Err(malformed("it is larger than 1 MiB"));
    }

    let value: Value = serde_json::from_slice(line).map_err(|_| malformed("it is not JSON"))?;
    match value.get("v").and_then(Value::as_u64) {
        Some(1..=FORMAT_VERSION) => {}
        Some(version) if version > FORMAT_VERSION => return Err(Unreadable::Newer),
        _ => return Err(malformed("it has no format version")),
    }

    // With one spelling for each record, no two readers can see different things in a line.
    let is_canonical = serde_json::to_vec(&value).is_ok_and(|compact| compact == line);
    if !is_canonical {
        return Err(malformed("it is not compact JSON with unique keys"));
    }
    Ok(value)
}

fn parse_fact(value: &Value) -> Result<Fact, Unreadable> {
    let fact = Fact::deserialize(value).map_err(|error| malformed(&text::shorten(&error.to_string(), 80)))?;
    let needs_subject = !matches!(fact.body, Body::Anchor(_));
    if fact.subject.is_some() != needs_subject {
        return Err(malformed("it names no subject, or is an anchor that names one"));
    }
    Ok(fact)
}

/// Whether a line's free `texts` are the ones that were sealed, or are all redacted.
fn matches_seal(seal: Option<&Value>, salt: Option<&Value>, texts: &[String]) -> bool {
    let Some(seal) = seal else { return false };
    match salt {
        Some(salt) => seal.as_str() == Some(&Digest::of(&(salt, texts)).to_string()),
        // Redaction removes the salt along with the text.
        None => texts.iter().all(|text| text == REDACTED),
    }
}

/// Replaces all free text with [`REDACTED`], and returns it in order.
fn take_free_text(fields: &mut Map<String, Value>) -> Vec<String> {
    let mut texts = Vec::new();
    for (key, value) in fields {
        take_free_text_under(key, value, &mut texts);
    }
    texts
}

fn take_free_text_under(key: &str, value: &mut Value, texts: &mut Vec<String>) {
    match value {
        Value::String(text) if TEXT_KEYS.contains(&key) => {
            texts.push(std::mem::replace(text, REDACTED.to_owned()));
        }
        Value::Array(items) => {
            for item in items {
                take_free_text_under(key, item, texts);
            }
        }
        Value::Object(fields) => {
            for (inner_key, inner_value) in fields {
                // Users choose the keys of `env`, and all its values are free text.
                let deciding_key = if key == "env" { key } else { inner_key };
                take_free_text_under(deciding_key, inner_value, texts);
            }
        }
        _ => {}
    }
}
