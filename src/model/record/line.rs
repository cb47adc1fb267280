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

const FORMAT_VERSION: u64 = 1;
const MAX_LINE_BYTES: usize = 1 << 20;
pub const REDACTED: &str = "[redacted]";

/// A string under one of these keys, at any depth, is free text.
const TEXT_KEYS: [&str; 17] = [
    "env",
    "rubric",
    "goal",
    "plan",
    "text",
    "run",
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

#[derive(Debug, PartialEq, Eq)]
pub enum Unreadable {
    Malformed(String),
    Newer,
}

impl Record {
    /// Makes a record, and its line without a signature. `salt` is random.
    pub fn seal(fact: &Fact, salt: &str) -> Result<(Self, String), Refusal> {
        let mut value = serde_json::to_value(fact).expect("facts have string keys");
        drop_nulls(&mut value);
        let mut fields = Map::from_iter([("v".to_owned(), FORMAT_VERSION.into())]);
        fields.extend(value.as_object().cloned().unwrap_or_default());
        let texts = blank(&mut fields.clone());
        fields.insert("seal".to_owned(), Digest::of(&(salt, texts)).to_string().into());
        fields.insert("salt".to_owned(), salt.into());
        let line = Value::Object(fields).to_string();
        // Room is left for a signature.
        let record = Self::parse(line.as_bytes()).ok().filter(|_| line.len() < MAX_LINE_BYTES - 8192);
        let refusal =
            || Kind::TooLarge.because("the record would be larger than 1 MiB").suggest("shorten its text");
        Ok((record.ok_or_else(refusal)?, line))
    }

    pub fn parse(line: &[u8]) -> Result<Self, Unreadable> {
        let malformed = |problem: &str| Unreadable::Malformed(problem.to_owned());
        if line.len() > MAX_LINE_BYTES {
            return Err(malformed("it is larger than 1 MiB"));
        }
        let mut value: Value = serde_json::from_slice(line).map_err(|_| malformed("it is not JSON"))?;
        match value.get("v").and_then(Value::as_u64) {
            Some(FORMAT_VERSION) => {}
            Some(version) if version > FORMAT_VERSION => return Err(Unreadable::Newer),
            _ => return Err(malformed("it has no format version")),
        }
        // With one spelling for each record, no two readers can see different things in a line.
        if serde_json::to_vec(&value).ok().as_deref() != Some(line) {
            return Err(malformed("it is not compact JSON with unique keys"));
        }
        let fact =
            Fact::deserialize(&value).map_err(|error| malformed(&text::shorten(&error.to_string(), 80)))?;
        if fact.subject.is_none() != matches!(fact.body, Body::Anchor(_)) {
            return Err(malformed("it names no subject, or is an anchor that names one"));
        }
        let fields = value.as_object_mut().ok_or_else(|| malformed("it is no object"))?;
        let signature = fields.shift_remove("sig");
        let salt = fields.shift_remove("salt");
        let texts = blank(fields);
        let intact = match &salt {
            Some(salt) => {
                fields.get("seal").and_then(Value::as_str) == Some(&Digest::of(&(salt, texts)).to_string())
            }
            None => fields.contains_key("seal") && texts.iter().all(|text| text == REDACTED),
        };
        if !intact {
            return Err(malformed("its text does not match its seal"));
        }
        let skeleton = value.to_string();
        let signatures = signature.as_ref().and_then(Value::as_str).map(str::to_owned).into_iter().collect();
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
        self.signatures
            .iter()
            .fold(self.skeleton.clone(), |line, signature| Self::signed_line(&line, signature))
    }

    pub fn signed_line(line: &str, signature: &str) -> String {
        format!("{},\"sig\":{}}}", line.strip_suffix('}').unwrap_or(line), Value::from(signature))
    }
}

/// Replaces all free text, and returns it in order.
fn blank(fields: &mut Map<String, Value>) -> Vec<String> {
    fn visit(key: &str, value: &mut Value, texts: &mut Vec<String>) {
        match value {
            Value::String(text) if TEXT_KEYS.contains(&key) => {
                texts.push(std::mem::replace(text, REDACTED.to_owned()));
            }
            Value::Array(items) => items.iter_mut().for_each(|item| visit(key, item, texts)),
            Value::Object(fields) => fields
                .iter_mut()
                .for_each(|(inner, value)| visit(if key == "env" { key } else { inner }, value, texts)),
            _ => {}
        }
    }
    let mut texts = Vec::new();
    fields.iter_mut().for_each(|(key, value)| visit(key, value, &mut texts));
    texts
}
