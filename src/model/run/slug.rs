//! The short name of a run.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::model::refusal::{Kind, Refusal};
use crate::model::text;

/// A run's name: up to 100 of `a-z`, `0-9`, `.`, `_` and `-`, starting with a letter or a digit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Slug(String);

impl Slug {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Slug {
    type Error = Refusal;

    fn try_from(text: String) -> Result<Self, Refusal> {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        if text.len() <= 100
            && text.starts_with(is_plain)
            && text.chars().all(|c| is_plain(c) || "._-".contains(c))
        {
            return Ok(Self(text));
        }
        Err(Kind::InvalidSlug
            .because(format!("`{}` is no valid slug", text::shorten(&text, 100)))
            .suggest("use up to 100 of a-z, 0-9, '.', '_' and '-', starting with a letter or a digit"))
    }
}

impl FromStr for Slug {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for Slug {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}
