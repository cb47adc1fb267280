//! A new policy, written out as a person would write it.

use std::fmt::Write;

use anyhow::Result;
use serde_json::Value;

use crate::model::document::drop_nulls;
use crate::model::policy::{GateSpec, HookRunner};

const HEADER: &str =
    "# What must hold before a commit or a push. Every key is described in: git anchors schema\n";

pub fn policy_text(gates: &[GateSpec], replaces: &[HookRunner]) -> Result<String> {
    let mut text = HEADER.to_owned();
    if !replaces.is_empty() {
        text += "# Its hook no longer runs, so a check that is added to its configuration needs a gate here too.\n";
        writeln!(text, "replaces: {}", one_line(&serde_json::to_value(replaces)?)?)?;
    }
    text += "gates:\n";
    for gate in gates {
        let mut keys = serde_json::to_value(gate)?;
        drop_nulls(&mut keys);
        let mut lead = "  - ";
        let mut keys: Vec<_> = keys.as_object().into_iter().flatten().collect();
        keys.sort_by_key(|(key, _)| !matches!(key.as_str(), "name" | "use"));
        for (key, value) in keys {
            let value = match value {
                Value::String(_) => serde_yaml::to_string(value)?.trim_end().replace('\n', "\n    "),
                _ => one_line(value)?,
            };
            writeln!(text, "{lead}{key}: {value}")?;
            lead = "    ";
        }
    }
    Ok(text)
}

fn one_line(value: &Value) -> Result<String> {
    Ok(match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(one_line).collect::<Result<Vec<_>>>()?.join(", "))
        }
        Value::String(word)
            if word.starts_with(char::is_alphabetic)
                && word.chars().all(|c| c.is_alphanumeric() || c == '-') =>
        {
            serde_yaml::to_string(value)?.trim_end().to_owned()
        }
        Value::String(text) if !text.contains(char::is_control) => format!("'{}'", text.replace('\'', "''")),
        _ => value.to_string(),
    })
}
