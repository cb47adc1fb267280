//! What every backend is given, and gives back.

use std::time::Duration;

use serde_json::Value;

use crate::model::refusal::Refusal;

/// A longer reply is an error.
pub(super) const MAX_REPLY_BYTES: u64 = 1 << 20;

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
    pub(super) fn new(text: Result<String, String>, usage: Option<Usage>) -> Self {
        Self { text, usage, sampled: false, is_fatal: false }
    }

    /// The call was rejected before a model saw it, so it cost nothing.
    pub(super) fn rejected(reason: String) -> Self {
        Self::new(Err(reason), Some(Usage::default()))
    }

    /// Like [`Self::rejected`], and every other call would be rejected too.
    pub(super) fn fatal(reason: String) -> Self {
        Self { is_fatal: true, ..Self::rejected(reason) }
    }
}

impl Usage {
    /// Reads the counts at these JSON pointers. The inputs are summed; `None` if none is there.
    pub(super) fn from_pointers(
        reply: &Value,
        input_pointers: &[&str],
        output_pointer: &str,
    ) -> Option<Self> {
        let count_at = |pointer: &str| {
            let count = reply.pointer(pointer)?.as_u64()?;
            Some(u32::try_from(count).unwrap_or(u32::MAX))
        };
        let input =
            input_pointers.iter().filter_map(|pointer| count_at(pointer)).reduce(u32::saturating_add)?;
        let output = count_at(output_pointer).unwrap_or(0);
        Some(Self { input, output })
    }

    pub(super) fn from_anthropic(reply: &Value) -> Option<Self> {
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
