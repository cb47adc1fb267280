//! What commands answer. Text, JSON and HTML all come from these values.

mod branch;
mod check;
mod judge;
mod map;
mod review;
mod rewritten;
mod run;
mod setup;

use serde::Serialize;

pub use self::branch::*;
pub use self::check::*;
pub use self::judge::*;
pub use self::map::*;
pub use self::review::*;
pub use self::rewritten::*;
pub use self::run::*;
pub use self::setup::*;
use super::record::Record;
use super::refusal::Exit;

/// A command's result, which also decides its exit status.
pub trait Report: Serialize {
    fn exit(&self) -> Exit {
        Exit::Yes
    }
}

/// What `sync` exchanged with a remote.
#[derive(Debug, Serialize)]
pub struct SyncReport {
    pub remote: String,
    /// Whether the fetch brought anything new.
    pub fetched: bool,
    /// How many records were published; `None` when only fetching.
    pub published: Option<usize>,
}

impl Report for SyncReport {}

/// The records that `log` found.
#[derive(Debug, Serialize)]
pub struct LogReport {
    pub records: Vec<Record>,
}

impl Report for LogReport {}

/// The id of the record that was redacted.
#[derive(Debug, Serialize)]
pub struct RedactReport {
    pub redacted: super::id::Digest,
    /// Whether the remote is known to be without the text.
    pub published: bool,
}

impl Report for RedactReport {}

/// The questions that `assent` put to a person.
#[derive(Debug, Default, Serialize)]
pub struct AssentReport {
    pub answers: Vec<Answered>,
}

/// One question, and its answer.
#[derive(Debug, Serialize)]
pub struct Answered {
    pub title: String,
    /// `None` if the question was left open.
    pub yes: Option<bool>,
}

impl Report for AssentReport {
    fn exit(&self) -> Exit {
        let exits = self.answers.iter().map(|answer| match answer.yes {
            Some(yes) => Exit::yes_if(yes),
            None => Exit::Undecided,
        });
        exits.max().unwrap_or(Exit::Yes)
    }
}

/// Whether a grant's action was allowed, and how it ended.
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
        match self.exit {
            Some(code) => Exit::yes_if(code == 0),
            None => exit_of(&self.gates),
        }
    }
}

/// Output that is the same with or without `--json`, such as a completion script.
#[derive(Debug, Serialize)]
pub struct PlainReport {
    pub text: String,
}

impl Report for PlainReport {}
