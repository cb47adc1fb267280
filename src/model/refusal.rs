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

/// What other hook runners call a key, and what it is called here.
const SYNONYMS: [(&[&str], &str); 9] = [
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

/// An error that a command reports in place of its result.
#[derive(Clone, Debug, Serialize)]
pub struct Refusal {
    pub kind: Kind,
    /// The cause.
    pub message: String,
    /// Next steps, each shown as a hint.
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

        if let Some(meant) = likely_choice(given, &choices) {
            self = self.suggest(format!("did you mean `{meant}`?"));
        }
        if choices.is_empty() {
            return self;
        }
        self.suggest(format!("choose from: {}", super::text::list(&choices, SHOWN)))
    }

    /// Any error as a refusal. Other errors count as faults of the machine, not of the input.
    pub fn from_error(error: &anyhow::Error) -> Self {
        if let Some(refusal) = error.downcast_ref::<Self>() {
            return refusal.clone();
        }
        Kind::Io
            .because(format!("{error:#}"))
            .suggest("remove the cause and try again; `git anchors doctor` checks the setup")
    }

    /// The message and its suggestions on one line.
    pub fn in_full(&self) -> String {
        let mut line = self.message.clone();
        for suggestion in &self.suggestions {
            line.push_str("; ");
            line.push_str(suggestion);
        }
        line
    }
}

/// The choice that `given` is a synonym of, or else the one that is spelled most like it.
fn likely_choice<'a>(given: &str, choices: &[&'a str]) -> Option<&'a str> {
    const MIN_SIMILARITY: f64 = 0.8;

    for (synonyms, choice) in SYNONYMS {
        if synonyms.contains(&given) && choices.contains(&choice) {
            return Some(choice);
        }
    }

    let (similarity, nearest) = choices
        .iter()
        .map(|choice| (strsim::jaro_winkler(given, choice), *choice))
        .max_by(|(a, _), (b, _)| a.total_cmp(b))?;
    (similarity > MIN_SIMILARITY).then_some(nearest)
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}
