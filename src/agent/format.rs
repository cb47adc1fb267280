//! What each agent sends to its hooks, and the replies that it understands.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::shell::Command;
use super::split;
use crate::install::Agent;
use crate::model::text;

/// Agents shorten a longer message themselves, and less helpfully.
const MAX_MESSAGE_BYTES: usize = 8000;
/// A `model` of this length or more is ignored.
const MODEL_NAME_LIMIT: usize = 150;

/// What an agent sent to one call of its hook.
#[derive(Debug)]
pub struct Payload {
    /// The agent's name for the event, which some replies must repeat.
    event_name: String,
    pub(super) event: Event,
    /// The agent's id for the conversation; empty if it sent none.
    pub(super) session: String,
    /// The folder that the agent works in.
    pub(super) cwd: Option<PathBuf>,
    /// The main agent's model. `None` in a subagent's payload.
    pub(super) model: Option<String>,
}

/// Why the hook was called, in the same terms for every agent.
#[derive(Debug)]
pub(super) enum Event {
    SessionStart,
    BeforeAction(Action),
    /// A tool has run that may have changed files.
    AfterAction,
    Stop {
        /// Whether a stop hook has already kept the agent working in this turn.
        repeated: bool,
    },
    Irrelevant,
}

/// What the agent is about to do.
#[derive(Debug)]
pub(super) enum Action {
    Shell(Vec<Command>),
    Edit(Vec<FileEdit>),
}

/// One file that an editing tool is about to change.
#[derive(Debug)]
pub(super) struct FileEdit {
    /// As the agent gave it: absolute, or from the folder that it works in.
    pub path: PathBuf,
    pub content: Content,
}

/// What a file is to become, as far as the payload tells.
#[derive(Debug)]
pub(super) enum Content {
    Whole(String),
    Replace { old: String, new: String },
    Unknown,
}

/// The hook's answer, before it is put into an agent's format.
pub(super) enum Reply {
    Pass,
    /// For the model: a denial, a broken invariant, or a reason to go on.
    Object(String),
    TellUser(String),
}

/// Tools that change no file, so that nothing needs checking after them.
const READING_TOOLS: [&str; 13] = [
    "Read",
    "Grep",
    "Glob",
    "WebFetch",
    "WebSearch",
    "TodoWrite",
    "read_file",
    "read_many_files",
    "list_directory",
    "glob",
    "grep_search",
    "web_fetch",
    "google_web_search",
];

/// How the lines of a patch for `apply_patch` start that name a file.
const PATCH_FILE_HEADERS: [&str; 4] =
    ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];

impl Payload {
    pub fn parse(input: &[u8]) -> Result<Self, String> {
        let payload: Value =
            serde_json::from_slice(input).map_err(|error| format!("it is not JSON: {error}"))?;
        let field = |key: &str| payload[key].as_str().filter(|value| !value.is_empty());

        let event_name = field("hook_event_name").ok_or("it has no hook_event_name")?;
        let tool = field("tool_name").unwrap_or_default();
        let event = match event_name {
            "SessionStart" => Event::SessionStart,
            "PreToolUse" | "BeforeTool" => match parse_action(tool, &payload["tool_input"]) {
                Some(action) => Event::BeforeAction(action),
                None => Event::Irrelevant,
            },
            "PostToolUse" | "PostToolUseFailure" | "AfterTool" if !READING_TOOLS.contains(&tool) => {
                Event::AfterAction
            }
            "Stop" | "AfterAgent" => Event::Stop { repeated: payload["stop_hook_active"] == true },
            _ => Event::Irrelevant,
        };

        let is_subagent = field("agent_id").is_some();
        let model = match field("model") {
            Some(model) if !is_subagent && model.len() < MODEL_NAME_LIMIT => Some(text::one_line(model)),
            _ => None,
        };

        Ok(Self {
            event_name: event_name.to_owned(),
            event,
            session: field("session_id").unwrap_or_default().to_owned(),
            cwd: field("cwd").map(PathBuf::from),
            model,
        })
    }
}

fn parse_action(tool: &str, input: &Value) -> Option<Action> {
    match tool {
        "Bash" | "PowerShell" | "Monitor" | "run_shell_command" => {
            let command_line = input["command"].as_str()?;
            Some(Action::Shell(split::parse(command_line)))
        }
        "apply_patch" => {
            let patch = input["command"].as_str()?;
            Some(Action::Edit(patch.lines().filter_map(parse_patch_header).collect()))
        }
        "Edit" | "MultiEdit" | "Write" | "NotebookEdit" | "replace" | "write_file" => {
            let path = input["file_path"].as_str().or_else(|| input["notebook_path"].as_str())?;
            Some(Action::Edit(vec![FileEdit { path: path.into(), content: parse_content(input) }]))
        }
        _ => None,
    }
}

fn parse_patch_header(line: &str) -> Option<FileEdit> {
    let path = PATCH_FILE_HEADERS.iter().find_map(|header| line.trim().strip_prefix(header))?;
    Some(FileEdit { path: path.into(), content: Content::Unknown })
}

fn parse_content(input: &Value) -> Content {
    if let Some(content) = input["content"].as_str() {
        return Content::Whole(content.to_owned());
    }
    if let Some(old) = input["old_string"].as_str()
        && let Some(new) = input["new_string"].as_str()
    {
        return Content::Replace { old: old.to_owned(), new: new.to_owned() };
    }
    Content::Unknown
}

/// With no event known, only a message to the user fits every agent's format.
pub(super) fn render_parse_error(problem: &str) -> String {
    let message = format!("git anchors could not read the hook's payload, so nothing was checked: {problem}");
    json!({ "systemMessage": message }).to_string()
}

/// The JSON to print for `reply`, if any.
pub(super) fn render(agent: Agent, payload: &Payload, reply: Reply) -> Option<String> {
    let json = match reply {
        Reply::Pass => return None,
        Reply::TellUser(message) => json!({ "systemMessage": format_message(&message) }),
        Reply::Object(message) => objection_json(agent, payload, &format_message(&message)),
    };
    Some(json.to_string())
}

fn format_message(message: &str) -> String {
    text::shorten(&format!("git anchors: {}", message.trim_end()), MAX_MESSAGE_BYTES)
}

fn objection_json(agent: Agent, payload: &Payload, reason: &str) -> Value {
    let event_name = &payload.event_name;
    match (agent, &payload.event) {
        (Agent::Gemini, Event::BeforeAction(_) | Event::Stop { .. }) => {
            json!({ "decision": "deny", "reason": reason })
        }
        (_, Event::BeforeAction(_)) => json!({
            "hookSpecificOutput": {
                "hookEventName": event_name,
                "permissionDecision": "deny",
                "permissionDecisionReason": reason,
            },
        }),
        (_, Event::Stop { .. }) => json!({ "decision": "block", "reason": reason }),
        (Agent::Claude, _) if event_name == "PostToolUse" => json!({ "decision": "block", "reason": reason }),
        // In the other agents, a block would replace the tool's own output.
        _ => json!({ "hookSpecificOutput": { "hookEventName": event_name, "additionalContext": reason } }),
    }
}
