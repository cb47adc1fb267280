//! The parts of a policy that are not gates.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::gate_spec::duration;
use crate::model::actor::Actor;
use crate::model::document::{DocumentError, List, Text};
use crate::model::path::RepoPath;
use crate::model::text;

/// How the kept copy is readied.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct CopySettings {
    pub link: Vec<RepoPath>,
    pub prepare: Option<String>,
    /// Left out when absent, since this is part of the digest that stored results name a gate by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub install: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "the form `NAME: { requires: assent }`")]
pub struct Grant {
    /// `assent`, names of gates, or a list of them.
    pub requires: List<String>,
    /// Commands of an agent that need this grant, as words that may hold `*`.
    pub shell: Option<List<String>>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "the form `{ cost: 5 }`")]
pub struct Bounds {
    /// What a run may cost, in the currency of `judge.price`.
    pub cost: Option<f64>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "the form `{ transport: cli }`")]
pub struct AssentSettings {
    pub transport: Transport,
}

/// Another tool that runs checks from git's hooks. `pre-commit` stands for prek too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum HookRunner {
    PreCommit,
    Lefthook,
}

impl HookRunner {
    /// The one that wrote this hook.
    pub fn of_hook(script: &str) -> Option<Self> {
        if script.contains("hook-impl") {
            return Some(Self::PreCommit);
        }
        script.contains("call_lefthook").then_some(Self::Lefthook)
    }
}

/// What coding agents' hooks do.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "the form `{ check_at_stop: false }`")]
pub struct AgentSettings {
    /// Whether the blocking letter gates are decided when an agent that changed something stops.
    pub check_at_stop: bool,
}

impl Default for AgentSettings {
    fn default() -> Self {
        Self { check_at_stop: true }
    }
}

/// Where a person is asked: on the terminal, on the page of `serve`, or wherever they answer first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    Cli,
    Web,
    Both,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    Openai,
    Anthropic,
    Ollama,
    Claude,
    Codex,
    Command,
}

/// The model that decides judgment clauses.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "the form `{ api: ollama, model: NAME }`")]
pub struct JudgeSettings {
    pub api: Api,
    pub model: Option<String>,
    /// Default: the vendor's own.
    pub url: Option<String>,
    /// For `api: command`: a shell command with the request on stdin and the answers on stdout.
    pub command: Option<Text>,
    /// The part of `bounds.cost` that judging may spend. Default: 1.
    pub budget_share: Option<f64>,
    pub price: Option<Price>,
    /// For one call. Default: `5m`.
    pub timeout: Option<Text>,
    /// Calls under way at once. Default: 4.
    pub parallel: Option<std::num::NonZeroU8>,
    /// The most that one reply may spend, reasoning included. Default: 4096.
    pub max_tokens: Option<std::num::NonZeroU32>,
}

/// The cost of a million tokens.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "the form `{ input: 3, output: 15 }`")]
pub struct Price {
    pub input: f64,
    pub output: f64,
}

impl Price {
    pub fn of(&self, input_tokens: u32, output_tokens: u32) -> f64 {
        (self.input * f64::from(input_tokens) + self.output * f64::from(output_tokens)) / 1e6
    }
}

impl JudgeSettings {
    pub(super) fn check(&self) -> Result<(), DocumentError> {
        self.timeout()?;
        if (self.api == Api::Command) != self.command.is_some() {
            return Err(DocumentError::new("`api: command` and `command` go together")
                .suggest("give both, or neither"));
        }
        if self.api != Api::Command && self.model.as_ref().is_none_or(|model| model.trim().is_empty()) {
            return Err(DocumentError::new("the judge has no model").suggest("add `model`"));
        }
        if self.url.as_ref().is_some_and(|url| !url.starts_with("http://") && !url.starts_with("https://")) {
            return Err(DocumentError::at("url", "`url` must start with http:// or https://"));
        }
        if self.budget_share.is_some_and(|share| !(0.0..=1.0).contains(&share)) {
            return Err(DocumentError::at("budget_share", "`budget_share` must be between 0 and 1"));
        }
        if self.price.is_some_and(|price| price.input < 0.0 || price.output < 0.0) {
            return Err(DocumentError::at("price", "a price cannot be negative"));
        }
        Ok(())
    }

    pub fn timeout(&self) -> Result<Duration, DocumentError> {
        duration(self.timeout.as_deref().unwrap_or("5m"))
    }

    pub fn model(&self) -> &str {
        self.model.as_deref().unwrap_or("command")
    }

    /// What verdicts are keyed by: the model, and the command if one stands for it.
    pub fn identity(&self) -> (&str, Option<&str>) {
        (self.model(), self.command.as_deref())
    }

    pub fn actor(&self) -> Actor {
        Actor::agent(&text::variant_name(self.api), self.model())
    }
}

/// The keys that every criterion has, which no custom field may take.
pub const RESERVED_FIELDS: [&str; 12] = [
    "id",
    "text",
    "status",
    "evidence",
    "setup",
    "gate",
    "judgment",
    "run",
    "layer",
    "superseded_by",
    "amended_by",
    "added_by",
];

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FieldType {
    String,
    Number,
    Boolean,
}

impl FieldType {
    pub fn parse(self, text: &str) -> Option<Value> {
        match self {
            Self::String => Some(text.into()),
            Self::Number => text.parse().ok().map(Value::Number),
            Self::Boolean => text.parse().ok().map(Value::Bool),
        }
    }
}

/// What a validator is told.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "the form `{ validator: { instructions: TEXT } }`")]
pub struct Setup {
    pub validator: Option<Validator>,
    pub before: Option<Instructions>,
    pub after: Option<Instructions>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "the form `{ instructions: TEXT }`")]
pub struct Validator {
    pub instructions: Option<String>,
    pub require: Option<RequiredProof>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RequiredProof {
    /// Only an executed command proves, even where a criterion says `judgment: true`.
    Grounded,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "expected text, or `{ instructions: TEXT }`")]
pub enum Instructions {
    Plain(String),
    Keyed { instructions: String },
}

impl Instructions {
    pub fn text(&self) -> &str {
        let (Self::Plain(text) | Self::Keyed { instructions: text }) = self;
        text
    }
}
