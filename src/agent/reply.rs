//! The replies that each agent understands.

use serde_json::{Map, Value, json};

use super::payload::{Event, Payload};
use crate::model::agent::Agent;
use crate::model::text;

/// Agents shorten a longer message themselves, and less helpfully.
const MAX_MESSAGE_BYTES: usize = 8000;

/// The hook's answer, before it is put into an agent's format.
pub(super) enum Reply {
    Pass,
    /// For the model: a denial, a broken invariant, a reason to go on, or what it needs to know at the start.
    TellAgent(String),
    TellUser(String),
}

/// With no event known, only a message to the user fits every agent's format.
pub(super) fn render_parse_error(problem: &str) -> String {
    let message = format!("git anchors could not read the hook's payload, so nothing was checked: {problem}");
    json!({ "systemMessage": message }).to_string()
}

/// The JSON to print for `reply`, if any.
pub(super) fn render(agent: Agent, payload: &Payload, reply: Reply) -> Option<String> {
    let json = match (agent, reply) {
        // Cursor takes silence for a broken hook. An `allow` could stand in for the person's own permission.
        (Agent::Cursor, Reply::Pass) => Value::Object(Map::new()),
        (Agent::Cursor, Reply::TellUser(message)) => json!({ "user_message": format_message(&message) }),
        (_, Reply::Pass) => return None,
        (_, Reply::TellUser(message)) => json!({ "systemMessage": format_message(&message) }),
        (_, Reply::TellAgent(message)) => for_model(agent, payload, &format_message(&message)),
    };
    Some(json.to_string())
}

fn format_message(message: &str) -> String {
    text::shorten(&format!("git anchors: {}", message.trim_end()), MAX_MESSAGE_BYTES)
}

fn for_model(agent: Agent, payload: &Payload, reason: &str) -> Value {
    let event_name = &payload.event_name;
    match (agent, &payload.event) {
        (Agent::Gemini, Event::BeforeAction(_) | Event::Stop { .. }) => {
            json!({ "decision": "deny", "reason": reason })
        }
        (Agent::Cursor, Event::BeforeAction(_)) => {
            json!({ "permission": "deny", "user_message": reason, "agent_message": reason })
        }
        (Agent::Cursor, Event::Stop { .. }) => json!({ "followup_message": reason }),
        (Agent::Cursor, _) => json!({ "additional_context": reason }),
        (_, Event::Stop { .. }) => json!({ "decision": "block", "reason": reason }),
        (Agent::Copilot, Event::BeforeAction(_)) => {
            json!({ "permissionDecision": "deny", "permissionDecisionReason": reason })
        }
        (Agent::Copilot, _) => json!({ "additionalContext": reason }),
        (_, Event::BeforeAction(_)) => json!({
            "hookSpecificOutput": {
                "hookEventName": event_name,
                "permissionDecision": "deny",
                "permissionDecisionReason": reason,
            },
        }),
        (Agent::Claude, _) if event_name == "PostToolUse" => json!({ "decision": "block", "reason": reason }),
        // In the other agents, a block would replace the tool's own output.
        _ => json!({ "hookSpecificOutput": { "hookEventName": event_name, "additionalContext": reason } }),
    }
}
