//! Runs as their users see them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{GateReport, Report, RewrittenGate};
use crate::model::actor::Actor;
use crate::model::clause::Layer;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::policy::{FieldType, Setup};
use crate::model::record::Grounded;
use crate::model::refusal::Exit;
use crate::model::run::{Rigor, Slug, Status};
use crate::model::{excerpt, text};

/// How much of its failures' outputs an envelope has.
const FAILURE_BYTES: usize = 1200;

/// One run in full, as every command on a run shows it.
#[derive(Clone, Debug, Serialize)]
pub struct RunReport {
    pub slug: Slug,
    pub id: Oid,
    pub goal: String,
    pub rigor: Rigor,
    pub plan: Option<String>,
    pub holder: Actor,
    /// The tree that the statuses are about. `claim` and `set` have none, and go by the last evidence.
    pub snapshot: Option<Oid>,
    pub closed: Option<Closed>,
    pub criteria: Vec<CriterionReport>,
    pub amendments: Vec<AmendmentReport>,
    pub trail: Vec<TrailEntry>,
    /// The criteria that this very command tried to prove.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<GateReport>,
    /// What `close` found of rewritten tests.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rewritten: Vec<RewrittenGate>,
    /// The suggested next step.
    pub next: Option<String>,
}

impl RunReport {
    /// The report for an envelope. A failure's output is cut down and given only once. A pass keeps its last line.
    #[must_use]
    pub fn shortened(mut self) -> Self {
        self.criteria.iter_mut().for_each(CriterionReport::shorten);
        let outputs = self.attempts.iter().map(|attempt| &attempt.decision.output);
        let distinct_outputs: BTreeSet<&String> = outputs.filter(|output| !output.is_empty()).collect();
        let bytes_each = FAILURE_BYTES / distinct_outputs.len().clamp(1, 3);

        let mut first_with_output: BTreeMap<String, String> = BTreeMap::new();
        for GateReport { name, decision, .. } in &mut self.attempts {
            if decision.output.is_empty() {
                continue;
            }
            if let Some(first) = first_with_output.get(&decision.output) {
                decision.output = format!("as for {first}");
                continue;
            }
            let id = name.rsplit('/').next().unwrap_or(name);
            first_with_output.insert(decision.output.clone(), id.to_owned());
            if let Some(excerpt) = excerpt::cut(&decision.output, bytes_each) {
                decision.output =
                    format!("{excerpt}\nAll of it: git anchors status {} --output {id} --text", self.slug);
            }
        }
        self
    }
}

impl CriterionReport {
    pub fn shorten(&mut self) {
        let grounded = self.evidence.as_mut().and_then(|evidence| evidence.grounded.as_mut());
        if let Some(output) = grounded.and_then(|grounded| grounded.output.as_mut()) {
            *output = text::shorten(text::tail(output, 1).trim(), 100);
        }
    }
}

impl Report for RunReport {
    fn exit(&self) -> Exit {
        super::exit_of(&self.attempts)
    }
}

/// When and how a run was closed.
#[derive(Clone, Debug, Serialize)]
pub struct Closed {
    pub at: String,
    pub by: Actor,
    pub abandoned: bool,
    /// Why it was abandoned.
    pub reason: Option<String>,
}

/// One criterion and its status.
#[derive(Clone, Debug, Serialize)]
pub struct CriterionReport {
    /// Its label, or its short hash if two criteria share the label.
    pub id: String,
    pub hash: Digest,
    pub text: String,
    pub status: Status,
    pub layer: Layer,
    /// The command that proves it, frozen or chosen by a validator.
    pub run: Option<String>,
    /// The name of the test that proves it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
    /// Whether a validator's verdict may stand in for a command.
    pub judgment: bool,
    /// A label that groups what one validator takes.
    pub gate: Option<String>,
    pub setup: Option<String>,
    /// What proves it now, or else the latest evidence that no failure has defeated.
    pub evidence: Option<EvidenceReport>,
    pub failures: Vec<FailureReport>,
    /// The files whose change made the evidence stale.
    pub stale: Vec<RepoPath>,
    pub advice: Option<String>,
    pub superseded_by: Option<String>,
    /// The amendment that superseded or rejected it.
    pub amended_by: Option<String>,
    pub added_by: Option<String>,
    /// Why it was superseded or rejected.
    pub reason: Option<String>,
    pub fields: BTreeMap<String, serde_json::Value>,
}

/// Passing evidence for a criterion.
#[derive(Clone, Debug, Serialize)]
pub struct EvidenceReport {
    /// The role of the writer, which is always `validator`.
    pub by: &'static str,
    /// The writer.
    pub who: Actor,
    pub snapshot: Oid,
    pub grounded: Option<Grounded>,
    pub verdict: Option<String>,
    pub at: String,
    pub record: Digest,
}

/// A failure of a criterion: who recorded it, when, and why.
#[derive(Clone, Debug, Serialize)]
pub struct FailureReport {
    pub who: Actor,
    pub at: String,
    pub verdict: String,
}

/// An amendment of a run.
#[derive(Clone, Debug, Serialize)]
pub struct AmendmentReport {
    /// Its label, such as `a1`.
    pub id: String,
    pub at: String,
    pub by: Actor,
    pub reason: String,
}

/// A claim that was made during a run.
#[derive(Clone, Debug, Serialize)]
pub struct TrailEntry {
    pub at: String,
    pub by: Actor,
    pub claim: String,
    pub refs: Vec<String>,
}

/// The runs that `status` lists.
#[derive(Debug, Serialize)]
pub struct RunList(pub Vec<RunSummary>);

impl Report for RunList {}

/// One run in a list, with the number of its active criteria in each status.
#[derive(Clone, Debug, Serialize, serde::Deserialize)]
pub struct RunSummary {
    pub slug: Slug,
    pub id: Oid,
    pub goal: String,
    pub rigor: Rigor,
    pub at: String,
    pub closed: bool,
    pub abandoned: bool,
    /// Whether it is this worktree's current run.
    pub current: bool,
    pub open: usize,
    pub stale: usize,
    pub failed: usize,
    pub done: usize,
    /// Its criteria that were superseded or rejected.
    pub dropped: usize,
    /// Those of `done` that rest on an opinion.
    pub judged: usize,
}

/// What one validator is handed.
#[derive(Debug, Serialize)]
pub struct Packet {
    pub slug: Slug,
    pub gate: Option<String>,
    pub snapshot: Oid,
    pub rigor: Rigor,
    pub goal: String,
    pub criteria: Vec<CriterionReport>,
    /// The first of the files that the work has changed.
    pub changed: Vec<RepoPath>,
    pub changed_count: usize,
    /// A command that shows how the tracked ones differ from the commit that the run began on.
    pub diff: Option<String>,
    pub setup: NamedSetup,
    pub fields: BTreeMap<String, FieldType>,
    pub instructions: Vec<String>,
}

/// A validator's setup, and its name in the policy.
#[derive(Debug, Serialize)]
pub struct NamedSetup {
    pub name: Option<String>,
    #[serde(flatten)]
    pub setup: Setup,
}

impl Report for Packet {}
