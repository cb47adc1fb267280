//! Errors that name their cause and the next step.

use std::fmt;

use serde::Serialize;

/// How a command ends. The order is the precedence: a "no" goes before "could not decide".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Yes,
    Undecided,
    No,
    Refused,
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Yes => 0,
            Self::No => 1,
            Self::Refused => 2,
            Self::Undecided => 3,
        }
    }

    pub fn yes_if(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

/// The `kind` of an envelope's `error`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Kind {
    Usage,
    NotARepository,
    NoPolicy,
    InvalidConfig,
    SchemaViolation,
    TooLarge,
    UnknownRevision,
    UnknownGate,
    UnmergedIndex,
    Ambiguous,
    InvalidSlug,
    RunExists,
    UnknownRun,
    NoCriteria,
    UnknownSetup,
    MixedGate,
    NothingToValidate,
    UngroundedEvidence,
    UnknownCriterion,
    InactiveCriterion,
    EmptyAmendment,
    UnknownField,
    InvalidFieldValue,
    ReservedField,
    CloseBlocked,
    AlreadyClosed,
    RunClosed,
    AlreadyPasses,
    FrozenCommand,
    SelfValidation,
    StaleSnapshot,
    UnconfirmedCommand,
    NotATarget,
    UnknownFinding,
    FindingClosed,
    UnknownRecord,
    UnknownGrant,
    InvalidJudge,
    Untrusted,
    WriteContention,
    RemoteUnreachable,
    LedgerNotFetched,
    NewerFormat,
    UnreadableBase,
    NobodyToAsk,
    Io,
}

impl Kind {
    pub fn exit(self) -> Exit {
        match self {
            Self::WriteContention
            | Self::RemoteUnreachable
            | Self::LedgerNotFetched
            | Self::NewerFormat
            | Self::UnreadableBase
            | Self::NobodyToAsk
            | Self::Io => Exit::Undecided,
            _ => Exit::Refused,
        }
    }

    pub fn because(self, message: impl Into<String>) -> Refusal {
        Refusal { kind: self, message: message.into(), suggestions: Vec::new() }
    }
}

/// What other hook runners call things, and our word.
const HABITS: [(&[&str], &str); 9] = [
    (&["repos", "hooks", "jobs", "commands", "pre-commit", "pre-push"], "gates"),
    (&["id"], "name"),
    (&["entry", "command", "cmd", "script"], "run"),
    (&["glob", "files", "include", "exclude", "types"], "paths"),
    (&["root", "cwd"], "dir"),
    (&["stage_fixed"], "autofix"),
    (&["pre-commit"], "commit"),
    (&["commit-msg"], "message"),
    (&["pre-push"], "push"),
];

/// Why there is no report.
#[derive(Clone, Debug, Serialize)]
pub struct Refusal {
    pub kind: Kind,
    pub message: String,
    pub suggestions: Vec<String>,
}

impl Refusal {
    #[must_use]
    pub fn suggest(mut self, next_step: impl Into<String>) -> Self {
        self.suggestions.push(next_step.into());
        self
    }

    /// Suggests the choice that `given` most likely meant, then lists them.
    #[must_use]
    pub fn choices<S: AsRef<str>>(mut self, given: &str, choices: impl IntoIterator<Item = S>) -> Self {
        const SHOWN: usize = 30;
        let choices: Vec<S> = choices.into_iter().collect();
        let choices: Vec<&str> = choices.iter().map(AsRef::as_ref).collect();
        let habitual = HABITS.iter().find(|(theirs, ours)| theirs.contains(&given) && choices.contains(ours));
        let scored = choices.iter().map(|choice| (strsim::jaro_winkler(given, choice), *choice));
        let nearest = scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0));
        if let Some(meant) = habitual.map(|(_, ours)| *ours).or(nearest.map(|(_, near)| near)) {
            self = self.suggest(format!("did you mean `{meant}`?"));
        }
        if choices.is_empty() {
            return self;
        }
        self.suggest(format!("choose from: {}", super::text::list(&choices, SHOWN)))
    }

    /// Any error as a refusal. What is not one already is a fault of the machine, not of the input.
    pub fn from_error(error: &anyhow::Error) -> Self {
        error.downcast_ref::<Self>().cloned().unwrap_or_else(|| {
            Kind::Io
                .because(format!("{error:#}"))
                .suggest("remove the cause and try again; `git anchors doctor` checks the setup")
        })
    }

    /// The message and its suggestions on one line.
    pub fn in_full(&self) -> String {
        std::iter::once(&self.message).chain(&self.suggestions).cloned().collect::<Vec<_>>().join("; ")
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}
