//! How work in progress reaches a person, if there is one.

use super::report::GateReport;

/// What a person is asked to allow.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Question {
    pub title: String,
    pub clause: String,
    /// A unified diff, or a command line.
    pub shown: String,
    /// Why, as recorded with a yes.
    pub reason: Option<String>,
}

/// A person's reply to a [`Question`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Yes,
    No { reason: String },
}

/// Progress, notices and prompts, for code that must not print by itself.
pub trait Console: Sync {
    /// Shows `name` as running, until `finished` is called with it.
    fn started(&self, name: &str);
    fn finished(&self, name: &str);
    /// Something that the user should know now, and that is no part of the report.
    fn notice(&self, text: &str);
    /// Shows a gate's line of the report ahead of the rest. Says whether it could.
    fn show_failure(&self, heading: Option<&str>, gate: &GateReport, name_width: usize) -> bool;
    /// Whether the report goes to a terminal that takes colours.
    fn shows_colours(&self) -> bool;
    fn has_terminal(&self) -> bool;
    /// Asks on the controlling terminal. `None` without an answer, or once `withdrawn` returns true.
    fn ask(&self, question: &Question, withdrawn: &dyn Fn() -> bool) -> Option<Answer>;
    /// A plain yes or no on the controlling terminal; no when there is none.
    fn confirm(&self, prompt: &str) -> bool;
}

/// For callers whose output is a protocol, such as an agent's hook.
pub struct SilentConsole;

impl Console for SilentConsole {
    fn started(&self, _: &str) {}
    fn finished(&self, _: &str) {}
    fn notice(&self, _: &str) {}
    fn show_failure(&self, _: Option<&str>, _: &GateReport, _: usize) -> bool {
        false
    }
    fn shows_colours(&self) -> bool {
        false
    }
    fn has_terminal(&self) -> bool {
        false
    }
    fn ask(&self, _: &Question, _: &dyn Fn() -> bool) -> Option<Answer> {
        None
    }
    fn confirm(&self, _: &str) -> bool {
        false
    }
}
