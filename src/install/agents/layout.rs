//! Where each agent looks for hooks and instructions, and in what form.

use jsonc_parser::cst::CstInputValue;
use jsonc_parser::json;

use crate::model::agent::Agent;

const SKILL: &str = include_str!("../../../hooks/skill.md");
const VALIDATOR: &str = include_str!("../../../hooks/validator.md");
const DESCRIPTION: &str = "Validates the criteria of a git anchors run. Give it the run's slug.";
/// Agents take an exit code for a verdict, and Copilot denies every tool on any but 0.
const IF_MISSING: &str =
    r#"echo '{"systemMessage":"git-anchors is missing or failed, so nothing was checked"}'"#;

/// A skill or a subagent's definition.
pub(super) struct InstructionFile {
    /// From the top of the worktree.
    pub path: String,
    pub content: String,
}

pub fn settings_path(agent: Agent) -> &'static str {
    match agent {
        Agent::Claude => ".claude/settings.json",
        Agent::Codex => ".codex/hooks.json",
        Agent::Copilot => ".github/hooks/anchors.json",
        Agent::Cursor => ".cursor/hooks.json",
        Agent::Gemini => ".gemini/settings.json",
    }
}

/// The events that we hook. The last is the one at which the agent stops.
pub(super) fn events(agent: Agent) -> &'static [&'static str] {
    match agent {
        // Under its own names for them, Copilot would not say which event a payload is about.
        Agent::Claude | Agent::Copilot => {
            &["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop"]
        }
        Agent::Codex => &["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"],
        Agent::Cursor => {
            &["sessionStart", "beforeSubmitPrompt", "preToolUse", "postToolUse", "postToolUseFailure", "stop"]
        }
        Agent::Gemini => &["SessionStart", "BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent"],
    }
}

/// Whether its file has a `version`, and its events list handlers and not groups of them.
pub(super) fn is_flat(agent: Agent) -> bool {
    matches!(agent, Agent::Copilot | Agent::Cursor)
}

pub(super) fn command(agent: Agent) -> String {
    format!("git-anchors hook agent {} || {IF_MISSING}", agent.name())
}

/// An item for the list of `event`.
pub(super) fn entry(agent: Agent, event: &str) -> CstInputValue {
    let command = command(agent);
    // The suite may run at stop, up to three times, and in Gemini CLI before a push.
    let runs_gates = events(agent).last() == Some(&event) || event == "BeforeTool";
    let seconds: u64 = if runs_gates { 1800 } else { 600 };
    match agent {
        Agent::Copilot => json!({ "type": "command", "bash": command, "timeoutSec": seconds }),
        Agent::Cursor => json!({ "command": command, "timeout": seconds }),
        Agent::Claude | Agent::Codex | Agent::Gemini => {
            let timeout = if agent == Agent::Gemini { seconds * 1000 } else { seconds };
            json!({ "hooks": [{ "type": "command", "command": command, "timeout": timeout }] })
        }
    }
}

pub(super) fn instruction_files(agent: Agent) -> [InstructionFile; 2] {
    let (skills, validator_path) = match agent {
        Agent::Claude => (".claude/skills", ".claude/agents/anchors-validator.md"),
        Agent::Codex => (".agents/skills", ".codex/agents/anchors-validator.toml"),
        Agent::Copilot => (".github/skills", ".github/agents/anchors-validator.agent.md"),
        Agent::Cursor => (".cursor/skills", ".cursor/agents/anchors-validator.md"),
        Agent::Gemini => (".gemini/skills", ".gemini/agents/anchors-validator.md"),
    };
    let validator = if agent == Agent::Codex {
        format!(
            "name = \"anchors-validator\"\ndescription = \"{DESCRIPTION}\"\ndeveloper_instructions = '''\n{VALIDATOR}'''\n"
        )
    } else {
        format!("---\nname: anchors-validator\ndescription: {DESCRIPTION}\n---\n\n{VALIDATOR}")
    };
    [
        InstructionFile { path: format!("{skills}/anchors/SKILL.md"), content: SKILL.to_owned() },
        InstructionFile { path: validator_path.to_owned(), content: validator },
    ]
}
