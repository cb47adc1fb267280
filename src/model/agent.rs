//! The coding agents whose hooks we answer.

use serde::{Deserialize, Serialize};

use super::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Agent {
    Claude,
    Codex,
    Copilot,
    Cursor,
    Gemini,
}

impl Agent {
    pub const ALL: [Self; 5] = [Self::Claude, Self::Codex, Self::Copilot, Self::Cursor, Self::Gemini];

    pub fn name(self) -> String {
        text::variant_name(self)
    }

    /// Who serves its model. Copilot and Cursor serve those of many makers.
    pub fn vendor(self) -> &'static str {
        match self {
            Self::Claude => "anthropic",
            Self::Codex => "openai",
            Self::Copilot => "github",
            Self::Cursor => "cursor",
            Self::Gemini => "google",
        }
    }

    /// A variable that it sets for each command of its shell.
    pub fn shell_variable(self) -> &'static str {
        match self {
            Self::Claude => "CLAUDE_CODE_CHILD_SESSION",
            Self::Codex => "CODEX_THREAD_ID",
            Self::Copilot => "COPILOT_CLI",
            Self::Cursor => "CURSOR_AGENT",
            Self::Gemini => "GEMINI_CLI",
        }
    }
}
