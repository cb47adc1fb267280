//! Finds the line of a place in a YAML text.
//!
//! The parser gives positions only with errors, so this walks to the place and fails there.

use std::fmt;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::error::Step;

/// The line of `place`, or of the nearest thing around it that the text spells out.
pub fn line(text: &str, place: &[Step]) -> usize {
    match FailAt(place).deserialize(serde_yaml::Deserializer::from_str(text)) {
        Ok(()) => 1,
        Err(error) => error_line(&error),
    }
}

/// The line that `error` points at, or else the first.
pub fn error_line(error: &serde_yaml::Error) -> usize {
    error.location().map_or(1, |location| location.line())
}

/// Follows the remaining steps, and fails where they end.
struct FailAt<'a>(&'a [Step]);

impl<'de> DeserializeSeed<'de> for FailAt<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for FailAt<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("to stop here")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        if let [Step::Index(index), rest @ ..] = self.0 {
            for _ in 0..*index {
                items.next_element::<IgnoredAny>()?;
            }
            items.next_element_seed(FailAt(rest))?;
        }
        Err(de::Error::custom("here"))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        if let [Step::Key(wanted), rest @ ..] = self.0 {
            let stops_at_key = matches!(rest, [Step::Name]);
            while let Some(is_wanted) = entries.next_key_seed(KeyMatcher { wanted, stops_at_key })? {
                if is_wanted {
                    entries.next_value_seed(FailAt(rest))?;
                } else {
                    entries.next_value::<IgnoredAny>()?;
                }
            }
        }
        Err(de::Error::custom("here"))
    }
}

/// Tells whether a key is the wanted one.
struct KeyMatcher<'a> {
    wanted: &'a str,
    stops_at_key: bool,
}

impl<'de> DeserializeSeed<'de> for KeyMatcher<'_> {
    type Value = bool;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<bool, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for KeyMatcher<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<bool, E> {
        let is_wanted = key == self.wanted;
        if is_wanted && self.stops_at_key {
            return Err(E::custom("here"));
        }
        Ok(is_wanted)
    }
}
