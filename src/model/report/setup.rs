//! What `init`, `uninstall` and `doctor` did or found.

use serde::Serialize;

use super::Report;
use crate::model::refusal::Exit;

/// What was done or checked, in order, and the suggested next step.
#[derive(Debug, Default, Serialize)]
pub struct SetupReport {
    pub steps: Vec<SetupStep>,
    pub next: Option<String>,
}

/// One thing that was done or checked.
#[derive(Debug, Serialize)]
pub struct SetupStep {
    pub state: Health,
    pub text: String,
    /// What to do about a warning or a problem.
    pub fix: Option<String>,
}

/// How a step came out. Only a problem makes the command fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    Warning,
    Problem,
}

impl SetupReport {
    pub fn ok(&mut self, text: impl Into<String>) {
        self.steps.push(SetupStep { state: Health::Ok, text: text.into(), fix: None });
    }

    pub fn warn(&mut self, text: impl Into<String>, fix: impl Into<String>) {
        self.steps.push(SetupStep { state: Health::Warning, text: text.into(), fix: Some(fix.into()) });
    }

    pub fn problem(&mut self, text: impl Into<String>, fix: impl Into<String>) {
        self.steps.push(SetupStep { state: Health::Problem, text: text.into(), fix: Some(fix.into()) });
    }
}

impl Report for SetupReport {
    fn exit(&self) -> Exit {
        Exit::yes_if(self.steps.iter().all(|step| step.state != Health::Problem))
    }
}
