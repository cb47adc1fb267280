//! What each agent sends to its hooks, and the replies that it understands.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::install::Agent;
use crate::model::text;

/// Agents shorten a longer message themselves, and less helpfully.
const MAX_MESSAGE_BYTES: usize = 8000;

#[derive(Debug)]
pub struct Payload {
    name: String,
    pub(super) event: Event,
    pub(super) session: String,
    pub(super) cwd: Option<PathBuf>,
    /// The main agent's; a subagent's is left out.
    pub(super) model: Option<String>,
}

#[derive(Debug)]
pub(super) enum Event {
    Start,
    Before(Action),
    After,
    Stop { repeated: bool },
    Irrelevant,
}

#[derive(Debug)]
pub(super) enum Action {
    Shell(Vec<super::shell::Command>),
    Edit(Vec<FileEdit>),
}

#[derive(Debug)]
pub(super) struct FileEdit {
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

pub(super) enum Reply {
    Pass,
    /// For the model: a denial, a broken invariant, or a reason to go on.
    Object(String),
    /// For the user.
    Tell(String),
}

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

impl Payload {
    pub fn parse(input: &[u8]) -> Result<Self, String> {
        let payload: Value =
            serde_json::from_slice(input).map_err(|error| format!("it is not JSON: {error}"))?;
        let text = |key: &str| payload[key].as_str().filter(|text| !text.is_empty());
        let name = text("hook_event_name").ok_or("it has no hook_event_name")?;
        let tool = text("tool_name").unwrap_or_default();
        let event = match name {
            "SessionStart" => Event::Start,
            "PreToolUse" | "BeforeTool" => {
                action(tool, &payload["tool_input"]).map_or(Event::Irrelevant, Event::Before)
            }
            "PostToolUse" | "PostToolUseFailure" | "AfterTool" if !READING_TOOLS.contains(&tool) => {
                Event::After
            }
            "Stop" | "AfterAgent" => Event::Stop { repeated: payload["stop_hook_active"] == true },
            _ => Event::Irrelevant,
        };
        let model =
            text("model").filter(|model| text("agent_id").is_none() && model.len() < 150).map(text::one_line);
        Ok(Self {
            name: name.to_owned(),
            event,
            session: text("session_id").unwrap_or_default().to_owned(),
            cwd: text("cwd").map(Into::into),
            model,
        })
    }
}

fn action(tool: &str, input: &Value) -> Option<Action> {
    let text = |key: &str| input[key].as_str().map(str::to_owned);
    match tool {
        "Bash" | "PowerShell" | "Monitor" | "run_shell_command" => {
            Some(Action::Shell(super::split::parse(&text("command")?)))
        }
        "apply_patch" => {
            let named = |line: &str| {
                ["Add File", "Update File", "Delete File", "Move to"]
                    .iter()
                    .find_map(|verb| line.trim().strip_prefix(&format!("*** {verb}: ")).map(PathBuf::from))
            };
            Some(Action::Edit(
                text("command")?
                    .lines()
                    .filter_map(named)
                    .map(|path| FileEdit { path, content: Content::Unknown })
                    .collect(),
            ))
        }
        "Edit" | "MultiEdit" | "Write" | "NotebookEdit" | "replace" | "write_file" => {
            let replace =
                text("old_string").zip(text("new_string")).map(|(old, new)| Content::Replace { old, new });
            let content = text("content").map(Content::Whole).or(replace).unwrap_or(Content::Unknown);
            Some(Action::Edit(vec![FileEdit {
                path: text("file_path").or_else(|| text("notebook_path"))?.into(),
                content,
            }]))
        }
        _ => None,
    }
}

/// With no event known, only a message to the user fits every agent's format.
pub(super) fn unreadable(problem: &str) -> String {
    let said = format!("git anchors could not read the hook's payload, so nothing was checked: {problem}");
    json!({ "systemMessage": said }).to_string()
}

pub(super) fn render(agent: Agent, payload: &Payload, reply: Reply) -> Option<String> {
    let message = |said: &str| text::shorten(&format!("git anchors: {}", said.trim_end()), MAX_MESSAGE_BYTES);
    let why = match reply {
        Reply::Pass => return None,
        Reply::Tell(said) => return Some(json!({ "systemMessage": message(&said) }).to_string()),
        Reply::Object(said) => message(&said),
    };
    let reply = match (agent, &payload.event) {
        (Agent::Gemini, Event::Before(_) | Event::Stop { .. }) => {
            json!({ "decision": "deny", "reason": why })
        }
        (_, Event::Before(_)) => {
            json!({
                "hookSpecificOutput": {
                    "hookEventName": payload.name,
                    "permissionDecision": "deny",
                    "permissionDecisionReason": why,
                },
            })
        }
        (_, Event::Stop { .. }) => json!({ "decision": "block", "reason": why }),
        (Agent::Claude, _) if payload.name == "PostToolUse" => json!({ "decision": "block", "reason": why }),
        // In the others a block would replace the tool's own output.
        _ => json!({ "hookSpecificOutput": { "hookEventName": payload.name, "additionalContext": why } }),
    };
    Some(reply.to_string())
}
