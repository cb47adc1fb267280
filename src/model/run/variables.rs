//! A criterion's `env`, which is published with its run and so must hold no secret.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::document::{DocumentError, Text};
use crate::model::refusal::Refusal;
use crate::model::secrets;

/// A command's further variables. A value `$NAME` stands for that variable of whoever runs it, and is not stored.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Variables(pub BTreeMap<String, Text>);

impl<'de> Deserialize<'de> for Variables {
    /// A name alone, in a list or without a value, is short for `NAME: $NAME`.
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected `{ NAME: VALUE }`, or a list of names")]
        enum Written {
            Values(BTreeMap<String, Option<Text>>),
            Names(Vec<String>),
        }
        let values = match Written::deserialize(deserializer)? {
            Written::Values(values) => values,
            Written::Names(names) => names.into_iter().map(|name| (name, None)).collect(),
        };
        let mut variables = BTreeMap::new();
        for (name, value) in values {
            let value = value.unwrap_or_else(|| Text(format!("${name}")));
            variables.insert(name, value);
        }
        Ok(Self(variables))
    }
}

impl Variables {
    /// The variable that `value` stands for, if it is `$NAME` or `${NAME}`.
    pub(super) fn named_by(value: &str) -> Option<&str> {
        let name = value.strip_prefix('$')?;
        let name = name.strip_prefix('{').and_then(|name| name.strip_suffix('}')).unwrap_or(name);
        let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && name.starts_with(|c: char| !c.is_ascii_digit());
        is_name.then_some(name)
    }

    pub(super) fn refuse_secrets(&self) -> Result<(), Refusal> {
        let holds_secret = |(name, value): &(&String, &Text)| {
            Self::named_by(value).is_none() && secrets::is_value_of(name, value)
        };
        let Some((name, _)) = self.0.iter().find(holds_secret) else { return Ok(()) };
        Err(DocumentError::new(format!(
            "the value of {name} in `env` looks like a secret, and a run is published"
        ))
        .suggest(format!("write `{name}: ${name}`, and set that variable wherever the run is proven"))
        .into())
    }
}
