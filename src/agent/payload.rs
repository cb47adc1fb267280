//! What each agent sends to its hooks, in the same terms for all.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::model::agent::Agent;
use crate::model::shell::{self, Call};
use crate::model::text;
use crate::system::variable;

/// A model's or a subagent's name is cut to this length.
const MAX_NAME_BYTES: usize = 70;

/// What an agent sent to one call of its hook.
#[derive(Debug)]
pub struct Payload {
    /// The agent's name for the event, which some replies must repeat.
    pub(super) event_name: String,
    pub(super) event: Event,
    /// Copilot and Cursor also load Claude Code's settings. This is the one whose marks the payload has.
    pub(super) resembles: Option<Agent>,
    /// The agent's id for the conversation; empty if it sent none.
    pub(super) session: String,
    pub(super) subagent: Option<String>,
    /// The name under which the agent or subagent was defined, as in `anchors-validator`.
    pub(super) agent_type: Option<String>,
    /// The folder that the agent works in.
    pub(super) cwd: PathBuf,
    pub(super) model: Option<String>,
}

/// Why the hook was called.
#[derive(Debug)]
pub(super) enum Event {
    SessionStart,
    /// The person has written a message.
    Prompt,
    BeforeAction(Action),
    AfterAction(Action),
    Stop {
        /// Whether a stop hook has already kept the agent working in this turn.
        repeated: bool,
    },
    Irrelevant,
}

/// The use of a tool that may change files.
#[derive(Debug)]
pub(super) enum Action {
    Shell(Vec<Call>),
    /// A command line that we cannot read.
    UnknownShell(String),
    Edit(Vec<FileEdit>),
    /// Gemini CLI hands a task to the subagent of this name, and waits for it.
    Delegate(String),
    Other,
}

/// One file that an editing tool changes.
#[derive(Debug)]
pub(super) struct FileEdit {
    /// Absolute.
    pub path: PathBuf,
    pub content: Content,
}

/// What a file is to become, as far as the payload tells.
#[derive(Debug)]
pub(super) enum Content {
    Whole(String),
    Replace(Vec<Replacement>),
    /// The lines of a patch, each with its mark.
    Patch(Vec<String>),
    Removed,
    Unknown,
}

#[derive(Debug)]
pub(super) struct Replacement {
    old: String,
    new: String,
}

/// Tools that change no file, so that nothing needs checking around them.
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
        let payload: Value = serde_json::from_str(&text::of_file(input))
            .map_err(|error| format!("it is not JSON: {error}"))?;
        let field = |key: &str| payload[key].as_str().filter(|value| !value.is_empty());
        let name = |key: &str| field(key).map(safe_name);

        let folder = field("cwd").or(payload["workspace_roots"][0].as_str()).unwrap_or(".");
        let cwd = std::path::absolute(folder).unwrap_or_default();
        let event_name = field("hook_event_name").ok_or("it has no hook_event_name")?;
        let tool = field("tool_name").unwrap_or_default();
        let action = || parse_action(tool, &payload["tool_input"], &cwd);
        let event = match event_name.to_lowercase().as_str() {
            _ if READING_TOOLS.contains(&tool) => Event::Irrelevant,
            "sessionstart" => Event::SessionStart,
            "userpromptsubmit" | "beforeagent" | "beforesubmitprompt" if field("agent_id").is_none() => {
                Event::Prompt
            }
            "pretooluse" | "beforetool" => Event::BeforeAction(action()),
            "posttooluse" | "posttoolusefailure" | "aftertool" => Event::AfterAction(action()),
            "stop" | "afteragent" if claims_to_be_done(&payload) => Event::Stop {
                repeated: payload["stop_hook_active"] == true || payload["loop_count"].as_u64() > Some(0),
            },
            _ => Event::Irrelevant,
        };

        let resembles = match (field("conversation_id"), field("timestamp")) {
            (Some(_), _) => Some(Agent::Cursor),
            (None, Some(_)) => Some(Agent::Copilot),
            (None, None) => None,
        };
        // Copilot gives a subagent a session of its own.
        let session = field("parent_agent_id").or(field("conversation_id")).or(field("session_id"));
        Ok(Self {
            event_name: event_name.to_owned(),
            event,
            resembles,
            session: session.unwrap_or_default().to_owned(),
            subagent: name("agent_id"),
            agent_type: name("agent_type"),
            model: name("model"),
            cwd,
        })
    }
}

