//! Our hooks and instructions in a coding agent's project settings.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::{Serializer, Value, json};

use crate::model::refusal::Kind;
use crate::model::report::SetupReport;
use crate::model::text;
use crate::system::files::remove_empty_parents;
use crate::system::replace_file;

const SKILL: &str = include_str!("../../hooks/skill.md");
const VALIDATOR: &str = include_str!("../../hooks/validator.md");
const DESCRIPTION: &str = "Validates the criteria of a git anchors run. Give it the run's slug.";
/// The part of a hook's command by which we recognise it as ours.
const HOOK_MARKER: &str = "anchors hook agent";

/// A coding agent whose hooks we can answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
}

impl Agent {
    pub const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Gemini];

    pub fn name(self) -> String {
        text::variant_name(self)
    }

    fn settings_path(self) -> &'static str {
        match self {
            Self::Claude => ".claude/settings.json",
            Self::Codex => ".codex/hooks.json",
            Self::Gemini => ".gemini/settings.json",
        }
    }

    fn events(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["SessionStart", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop"],
            Self::Codex => &["SessionStart", "PreToolUse", "PostToolUse", "Stop"],
            Self::Gemini => &["SessionStart", "BeforeTool", "AfterTool", "AfterAgent"],
        }
    }

    fn instruction_files(self) -> [InstructionFile; 2] {
        let skill_path = match self {
            Self::Claude => ".claude/skills/anchors/SKILL.md",
            Self::Codex => ".agents/skills/anchors/SKILL.md",
            Self::Gemini => ".gemini/skills/anchors/SKILL.md",
        };
        let validator_path = match self {
            Self::Claude => ".claude/agents/anchors-validator.md",
            Self::Codex => ".codex/agents/anchors-validator.toml",
            Self::Gemini => ".gemini/agents/anchors-validator.md",
        };
        let validator = match self {
            Self::Claude | Self::Gemini => {
                format!("---\nname: anchors-validator\ndescription: {DESCRIPTION}\n---\n\n{VALIDATOR}")
            }
            Self::Codex => format!(
                "name = \"anchors-validator\"\ndescription = \"{DESCRIPTION}\"\ndeveloper_instructions = \
                 '''\n{VALIDATOR}'''\n"
            ),
        };
        [
            InstructionFile { path: skill_path, content: SKILL.to_owned() },
            InstructionFile { path: validator_path, content: validator },
        ]
    }

    fn handler(self) -> Value {
        // Agents take most exit codes for a verdict. All take 1 for a fault, such as a missing binary.
        let command = format!("git-anchors hook agent {} || exit 1", self.name());
        // Ten minutes. Gemini counts in milliseconds, the others in seconds.
        let timeout = if self == Self::Gemini { 600_000 } else { 600 };
        json!({ "type": "command", "command": command, "timeout": timeout })
    }
}

/// A skill or a subagent's definition.
struct InstructionFile {
    /// From the top of the worktree.
    path: &'static str,
    content: String,
}

/// What `init --agent` is about to write.
pub struct Files {
    agent: Agent,
    /// The top of the worktree.
    root: PathBuf,
    /// The agent's project settings, with our hooks added.
    settings: Value,
}

/// Works out the new settings without writing anything, so that `init` can still refuse.
pub fn prepare(root: &Path, agent: Agent) -> Result<Files> {
    let mut settings = read_settings(root, agent)?.unwrap_or_else(|| json!({}));
    for event in agent.events() {
        let mut groups = settings["hooks"][event].as_array().cloned().unwrap_or_default();
        if !groups.iter().any(has_our_handler) {
            groups.push(json!({ "hooks": [agent.handler()] }));
        }
        settings["hooks"][event] = groups.into();
    }
    Ok(Files { agent, root: root.to_owned(), settings })
}

impl Files {
    pub fn write(self, report: &mut SetupReport) -> Result<()> {
        let Self { agent, root, settings } = self;
        write_settings(&root, agent, &settings)?;
        for instructions in agent.instruction_files() {
            let file = root.join(instructions.path);
            if !file.exists() {
                replace_file(&file, instructions.content.as_bytes(), 0o644)?;
            }
        }

        let condition = match agent {
            Agent::Codex => "once you approve them in /hooks",
            Agent::Claude | Agent::Gemini => "once it trusts this folder",
        };
        report.ok(format!(
            "added our hooks to {}, a skill and a validator; {} runs them {condition}",
            agent.settings_path(),
            agent.name()
        ));
        Ok(())
    }
}

