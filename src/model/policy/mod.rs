//! `.anchors.yml`: the gates, and the settings that they use.

mod gate;
mod gate_spec;
mod settings;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub use self::gate::{Gate, Stage};
pub use self::gate_spec::GateSpec;
pub use self::settings::*;
use super::clause::Layer;
use super::document::{Document, DocumentError, List, Text};
use super::id::Digest;
use super::path::RepoPath;
use super::refusal::{Kind, Refusal};
use super::script::Script;
use super::trust::TrustedKey;

pub const FILE_NAMES: [&str; 2] = [".anchors.yml", ".anchors.yaml"];

pub fn is_policy_file(path: &RepoPath) -> bool {
    FILE_NAMES.iter().any(|name| name.as_bytes() == path.as_bytes())
}

/// The policy of a repository that uses git anchors.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a mapping with keys such as `gates`")]
#[schemars(title = ".anchors.yml", extend("patternProperties" = { "^x-": {} }))]
pub struct PolicySpec {
    /// Named clauses that stand for the whole repository.
    gates: Option<Vec<GateSpec>>,
    /// Gates that also hold after each action of an agent. `name` is optional.
    invariants: Option<Vec<GateSpec>>,
    /// Actions that `act` runs once their requirements are met.
    #[serde(default)]
    grants: List<BTreeMap<String, Grant>>,
    judge: Option<JudgeSettings>,
    bounds: Option<Bounds>,
    assent: Option<AssentSettings>,
    /// The protected branches. Default: the remote's default branch.
    #[serde(default)]
    branches: List<Text>,
    /// Keys whose signed records `verify` believes.
    trust: Option<Vec<TrustedKey>>,
    /// Ignored paths of the worktree that are copied into the kept copy.
    #[serde(default)]
    link: List<String>,
    /// The command that installs the kept copy's dependencies. Default: copy yours, or go by the lock file.
    install: Option<Text>,
    /// A command that runs in the kept copy whenever its content has changed.
    prepare: Option<Text>,
    /// Custom fields of criteria, and their types.
    fields: Option<BTreeMap<String, FieldType>>,
    /// What validators are told where a criterion names no setup.
    defaults: Option<Setup>,
    /// Named instructions for validators.
    setups: Option<BTreeMap<String, Setup>>,
}

#[derive(Debug, Default)]
pub struct Policy {
    pub gates: Vec<Gate>,
    pub grants: BTreeMap<String, Grant>,
    pub judge: Option<JudgeSettings>,
    pub cost_bound: Option<f64>,
    pub transport: Option<Transport>,
    pub branches: Vec<String>,
    pub trust: Vec<TrustedKey>,
    pub copy: CopySettings,
    pub fields: BTreeMap<String, FieldType>,
    pub defaults: Setup,
    pub setups: BTreeMap<String, Setup>,
}

impl Policy {
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self, Refusal> {
        let mut document = Document::parse(name, bytes, Kind::InvalidConfig)?;
        match &mut document.value {
            Value::Null => {
                return Err(document.refuse(
                    DocumentError::new("the policy is empty").suggest("write `gates: []` to have no gates"),
                ));
            }
            // `x-` keys are a place for YAML anchors.
            Value::Object(keys) => keys.retain(|key, _| !key.starts_with("x-")),
            _ => {}
        }
        refuse_blank_keys(&document.value).map_err(|error| document.refuse(error))?;
        Self::build(document.read()?).map_err(|error| document.refuse(error))
    }

    pub fn gate(&self, name: &str) -> Option<&Gate> {
        self.gates.iter().find(|gate| gate.name == name)
    }

    pub fn require_gate(&self, name: &str) -> Result<&Gate, Refusal> {
        self.gate(name).ok_or_else(|| Gate::unknown(name, &self.gates))
    }

