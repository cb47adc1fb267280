//! A run's standing: its criteria, the evidence for them, and whether it is closed.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::CriterionSpec;
use crate::model::actor::Actor;
use crate::model::id::{Digest, Oid};
use crate::model::record::{Anchor, Body, Close, Evidence, Record};

/// Where a criterion stands on some content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Open,
    Done,
    /// It was proven, but on other content.
    Stale,
    Failed,
    Superseded,
    Rejected,
}

impl Status {
    /// Whether it stands in the way of a close.
    pub fn is_unproven(self) -> bool {
        matches!(self, Self::Open | Self::Stale | Self::Failed)
    }
}

/// A run as its records describe it. [`Run::fold`] builds one.
#[derive(Clone, Debug)]
pub struct Run {
    pub id: Oid,
    pub anchor: Anchor,
    /// Who anchored it.
    pub holder: Actor,
    /// When it was anchored.
    pub at: String,
    /// All that it ever had, the dropped ones too.
    pub criteria: Vec<Criterion>,
    /// In causal order.
    pub records: Vec<Record>,
    /// The index in `records` of the close that stands.
    pub(super) close: Option<usize>,
}

/// One thing that a run must prove, and what has been recorded about it.
#[derive(Clone, Debug)]
pub struct Criterion {
    pub id: Digest,
    /// What users call it, such as `c1`. Two clones may give out the same label.
    pub label: String,
    pub spec: CriterionSpec,
    /// The label of the amendment that added it; `None` if it came with the anchor.
    pub added_by: Option<String>,
    pub dropped: Option<Dropped>,
    /// The latest value of each custom field.
    pub fields: BTreeMap<String, Value>,
    /// The commands that validators chose for it since it was last rejected, oldest first.
    pub chosen: Vec<String>,
    /// The indices in the run's records of the passing evidence that the rules accept.
    pub(super) passes: Vec<usize>,
    /// The indices in the run's records of its failures.
    pub(super) failures: Vec<usize>,
}

/// How a criterion was superseded or rejected.
#[derive(Clone, Debug)]
pub struct Dropped {
    /// The label of the amendment that dropped it.
    pub amendment: String,
    pub reason: String,
    /// `None` when it was rejected.
    pub successor: Option<Digest>,
}

impl Criterion {
    /// The command that proves it, if it has one yet.
    pub fn command(&self) -> Option<&str> {
        match &self.spec.run {
            Some(frozen) => Some(frozen.trim()),
            None => self.chosen.last().map(String::as_str),
        }
    }
}

impl Run {
    /// The criteria that no amendment has dropped.
    pub fn active(&self) -> impl Iterator<Item = &Criterion> {
        self.criteria.iter().filter(|criterion| criterion.dropped.is_none())
    }

    /// The close that stands, whether the run was proven or abandoned.
    pub fn closed(&self) -> Option<(&Record, &Close)> {
        let record = &self.records[self.close?];
        let Body::Close(close) = &record.body else { return None };
        Some((record, close))
    }

    pub fn is_open(&self) -> bool {
        self.close.is_none()
    }

    /// The status of `criterion` where its content has the digest `scope`.
    pub fn status(&self, criterion: &Criterion, scope: Digest) -> Status {
        match &criterion.dropped {
            Some(Dropped { successor: Some(_), .. }) => Status::Superseded,
            Some(_) => Status::Rejected,
            None if self.proofs(criterion, scope).next().is_some() => Status::Done,
            None if self.unrefuted_evidence(criterion).next().is_some() => Status::Stale,
            None if criterion.failures.is_empty() => Status::Open,
            None => Status::Failed,
        }
    }

    /// The evidence that makes `criterion` done at `scope`, latest first.
    pub fn proofs<'r>(
        &'r self,
        criterion: &'r Criterion,
        scope: Digest,
    ) -> impl Iterator<Item = (&'r Record, &'r Evidence)> {
        self.passes(criterion).filter(move |(record, evidence)| {
            evidence.scope == scope && self.has_seen_failures(record, criterion)
        })
    }

    /// Passing evidence, on any content, that had seen every failure; latest first.
    pub fn unrefuted_evidence<'r>(
        &'r self,
        criterion: &'r Criterion,
    ) -> impl Iterator<Item = (&'r Record, &'r Evidence)> {
        self.passes(criterion).filter(move |(record, _)| self.has_seen_failures(record, criterion))
    }

    pub fn failures<'r>(&'r self, criterion: &'r Criterion) -> impl Iterator<Item = &'r Record> {
        criterion.failures.iter().map(|index| &self.records[*index])
    }

    /// Whether `who` may choose a command or give a passing verdict.
    pub fn accepts_validator(&self, who: &Actor) -> bool {
        who.is_named() && !who.is(&self.holder)
    }

    pub fn is_held_by_model(&self, model: &str) -> bool {
        self.holder_identities().any(|holder| holder.runs_on(model))
    }

    /// The holder, and the model that its agent reported.
    pub(super) fn holder_identities(&self) -> impl Iterator<Item = &Actor> {
        self.anchor.model.iter().chain([&self.holder])
    }

    fn passes<'r>(&'r self, criterion: &'r Criterion) -> impl Iterator<Item = (&'r Record, &'r Evidence)> {
        criterion.passes.iter().rev().map(|index| &self.records[*index]).filter_map(|record| {
            match &record.body {
                Body::Evidence(evidence) => Some((record, evidence)),
                _ => None,
            }
        })
    }

    fn has_seen_failures(&self, evidence: &Record, criterion: &Criterion) -> bool {
        evidence.has_seen(self.failures(criterion), &self.records)
    }
}
