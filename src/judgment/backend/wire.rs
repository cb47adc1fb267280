//! What each HTTP API is sent, and how its reply is read.

use serde_json::{Value, json};

use super::interface::{Call, Reply, Usage};
use crate::model::text::shorten;

/// All that differs between the HTTP APIs.
pub struct HttpApi {
    /// The vendor's own base URL.
    pub default_url: &'static str,
    /// What follows the base URL.
    pub path: &'static str,
    /// The environment variable that holds the key.
    pub key_variable: &'static str,
    /// Whether the default URL is of no use without a key.
    pub needs_key: bool,
    pub headers: &'static [(&'static str, &'static str)],
    pub build_request: fn(model: &str, call: &Call) -> Value,
    pub read_reply: fn(body: &Value) -> Reply,
}

pub static OPENAI: HttpApi = HttpApi {
    default_url: "https://api.openai.com/v1",
    path: "/chat/completions",
    key_variable: "OPENAI_API_KEY",
    needs_key: true,
    headers: &[],
    build_request: openai_request,
    read_reply: openai_reply,
};

fn openai_request(model: &str, call: &Call) -> Value {
    let format = json!({
        "type": "json_schema",
        "json_schema": { "name": "verdict", "strict": true, "schema": call.schema },
    });
    json!({
        "model": model,
        "messages": chat_messages(call),
        "response_format": format,
        "max_completion_tokens": call.max_tokens,
        "temperature": 0,
    })
}

fn openai_reply(body: &Value) -> Reply {
    let choice = &body["choices"][0];
    let message = &choice["message"];
    let stop_reason =
        if message["refusal"].is_null() { choice["finish_reason"].as_str() } else { Some("refusal") };

    let text = completed_text(stop_reason, "stop", message["content"].as_str());
    let usage = Usage::from_pointers(body, &["/usage/prompt_tokens"], "/usage/completion_tokens");
    Reply::new(text, usage)
}

pub static ANTHROPIC: HttpApi = HttpApi {
    default_url: "https://api.anthropic.com",
    path: "/v1/messages",
    key_variable: "ANTHROPIC_API_KEY",
    needs_key: true,
    headers: &[("anthropic-version", "2026-10-21")],
    build_request: anthropic_request,
    read_reply: anthropic_reply,
};

/// It sets no temperature, since this version of the API refuses one on every model.
fn anthropic_request(model: &str, call: &Call) -> Value {
    let format = json!({ "format": { "type": "json_schema", "schema": call.schema } });
    let messages = json!([{ "role": "user", "content": call.prompt }]);
    json!({
        "model": model,
        "system": call.system,
        "messages": messages,
        "output_config": format,
        "max_tokens": call.max_tokens,
    })
}

fn anthropic_reply(body: &Value) -> Reply {
    let first_text = body["content"]
        .as_array()
        .and_then(|blocks| blocks.iter().find(|block| block["type"] == "text"))
        .and_then(|block| block["text"].as_str());

    let text = completed_text(body["stop_reason"].as_str(), "end_turn", first_text);
    Reply::new(text, Usage::from_anthropic(body))
}

pub static OLLAMA: HttpApi = HttpApi {
    default_url: "http://127.0.0.1:11434",
    path: "/api/chat",
    key_variable: "OLLAMA_API_KEY",
    needs_key: false,
    headers: &[],
    build_request: ollama_request,
    read_reply: ollama_reply,
};

fn ollama_request(model: &str, call: &Call) -> Value {
    let input_tokens = (call.system.len() + call.prompt.len()).div_ceil(2);
    let context_window = (input_tokens + call.max_tokens as usize).next_power_of_two();
    let options = json!({ "temperature": 0, "num_predict": call.max_tokens, "num_ctx": context_window });

    // Unless `truncate` and `shift` are off, a prompt that is too long is silently cut.
    json!({
        "model": model,
        "messages": chat_messages(call),
        "format": call.schema,
        "stream": false,
        "truncate": false,
        "shift": false,
        "options": options,
    })
}

fn ollama_reply(body: &Value) -> Reply {
    let stop_reason = if body["done"] == true { body["done_reason"].as_str() } else { None };

    let text = completed_text(stop_reason, "stop", body["message"]["content"].as_str());
    let usage = Usage::from_pointers(body, &["/prompt_eval_count"], "/eval_count");
    Reply::new(text, usage)
}

fn chat_messages(call: &Call) -> Value {
    json!([{ "role": "system", "content": call.system }, { "role": "user", "content": call.prompt }])
}

/// The model's text, if it stopped for the API's one normal reason. Any other reason, even an
/// unknown one, means that there is no verdict.
pub fn completed_text(
    stop_reason: Option<&str>,
    normal_reason: &str,
    text: Option<&str>,
) -> Result<String, String> {
    let stop_reason = stop_reason.unwrap_or("nothing").to_lowercase();
    if stop_reason == normal_reason
        && let Some(text) = text
    {
        return Ok(text.to_owned());
    }

    Err(match stop_reason.as_str() {
        "length" | "max_tokens" => "the reply was cut off; raise the judge's `max_tokens`".to_owned(),
        "refusal" | "content_filter" => "the model refused to answer".to_owned(),
        other => format!("the reply has no answer (it ended with: {})", shorten(other, 60)),
    })
}

/// Whether an error says that the account can pay for no more, which no retry cures.
pub fn is_out_of_quota(body: &Value) -> bool {
    const CODE_POINTERS: [&str; 3] = ["/error/type", "/error/code", "/error/details/error_code"];
    const QUOTA_CODES: [&str; 4] = ["insufficient_quota", "credit_balance", "spend_limit", "usage_limit"];

    CODE_POINTERS
        .iter()
        .filter_map(|pointer| body.pointer(pointer)?.as_str())
        .any(|code| QUOTA_CODES.iter().any(|quota_code| code.contains(quota_code)))
}
