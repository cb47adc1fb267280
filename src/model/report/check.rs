//! How gates came out.

use serde::Serialize;

use super::{Report, Rewritten, RewrittenGate};
use crate::model::clause::Layer;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::record::{FailedBefore, TestCounts};
use crate::model::refusal::Exit;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Passed,
    Skipped,
    Overruled,
    Failed,
    Pending,
    Error,
}

impl State {
    pub fn exit(self) -> Exit {
        match self {
            Self::Passed | Self::Skipped | Self::Overruled => Exit::Yes,
            Self::Failed => Exit::No,
            Self::Pending | Self::Error => Exit::Undecided,
        }
    }
}

/// What a layer made of one clause.
#[derive(Clone, Debug, Serialize)]
pub struct Decision {
    pub state: State,
    pub cached: bool,
    pub summary: String,
    pub details: Vec<Detail>,
    /// What the command printed. Left out of reports when it passed.
    #[serde(skip_serializing_if = "String::is_empty", serialize_with = "without_colours")]
    pub output: String,
    pub signed_by: Option<String>,
    /// What to do about it.
    pub next: Option<String>,
    /// The command's exit status, if one ran.
    pub exit: Option<i32>,
    /// From the command's `{report}`, or of the tests that a criterion names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestCounts>,
    /// Whether the gate fails in the same way without the change.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fails_on_base: bool,
    /// A failure that is not the change's doing, and blocks nothing.
    #[serde(skip)]
    pub only_warns: bool,
    /// For a gate that failed before the work too, the tests or complaints that have come since.
    #[serde(skip)]
    pub new_failures: Vec<String>,
    /// For a tests gate whose old tests do not pass on the new code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rewritten: Option<Box<Rewritten>>,
    /// For a criterion with `fails_before`, what it did on the code that its run started from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<FailedBefore>,
    /// Where the command failed, if that was in the kept copy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copy: Option<Box<CopyNote>>,
    /// The subjects of the records that it rests on, which a push takes along.
    #[serde(skip)]
    pub subjects: Vec<Oid>,
}

fn without_colours<S: serde::Serializer>(output: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&crate::model::text::plain(output))
}

/// How the kept copy differs from the worktree.
#[derive(Clone, Debug, Serialize)]
pub struct CopyNote {
    pub path: String,
    /// A command that starts a shell there, with a gate's variables.
    pub enter: String,
    /// Files that differ between the worktree and the snapshot.
    pub differing: Vec<RepoPath>,
    /// Ignored paths that only the worktree has.
    pub ignored: Vec<RepoPath>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Detail {
    pub path: RepoPath,
    pub line: Option<usize>,
    pub text: String,
}

impl Detail {
    pub fn new(path: &RepoPath, line: Option<usize>, text: impl Into<String>) -> Self {
        Self { path: path.clone(), line, text: text.into() }
    }
}

impl std::fmt::Display for Detail {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.path, self.text),
            None => write!(f, "{}: {}", self.path, self.text),
        }
    }
}

impl Decision {
    pub fn new(state: State, summary: impl Into<String>) -> Self {
        Self {
            state,
            cached: false,
            summary: summary.into(),
            details: Vec::new(),
            output: String::new(),
            signed_by: None,
            next: None,
            exit: None,
            tests: None,
            fails_on_base: false,
            only_warns: false,
            new_failures: Vec::new(),
            rewritten: None,
            before: None,
            copy: None,
            subjects: Vec::new(),
        }
    }

    pub fn holds_if(holds: bool, summary: impl Into<String>) -> Self {
        Self::new(if holds { State::Passed } else { State::Failed }, summary)
    }

    #[must_use]
    pub fn with_next(self, next: impl Into<String>) -> Self {
        Self { next: Some(next.into()), ..self }
    }

    #[must_use]
    pub fn with_details(self, details: Vec<Detail>) -> Self {
        Self { details, ..self }
    }
}

/// Whose policy a gate in force comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    Snapshot,
    /// The snapshot changes or lacks the gate, which HEAD has.
    Head,
    Base,
    Run,
    /// From `.anchors.local.yml`.
    Local,
}

impl Origin {
    /// Whether the gate is as its author wants it now, so that its fix may run.
    pub fn is_current(self) -> bool {
        matches!(self, Self::Snapshot | Self::Local)
    }
}

/// What a report's text has yet to show of a gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shown {
    NotYet,
    /// It passed, and its output was asked for.
    WantsOutput,
    /// Its output was shown when it failed, but more is known now.
    Output,
    Whole,
}

