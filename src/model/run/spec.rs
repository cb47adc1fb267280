//! What `anchor` and `amend` are given.

use serde::{Deserialize, Serialize};

use super::variables::Variables;
use crate::model::clause::{Bound, Clause, Condition, Layer};
use crate::model::document::{self, DocumentError, List, Text};
use crate::model::globs::Globs;
use crate::model::id::Digest;
use crate::model::policy::{Gate, GateList, GateSpec, Policy};
use crate::model::refusal::{Kind, Refusal};
use crate::model::text;

/// The keys of a criterion that say nothing of its clause.
const CRITERION_KEYS: [&str; 5] = ["text", "fails_before", "judgment", "gate", "setup"];

/// How hard validators are to look.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rigor {
    Light,
    #[default]
    Standard,
    High,
    Max,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with `goal` and `criteria`")]
pub struct AnchorBody {
    pub goal: Text,
    pub plan: Option<String>,
    #[serde(default)]
    pub rigor: Rigor,
    #[serde(default)]
    pub criteria: Vec<CriterionSpec>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with `reason`")]
pub struct AmendBody {
    pub reason: Text,
    #[serde(default)]
    pub add: Vec<CriterionSpec>,
    #[serde(default)]
    pub supersede: Vec<SupersedeSpec>,
    #[serde(default)]
    pub reject: List<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "the form `{ id: c1, by: c2 }`")]
pub struct SupersedeSpec {
    pub id: String,
    /// A criterion, or a place in `add` counted from 1.
    pub by: Text,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a criterion, such as `{ text: It builds, run: make }`")]
pub struct CriterionSpec {
    pub text: Option<Text>,
    pub run: Option<Text>,
    /// The name of a test in the report of a tests gate.
    pub test: Option<Text>,
    pub fails_before: Option<bool>,
    pub judgment: Option<bool>,
    /// A label that groups what one validator takes.
    pub gate: Option<String>,
    pub setup: Option<String>,
    pub paths: Option<List<String>>,
    pub layer: Option<Layer>,
    pub exit: Option<u8>,
    pub timeout: Option<Text>,
    pub dir: Option<String>,
    pub env: Option<Variables>,
    pub untouched: Option<List<String>>,
    pub forbid: Option<Text>,
    pub count: Option<Text>,
    pub min: Option<Bound>,
    pub max: Option<Bound>,
    pub max_changed_lines: Option<u64>,
    pub clause: Option<Text>,
    pub rubric: Option<List<String>>,
    pub context: Option<List<String>>,
}

/// What it takes to prove a criterion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    /// The command that was frozen with it.
    Frozen,
    /// The report of a tests gate.
    Test,
    /// A command that a validator chooses.
    Chosen,
    /// A validator's command or verdict, or the judge's.
    Prose,
    /// The tool's own reading of git objects.
    Content,
    Judge,
    Person,
}

impl Proof {
    pub fn layer(self) -> Layer {
        match self {
            Self::Frozen | Self::Test | Self::Chosen | Self::Content => Layer::Letter,
            Self::Prose | Self::Judge => Layer::Judgment,
            Self::Person => Layer::Assent,
        }
    }
}

impl CriterionSpec {
    pub fn proof(&self) -> Proof {
        if self.run.is_some() {
            Proof::Frozen
        } else if self.test.is_some() {
            Proof::Test
        } else if self.untouched.is_some()
            || self.forbid.is_some()
            || self.count.is_some()
            || self.max_changed_lines.is_some()
        {
            Proof::Content
        } else if self.layer == Some(Layer::Assent) {
            Proof::Person
        } else if self.layer == Some(Layer::Judgment) || self.rubric.is_some() || self.clause.is_some() {
            Proof::Judge
        } else if self.judgment == Some(true) {
            Proof::Prose
        } else {
            Proof::Chosen
        }
    }

    /// The criterion in words: its own, or else those of its clause.
    pub fn describe(&self) -> String {
        if let Some(text) = self.text.as_ref().or(self.clause.as_ref()) {
            text.trim().to_owned()
        } else if let Some(items) = &self.rubric {
            items.join(" ")
        } else {
            self.form()
        }
    }

    /// What a machine checks.
    pub fn form(&self) -> String {
        if let Some(command) = &self.run {
            command.trim().to_owned()
        } else if let Some(name) = &self.test {
            format!("test: {}", name.trim())
        } else if let Some(paths) = &self.untouched {
            format!("untouched: {}", paths.join(", "))
        } else if let Some(pattern) = &self.forbid {
            format!("forbid: {}", pattern.0)
        } else if let Some(pattern) = &self.count {
            format!("count: {}", pattern.0)
        } else if let Some(lines) = self.max_changed_lines {
            format!("max_changed_lines: {lines}")
        } else {
            String::new()
        }
    }

