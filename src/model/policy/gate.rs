//! A gate, checked and ready to be decided.

use serde_json::Value;

use super::Stage;
use super::gate_spec::{GateSpec, TestsSpec, globs};
use crate::model::clause::{Builtin, Clause, Command, Condition, Judgment, Layer};
use crate::model::document::{DocumentError, List, canonical};
use crate::model::file_check::FileCheck;
use crate::model::file_type::FileTypes;
use crate::model::globs::{self, Globs};
use crate::model::id::Digest;
use crate::model::path::RepoPath;
use crate::model::refusal::{Kind, Refusal};
use crate::model::suite::TestsGate;
use crate::model::text;

/// Which of the policy's two lists a gate is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GateList {
    Gates,
    /// These also hold after each action of an agent, and need no name.
    Invariants,
}

impl GateList {
    pub(super) fn key(self) -> &'static str {
        match self {
            Self::Gates => "gates",
            Self::Invariants => "invariants",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Gate {
    pub name: String,
    /// Equal for gates that decide the same thing in the same way.
    pub digest: Digest,
    /// What the digest covers, for showing to a person.
    pub definition: Value,
    /// `None` for a gate that is only reviewed.
    pub clause: Option<Clause>,
    pub paths: Option<Globs>,
    pub types: Option<FileTypes>,
    pub stages: Vec<Stage>,
    pub blocking: bool,
    /// Whether `forbid` holds for every line of every new commit.
    pub history: bool,
    pub after: Vec<String>,
    pub fix: Option<Fix>,
    pub tests: Option<TestsGate>,
    /// The question of its reviews.
    pub ask: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Fix {
    /// `None` for the fix of a built-in check.
    pub command: Option<Command>,
    pub automatic: bool,
}

impl Gate {
    pub fn new(spec: &GateSpec, list: GateList) -> Result<Self, DocumentError> {
        let form = spec.form()?;
        let clause = match form {
            Some(form) => Some(spec.to_clause(form)?),
            None => None,
        };
        let layer = clause.as_ref().map(Clause::layer);
        let stages = stages(spec, clause.as_ref(), list)?;

        // Repairs and reviews do not bear on whether a gate passes.
        let deciding = GateSpec {
            layer,
            stages: Some(List(stages.clone())),
            fix: None,
            autofix: None,
            review: None,
            ..spec.clone()
        };
        let definition = canonical(&deciding);
        let digest = Digest::of(&definition);

        let name = match (&spec.name, &spec.builtin) {
            (Some(name), _) => name.trim().to_owned(),
            (None, Some(id)) => id.clone(),
            (None, None) => format!("{}-{}", form.unwrap_or("review"), &digest.short()[..4]),
        };
        let gate = Self {
            name,
            digest,
            definition,
            fix: fix(spec, clause.as_ref())?,
            clause,
            types: spec.file_types()?,
            tests: tests(spec)?,
            paths: targets(spec)?,
            stages,
            blocking: spec.blocking.unwrap_or(true),
            history: spec.history.unwrap_or(false),
            after: spec.after.clone().unwrap_or_default().0,
            ask: spec.review.as_ref().map(|review| text::one_line(&review.ask)),
        };
        if gate.ask.as_deref() == Some("") {
            return Err(DocumentError::at("review", "`ask` is blank")
                .suggest("write the question that a reviewer answers"));
        }
        gate.check_message_placeholder()?;
        let fix_command = gate.fix.as_ref().and_then(|fix| fix.command.as_ref());
        if spec.split == Some(true)
            && !gate.command().into_iter().chain(fix_command).any(|command| command.script.takes_files())
        {
            return Err(DocumentError::at("split", "`split` shares out `{files}`, which the command lacks"));
        }
        Ok(gate)
    }

    fn check_message_placeholder(&self) -> Result<(), DocumentError> {
        let Some(command) = self.command() else { return Ok(()) };
        let is_message_gate = self.is_message_gate();

        // `{1}` is how lefthook names the message file.
        if is_message_gate && command.script.text().ends_with(" {1}") {
            return Err(DocumentError::at("run", "`{1}` is no placeholder").suggest("write `{message}`"));
        }
        if !is_message_gate && command.script.takes_message() {
            return Err(DocumentError::at("run", "`{message}` exists only at the message stage")
                .suggest("add `stages: [message]`"));
        }
        Ok(())
    }

    /// Whether its command is about a commit's message, and nothing else.
    pub fn is_message_gate(&self) -> bool {
        self.stages == [Stage::Message] && self.command().is_some()
    }

    pub fn is_its_own_fix(&self) -> bool {
        match (self.command(), self.fix.as_ref().and_then(|fix| fix.command.as_ref())) {
            (Some(run), Some(fix)) => run.script.text() == fix.script.text() && run.exit == fix.exit,
            _ => false,
        }
    }

    /// The refusal of a `name` that none of `gates` has.
    pub fn unknown<'g>(name: &str, gates: impl IntoIterator<Item = &'g Self>) -> Refusal {
        let names = gates.into_iter().map(|gate| &gate.name);
        Kind::UnknownGate.because(format!("there is no gate `{name}`")).choices(name, names)
    }

    pub fn layer(&self) -> Option<Layer> {
        self.clause.as_ref().map(Clause::layer)
    }

    /// What its layer decides; `None` for a gate that is only reviewed.
    pub fn condition(&self) -> Option<Condition> {
        Some(Condition {
            name: self.name.clone(),
            digest: self.digest,
            clause: self.clause.clone()?,
            paths: self.paths.clone(),
            types: self.types.clone(),
        })
    }

    pub fn command(&self) -> Option<&Command> {
        self.clause.as_ref()?.command()
    }

    pub fn judgment(&self) -> Option<&Judgment> {
        self.clause.as_ref()?.judgment()
    }

    pub fn covers(&self, path: &RepoPath) -> bool {
        globs::covers(self.paths.as_ref(), path)
    }

    /// What a review of this gate's current question is filed under.
    pub fn question(&self) -> Option<Digest> {
        self.ask.as_ref().map(|ask| Digest::of(&(&self.name, ask)))
    }
}

fn stages(spec: &GateSpec, clause: Option<&Clause>, list: GateList) -> Result<Vec<Stage>, DocumentError> {
    let is_about_branch = matches!(clause, Some(Clause::Check(FileCheck::NoCommitToBranch { .. })));
    let mut stages = match (&spec.stages, clause.map(Clause::layer)) {
        (Some(stages), _) if stages.is_empty() => {
            return Err(DocumentError::at("stages", "a gate with no stage never runs")
                .suggest("name a stage, or use `blocking: false`"));
        }
        (Some(stages), _) => stages.to_vec(),
        (None, _) if is_about_branch => vec![Stage::Commit],
        (None, Some(Layer::Letter)) => vec![Stage::Commit, Stage::Push],
        (None, _) => vec![Stage::Push],
    };
    if list == GateList::Invariants {
        stages.push(Stage::Action);
    }
    stages.sort_by_key(|stage| *stage as u8);
    stages.dedup();
    Ok(stages)
}

fn fix(spec: &GateSpec, clause: Option<&Clause>) -> Result<Option<Fix>, DocumentError> {
    let automatic = spec.autofix.unwrap_or(false);
    if let Some(script) = &spec.fix {
        // `exit` is about `run`. A fix must always succeed.
        let command = Command { exit: 0, ..spec.command("fix", script)? };
        return Ok(Some(Fix { command: Some(command), automatic }));
    }
    if clause.and_then(Clause::file_check).is_some_and(FileCheck::has_fix) {
        return Ok(Some(Fix { command: None, automatic }));
    }
    if spec.autofix.is_some() {
        return Err(
            DocumentError::at("autofix", "this gate has no fix").suggest("add `fix`, or remove `autofix`")
        );
    }
    Ok(None)
}

fn tests(spec: &GateSpec) -> Result<Option<TestsGate>, DocumentError> {
    let patterns = match &spec.tests {
        None | Some(TestsSpec::Flag(false)) if spec.test_changes.is_some() => {
            return Err(DocumentError::at("test_changes", "`test_changes` needs `tests` beside it")
                .suggest("add `tests: true`"));
        }
        None | Some(TestsSpec::Flag(false)) => return Ok(None),
        Some(TestsSpec::Flag(true)) => None,
        Some(TestsSpec::Patterns(patterns)) => globs("tests", Some(patterns))?,
    };
    Ok(Some(TestsGate { patterns, on_change: spec.test_changes.unwrap_or_default() }))
}

fn targets(spec: &GateSpec) -> Result<Option<Globs>, DocumentError> {
    let default = default_paths(spec);
    match (&spec.untouched, &spec.paths) {
        (Some(_), Some(_)) => {
            Err(DocumentError::at("paths", "`untouched` names its own targets").suggest("remove `paths`"))
        }
        (Some(untouched), None) => globs("untouched", Some(untouched)),
        (None, paths) => globs("paths", paths.as_ref().or(default.as_ref())),
    }
}

pub(super) fn default_paths(spec: &GateSpec) -> Option<List<String>> {
    match spec.builtin_judgment()? {
        Builtin::RuleFulfilled => None,
        _ => Some(List(vec!["*.md".to_owned()])),
    }
}
