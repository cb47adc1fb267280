//! A coding agent's side of its hooks: payloads in its format, and its reading of the replies.

use serde_json::{Value, json};

use crate::harness::{Repo, quote};

pub struct Agent {
    pub name: &'static str,
    /// Whose settings name the hook.
    pub registered: &'static str,
    pub repo: Repo,
}

impl Agent {
    pub const NAMES: [&str; 5] = ["claude", "codex", "copilot", "cursor", "gemini"];

    pub fn new(name: &'static str, repo: &Repo) -> Self {
        Self { name, registered: name, repo: repo.clone() }
    }

    pub fn settings_of(name: &str) -> &'static str {
        match name {
            "claude" => ".claude/settings.json",
            "codex" => ".codex/hooks.json",
            "copilot" => ".github/hooks/anchors.json",
            "cursor" => ".cursor/hooks.json",
            _ => ".gemini/settings.json",
        }
    }

    /// Starts the hook elsewhere, as an agent may. `None` is a pass.
    pub fn send(&self, payload: &str) -> Option<Value> {
        let variables = if self.name == "copilot" { "COPILOT_CLI=1" } else { "" };
        let script = format!(
            "cd; printf %s {} | {variables} git-anchors hook agent {}",
            quote(payload),
            self.registered
        );
        let ran = self.repo.run(&script).exits(0);
        assert_eq!(ran.said, ran.stdout, "nothing goes to stderr");
        let pass = if self.name == "cursor" { "{}\n" } else { "" };
        (ran.stdout != pass).then(|| serde_json::from_str(&ran.stdout).unwrap())
    }

    pub fn event(&self, name: &str, mut payload: Value) -> Option<Value> {
        payload["hook_event_name"] = name.into();
        if self.name == "cursor" {
            payload["conversation_id"] = "s".into();
            payload["workspace_roots"] = json!([self.repo.dir]);
        } else {
            payload["session_id"] = "s".into();
            payload["cwd"] = json!(self.repo.dir);
        }
        if self.name == "copilot" {
            payload["timestamp"] = "2027-01-01T00:00:00Z".into();
        }
        self.send(&payload.to_string())
    }

    /// Of the words that Claude Code, Cursor and Gemini CLI have for something, this agent's.
    fn word<'w>(&self, [claude, cursor, gemini]: [&'w str; 3]) -> &'w str {
        match self.name {
            "cursor" => cursor,
            "gemini" => gemini,
            _ => claude,
        }
    }

    /// What it is told as its session starts.
    pub fn start(&self) -> Option<String> {
        Some(
            self.context(
                &self.event(self.word(["SessionStart", "sessionStart", "SessionStart"]), json!({}))?,
            ),
        )
    }

    pub fn prompt(&self) {
        assert_eq!(
            self.event(self.word(["UserPromptSubmit", "beforeSubmitPrompt", "BeforeAgent"]), json!({})),
            None
        );
    }

    /// The reason for a denial.
    fn before(&self, tool: &str, input: &Value) -> Option<String> {
        let name = self.word(["PreToolUse", "preToolUse", "BeforeTool"]);
        let reply = self.event(name, json!({ "tool_name": tool, "tool_input": input }))?;
        let (decision, reason) = match self.name {
            "gemini" => ("/decision", "/reason"),
            "cursor" => ("/permission", "/agent_message"),
            "copilot" => ("/permissionDecision", "/permissionDecisionReason"),
            _ => ("/hookSpecificOutput/permissionDecision", "/hookSpecificOutput/permissionDecisionReason"),
        };
        assert_eq!(text(&reply, decision), "deny");
        Some(text(&reply, reason))
    }

    pub fn shell(&self, command: &str) -> Option<String> {
        self.before(self.word(["Bash", "Shell", "run_shell_command"]), &json!({ "command": command }))
    }

    pub fn edit(&self, path: &str) -> Option<String> {
        self.replace(path, "a", "b")
    }

    pub fn replace(&self, path: &str, old: &str, new: &str) -> Option<String> {
        let file = self.repo.dir.join(path);
        match self.name {
            "claude" => {
                self.before("Edit", &json!({ "file_path": file, "old_string": old, "new_string": new }))
            }
            "copilot" => self.before("Edit", &json!({ "path": file, "old_str": old, "new_str": new })),
            "cursor" => {
                let content = std::fs::read_to_string(&file).unwrap_or_default().replace(old, new);
                self.before("Write", &json!({ "file_path": file, "content": content }))
            }
            "codex" => {
                let lines = format!("-{}\n+{}", old.replace('\n', "\n-"), new.replace('\n', "\n+"));
                let changes = format!("*** Begin Patch\n*** Update File: {path}\n{lines}\n*** End Patch\n");
                self.before("apply_patch", &json!({ "command": changes }))
            }
            _ => self.before("replace", &json!({ "file_path": path, "old_string": old, "new_string": new })),
        }
    }

    pub fn after(&self) -> Option<String> {
        let reply = self
            .event(self.word(["PostToolUse", "postToolUse", "AfterTool"]), json!({ "tool_name": "Bash" }))?;
        Some(if self.name == "claude" { text(&reply, "/reason") } else { self.context(&reply) })
    }

    fn context(&self, reply: &Value) -> String {
        match self.name {
            "copilot" => text(reply, "/additionalContext"),
            "cursor" => text(reply, "/additional_context"),
            _ => text(reply, "/hookSpecificOutput/additionalContext"),
        }
    }

    fn stop_reply(&self, repeated: bool) -> Option<Value> {
        let payload = if self.name == "cursor" {
            json!({ "loop_count": u8::from(repeated) })
        } else {
            json!({ "stop_hook_active": repeated })
        };
        self.event(self.word(["Stop", "stop", "AfterAgent"]), payload)
    }

    /// The reason to go on.
    pub fn stop(&self, repeated: bool) -> Option<String> {
        let reply = self.stop_reply(repeated)?;
        if self.name == "cursor" {
            return Some(reply["followup_message"].as_str()?.to_owned());
        }
        assert_eq!(reply.get("decision")?, self.word(["block", "", "deny"]));
        Some(text(&reply, "/reason"))
    }

    /// What the person is shown at a stop that is let through.
    #[track_caller]
    pub fn notice(&self) -> String {
        text(&self.stop_reply(false).unwrap_or_default(), "/systemMessage")
    }
}

#[track_caller]
fn text(reply: &Value, pointer: &str) -> String {
    reply
        .pointer(pointer)
        .and_then(Value::as_str)
        .unwrap_or_else(|| panic!("no {pointer} in {reply}"))
        .to_owned()
}
