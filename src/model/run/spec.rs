//! What `anchor` and `amend` are given.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::clause::{Bound, Condition, Layer};
use crate::model::document::{self, DocumentError, List, Text};
use crate::model::globs::Globs;
use crate::model::policy::{Gate, GateSpec, Policy};
use crate::model::refusal::{Kind, Refusal};
use crate::model::text;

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
    pub env: Option<BTreeMap<String, Text>>,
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
            Self::Frozen | Self::Chosen | Self::Content => Layer::Letter,
            Self::Prose | Self::Judge => Layer::Judgment,
            Self::Person => Layer::Assent,
        }
    }
}

impl CriterionSpec {
    pub fn proof(&self) -> Proof {
        if self.run.is_some() {
            Proof::Frozen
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
        let said = self.text.as_ref().or(self.clause.as_ref()).map(|text| text.trim().to_owned());
        said.or_else(|| self.rubric.as_ref().map(|items| items.join(" "))).unwrap_or_else(|| self.form())
    }

    /// What a machine checks.
    pub fn form(&self) -> String {
        let forms = [
            self.run.as_ref().map(|run| run.trim().to_owned()),
            self.untouched.as_ref().map(|paths| format!("untouched: {}", paths.join(", "))),
            self.forbid.as_ref().map(|pattern| format!("forbid: {}", pattern.0)),
            self.count.as_ref().map(|pattern| format!("count: {}", pattern.0)),
            self.max_changed_lines.map(|lines| format!("max_changed_lines: {lines}")),
        ];
        forms.into_iter().flatten().next().unwrap_or_default()
    }

    /// The files whose change makes its evidence stale; `None` for all.
    pub fn scope(&self) -> Result<Option<Globs>, DocumentError> {
        let patterns = self.paths.as_ref().or(self.untouched.as_ref());
        patterns
            .map(|patterns| Globs::new(patterns).map_err(|problem| DocumentError::at("paths", problem)))
            .transpose()
    }

    /// What must hold, with the `command` that a validator chose, if any. It is written with a gate's keys.
    pub fn condition(&self, label: &str, command: Option<&str>) -> Result<Condition, DocumentError> {
        const OWN_KEYS: [&str; 5] = ["text", "fails_before", "judgment", "gate", "setup"];
        let mut keys = document::canonical(self);
        keys.as_object_mut()
            .into_iter()
            .for_each(|keys| keys.retain(|key, _| !OWN_KEYS.contains(&key.as_str())));
        let mut spec: GateSpec = document::read(&keys)?;
        spec.name = Some(Text(label.to_owned()));
        spec.run = command.map(|command| Text(command.to_owned())).or(spec.run);
        let layer = self.proof().layer();
        if spec.run.is_none() && layer != Layer::Letter {
            spec.layer = Some(layer);
            spec.clause = spec.clause.or_else(|| spec.rubric.is_none().then(|| Text(self.describe())));
        }
        Gate::new(&spec, false)?
            .condition()
            .ok_or_else(|| DocumentError::new("there is nothing to decide here"))
    }

    pub fn check(&self, policy: &Policy) -> Result<(), Refusal> {
        text::required(&self.describe(), "a criterion's `text`")?;
        let proof = self.proof();
        if self.fails_before == Some(true) && proof != Proof::Frozen {
            return Err(DocumentError::new("`fails_before` needs `run` beside it")
                .suggest("add the command that must fail")
                .into());
        }
        if self.judgment == Some(true) && proof.layer() != Layer::Judgment {
            let error = DocumentError::new(
                "`judgment: true` cannot go with a clause that a machine or a person decides",
            );
            return Err(error.suggest("remove one of the two").into());
        }
        if let Some(setup) = self.setup.as_ref().filter(|setup| !policy.setups.contains_key(*setup)) {
            let refusal = Kind::UnknownSetup.because(format!("the policy has no setup `{setup}`"));
            return Err(refusal
                .choices(setup, policy.setups.keys())
                .suggest("add it under `setups` in .anchors.yml"));
        }
        self.condition("criterion", matches!(proof, Proof::Chosen | Proof::Prose).then_some("true"))?;
        if matches!(proof, Proof::Judge | Proof::Person) {
            policy
                .require_decider(Some(proof.layer()))
                .map_err(|error| Refusal { kind: Kind::InvalidConfig, ..error.into() })?;
        }
        Ok(())
    }
}
