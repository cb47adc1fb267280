//! Judges that are programs: two coding agents' command lines, and the user's own.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use super::interface::{Backend, Call, Destination, Reply, Usage};
use super::wire::completed_text;
use crate::git;
use crate::model::text::shorten;
use crate::system::process::{self, End};

/// The `claude` command.
pub struct Claude {
    pub model: String,
}

/// The `codex` command.
pub struct Codex {
    pub model: String,
}

/// A shell script that reads a request as JSON, and prints the reply.
pub struct Custom {
    pub model: String,
    pub script: String,
    /// The top of the user's own worktree, where it starts.
    pub root: PathBuf,
}

impl Backend for Claude {
    fn call(&self, call: &Call) -> Reply {
        run_judge(|_| Ok(self.command(call)), &call.prompt, call.timeout, Self::read_reply)
    }

    fn destination(&self) -> Destination {
        Destination { address: "claude".to_owned(), sends_key: false }
    }
}

impl Claude {
    fn command(&self, call: &Call) -> Command {
        let mut command = Command::new("claude");
        command
            .arg("-p")
            .args(["--output-format", "json"])
            .args(["--json-schema", &call.schema.to_string()])
            .args(["--tools", ""])
            // A login may be set up in the user's settings. Their hooks, plug-ins and memories are no judge's.
            .args(["--strict-mcp-config", "--setting-sources=user", "--no-session-persistence"])
            .args(["--settings", r#"{"disableAllHooks":true}"#])
            .env("CLAUDE_CODE_SAFE_MODE", "1")
            .env("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "1")
            .args(["--system-prompt", &call.system])
            .arg(format!("--model={}", self.model));
        command
    }

    fn read_reply(output: &str) -> Reply {
        let reply: Value = serde_json::from_str(output).unwrap_or_default();
        let usage = Usage::from_anthropic(&reply);

        // An error can come with the subtype `success`, so both fields are checked.
        if reply["is_error"] != false || reply["subtype"] != "success" {
            let message = reply["result"].as_str().or(reply["subtype"].as_str()).unwrap_or(output);
            return Reply::new(Err(format!("claude gave no answer: {}", shorten(message, 300))), usage);
        }

        // A structured answer is given through a tool call, so that is a normal end too.
        let stop_reason = match reply["stop_reason"].as_str() {
            None | Some("tool_use") => "end_turn",
            Some(other) => other,
        };
        let answer = &reply["structured_output"];
        let text = answer.is_object().then(|| answer.to_string());
        Reply::new(completed_text(Some(stop_reason), "end_turn", text.as_deref()), usage)
    }
}

impl Backend for Codex {
    fn call(&self, call: &Call) -> Reply {
        let input = format!("{}\n\n{}", call.system, call.prompt);
        run_judge(|folder| self.command(call, folder), &input, call.timeout, Self::read_reply)
    }

    fn destination(&self) -> Destination {
        Destination { address: "codex".to_owned(), sends_key: false }
    }
}

impl Codex {
    /// The features that would let judged content reach the machine or the network.
    const TOOLS: [&str; 9] = [
        "apps",
        "browser_use",
        "computer_use",
        "hooks",
        "image_generation",
        "multi_agent",
        "plugins",
        "shell_tool",
        "view_image",
    ];

    fn command(&self, call: &Call, folder: &Path) -> io::Result<Command> {
        let schema_file = folder.join("schema.json");
        std::fs::write(&schema_file, call.schema.to_string())?;

        let mut command = Command::new("codex");
        command
            .args(["exec", "--json", "--output-schema"])
            .arg(schema_file)
            .args(["--sandbox", "read-only"])
            .args(["--skip-git-repo-check", "--ephemeral"])
            .args(["--config", r#"web_search="disabled""#])
            .args(["--config", &Self::without_mcp_servers(folder, call.timeout)?])
            .args(Self::TOOLS.map(|feature| format!("--config=features.{feature}=false")))
            .arg(format!("--model={}", self.model))
            .arg("-");
        Ok(command)
    }

    /// The user's settings must be read, since they may name the provider, so each server is switched off by name.
    fn without_mcp_servers(folder: &Path, timeout: Duration) -> io::Result<String> {
        let mut list = Command::new("codex");
        list.args(["mcp", "list", "--json"]).current_dir(folder);
        let (finished, stderr) = process::converse(list, b"", timeout)?;
        let servers: Vec<Value> = serde_json::from_str(&finished.output).map_err(|_| {
            io::Error::other(format!("codex did not list its MCP servers: {}", shorten(&stderr, 300)))
        })?;
        let entries: Vec<String> =
            servers.iter().map(|server| format!("{}={{enabled=false}}", server["name"])).collect();
        Ok(format!("mcp_servers={{{}}}", entries.join(",")))
    }

    /// The output is one JSON event a line. The last of each kind counts.
    fn read_reply(output: &str) -> Reply {
        let events: Vec<Value> = output.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        let failed = events.iter().rfind(|event| event["type"] == "turn.failed");
        let completed = events.iter().rfind(|event| event["type"] == "turn.completed");
        let message = events
            .iter()
            .rfind(|event| event["type"] == "item.completed" && event["item"]["type"] == "agent_message")
            .and_then(|event| event["item"]["text"].as_str());

        let text = if let Some(failed) = failed {
            let reason = failed["error"]["message"].as_str().unwrap_or("");
            Err(format!("codex failed: {}", shorten(reason, 300)))
        } else if let Some(message) = message
            && completed.is_some()
        {
            Ok(message.to_owned())
        } else {
            Err("codex ended without an answer".to_owned())
        };
        Reply::new(text, completed.and_then(read_usage))
    }
}

impl Backend for Custom {
    fn call(&self, call: &Call) -> Reply {
        let request = json!({
            "version": 1,
            "model": self.model,
            "system": call.system,
            "prompt": call.prompt,
            "items": call.items,
            "schema": call.schema,
            "max_tokens": call.max_tokens,
        });
        run_judge(|_| Ok(self.command()), &request.to_string(), call.timeout, Self::read_reply)
    }

    fn destination(&self) -> Destination {
        Destination { address: self.script.clone(), sends_key: false }
    }
}

impl Custom {
    fn command(&self) -> Command {
        let mut command = Command::new("/bin/sh");
        command.arg("-c").arg(&self.script).current_dir(&self.root);
        command
    }

    fn read_reply(output: &str) -> Reply {
        // Output that is not JSON is passed on, and is reported when the answers are read.
        let Ok(mut reply) = serde_json::from_str::<Value>(output) else {
            return Reply::new(Ok(output.to_owned()), None);
        };

        // `usage` is not in the schema of the answers, which allows no other field.
        let usage = read_usage(&reply);
        if let Some(fields) = reply.as_object_mut() {
            fields.remove("usage");
        }
        Reply::new(Ok(reply.to_string()), usage)
    }
}

fn read_usage(value: &Value) -> Option<Usage> {
    Usage::from_pointers(value, &["/usage/input_tokens"], "/usage/output_tokens")
}

/// Runs the program in an empty folder, so that no project's settings reach it, unless
/// `build_command` sets another. `build_command` is given the empty folder.
fn run_judge(
    build_command: impl FnOnce(&Path) -> io::Result<Command>,
    input: &str,
    timeout: Duration,
    read_reply: fn(&str) -> Reply,
) -> Reply {
    let result = tempfile::tempdir().and_then(|folder| {
        let mut command = build_command(folder.path())?;
        git::clear_environment(&mut command);
        if command.get_current_dir().is_none() {
            command.current_dir(folder.path());
        }
        process::converse(command, input.as_bytes(), timeout)
    });
    let (finished, stderr) = match result {
        Ok(outputs) => outputs,
        Err(error) => return Reply::fatal(format!("cannot start the judge: {error}")),
    };

    let code = match finished.end {
        End::Exited(code) => code,
        End::TimedOut => return Reply::new(Err("the judge timed out".to_owned()), None),
        End::WantedTerminal => {
            return Reply::new(Err("the judge waited for an answer on the terminal".to_owned()), None);
        }
    };
    if finished.cut {
        return Reply::new(Err("the judge's reply is larger than 1 MiB".to_owned()), None);
    }
    let reply = read_reply(&finished.output);
    if code == 0 {
        return reply;
    }

    // The output of a failed program is no answer, but it may still hold the usage and the reason.
    let reason = match &reply.text {
        Err(reason) if stderr.is_empty() => reason,
        _ => &stderr,
    };
    let message = format!("the judge exited with {code}: {}", shorten(reason, 300));
    Reply { text: Err(message), ..reply }
}
