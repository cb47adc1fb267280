//! A run's standing: one fold over its records, whatever their order.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use serde_json::Value;

use super::{CriterionSpec, Proof};
use crate::model::actor::Actor;
use crate::model::clause::Layer;
use crate::model::id::{Digest, Oid};
use crate::model::record::{
    Amend, Anchor, Body, Close, Evidence, LabelledCriterion, Note, REDACTED, Record, Successor,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Open,
    Done,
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

#[derive(Clone, Debug)]
pub struct Run {
    pub id: Oid,
    pub anchor: Anchor,
    pub holder: Actor,
    pub at: String,
    pub criteria: Vec<Criterion>,
    /// In causal order.
    pub records: Vec<Record>,
    close: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Criterion {
    pub id: Digest,
    pub label: String,
    pub spec: CriterionSpec,
    pub added_by: Option<String>,
    pub dropped: Option<Dropped>,
    pub fields: BTreeMap<String, Value>,
    /// The commands that validators chose for it since it was last rejected, oldest first.
    pub chosen: Vec<String>,
    /// Places in the run's records of well-formed passing evidence, and of failures.
    passes: Vec<usize>,
    failures: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Dropped {
    pub amendment: String,
    pub reason: String,
    /// `None` when it was rejected.
    pub successor: Option<Digest>,
}

impl Criterion {
    /// The command that proves it, if it has one yet.
    pub fn command(&self) -> Option<&str> {
        self.spec.run.as_deref().map(str::trim).or(self.chosen.last().map(String::as_str))
    }
}

impl Run {
    /// `None` if the note lacks its anchor.
    pub fn fold(note: &Note) -> Option<Self> {
        let records = note.records();
        let (first, anchor) = records.iter().find_map(|record| match &record.body {
            Body::Anchor(anchor) => Some((record, anchor.clone())),
            _ => None,
        })?;
        let (holder, at) = (first.by.clone(), first.at.clone());
        let mut run = Self {
            id: note.subject(),
            anchor,
            holder,
            at,
            criteria: Vec::new(),
            records: Vec::new(),
            close: None,
        };
        let mut places = HashMap::new();
        for record in &records {
            match &record.body {
                Body::Anchor(anchor) => run.add(record, &anchor.criteria, None, &mut places),
                Body::Amend(amend) => run.add(record, &amend.add, Some(&amend.label), &mut places),
                _ => {}
            }
        }
        for (at, record) in records.iter().enumerate() {
            run.apply(at, record, &places);
        }
        run.records = records;
        run.close = (0..run.records.len()).rev().find(|at| run.closes(&run.records[*at]));
        Some(run)
    }

    pub fn active(&self) -> impl Iterator<Item = &Criterion> {
        self.criteria.iter().filter(|criterion| criterion.dropped.is_none())
    }

    /// The close that stands, be it an abandonment.
    pub fn closed(&self) -> Option<(&Record, &Close)> {
        let record = &self.records[self.close?];
        if let Body::Close(close) = &record.body { Some((record, close)) } else { None }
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
            None if self.undefeated(criterion).next().is_some() => Status::Stale,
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
            evidence.scope == scope && self.answers_failures(record, criterion)
        })
    }

    /// Passing evidence, on any content, that had seen every failure; latest first.
    pub fn undefeated<'r>(
        &'r self,
        criterion: &'r Criterion,
    ) -> impl Iterator<Item = (&'r Record, &'r Evidence)> {
        self.passes(criterion).filter(move |(record, _)| self.answers_failures(record, criterion))
    }

    pub fn failures<'r>(&'r self, criterion: &'r Criterion) -> impl Iterator<Item = &'r Record> {
        criterion.failures.iter().map(|at| &self.records[*at])
    }

    /// Whether `who` may choose a command or give a passing verdict.
    pub fn accepts_validator(&self, who: &Actor) -> bool {
        who.is_named() && !who.is(&self.holder)
    }

    pub fn is_held_by_model(&self, model: &str) -> bool {
        self.anchor.model.iter().chain([&self.holder]).any(|holder| holder.runs_on(model))
    }

    fn passes<'r>(&'r self, criterion: &'r Criterion) -> impl Iterator<Item = (&'r Record, &'r Evidence)> {
        criterion.passes.iter().rev().map(|at| &self.records[*at]).filter_map(|record| match &record.body {
            Body::Evidence(evidence) => Some((record, evidence)),
            _ => None,
        })
    }

    fn answers_failures(&self, evidence: &Record, criterion: &Criterion) -> bool {
        evidence.has_seen(self.failures(criterion), &self.records)
    }

    fn add(
        &mut self,
        record: &Record,
        added: &[LabelledCriterion],
        amendment: Option<&String>,
        places: &mut HashMap<Digest, usize>,
    ) {
        for (index, LabelledCriterion { label, spec }) in added.iter().enumerate() {
            places.insert(record.part(index), self.criteria.len());
            self.criteria.push(Criterion {
                id: record.part(index),
                label: label.clone(),
                spec: spec.clone(),
                added_by: amendment.cloned(),
                dropped: None,
                fields: BTreeMap::new(),
                chosen: Vec::new(),
                passes: Vec::new(),
                failures: Vec::new(),
            });
        }
    }

    fn apply(&mut self, at: usize, record: &Record, places: &HashMap<Digest, usize>) {
        match &record.body {
            Body::Amend(amend) => self.drop_criteria(record, amend, places),
            Body::Evidence(evidence) => {
                if let Some(&place) = places.get(&evidence.criterion) {
                    self.weigh(at, record, evidence, place);
                }
            }
            Body::Fail(fail) => {
                if let Some(&place) = places.get(&fail.criterion) {
                    self.criteria[place].failures.push(at);
                    // Repeating a command that was found wanting does not answer the rejection.
                    self.criteria[place].chosen.clear();
                }
            }
            Body::Set(set) => {
                if let Some(&place) = places.get(&set.criterion) {
                    self.criteria[place].fields.insert(set.field.clone(), set.value.clone());
                }
            }
            _ => {}
        }
    }

    fn drop_criteria(&mut self, record: &Record, amend: &Amend, places: &HashMap<Digest, usize>) {
        let superseded = amend.supersede.iter().filter_map(|supersede| {
            let successor = match supersede.by {
                Successor::Added(index) => record.part(index),
                Successor::Existing(id) => id,
            };
            (successor != supersede.criterion && places.contains_key(&successor))
                .then_some((supersede.criterion, Some(successor)))
        });
        for (id, successor) in superseded.chain(amend.reject.iter().map(|id| (*id, None))) {
            if let Some(&place) = places.get(&id) {
                let dropped =
                    || Dropped { amendment: amend.label.clone(), reason: amend.reason.clone(), successor };
                self.criteria[place].dropped.get_or_insert_with(dropped);
            }
        }
    }

    /// Counts evidence only if the rules allowed writing it, so that a forged record gains nothing.
    fn weigh(&mut self, at: usize, record: &Record, evidence: &Evidence, place: usize) {
        let by_validator = self.accepts_validator(&record.by);
        let by_other_model =
            self.anchor.model.iter().chain([&self.holder]).all(|holder| !holder.is(&record.by));
        let criterion = &mut self.criteria[place];
        let command = evidence.grounded.as_ref().map(|grounded| grounded.command.as_str());
        if let Some(command) = command.filter(|_| by_validator && criterion.spec.run.is_none()) {
            criterion.chosen.push(command.to_owned());
        }
        if !evidence.passed {
            return criterion.failures.push(at);
        }
        let same = |known: &str| {
            command.is_some_and(|command| command == known.trim() || record.redacted || known == REDACTED)
        };
        let exit = Some(criterion.spec.exit.map_or(0, i32::from));
        let executed = evidence.layer == Layer::Letter
            && evidence.grounded.as_ref().is_some_and(|grounded| grounded.exit == exit);
        let chosen = executed && criterion.chosen.iter().any(|known| same(known));
        let opinion = evidence.layer == Layer::Judgment
            && evidence.verdict.as_ref().is_some_and(|text| !text.trim().is_empty());
        let holds = match criterion.spec.proof() {
            Proof::Frozen => executed && criterion.spec.run.as_deref().is_some_and(same),
            Proof::Chosen => chosen,
            Proof::Prose => chosen || (opinion && by_validator),
            Proof::Content => executed,
            Proof::Judge => opinion && by_validator && by_other_model,
            Proof::Person => evidence.layer == Layer::Assent && !record.by.is_agent(),
        };
        criterion.passes.extend(holds.then_some(at));
    }

    /// Whether `record` is a close that had seen every amendment and failure, and evidence for all.
    fn closes(&self, record: &Record) -> bool {
        let Body::Close(close) = &record.body else { return false };
        let amendments = self.records.iter().filter(|record| matches!(record.body, Body::Amend(_)));
        let failures = self.criteria.iter().flat_map(|criterion| self.failures(criterion));
        let is_proven = |criterion: &Criterion| {
            let scope = close.scopes.get(&criterion.id);
            scope.is_some_and(|scope| {
                self.proofs(criterion, *scope).any(|(proof, _)| record.has_seen([proof], &self.records))
            })
        };
        record.has_seen(amendments.chain(failures), &self.records)
            && (close.reason.is_some() || (self.active().next().is_some() && self.active().all(is_proven)))
    }
}
