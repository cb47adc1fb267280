//! What may be added to a run.

use std::collections::HashSet;

use super::{AmendBody, Criterion, CriterionSpec, Run};
use crate::model::id::Oid;
use crate::model::record::{Amend, Body, LabelledCriterion, PatchFingerprint, Record, Successor, Supersede};
use crate::model::refusal::{Kind, Refusal};
use crate::model::text;

impl LabelledCriterion {
    /// Labels `specs` as the criteria that follow the first `existing`.
    pub fn after(existing: usize, specs: &[CriterionSpec]) -> Vec<Self> {
        (existing + 1..)
            .zip(specs)
            .map(|(number, spec)| Self { label: format!("c{number}"), spec: spec.clone() })
            .collect()
    }
}

impl Run {
    /// The criterion with this label, or with an id that starts so.
    pub fn criterion(&self, name: &str) -> Result<&Criterion, Refusal> {
        let named = |criterion: &&Criterion| criterion.label == name || criterion.id.is_named_by(name);
        match self.criteria.iter().filter(named).collect::<Vec<_>>().as_slice() {
            [only] => Ok(only),
            [] => Err(Kind::UnknownCriterion
                .because(format!("`{}` has no criterion `{name}`", self.anchor.slug))
                .choices("", self.criteria.iter().map(|criterion| self.name_of(criterion)))),
            several => Err(several.iter().fold(
                Kind::Ambiguous
                    .because(format!("two clones each gave out `{name}`; name the criterion by its hash")),
                |refusal, criterion| {
                    refusal.suggest(format!("{}: {}", criterion.id.short(), criterion.spec.describe()))
                },
            )),
        }
    }

    pub fn active_criterion(&self, name: &str) -> Result<&Criterion, Refusal> {
        let criterion = self.criterion(name)?;
        match &criterion.dropped {
            None => Ok(criterion),
            Some(dropped) => Err(Kind::InactiveCriterion
                .because(format!("`{name}` was dropped by {}: {}", dropped.amendment, dropped.reason))
                .suggest(format!("see the active criteria: git anchors status {}", self.anchor.slug))),
        }
    }

    /// A criterion's label, or its hash where the label is taken twice.
    pub fn name_of(&self, criterion: &Criterion) -> String {
        let is_taken =
            self.criteria.iter().any(|other| other.label == criterion.label && other.id != criterion.id);
        if is_taken { criterion.id.short() } else { criterion.label.clone() }
    }

    pub fn require_open(&self) -> Result<(), Refusal> {
        if self.is_open() {
            return Ok(());
        }
        Err(Kind::RunClosed
            .because(format!("`{}` is closed", self.anchor.slug))
            .suggest("anchor a new run for further work"))
    }

    /// An abandoned run takes no more evidence; one that closed proven can be refreshed.
    pub fn require_provable(&self) -> Result<(), Refusal> {
        if self.closed().is_some_and(|(_, close)| close.reason.is_none()) {
            Ok(())
        } else {
            self.require_open()
        }
    }

    pub fn amendment(&self, body: &AmendBody) -> Result<Amend, Refusal> {
        self.require_open()?;
        let reason = text::required(&body.reason, "`reason`")?;
        if body.add.is_empty() && body.supersede.is_empty() && body.reject.is_empty() {
            return Err(Kind::EmptyAmendment
                .because("the amendment changes nothing")
                .suggest("give `add`, `supersede` or `reject`"));
        }
        let invalid = |problem: String| {
            Kind::SchemaViolation
                .because(problem)
                .suggest("name each criterion once, with a successor that stays active")
        };
        let mut dropped = HashSet::new();
        for name in body.supersede.iter().map(|supersede| &supersede.id).chain(body.reject.iter()) {
            if !dropped.insert(self.active_criterion(name)?.id) {
                return Err(invalid(format!("`{name}` is dropped twice")));
            }
        }
        let supersede = body.supersede.iter().map(|supersede| {
            let by = match supersede.by.parse::<usize>().ok().filter(|_| supersede.by.len() < 6) {
                Some(place) if (1..=body.add.len()).contains(&place) => Successor::Added(place - 1),
                Some(place) => return Err(invalid(format!("`add` has no criterion at place {place}"))),
                None => match self.active_criterion(&supersede.by)?.id {
                    id if dropped.contains(&id) => {
                        return Err(invalid(format!(
                            "`{}` is dropped too, so it supersedes nothing",
                            supersede.by.0
                        )));
                    }
                    id => Successor::Existing(id),
                },
            };
            Ok(Supersede { criterion: self.criterion(&supersede.id)?.id, by })
        });
        let earlier = self.records.iter().filter(|record| matches!(record.body, Body::Amend(_))).count();
        Ok(Amend {
            label: format!("a{}", earlier + 1),
            reason,
            add: LabelledCriterion::after(self.criteria.len(), &body.add),
            supersede: supersede.collect::<Result<_, _>>()?,
            reject: body
                .reject
                .iter()
                .map(|name| Ok(self.criterion(name)?.id))
                .collect::<Result<_, Refusal>>()?,
        })
    }

    /// Whether this run closed proven on the change that makes `edits` on `base` and ends in `tree`.
    ///
    /// A rebase or a squash keeps most files' patches. Further work keeps the base, and then it
    /// takes evidence on `tree` to tell this change from another: `Some(false)` until there is some.
    pub fn closed_for(&self, base: Option<Oid>, edits: &[PatchFingerprint], tree: Oid) -> Option<bool> {
        let (_, close) = self.closed().filter(|(_, close)| close.reason.is_none())?;
        let shared = |part: fn(&PatchFingerprint) -> &String| {
            let theirs: HashSet<&String> = edits.iter().map(part).collect();
            close.edits.iter().filter(|edit| theirs.contains(part(edit))).count()
        };
        let patches = shared(|edit| &edit.patch);
        if 2 * patches > close.edits.len() {
            return Some(true);
        }
        let is_alike =
            patches > 0 || (close.base == base && (close.edits.is_empty() || shared(|edit| &edit.file) > 0));
        let is_here =
            |record: &Record| matches!(&record.body, Body::Evidence(it) if it.passed && it.snapshot == tree);
        is_alike.then(|| close.snapshot == tree || self.records.iter().any(is_here))
    }
}
