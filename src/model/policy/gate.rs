//! A gate, checked and ready to be decided.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::gate_spec::{GateSpec, globs};
use crate::model::clause::{Builtin, Clause, Command, Condition, Judgment, Layer};
use crate::model::document::{DocumentError, List, Text, canonical};
use crate::model::globs::{self, Globs};
use crate::model::id::Digest;
use crate::model::path::RepoPath;
use crate::model::refusal::{Kind, Refusal};
use crate::model::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Action,
    Commit,
    Message,
    Push,
    Ci,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&text::variant_name(self))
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
    pub stages: Vec<Stage>,
    pub blocking: bool,
    pub after: Vec<String>,
    pub fix: Option<Fix>,
    /// The question of its reviews.
    pub ask: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Fix {
    pub command: Command,
    pub automatic: bool,
}

impl Gate {
    pub fn new(spec: &GateSpec, invariant: bool) -> Result<Self, DocumentError> {
        let form = spec.form()?;
        let clause = form.map(|form| spec.to_clause(form)).transpose()?;
        let layer = clause.as_ref().map(Clause::layer);
        let stages = stages(spec, layer, invariant)?;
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
        let unnamed = || match spec.builtin {
            Some(builtin) => builtin.name().to_owned(),
            None => format!("{}-{}", form.unwrap_or("review"), &digest.short()[..4]),
        };
        let fix = spec.fix.as_ref().map(|script| spec.command("fix", script)).transpose()?;
        let gate = Self {
            name: spec.name.as_ref().map_or_else(unnamed, |Text(name)| name.trim().to_owned()),
            digest,
            definition,
            clause,
            paths: targets(spec)?,
            stages,
            blocking: spec.blocking.unwrap_or(true),
            after: spec.after.clone().unwrap_or_default().0,
            fix: fix.map(|command| Fix {
                command: Command { exit: 0, ..command },
                automatic: spec.autofix.unwrap_or(false),
            }),
            ask: spec.review.as_ref().map(|review| text::one_line(&review.ask)),
        };
        if gate.ask.as_deref() == Some("") {
            return Err(DocumentError::at("review", "`ask` is blank")
                .suggest("write the question that a reviewer answers"));
        }
        let is_lefthooks = |command: &Command| command.script.text().ends_with(" {1}");
        if gate.stages == [Stage::Message] && gate.command().is_some_and(is_lefthooks) {
            return Err(DocumentError::at("run", "`{1}` is no placeholder").suggest("write `{message}`"));
        }
        if gate.command().is_some_and(|command| command.script.takes_message())
            && gate.stages != [Stage::Message]
        {
            return Err(DocumentError::at("run", "`{message}` exists only at the message stage")
                .suggest("add `stages: [message]`"));
        }
        Ok(gate)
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
        })
    }

    pub fn command(&self) -> Option<&Command> {
        self.clause.as_ref()?.command()
    }

    pub fn judgment(&self) -> Option<&Judgment> {
        self.clause.as_ref()?.judgment()
    }

    pub fn builtin(&self) -> Option<Builtin> {
        self.clause.as_ref()?.builtin()
    }

    pub fn covers(&self, path: &RepoPath) -> bool {
        globs::covers(self.paths.as_ref(), path)
    }

    /// What a review of this gate's current question is filed under.
    pub fn question(&self) -> Option<Digest> {
        self.ask.as_ref().map(|ask| Digest::of(&(&self.name, ask)))
    }
}

fn stages(spec: &GateSpec, layer: Option<Layer>, invariant: bool) -> Result<Vec<Stage>, DocumentError> {
    let mut stages = match (&spec.stages, layer) {
        (Some(stages), _) if stages.is_empty() => {
            return Err(DocumentError::at("stages", "a gate with no stage never runs")
                .suggest("name a stage, or use `blocking: false`"));
        }
        (Some(stages), _) => stages.to_vec(),
        (None, Some(Layer::Letter)) => vec![Stage::Commit, Stage::Push],
        (None, _) => vec![Stage::Push],
    };
    stages.extend(invariant.then_some(Stage::Action));
    stages.sort_by_key(|stage| *stage as u8);
    stages.dedup();
    Ok(stages)
}

fn targets(spec: &GateSpec) -> Result<Option<Globs>, DocumentError> {
    let default = match spec.builtin {
        None | Some(Builtin::RuleFulfilled) => None,
        Some(_) => Some(List(vec!["*.md".to_owned()])),
    };
    match (&spec.untouched, &spec.paths) {
        (Some(_), Some(_)) => {
            Err(DocumentError::at("paths", "`untouched` names its own targets").suggest("remove `paths`"))
        }
        (Some(untouched), None) => globs("untouched", Some(untouched)),
        (None, paths) => globs("paths", paths.as_ref().or(default.as_ref())),
    }
}