impl Shown {
    /// How much of `decision` is shown, given that `early` was.
    pub fn of(decision: &Decision, early: &Decision) -> Self {
        if decision.state != early.state || decision.output != early.output {
            return Self::NotYet;
        }
        if decision.summary == early.summary && !decision.fails_on_base && !decision.only_warns {
            return Self::Whole;
        }
        Self::Output
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct GateReport {
    pub name: String,
    pub layer: Layer,
    #[serde(flatten)]
    pub decision: Decision,
    /// Whether this state stops the work.
    pub blocks: bool,
    pub from: Origin,
    #[serde(skip)]
    pub shown: Shown,
    #[serde(skip)]
    pub definition: Digest,
    /// The files that its command was given.
    #[serde(skip)]
    pub files_digest: Digest,
}

impl GateReport {
    /// A report on something that must hold and is no gate of a policy.
    pub fn of(name: &str, layer: Layer, decision: Decision) -> Self {
        let blocks = decision.state.exit() != Exit::Yes;
        let empty_digest = Digest::of(&());
        Self {
            name: name.to_owned(),
            layer,
            decision,
            blocks,
            from: Origin::Snapshot,
            shown: Shown::NotYet,
            definition: empty_digest,
            files_digest: empty_digest,
        }
    }
}

impl RewrittenGate {
    /// Each notice once, although two versions of a gate may be in force.
    pub fn among(gates: &[GateReport]) -> Vec<Self> {
        let mut found: Vec<Self> = Vec::new();
        for gate in gates {
            if let Some(rewritten) = gate.decision.rewritten.as_deref()
                && found.iter().all(|earlier| earlier.rewritten != *rewritten)
            {
                found.push(Self { gate: gate.name.clone(), rewritten: rewritten.clone() });
            }
        }
        found
    }
}

pub fn exit_of(gates: &[GateReport]) -> Exit {
    gates.iter().filter(|gate| gate.blocks).map(|gate| gate.decision.state.exit()).max().unwrap_or(Exit::Yes)
}

/// What asked for a check, and so what it blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    Check,
    Commit,
    Push,
    Verify,
}

#[derive(Clone, Debug, Serialize)]
pub struct CheckReport {
    pub snapshot: Oid,
    pub commit: Option<Oid>,
    pub base: Option<Oid>,
    pub gates: Vec<GateReport>,
    pub to_review: usize,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub occasion: Occasion,
}

impl Report for CheckReport {
    fn exit(&self) -> Exit {
        exit_of(&self.gates)
    }
}

#[derive(Debug, Default, Serialize)]
pub struct PushReport {
    pub refs: Vec<RefReport>,
    pub published: usize,
}

#[derive(Debug, Serialize)]
pub struct RefReport {
    pub name: String,
    pub check: Option<CheckReport>,
    /// Why this update of the ledger is refused.
    pub objection: Option<String>,
}

impl RefReport {
    /// The line above a ref's gates.
    pub fn heading(name: &str, commit: Option<Oid>) -> String {
        match commit {
            Some(commit) => format!("{name} at {}", commit.short()),
            None => name.to_owned(),
        }
    }
}

impl RefReport {
    fn exit(&self) -> Exit {
        match &self.check {
            Some(check) => check.exit(),
            None => Exit::yes_if(self.objection.is_none()),
        }
    }
}

impl Report for PushReport {
    fn exit(&self) -> Exit {
        self.refs.iter().map(RefReport::exit).max().unwrap_or(Exit::Yes)
    }
}

#[derive(Debug, Default, Serialize)]
pub struct FixReport {
    pub gates: Vec<GateReport>,
    pub fixed: Vec<RepoPath>,
    /// Left alone, since the fix conflicts with unstaged edits.
    pub conflicts: Vec<RepoPath>,
    /// Files outside the commit that a fix changed in the worktree.
    pub unstaged: Vec<RepoPath>,
    /// The command that brings back what the fixes replaced.
    pub undo: Option<String>,
}

impl FixReport {
    /// The command that stages the unstaged files, if there are any.
    pub fn staging_command(&self) -> Option<String> {
        match self.unstaged.len() {
            0 => None,
            1..=10 => {
                let words: Vec<String> = self.unstaged.iter().map(RepoPath::as_shell_word).collect();
                Some(format!("git add -- {}", words.join(" ")))
            }
            _ => Some("git add --interactive".to_owned()),
        }
    }
}

impl Report for FixReport {
    fn exit(&self) -> Exit {
        exit_of(&self.gates).max(Exit::yes_if(self.conflicts.is_empty()))
    }
}

/// The hook that was there before ours said no.
#[derive(Debug, Serialize)]
pub struct EarlierHookFailed {
    pub hook: String,
    pub exit: Option<i32>,
}

impl Report for EarlierHookFailed {
    fn exit(&self) -> Exit {
        Exit::No
    }
}
