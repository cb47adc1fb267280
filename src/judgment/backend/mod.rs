//! The ways to reach a model, behind one interface.

mod http;
mod program;
mod proxy;
mod wire;

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use crate::model::policy::{Api, JudgeSettings};
use crate::model::refusal::Refusal;
use crate::system;

/// A longer reply is an error.
const MAX_REPLY_BYTES: u64 = 1 << 20;

/// One request to a model.
pub struct Call<'a> {
    /// The system message.
    pub system: String,
    /// The user's message.
    pub prompt: String,
    /// The JSON schema of the reply.
    pub schema: Value,
    /// The rubric, which `system` holds too.
    pub items: &'a [String],
    pub max_tokens: u32,
    pub timeout: Duration,
}

/// The tokens that a call used.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub input: u32,
    pub output: u32,
}

/// What a backend got back from one call.
pub struct Reply {
    /// The model's text if it came to its normal end; else why there is none.
    pub text: Result<String, String>,
    /// `None` if it is not known.
    pub usage: Option<Usage>,
    /// The model refused temperature 0, and was asked again without it.
    pub sampled: bool,
    /// No other call would fare better, as with an exhausted quota.
    pub is_fatal: bool,
}

impl Reply {
    fn new(text: Result<String, String>, usage: Option<Usage>) -> Self {
        Self { text, usage, sampled: false, is_fatal: false }
    }

    /// The call was rejected before a model saw it, so it cost nothing.
    fn rejected(reason: String) -> Self {
        Self::new(Err(reason), Some(Usage::default()))
    }

    /// Like [`Self::rejected`], and every other call would be rejected too.
    fn fatal(reason: String) -> Self {
        Self { is_fatal: true, ..Self::rejected(reason) }
    }
}

impl Usage {
    /// Reads the counts at these JSON pointers. The inputs are summed; `None` if none is there.
    fn from_pointers(reply: &Value, input_pointers: &[&str], output_pointer: &str) -> Option<Self> {
        let count_at = |pointer: &str| {
            let count = reply.pointer(pointer)?.as_u64()?;
            Some(u32::try_from(count).unwrap_or(u32::MAX))
        };
        let input =
            input_pointers.iter().filter_map(|pointer| count_at(pointer)).reduce(u32::saturating_add)?;
        let output = count_at(output_pointer).unwrap_or(0);
        Some(Self { input, output })
    }

    fn from_anthropic(reply: &Value) -> Option<Self> {
        let input_pointers =
            ["/usage/input_tokens", "/usage/cache_creation_input_tokens", "/usage/cache_read_input_tokens"];
        Self::from_pointers(reply, &input_pointers, "/usage/output_tokens")
    }
}

/// Where a judge's calls go.
pub struct Destination {
    /// A URL, or a command.
    pub address: String,
    /// Whether an API key goes with them.
    pub sends_key: bool,
}

pub trait Backend: Sync {
    fn call(&self, call: &Call) -> Reply;

    fn destination(&self) -> Destination;

    /// Refuses if it is known beforehand that no call can work.
    fn require_ready(&self) -> Result<(), Refusal> {
        Ok(())
    }
}

/// `user_url` is one that the user set outside the repository.
pub fn new(settings: &JudgeSettings, user_url: Option<String>, root: &Path) -> Box<dyn Backend> {
    let model = settings.model().to_owned();
    let api = match settings.api {
        Api::Openai => &wire::OPENAI,
        Api::Anthropic => &wire::ANTHROPIC,
        Api::Ollama => &wire::OLLAMA,
        Api::Claude => return Box::new(program::Claude { model }),
        Api::Codex => return Box::new(program::Codex { model }),
        Api::Command => {
            let script = settings.command.as_deref().unwrap_or_default().to_owned();
            return Box::new(program::Custom { model, script, root: root.to_owned() });
        }
    };

    let key = system::variable(api.key_variable);
    Box::new(http::Http::new(api, model, settings.url.clone(), user_url, key))
}
