//! YAML or JSON that a person or an agent wrote, read strictly and with errors that point at a line.

mod error;
mod limits;
mod locate;
mod numbers;
mod scalars;
mod wording;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

pub use self::error::DocumentError;
use self::error::Step;
pub use self::scalars::{List, Text};
use super::refusal::{Kind, Refusal};
use super::text;

/// A parsed document, which keeps its text so that later errors can name a line.
pub struct Document {
    /// What errors call it, such as its file name.
    name: String,
    text: String,
    /// The kind of refusal that its errors become.
    kind: Kind,
    pub value: Value,
}

impl Document {
    /// Whatever is wrong with the document is refused as `kind`.
    pub fn parse(name: &str, bytes: &[u8], kind: Kind) -> Result<Self, Refusal> {
        let text = text::decode(bytes, name).map_err(|refusal| Refusal { kind, ..refusal })?;
        let refuse = |line: usize, problem: &str| kind.because(format!("{name}:{line}: {problem}"));
        limits::check(&text).map_err(|problem| refuse(1, problem).suggest("write it out more simply"))?;

        let value = match parse_yaml(&text) {
            Ok(value) => value,
            Err(error) => {
                let problem = error.to_string();
                // YAML refuses some JSON, such as the escaped halves of an emoji. Duplicate keys
                // stay an error, since the JSON parser would silently keep the last.
                if problem.contains("duplicate") || !is_json(&text) {
                    let fix = wording::syntax_fix(&problem, &text);
                    return Err(refuse(locate::error_line(&error), &problem).suggest(fix));
                }
                serde_json::from_str(&text).map_err(|error| refuse(error.line(), &error.to_string()))?
            }
        };
        Ok(Self { name: name.to_owned(), text, kind, value })
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        read(&self.value).map_err(|error| self.refuse(error))
    }

    pub fn refuse(&self, error: DocumentError) -> Refusal {
        let line = locate::line(&self.text, &error.place);
        let refusal = Refusal::from(error);
        Refusal { kind: self.kind, message: format!("{}:{line}: {}", self.name, refusal.message), ..refusal }
    }
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

fn parse_yaml(text: &str) -> Result<Value, serde_yaml::Error> {
    let mut value: serde_yaml::Value = serde_yaml::from_str(text)?;
    numbers::keep_spellings(&mut value, text)?;
    apply_merges(&mut value)?;
    serde_json::to_value(value).map_err(serde::ser::Error::custom)
}

/// Resolves each `<<` key, the innermost first. By itself, `apply_merge` leaves that of a merged mapping.
fn apply_merges(value: &mut serde_yaml::Value) -> Result<(), serde_yaml::Error> {
    match value {
        serde_yaml::Value::Sequence(items) => items.iter_mut().try_for_each(apply_merges),
        serde_yaml::Value::Tagged(tagged) => apply_merges(&mut tagged.value),
        serde_yaml::Value::Mapping(entries) => {
            entries.values_mut().try_for_each(apply_merges)?;
            if entries.contains_key("<<") { value.apply_merge() } else { Ok(()) }
        }
        _ => Ok(()),
    }
}

/// Reads a part of a document.
pub fn read<T: DeserializeOwned>(value: &Value) -> Result<T, DocumentError> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let explained = wording::explain(&error.path().to_string(), &error.inner().to_string());
        let mut place: Vec<Step> = error.path().iter().filter_map(step_for).collect();
        place.extend(explained.place);
        DocumentError { place, refusal: explained.refusal }
    })
}

fn step_for(segment: &Segment) -> Option<Step> {
    match segment {
        Segment::Seq { index } => Some(Step::Index(*index)),
        Segment::Map { key } => Some(Step::Key(key.clone())),
        Segment::Enum { .. } | Segment::Unknown => None,
    }
}

/// Removes the keys that hold nothing, so that adding an optional key changes no digest.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, value| !value.is_null());
            map.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// A value as JSON with sorted keys and no nulls: the form that is digested.
pub fn canonical(value: &impl serde::Serialize) -> Value {
    let mut value = serde_json::to_value(value).expect("documents have string keys");
    drop_nulls(&mut value);
    value.sort_all_objects();
    value
}