    /// The names of all the gates that `gate` waits for, also through others.
    pub fn prerequisites(&self, gate: &Gate) -> Vec<String> {
        let mut found = BTreeSet::new();
        let mut pending: Vec<&String> = gate.after.iter().collect();
        while let Some(name) = pending.pop() {
            if found.insert(name) {
                pending.extend(self.gate(name).into_iter().flat_map(|earlier| &earlier.after));
            }
        }
        found.into_iter().cloned().collect()
    }

    /// Whether one of its gates decides the same thing in the same way.
    pub fn has(&self, gate: &Gate) -> bool {
        self.gates.iter().any(|own| own.digest == gate.digest)
    }

    /// Refuses a clause that nobody is set up to decide.
    pub fn require_decider(&self, layer: Option<Layer>) -> Result<(), DocumentError> {
        match layer {
            Some(Layer::Judgment) if self.judge.is_none() => {
                Err(DocumentError::new("a judgment clause needs a judge")
                    .suggest("add one to the policy, such as `judge: { api: ollama, model: NAME }`"))
            }
            Some(Layer::Assent) if self.transport.is_none() => {
                Err(DocumentError::new("an assent clause needs a transport")
                    .suggest("add `assent: { transport: cli }` to the policy"))
            }
            _ => Ok(()),
        }
    }

    fn build(spec: PolicySpec) -> Result<Self, DocumentError> {
        let link = spec.link.iter().map(|path| inside_repository(path).map_err(|error| error.under("link")));
        let mut policy = Self {
            gates: Vec::new(),
            grants: BTreeMap::new(),
            judge: spec.judge,
            cost_bound: spec.bounds.and_then(|bounds| bounds.cost),
            transport: spec.assent.map(|assent| assent.transport),
            branches: spec.branches.0.into_iter().map(|branch| branch.0).collect(),
            trust: spec.trust.unwrap_or_default(),
            copy: CopySettings {
                link: link.collect::<Result<_, _>>()?,
                prepare: spec.prepare.map(|text| text.0),
                install: spec.install.map(|text| text.0),
            },
            fields: spec.fields.unwrap_or_default(),
            defaults: spec.defaults.unwrap_or_default(),
            setups: spec.setups.unwrap_or_default(),
        };
        policy.check_settings()?;
        let mut places = Vec::new();
        for (list, specs) in [("gates", spec.gates), ("invariants", spec.invariants)] {
            for (index, spec) in specs.into_iter().flatten().enumerate() {
                policy.add_gate(&spec, list == "invariants").map_err(|error| error.in_item(list, index))?;
                places.push((list, index));
            }
        }
        policy.check_order().map_err(|(at, error)| error.in_item(places[at].0, places[at].1))?;
        for (index, grants) in spec.grants.0.into_iter().enumerate() {
            for (name, grant) in grants {
                policy.add_grant(name, grant).map_err(|error| error.in_item("grants", index))?;
            }
        }
        Ok(policy)
    }

    fn check_settings(&self) -> Result<(), DocumentError> {
        if let Some(judge) = &self.judge {
            judge.check().map_err(|error| error.under("judge"))?;
        }
        if self.cost_bound.is_some_and(|cost| cost < 0.0) {
            return Err(DocumentError::at("bounds", "`cost` cannot be negative"));
        }
        if let Some(install) = &self.copy.install {
            let script = Script::parse(install).map_err(|problem| DocumentError::at("install", problem))?;
            if script.takes_files() || script.takes_message() {
                return Err(DocumentError::at("install", "`install` is given no files and no message"));
            }
        }
        for branch in &self.branches {
            globset::Glob::new(branch).map_err(|error| DocumentError::at("branches", error.to_string()))?;
        }
        match self.fields.keys().find(|field| RESERVED_FIELDS.contains(&field.as_str())) {
            Some(field) => {
                Err(DocumentError::at(field, format!("`{field}` is a field of every criterion"))
                    .under("fields"))
            }
            None => Ok(()),
        }
    }

