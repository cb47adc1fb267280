//! Who wrote a record, as the writer declared it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// `human:NAME`, `agent:VENDOR/MODEL`, or `git:EMAIL` for a writer that did not say.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actor(String);

impl Actor {
    pub fn unnamed(email: &str) -> Self {
        Self(format!("git:{email}"))
    }

    pub fn agent(vendor: &str, model: &str) -> Self {
        Self(format!("agent:{vendor}/{model}"))
    }

    /// One of the agents that this one starts. They count as other writers, on the same model.
    #[must_use]
    pub fn in_role(&self, role: &str) -> Self {
        Self(format!("{}#{role}", self.0))
    }

    pub fn is_named(&self) -> bool {
        !self.0.starts_with("git:")
    }

    pub fn is_agent(&self) -> bool {
        self.0.starts_with("agent:")
    }

    /// Whether both name the same writer, ignoring case.
    pub fn is(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }

    /// Whether this is an agent that runs on `model`, whichever vendor serves it and whatever its date.
    pub fn runs_on(&self, model: &str) -> bool {
        self.is_agent() && model_family(&self.0) == model_family(model)
    }
}

/// A model's name without its vendor, its `[options]`, its role, and its date or `latest`.
fn model_family(name: &str) -> String {
    let name = name.split('#').next().unwrap_or(name);
    let without_vendor = name.rsplit('/').next().unwrap_or(name);
    let normalized = without_vendor.to_lowercase().replace(['.', '_', ':'], "-");
    let without_options = normalized.split('[').next().unwrap_or(&normalized);
    let parts: Vec<&str> =
        without_options.split('-').take_while(|part| !is_date(part) && *part != "latest").collect();
    parts.join("-")
}

fn is_date(part: &str) -> bool {
    part.len() >= 4 && part.starts_with("20") && part.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_valid_name(name: &str) -> bool {
    !name.is_empty() && name.trim() == name && !name.contains(char::is_control)
}

impl FromStr for Actor {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let well_formed = match text.split_once(':') {
            Some(("human", name)) => is_valid_name(name),
            Some(("agent", name)) => name
                .split_once('/')
                .is_some_and(|(vendor, model)| is_valid_name(vendor) && is_valid_name(model)),
            _ => false,
        };
        if well_formed && text.len() <= 200 {
            Ok(Self(text.to_owned()))
        } else {
            Err("expected human:NAME or agent:VENDOR/MODEL".to_owned())
        }
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_the_same_under_another_vendor_or_date() {
        let holder: Actor = "agent:acme/Big-4.5-20260101".parse().unwrap();
        assert!(holder.runs_on("router/big-4-5"));
        assert!(holder.in_role("a/b").runs_on("big-4.5:latest"));
        assert!(!holder.runs_on("big-4.5-mini"));
        assert!(!"human:big".parse::<Actor>().unwrap().runs_on("human:big"));
    }
}