pub fn remove(root: &Path, agent: Agent, report: &mut SetupReport) -> Result<()> {
    let mut files_to_delete = Vec::new();
    if is_installed(root, agent)
        && let Some(mut settings) = read_settings(root, agent)?
    {
        remove_our_hooks(&mut settings);
        if settings == json!({}) {
            files_to_delete.push(root.join(agent.settings_path()));
        } else {
            write_settings(root, agent, &settings)?;
        }
        report.ok(format!("took our hooks out of {}", agent.settings_path()));
    }

    // Instructions that the user has edited are theirs to keep.
    for instructions in agent.instruction_files() {
        let file = root.join(instructions.path);
        if std::fs::read_to_string(&file).is_ok_and(|content| content == instructions.content) {
            files_to_delete.push(file);
        }
    }

    for file in files_to_delete {
        std::fs::remove_file(&file)?;
        remove_empty_parents(root, &file);
    }
    Ok(())
}

pub fn is_installed(root: &Path, agent: Agent) -> bool {
    std::fs::read_to_string(root.join(agent.settings_path()))
        .is_ok_and(|settings| settings.contains(HOOK_MARKER))
}

/// Removes our handlers, and each group and event that held nothing else.
fn remove_our_hooks(settings: &mut Value) {
    if let Some(events) = settings.get_mut("hooks").and_then(Value::as_object_mut) {
        events.retain(|_, groups| {
            retain_in_list(groups, |group| match group.get_mut("hooks") {
                Some(handlers) => retain_in_list(handlers, |handler| !is_our_handler(handler)),
                None => true,
            })
        });
    }
    if settings["hooks"] == json!({})
        && let Some(keys) = settings.as_object_mut()
    {
        keys.shift_remove("hooks");
    }
}

/// Filters a JSON list, and returns whether to keep the list itself: it goes only if this emptied it.
fn retain_in_list(list: &mut Value, keep: impl FnMut(&mut Value) -> bool) -> bool {
    let Some(items) = list.as_array_mut() else { return true };
    let was_empty = items.is_empty();
    items.retain_mut(keep);
    was_empty || !items.is_empty()
}

fn has_our_handler(group: &Value) -> bool {
    group["hooks"].as_array().is_some_and(|handlers| handlers.iter().any(is_our_handler))
}

fn is_our_handler(handler: &Value) -> bool {
    handler["command"].as_str().is_some_and(|command| command.contains(HOOK_MARKER))
}

/// `None` if the file is missing or blank.
fn read_settings(root: &Path, agent: Agent) -> Result<Option<Value>> {
    let path = agent.settings_path();
    let file = root.join(path);
    if !file.exists() {
        return Ok(None);
    }
    let content = text::decode(&std::fs::read(&file)?, path)?;
    if content.trim().is_empty() {
        return Ok(None);
    }

    let invalid = |problem: &str| {
        Kind::InvalidConfig
            .because(format!("{path}: {problem}"))
            .suggest("make it plain JSON, and run this again")
    };
    let settings: Value = serde_json::from_str(&content).map_err(|error| invalid(&error.to_string()))?;
    if !has_expected_shape(&settings, agent) {
        return Err(invalid("`hooks` is not a mapping from events to lists").into());
    }
    Ok(Some(settings))
}

fn has_expected_shape(settings: &Value, agent: Agent) -> bool {
    let hooks = &settings["hooks"];
    settings.is_object()
        && (hooks.is_null() || hooks.is_object())
        && agent.events().iter().all(|event| hooks[event].is_null() || hooks[event].is_array())
}

/// Keeps the file's own indentation, so that its diff shows only our lines.
fn write_settings(root: &Path, agent: Agent, settings: &Value) -> Result<()> {
    let file = root.join(agent.settings_path());
    let old_content = std::fs::read_to_string(&file).unwrap_or_default();
    let formatter = PrettyFormatter::with_indent(detect_indent(&old_content).as_bytes());

    let mut content = Vec::new();
    settings.serialize(&mut Serializer::with_formatter(&mut content, formatter))?;
    content.push(b'\n');
    replace_file(&file, &content, 0o644)
}

fn detect_indent(json: &str) -> &str {
    for line in json.lines() {
        let width = line.len() - line.trim_start().len();
        if width > 0 {
            return &line[..width];
        }
    }
    "  "
}