    fn add_gate(&mut self, spec: &GateSpec, invariant: bool) -> Result<(), DocumentError> {
        if spec.name.is_none() && spec.builtin.is_none() && !invariant {
            return Err(DocumentError::new("this gate has no name").suggest("add `name`"));
        }
        let mut gate = Gate::new(spec, invariant)?;
        if gate.name.starts_with('-') || gate.name.is_empty() || gate.name.contains(char::is_control) {
            return Err(DocumentError::at(
                "name",
                "a name cannot be blank, start with - or hold control characters",
            ));
        }
        if self.gate(&gate.name).is_some() {
            return Err(DocumentError::at("name", format!("two gates are named `{}`", gate.name))
                .suggest("rename one"));
        }
        self.require_decider(gate.layer())?;
        // A change to the settings that a gate depends on is a change to the gate.
        if gate.command().is_some() && self.copy != CopySettings::default() {
            gate.digest = Digest::of(&(gate.digest, &self.copy));
        } else if let (Some(Layer::Judgment), Some(judge)) = (gate.layer(), &self.judge) {
            gate.digest = Digest::of(&(gate.digest, judge.identity()));
        }
        self.gates.push(gate);
        Ok(())
    }

    fn add_grant(&mut self, name: String, grant: Grant) -> Result<(), DocumentError> {
        for requirement in grant.requires.iter() {
            if requirement == "assent" {
                self.require_decider(Some(Layer::Assent))?;
            } else if self.gate(requirement).and_then(Gate::layer).is_none() {
                let known = self.gates.iter().map(|gate| gate.name.as_str()).chain(["assent"]);
                return Err(DocumentError::new(format!(
                    "`{name}` requires `{requirement}`, which is no gate"
                ))
                .choices(requirement, known));
            }
        }
        if grant.requires.is_empty() || self.grants.contains_key(&name) {
            return Err(DocumentError::new(format!(
                "the grant `{name}` requires nothing, or is given twice"
            )));
        }
        self.grants.insert(name, grant);
        Ok(())
    }

    /// `after` names known gates, and no gate waits for itself.
    fn check_order(&self) -> Result<(), (usize, DocumentError)> {
        for (at, gate) in self.gates.iter().enumerate() {
            if let Some(unknown) = gate.after.iter().find(|name| self.gate(name).is_none()) {
                let error =
                    DocumentError::at("after", format!("`after` names `{unknown}`, which is no gate"));
                return Err((at, error.choices(unknown, self.gates.iter().map(|gate| &gate.name))));
            }
        }
        let mut placed = BTreeSet::new();
        loop {
            let before = placed.len();
            for gate in &self.gates {
                if gate.after.iter().all(|name| placed.contains(name)) {
                    placed.insert(&gate.name);
                }
            }
            match self.gates.iter().position(|gate| !placed.contains(&gate.name)) {
                None => return Ok(()),
                Some(at) if placed.len() == before => {
                    return Err((
                        at,
                        DocumentError::at("after", "gates wait for each other in a circle")
                            .suggest("remove one `after`"),
                    ));
                }
                Some(_) => {}
            }
        }
    }
}

/// A key of a gate with nothing after it is most often a value that YAML took for a comment.
fn refuse_blank_keys(policy: &Value) -> Result<(), DocumentError> {
    for list in ["gates", "invariants"] {
        for (index, gate) in policy[list].as_array().into_iter().flatten().enumerate() {
            if let Some((key, _)) = gate.as_object().into_iter().flatten().find(|(_, value)| value.is_null())
            {
                let error = DocumentError::at(key, format!("`{key}` has no value"));
                return Err(error.suggest("give it one, in quotes if it starts with #").in_item(list, index));
            }
        }
    }
    Ok(())
}

fn inside_repository(path: &str) -> Result<RepoPath, DocumentError> {
    let resolved = RepoPath::default().resolve(path.as_bytes()).filter(|_| !path.starts_with('/'));
    resolved.filter(|path| path.components().all(|part| !part.eq_ignore_ascii_case(b".git"))).ok_or_else(
        || {
            DocumentError::new(format!("`{path}` is outside the worktree"))
                .suggest("give a path from the top of the repository")
        },
    )
}
