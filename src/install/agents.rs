//! Our hooks and instructions in a coding agent's project settings.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use crate::model::refusal::Kind;
use crate::model::report::SetupReport;
use crate::model::text;
use crate::system::replace_file;

const SKILL: &str = include_str!("../../hooks/skill.md");
const VALIDATOR: &str = include_str!("../../hooks/validator.md");
const DESCRIPTION: &str = "Validates the criteria of a git anchors run. Give it the run's slug.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
}

impl Agent {
    pub const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Gemini];

    pub fn name(self) -> String {
        text::word(self)
    }

    fn settings(self) -> &'static str {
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

    fn instructions(self) -> [(&'static str, String); 2] {
        let markdown =
            format!("---\nname: anchors-validator\ndescription: {DESCRIPTION}\n---\n\n{VALIDATOR}");
        let toml = format!(
            "name = \"anchors-validator\"\ndescription = \"{DESCRIPTION}\"\ndeveloper_instructions = \
             '''\n{VALIDATOR}'''\n"
        );
        match self {
            Self::Claude => [
                (".claude/skills/anchors/SKILL.md", SKILL.to_owned()),
                (".claude/agents/anchors-validator.md", markdown),
            ],
            Self::Codex => [
                (".agents/skills/anchors/SKILL.md", SKILL.to_owned()),
                (".codex/agents/anchors-validator.toml", toml),
            ],
            Self::Gemini => [
                (".gemini/skills/anchors/SKILL.md", SKILL.to_owned()),
                (".gemini/agents/anchors-validator.md", markdown),
            ],
        }
    }

    fn handler(self) -> Value {
        // Agents take most exit codes for a verdict. All of them take 1 for a fault, as of a missing binary.
        let command = format!("git-anchors hook agent {} || exit 1", self.name());
        json!({
            "type": "command",
            "command": command,
            "timeout": if self == Self::Gemini { 600_000 } else { 600 },
        })
    }
}

/// What `init --agent` is about to write.
pub struct Files {
    agent: Agent,
    root: PathBuf,
    settings: Value,
}

pub fn prepare(root: &Path, agent: Agent) -> Result<Files> {
    let mut settings = read_settings(root, agent)?.unwrap_or_else(|| json!({}));
    for event in agent.events() {
        let groups = &mut settings["hooks"][event];
        let mut all = groups.as_array().cloned().unwrap_or_default();
        if !all.iter().filter_map(|group| group["hooks"].as_array()).flatten().any(is_ours) {
            all.push(json!({ "hooks": [agent.handler()] }));
        }
        *groups = all.into();
    }
    Ok(Files { agent, root: root.to_owned(), settings })
}

impl Files {
    pub fn write(self, report: &mut SetupReport) -> Result<()> {
        let Self { agent, root, settings } = self;
        write_settings(&root, agent, &settings)?;
        for (path, content) in agent.instructions().iter().filter(|(path, _)| !root.join(path).exists()) {
            replace_file(&root.join(path), content.as_bytes(), 0o644)?;
        }
        let trust = if agent == Agent::Codex {
            "once you approve them in /hooks"
        } else {
            "once it trusts this folder"
        };
        report.ok(format!(
            "added our hooks to {}, a skill and a validator; {} runs them {trust}",
            agent.settings(),
            agent.name()
        ));
        Ok(())
    }
}

pub fn remove(root: &Path, agent: Agent, report: &mut SetupReport) -> Result<()> {
    let mut removed = Vec::new();
    if let Some(mut settings) =
        is_installed(root, agent).then(|| read_settings(root, agent)).transpose()?.flatten()
    {
        if let Some(events) = settings["hooks"].as_object_mut() {
            events.retain(|_, groups| {
                !emptied(groups, |group| {
                    group.get_mut("hooks").is_some_and(|handlers| emptied(handlers, |it| is_ours(it)))
                })
            });
        }
        if settings["hooks"] == json!({}) {
            settings.as_object_mut().map(|keys| keys.shift_remove("hooks"));
        }
        if settings == json!({}) {
            removed.push(agent.settings());
        } else {
            write_settings(root, agent, &settings)?;
        }
        report.ok(format!("took our hooks out of {}", agent.settings()));
    }
    // Instructions that the user has edited are theirs.
    let is_unedited = |(path, content): &(&str, String)| {
        std::fs::read_to_string(root.join(path)).is_ok_and(|found| found == *content)
    };
    removed.extend(agent.instructions().into_iter().filter(is_unedited).map(|(path, _)| path));
    for file in removed.into_iter().map(|path| root.join(path)) {
        std::fs::remove_file(&file)?;
        let _ =
            file.ancestors().skip(1).take_while(|folder| *folder != root).try_for_each(std::fs::remove_dir);
    }
    Ok(())
}

pub fn is_installed(root: &Path, agent: Agent) -> bool {
    std::fs::read_to_string(root.join(agent.settings()))
        .is_ok_and(|settings| settings.contains("anchors hook agent"))
}

/// Drops the items of a list that `goes` picks, and says whether that took its last.
fn emptied(list: &mut Value, mut goes: impl FnMut(&mut Value) -> bool) -> bool {
    let Some(items) = list.as_array_mut().filter(|items| !items.is_empty()) else { return false };
    items.retain_mut(|item| !goes(item));
    items.is_empty()
}

fn is_ours(handler: &Value) -> bool {
    handler["command"].as_str().is_some_and(|command| command.contains("anchors hook agent"))
}

fn read_settings(root: &Path, agent: Agent) -> Result<Option<Value>> {
    let file = root.join(agent.settings());
    let settings =
        if file.exists() { text::decode(&std::fs::read(&file)?, agent.settings())? } else { String::new() };
    if settings.trim().is_empty() {
        return Ok(None);
    }
    let refuse = |problem: String| {
        Kind::InvalidConfig
            .because(format!("{}: {problem}", agent.settings()))
            .suggest("make it plain JSON, and run this again")
    };
    let settings: Value = serde_json::from_str(&settings).map_err(|error| refuse(error.to_string()))?;
    let hooks = &settings["hooks"];
    let are_lists = agent.events().iter().all(|event| hooks[event].is_null() || hooks[event].is_array());
    if !settings.is_object() || !(hooks.is_null() || hooks.is_object()) || !are_lists {
        return Err(refuse("`hooks` is not a mapping from events to lists".to_owned()).into());
    }
    Ok(Some(settings))
}

/// Keeps the file's own indentation, so that its diff shows only our lines.
fn write_settings(root: &Path, agent: Agent, settings: &Value) -> Result<()> {
    let file = root.join(agent.settings());
    let old = std::fs::read_to_string(&file).unwrap_or_default();
    let indent = old
        .lines()
        .map(|line| &line[..line.len() - line.trim_start().len()])
        .find(|indent| !indent.is_empty())
        .unwrap_or("  ");
    let mut serializer = serde_json::Serializer::with_formatter(
        Vec::new(),
        serde_json::ser::PrettyFormatter::with_indent(indent.as_bytes()),
    );
    serde::Serialize::serialize(settings, &mut serializer)?;
    replace_file(&file, &[serializer.into_inner(), b"\n".to_vec()].concat(), 0o644)
}