    /// The files whose change makes its evidence stale; `None` for all.
    pub fn scope(&self) -> Result<Option<Globs>, DocumentError> {
        let Some(patterns) = self.paths.as_ref().or(self.untouched.as_ref()) else { return Ok(None) };
        let globs = Globs::new(patterns).map_err(|problem| DocumentError::at("paths", problem))?;
        Ok(Some(globs))
    }

    /// What must hold, with the `command` that a validator chose, if any.
    pub fn condition(&self, label: &str, command: Option<&str>) -> Result<Condition, DocumentError> {
        if let Some(name) = &self.test {
            return self.test_condition(label, name.trim());
        }
        let mut spec = self.to_gate_spec()?;
        spec.name = Some(Text(label.to_owned()));
        if let Some(command) = command {
            spec.run = Some(Text(command.to_owned()));
        }

        let layer = self.proof().layer();
        if spec.run.is_none() && layer != Layer::Letter {
            spec.layer = Some(layer);
            if spec.clause.is_none() && spec.rubric.is_none() {
                spec.clause = Some(Text(self.describe()));
            }
        }

        let gate = Gate::new(&spec, GateList::Gates)?;
        let mut condition =
            gate.condition().ok_or_else(|| DocumentError::new("there is nothing to decide here"))?;
        if let Clause::Run(command) = &mut condition.clause {
            for (name, value) in &command.env {
                if let Some(source) = Variables::named_by(value) {
                    command.env_from.insert(name.clone(), source.to_owned());
                }
            }
        }
        Ok(condition)
    }

    fn test_condition(&self, label: &str, name: &str) -> Result<Condition, DocumentError> {
        let keys = document::canonical(self);
        let is_foreign = |key: &&String| {
            !CRITERION_KEYS.contains(&key.as_str()) && !["test", "paths"].contains(&key.as_str())
        };
        if let Some(key) = keys.as_object().into_iter().flat_map(|keys| keys.keys()).find(is_foreign) {
            let error = DocumentError::new(format!("`test` and `{key}` cannot share a criterion"));
            return Err(error.suggest("the tests gate's own command runs the test; remove one of the two"));
        }
        if name.is_empty() {
            return Err(DocumentError::new("`test` is blank").suggest("give the name of a test"));
        }
        let clause = Clause::NamedTest(name.to_owned());
        Ok(Condition {
            name: label.to_owned(),
            digest: Digest::of(&keys),
            clause,
            paths: self.scope()?,
            types: None,
        })
    }

    /// A criterion is written with a gate's keys, and a few of its own.
    fn to_gate_spec(&self) -> Result<GateSpec, DocumentError> {
        let mut value = document::canonical(self);
        if let Some(keys) = value.as_object_mut() {
            keys.retain(|key, _| !CRITERION_KEYS.contains(&key.as_str()));
        }
        document::read(&value)
    }

    pub fn check(&self, policy: &Policy) -> Result<(), Refusal> {
        text::required(&self.describe(), "a criterion's `text`")?;
        if let Some(variables) = &self.env {
            variables.refuse_secrets()?;
        }
        let proof = self.proof();
        if self.fails_before == Some(true) && !matches!(proof, Proof::Frozen | Proof::Test) {
            return Err(DocumentError::new("`fails_before` needs `test` or `run` beside it")
                .suggest("add the test or the command that must fail")
                .into());
        }
        if self.judgment == Some(true) && proof.layer() != Layer::Judgment {
            let error = DocumentError::new(
                "`judgment: true` cannot go with a clause that a machine or a person decides",
            );
            return Err(error.suggest("remove one of the two").into());
        }
        if let Some(setup) = &self.setup
            && !policy.setups.contains_key(setup)
        {
            let refusal = Kind::UnknownSetup.because(format!("the policy has no setup `{setup}`"));
            return Err(refusal
                .choices(setup, policy.setups.keys())
                .suggest("add it under `setups` in .anchors.yml"));
        }

        // A validator chooses the command later. Any will do for checking the other keys.
        let placeholder = matches!(proof, Proof::Chosen | Proof::Prose).then_some("true");
        self.condition("criterion", placeholder)?;
        if proof == Proof::Test {
            policy.require_reporting_gates()?;
        }
        if matches!(proof, Proof::Judge | Proof::Person) {
            policy
                .require_decider(Some(proof.layer()))
                .map_err(|error| Refusal { kind: Kind::InvalidConfig, ..error.into() })?;
        }
        Ok(())
    }
}
