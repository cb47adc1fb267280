//! Keeps the spelling of text that YAML takes for a number, such as `3.10` or `0xDEADBEEF`.
//!
//! A parsed number has lost its spelling. So the text is read a second time, with each number as a string.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_yaml::Value;

/// The keys that take a number. Under any other, a number is there as text.
const NUMERIC_KEYS: [&str; 10] = [
    "exit",
    "min",
    "max",
    "max_changed_lines",
    "cost",
    "budget_share",
    "input",
    "output",
    "parallel",
    "max_tokens",
];

/// Turns each number of `value`, which was parsed from `text`, into a string if it would print differently.
pub fn keep_spellings(value: &mut Value, text: &str) -> Result<(), serde_yaml::Error> {
    Respeller { value, is_env: false }.deserialize(serde_yaml::Deserializer::from_str(text))
}

/// Walks through the text and the parsed value side by side.
struct Respeller<'a> {
    value: &'a mut Value,
    /// Whether `value` is an `env`, whose keys the user chooses.
    is_env: bool,
}

impl<'de> DeserializeSeed<'de> for Respeller<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        match self.value {
            Value::Sequence(_) | Value::Mapping(_) => return deserializer.deserialize_any(self),
            Value::Number(number) => {
                let spelling = String::deserialize(deserializer)?;
                if !serde_json::to_string(number).is_ok_and(|printed| printed == spelling) {
                    *self.value = Value::String(spelling);
                }
            }
            _ => _ = IgnoredAny::deserialize(deserializer)?,
        }
        Ok(())
    }
}

impl<'de> Visitor<'de> for Respeller<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("what the first reading found")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        for value in self.value.as_sequence_mut().into_iter().flatten() {
            items.next_element_seed(Respeller { value, is_env: false })?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        for (key, value) in self.value.as_mapping_mut().into_iter().flatten() {
            let key = key.as_str().unwrap_or_default();
            entries.next_key::<IgnoredAny>()?;
            if value.is_number() && !self.is_env && NUMERIC_KEYS.contains(&key) {
                entries.next_value::<IgnoredAny>()?;
            } else {
                entries.next_value_seed(Respeller {
                    value,
                    is_env: key == "env" || (self.is_env && key == "<<"),
                })?;
            }
        }
        Ok(())
    }
}
