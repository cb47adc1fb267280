//! Judges that are programs: two coding agents' command lines, and the user's own.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::wire::finished;
use super::{Backend, Call, Reply, Usage};
use crate::git;
use crate::model::text::shorten;
use crate::system::process::{self, End, Finished};

pub struct Claude {
    pub model: String,
}

pub struct Codex {
    pub model: String,
}

pub struct Custom {
    pub model: String,
    pub script: String,
    /// The top of the user's own worktree, where it starts.
    pub root: PathBuf,
}

impl Backend for Claude {
    fn call(&self, call: &Call) -> Reply {
        let command = |_: &Path| {
            let mut claude = Command::new("claude");
            claude.args([
                "-p",
                "--output-format",
                "json",
                "--json-schema",
                &call.schema.to_string(),
                "--tools",
                "",
            ]);
            claude.args([
                "--strict-mcp-config",
                "--setting-sources=",
                "--no-session-persistence",
                "--system-prompt",
                &call.system,
            ]);
            claude.arg(format!("--model={}", self.model));
            Ok(claude)
        };
        converse(command, &call.prompt, call, |output| {
            let reply: Value = serde_json::from_str(output).unwrap_or_default();
            // An error can come with the subtype `success`, and a structured answer ends on a tool call.
            let text = if reply["is_error"] != false || reply["subtype"] != "success" {
                Err(format!(
                    "claude gave no answer: {}",
                    shorten(reply["result"].as_str().or(reply["subtype"].as_str()).unwrap_or(output), 300)
                ))
            } else {
                let stop =
                    reply["stop_reason"].as_str().filter(|stop| *stop != "tool_use").unwrap_or("end_turn");
                let answer = Some(&reply["structured_output"])
                    .filter(|answer| answer.is_object())
                    .map(Value::to_string);
                finished(&stop.into(), "end_turn", &answer.into())
            };
            Reply::new(text, Usage::anthropic(&reply))
        })
    }

    fn destination(&self) -> (String, bool) {
        ("claude".to_owned(), false)
    }
}

impl Backend for Codex {
    fn call(&self, call: &Call) -> Reply {
        let command = |folder: &Path| {
            std::fs::write(folder.join("schema.json"), call.schema.to_string())?;
            let mut codex = Command::new("codex");
            codex.args(["exec", "--json", "--output-schema"]).arg(folder.join("schema.json"));
            codex.args([
                "--sandbox",
                "read-only",
                "--skip-git-repo-check",
                "--ephemeral",
                &format!("--model={}", self.model),
                "-",
            ]);
            Ok(codex)
        };
        converse(command, &format!("{}\n\n{}", call.system, call.prompt), call, |output| {
            let events: Vec<Value> =
                output.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
            let last = |kind: &'static str| events.iter().rev().filter(move |event| event["type"] == kind);
            let message = last("item.completed")
                .find(|event| event["item"]["type"] == "agent_message")
                .and_then(|event| event["item"]["text"].as_str());
            let completed = last("turn.completed").next();
            let text = match (last("turn.failed").next(), completed.and(message)) {
                (Some(failed), _) => Err(format!(
                    "codex failed: {}",
                    shorten(failed["error"]["message"].as_str().unwrap_or(""), 300)
                )),
                (None, message) => {
                    message.map(str::to_owned).ok_or_else(|| "codex ended without an answer".to_owned())
                }
            };
            Reply::new(
                text,
                completed
                    .and_then(|event| Usage::at(event, &["/usage/input_tokens"], "/usage/output_tokens")),
            )
        })
    }

    fn destination(&self) -> (String, bool) {
        ("codex".to_owned(), false)
    }
}

impl Backend for Custom {
    fn call(&self, call: &Call) -> Reply {
        let Call { system, prompt, schema, items, max_tokens, .. } = call;
        let request = json!({
            "version": 1,
            "model": self.model,
            "system": system,
            "prompt": prompt,
            "items": items,
            "schema": schema,
            "max_tokens": max_tokens,
        });
        let command = |_: &Path| {
            let mut shell = Command::new("/bin/sh");
            shell.arg("-c").arg(&self.script).current_dir(&self.root);
            Ok(shell)
        };
        converse(command, &request.to_string(), call, |output| {
            let Ok(mut reply) = serde_json::from_str::<Value>(output) else {
                return Reply::new(Ok(output.to_owned()), None);
            };
            let usage = Usage::at(&reply, &["/usage/input_tokens"], "/usage/output_tokens");
            reply.as_object_mut().map(|keys| keys.remove("usage"));
            Reply::new(Ok(reply.to_string()), usage)
        })
    }

    fn destination(&self) -> (String, bool) {
        (self.script.clone(), false)
    }
}

/// Starts the program, by default in an empty folder, so that no project's settings reach it.
fn converse(
    command: impl Fn(&Path) -> std::io::Result<Command>,
    input: &str,
    call: &Call,
    read: impl Fn(&str) -> Reply,
) -> Reply {
    let finished = tempfile::tempdir().and_then(|folder| {
        let mut command = command(folder.path())?;
        git::clear_environment(&mut command);
        if command.get_current_dir().is_none() {
            command.current_dir(folder.path());
        }
        process::converse(command, input.as_bytes(), call.timeout)
    });
    match finished {
        Err(error) => Reply::turned_away(format!("cannot start the judge: {error}"), true),
        Ok((Finished { end: End::TimedOut, .. }, _)) => {
            Reply::new(Err("the judge timed out".to_owned()), None)
        }
        Ok((Finished { cut: true, .. }, _)) => {
            Reply::new(Err("the judge's reply is larger than 1 MiB".to_owned()), None)
        }
        Ok((Finished { end: End::Exited(0), output, .. }, _)) => read(&output),
        Ok((Finished { end: End::Exited(code), output, .. }, complaint)) => {
            let reply = read(&output);
            let said = reply.text.clone().err().filter(|_| complaint.is_empty()).unwrap_or(complaint);
            Reply { text: Err(format!("the judge exited with {code}: {}", shorten(&said, 300))), ..reply }
        }
    }
}