fn safe_name(name: &str) -> String {
    text::shorten(&text::one_line(name).replace(char::is_control, ""), MAX_NAME_BYTES)
}

/// A turn also ends when the person interrupts it, and when the agent only waits for a subagent.
fn claims_to_be_done(stop: &Value) -> bool {
    // A background shell may be a server that never ends, so it is no reason to let go.
    let is_awaited = |task: &Value| {
        matches!(task["type"].as_str(), Some("subagent" | "workflow")) && task["status"] == "running"
    };
    let is_waiting = stop["background_tasks"].as_array().is_some_and(|tasks| tasks.iter().any(is_awaited));
    let was_cut_off = matches!(stop["status"].as_str(), Some("aborted" | "error"));
    !is_waiting && !was_cut_off && stop["agent_id"].is_null()
}

fn parse_action(tool: &str, input: &Value, cwd: &Path) -> Action {
    let field = |keys: &[&str]| keys.iter().find_map(|key| input[key].as_str());
    match tool {
        "Bash" | "Shell" | "PowerShell" | "Monitor" | "run_shell_command" => {
            let Some(script) = field(&["command"]) else { return Action::Other };
            let folder =
                cwd.join(field(&["dir_path", "working_directory", "workdir", "cwd"]).unwrap_or_default());
            match shell::calls(script, &folder, &variable("HOME").unwrap_or_default()) {
                Some(calls) => Action::Shell(calls),
                None => Action::UnknownShell(script.to_owned()),
            }
        }
        "Edit" | "MultiEdit" | "Write" | "Delete" | "NotebookEdit" | "replace" | "write_file"
        | "apply_patch" => {
            if let Some(path) = field(&["file_path", "path", "notebook_path"]) {
                let content = if tool == "Delete" { Content::Removed } else { parse_content(input) };
                return Action::Edit(vec![FileEdit { path: cwd.join(path), content }]);
            }
            let changes = input.as_str().or(field(&["command", "input", "patch"]));
            Action::Edit(parse_patch(changes.unwrap_or_default(), cwd))
        }
        "invoke_agent" => Action::Delegate(safe_name(field(&["agent_name"]).unwrap_or("subagent"))),
        _ => Action::Other,
    }
}

/// The format of `apply_patch`, in which one patch may change many files.
fn parse_patch(patch: &str, cwd: &Path) -> Vec<FileEdit> {
    let mut edits: Vec<FileEdit> = Vec::new();
    for line in patch.lines() {
        let header = line.trim().strip_prefix("*** ").and_then(|header| header.split_once(": "));
        let Some((verb, file)) = header else {
            if let Some(FileEdit { content: Content::Patch(lines), .. }) = edits.last_mut() {
                lines.push(line.to_owned());
            }
            continue;
        };
        let content = match verb {
            "Update File" => Content::Patch(Vec::new()),
            "Delete File" => Content::Removed,
            _ => Content::Unknown,
        };
        if let ("Move to", Some(moved)) = (verb, edits.last_mut()) {
            moved.content = Content::Removed;
        }
        edits.push(FileEdit { path: cwd.join(file), content });
    }
    edits
}

fn parse_content(input: &Value) -> Content {
    if let Some(content) = ["content", "contents", "file_text"].iter().find_map(|key| input[key].as_str()) {
        return Content::Whole(content.to_owned());
    }
    let replacement = |edit: &Value| {
        let old = edit["old_string"].as_str().or(edit["old_str"].as_str())?;
        let new = edit["new_string"].as_str().or(edit["new_str"].as_str())?;
        Some(Replacement { old: old.to_owned(), new: new.to_owned() })
    };
    let edits = input["edits"].as_array().map_or(std::slice::from_ref(input), Vec::as_slice);
    edits.iter().map(replacement).collect::<Option<_>>().map_or(Content::Unknown, Content::Replace)
}

impl FileEdit {
    /// What the file will hold, if that is known. `current` is what it holds now.
    pub fn result(&self, current: &str) -> Option<String> {
        match &self.content {
            Content::Whole(content) => Some(content.clone()),
            Content::Replace(replacements) => Some(
                replacements.iter().fold(current.to_owned(), |text, edit| text.replace(&edit.old, &edit.new)),
            ),
            Content::Removed => Some(String::new()),
            Content::Patch(_) | Content::Unknown => None,
        }
    }
}
