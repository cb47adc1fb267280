//! Runs as their users see them.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{GateReport, Report};
use crate::model::actor::Actor;
use crate::model::clause::Layer;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::policy::{FieldType, Setup};
use crate::model::record::Grounded;
use crate::model::refusal::Exit;
use crate::model::run::{Rigor, Slug, Status};

#[derive(Clone, Debug, Serialize)]
pub struct RunReport {
    pub slug: Slug,
    pub id: Oid,
    pub goal: String,
    pub rigor: Rigor,
    pub plan: Option<String>,
    pub holder: Actor,
    /// What the statuses are about. `claim` and `set` take none, and show those of the last evidence.
    pub snapshot: Option<Oid>,
    pub closed: Option<Closed>,
    pub criteria: Vec<CriterionReport>,
    pub amendments: Vec<AmendmentReport>,
    pub trail: Vec<TrailEntry>,
    /// What the verb itself decided just now.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<GateReport>,
    pub next: Option<String>,
}

impl Report for RunReport {
    fn exit(&self) -> Exit {
        super::exit_of(&self.attempts)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Closed {
    pub at: String,
    pub by: Actor,
    pub abandoned: bool,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct CriterionReport {
    pub id: String,
    pub hash: Digest,
    pub text: String,
    pub status: Status,
    pub layer: Layer,
    pub run: Option<String>,
    pub judgment: bool,
    pub gate: Option<String>,
    pub setup: Option<String>,
    pub evidence: Option<EvidenceReport>,
    pub failures: Vec<FailureReport>,
    /// The files whose change made the evidence stale.
    pub stale: Vec<RepoPath>,
    pub advice: Option<String>,
    pub superseded_by: Option<String>,
    pub amended_by: Option<String>,
    pub added_by: Option<String>,
    /// Why it was superseded or rejected.
    pub reason: Option<String>,
    pub fields: BTreeMap<String, serde_json::Value>,
}

#[derive(Clone, Debug, Serialize)]
pub struct EvidenceReport {
    pub by: &'static str,
    pub who: Actor,
    pub snapshot: Oid,
    pub grounded: Option<Grounded>,
    pub verdict: Option<String>,
    pub at: String,
    pub record: Digest,
}

#[derive(Clone, Debug, Serialize)]
pub struct FailureReport {
    pub who: Actor,
    pub at: String,
    pub verdict: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct AmendmentReport {
    pub id: String,
    pub at: String,
    pub by: Actor,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct TrailEntry {
    pub at: String,
    pub by: Actor,
    pub claim: String,
    pub refs: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct RunList(pub Vec<RunSummary>);

impl Report for RunList {}

#[derive(Clone, Debug, Serialize, serde::Deserialize)]
pub struct RunSummary {
    pub slug: Slug,
    pub id: Oid,
    pub goal: String,
    pub rigor: Rigor,
    pub at: String,
    pub closed: bool,
    pub abandoned: bool,
    pub current: bool,
    pub open: usize,
    pub stale: usize,
    pub failed: usize,
    pub done: usize,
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
    pub setup: NamedSetup,
    pub fields: BTreeMap<String, FieldType>,
    pub instructions: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct NamedSetup {
    pub name: Option<String>,
    #[serde(flatten)]
    pub setup: Setup,
}

impl Report for Packet {}
