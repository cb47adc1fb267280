//! What commands answer. Text, JSON and HTML all come from these values.

mod check;
mod judge;
mod review;
mod run;
mod setup;

use serde::Serialize;

pub use self::check::*;
pub use self::judge::*;
pub use self::review::*;
pub use self::run::*;
pub use self::setup::*;
use super::record::Record;
use super::refusal::Exit;

pub trait Report: Serialize {
    fn exit(&self) -> Exit {
        Exit::Yes
    }
}

#[derive(Debug, Serialize)]
pub struct SyncReport {
    pub remote: String,
    /// Whether the fetch brought anything new.
    pub fetched: bool,
    /// `None` when only fetching.
    pub published: Option<usize>,
}

impl Report for SyncReport {}

#[derive(Debug, Serialize)]
pub struct LogReport {
    pub records: Vec<Record>,
}

impl Report for LogReport {}

#[derive(Debug, Serialize)]
pub struct RedactReport {
    pub redacted: super::id::Digest,
}

impl Report for RedactReport {}

#[derive(Debug, Default, Serialize)]
pub struct AssentReport {
    pub answers: Vec<Answered>,
}

#[derive(Debug, Serialize)]
pub struct Answered {
    pub title: String,
    /// `None` if the question was left open.
    pub yes: Option<bool>,
}

impl Report for AssentReport {
    fn exit(&self) -> Exit {
        self.answers
            .iter()
            .map(|answer| answer.yes.map_or(Exit::Undecided, Exit::yes_if))
            .max()
            .unwrap_or(Exit::Yes)
    }
}

#[derive(Debug, Serialize)]
pub struct ActReport {
    pub grant: String,
    /// The grant's requirements, as far as they were looked at.
    pub gates: Vec<GateReport>,
    /// The command's exit status, if it ran.
    pub exit: Option<i32>,
}

impl Report for ActReport {
    fn exit(&self) -> Exit {
        self.exit.map_or_else(|| exit_of(&self.gates), |code| Exit::yes_if(code == 0))
    }
}

/// Output that is the same with or without `--json`, such as a completion script.
#[derive(Debug, Serialize)]
pub struct PlainReport {
    pub text: String,
}

impl Report for PlainReport {}
