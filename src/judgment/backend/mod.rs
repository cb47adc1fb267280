//! The ways to reach a model, behind one interface.

mod http;
mod program;
mod wire;

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use crate::model::policy::{Api, JudgeSettings};
use crate::model::refusal::Refusal;
use crate::system;

/// A longer reply is an error.
const MAX_REPLY_BYTES: u64 = 1 << 20;

pub struct Call<'a> {
    pub system: String,
    pub prompt: String,
    pub schema: Value,
    pub items: &'a [String],
    pub max_tokens: u32,
    pub timeout: Duration,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub input: u32,
    pub output: u32,
}

pub struct Reply {
    /// The model's text if it came to its normal end; else why there is none.
    pub text: Result<String, String>,
    /// `None` if it is not known.
    pub usage: Option<Usage>,
    /// Temperature 0 was turned down.
    pub sampled: bool,
    /// No other call would fare better, as with an exhausted quota.
    pub hopeless: bool,
}

impl Reply {
    fn new(text: Result<String, String>, usage: Option<Usage>) -> Self {
        Self { text, usage, sampled: false, hopeless: false }
    }

    /// The call was turned away before a model saw it.
    fn turned_away(why: String, hopeless: bool) -> Self {
        Self { hopeless, ..Self::new(Err(why), Some(Usage::default())) }
    }
}

impl Usage {
    /// From the counts at these JSON pointers; the inputs are summed.
    fn at(reply: &Value, inputs: &[&str], output: &str) -> Option<Self> {
        let count = |pointer: &str| {
            reply
                .pointer(pointer)
                .and_then(Value::as_u64)
                .map(|count| u32::try_from(count).unwrap_or(u32::MAX))
        };
        Some(Self {
            input: inputs.iter().filter_map(|pointer| count(pointer)).reduce(u32::saturating_add)?,
            output: count(output).unwrap_or(0),
        })
    }

    fn anthropic(reply: &Value) -> Option<Self> {
        let inputs =
            ["/usage/input_tokens", "/usage/cache_creation_input_tokens", "/usage/cache_read_input_tokens"];
        Self::at(reply, &inputs, "/usage/output_tokens")
    }
}

pub trait Backend: Sync {
    fn call(&self, call: &Call) -> Reply;
    /// Where calls go, and whether a key goes with them.
    fn destination(&self) -> (String, bool);
    fn require_ready(&self) -> Result<(), Refusal> {
        Ok(())
    }
}

/// `users_url` was set outside the repository.
pub fn new(settings: &JudgeSettings, users_url: Option<String>, root: &Path) -> Box<dyn Backend> {
    let model = settings.model().to_owned();
    let wire = match settings.api {
        Api::Openai => &wire::OPENAI,
        Api::Anthropic => &wire::ANTHROPIC,
        Api::Ollama => &wire::OLLAMA,
        Api::Claude => return Box::new(program::Claude { model }),
        Api::Codex => return Box::new(program::Codex { model }),
        Api::Command => {
            return Box::new(program::Custom {
                model,
                script: settings.command.as_deref().unwrap_or_default().to_owned(),
                root: root.to_owned(),
            });
        }
    };
    Box::new(http::Http::new(
        wire,
        model,
        settings.url.clone(),
        users_url,
        system::variable(wire.key_variable),
    ))
}
