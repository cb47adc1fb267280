//! `.anchors.yml`: the gates, and the settings that they use.

mod gate;
mod gate_spec;
mod local;
mod parse;
mod project;
mod settings;
mod stage;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;

pub use self::gate::{Gate, GateList};
pub use self::gate_spec::{GateSpec, TestsSpec};
pub use self::local::{LOCAL_FILE_NAME, LocalPolicy};
pub use self::project::ProjectFile;
pub use self::settings::*;
pub use self::stage::Stage;
use super::clause::Layer;
use super::document::{DocumentError, List, Text};
use super::path::RepoPath;
use super::refusal::{Kind, Refusal};
use super::trust::TrustedKey;

pub const FILE_NAMES: [&str; 2] = [".anchors.yml", ".anchors.yaml"];

/// The policy at the top, or that of a project.
pub fn is_policy_file(path: &RepoPath) -> bool {
    FILE_NAMES.iter().any(|name| name.as_bytes() == path.name())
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
    /// Folders with an `.anchors.yml` of their own. A part of the path may hold `*`.
    #[serde(default)]
    projects: List<String>,
    /// Hook runners whose checks are gates here. Their own hooks are not run.
    #[serde(default)]
    replaces: List<HookRunner>,
    /// Actions that `act` runs once their requirements are met.
    #[serde(default)]
    grants: List<BTreeMap<String, Grant>>,
    judge: Option<JudgeSettings>,
    bounds: Option<Bounds>,
    assent: Option<AssentSettings>,
    agents: Option<AgentSettings>,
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
    /// The folders whose policies' gates are among `gates`.
    pub projects: Vec<RepoPath>,
    pub replaces: Vec<HookRunner>,
    pub grants: BTreeMap<String, Grant>,
    pub judge: Option<JudgeSettings>,
    pub cost_bound: Option<f64>,
    pub transport: Option<Transport>,
    pub agents: AgentSettings,
    pub branches: Vec<String>,
    pub trust: Vec<TrustedKey>,
    pub copy: CopySettings,
    pub fields: BTreeMap<String, FieldType>,
    pub defaults: Setup,
    pub setups: BTreeMap<String, Setup>,
}

impl Policy {
    pub fn gate(&self, name: &str) -> Option<&Gate> {
        self.gates.iter().find(|gate| gate.name == name)
    }

    pub fn require_gate(&self, name: &str) -> Result<&Gate, Refusal> {
        self.gate(name).ok_or_else(|| Gate::unknown(name, &self.gates))
    }

    /// The tests gates that write a report, in which a criterion can name a test.
    pub fn require_reporting_gates(&self) -> Result<Vec<&Gate>, Refusal> {
        let reports = |gate: &&Gate| {
            gate.tests.is_some() && gate.command().is_some_and(|command| command.script.takes_report())
        };
        let gates: Vec<&Gate> = self.gates.iter().filter(reports).collect();
        if gates.is_empty() {
            return Err(Kind::InvalidConfig
                .because("a criterion can name a test only if a gate has `tests` and writes a `{report}`")
                .suggest("add such a gate, as in `{ name: tests, run: 'pytest --junitxml={report}', tests: true }`")
                .suggest("or give the criterion a `run` in place of `test`"));
        }
        Ok(gates)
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
        self.gates.iter().any(|other| other.digest == gate.digest)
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
}

fn inside_repository(path: &str) -> Result<RepoPath, DocumentError> {
    if !path.starts_with('/')
        && let Some(resolved) = RepoPath::default().resolve(path.as_bytes())
        && !resolved.components().any(|part| part.eq_ignore_ascii_case(b".git"))
    {
        return Ok(resolved);
    }
    Err(DocumentError::new(format!("`{path}` is outside the worktree"))
        .suggest("give a path from the top of the repository"))
}
