//! What each HTTP API is sent, and how its reply is read.

use serde_json::{Value, json};

use super::{Call, Reply, Usage};
use crate::model::text;

pub struct Wire {
    pub default_url: &'static str,
    pub path: &'static str,
    pub key_variable: &'static str,
    /// Whether the default URL is of no use without a key.
    pub needs_key: bool,
    pub headers: &'static [(&'static str, &'static str)],
    pub request: fn(&str, &Call) -> Value,
    pub reply: fn(&Value) -> Reply,
}

pub static OPENAI: Wire = Wire {
    default_url: "https://api.openai.com/v1",
    path: "/chat/completions",
    key_variable: "OPENAI_API_KEY",
    needs_key: true,
    headers: &[],
    request: |model, call| {
        let format = json!({
            "type": "json_schema",
            "json_schema": { "name": "verdict", "strict": true, "schema": call.schema },
        });
        json!({
            "model": model,
            "messages": messages(call),
            "response_format": format,
            "max_completion_tokens": call.max_tokens,
            "temperature": 0,
        })
    },
    reply: |reply| {
        let choice = &reply["choices"][0];
        let stop =
            if choice["message"]["refusal"].is_null() { &choice["finish_reason"] } else { &json!("refusal") };
        Reply::new(
            finished(stop, "stop", &choice["message"]["content"]),
            Usage::at(reply, &["/usage/prompt_tokens"], "/usage/completion_tokens"),
        )
    },
};

pub static ANTHROPIC: Wire = Wire {
    default_url: "https://api.anthropic.com",
    path: "/v1/messages",
    key_variable: "ANTHROPIC_API_KEY",
    needs_key: true,
    headers: &[("anthropic-version", "2026-10-21")],
    // This version of the API refuses a temperature on every model.
    request: |model, call| {
        let format = json!({ "format": { "type": "json_schema", "schema": call.schema } });
        let messages = json!([{ "role": "user", "content": call.prompt }]);
        json!({
            "model": model,
            "system": call.system,
            "messages": messages,
            "output_config": format,
            "max_tokens": call.max_tokens,
        })
    },
    reply: |reply| {
        let block = reply["content"].as_array().into_iter().flatten().find(|block| block["type"] == "text");
        Reply::new(
            finished(&reply["stop_reason"], "end_turn", block.map_or(&Value::Null, |block| &block["text"])),
            Usage::anthropic(reply),
        )
    },
};

pub static OLLAMA: Wire = Wire {
    default_url: "http://127.0.0.1:11434",
    path: "/api/chat",
    key_variable: "OLLAMA_API_KEY",
    needs_key: false,
    headers: &[],
    // Without `truncate` and `shift`, a prompt that is too long is cut in silence.
    request: |model, call| {
        let window = ((call.system.len() + call.prompt.len()).div_ceil(2) + call.max_tokens as usize)
            .next_power_of_two();
        let options = json!({ "temperature": 0, "num_predict": call.max_tokens, "num_ctx": window });
        json!({
            "model": model,
            "messages": messages(call),
            "format": call.schema,
            "stream": false,
            "truncate": false,
            "shift": false,
            "options": options,
        })
    },
    reply: |reply| {
        let stop = if reply["done"] == true { &reply["done_reason"] } else { &Value::Null };
        Reply::new(
            finished(stop, "stop", &reply["message"]["content"]),
            Usage::at(reply, &["/prompt_eval_count"], "/eval_count"),
        )
    },
};

fn messages(call: &Call) -> Value {
    json!([{ "role": "system", "content": call.system }, { "role": "user", "content": call.prompt }])
}

/// Text counts only with the one normal stop value; an unknown one is no verdict either.
pub fn finished(stop: &Value, normal: &str, text: &Value) -> Result<String, String> {
    match (stop.as_str().map(str::to_lowercase).as_deref(), text.as_str()) {
        (Some(stop), Some(text)) if stop == normal => Ok(text.to_owned()),
        (Some("length" | "max_tokens"), _) => {
            Err("the reply was cut off; raise the judge's `max_tokens`".to_owned())
        }
        (Some("refusal" | "content_filter"), _) => Err("the model refused to answer".to_owned()),
        (stop, _) => Err(format!(
            "the reply has no answer (it ended with: {})",
            text::shorten(stop.unwrap_or("nothing"), 60)
        )),
    }
}

/// Whether an error says that the account can pay for no more, which no retry cures.
pub fn is_out_of_quota(reply: &Value) -> bool {
    let said = ["/error/type", "/error/code", "/error/details/error_code"]
        .map(|pointer| reply.pointer(pointer).and_then(Value::as_str));
    said.into_iter().flatten().any(|code| {
        ["insufficient_quota", "credit_balance", "spend_limit", "usage_limit"]
            .iter()
            .any(|sign| code.contains(sign))
    })
}
