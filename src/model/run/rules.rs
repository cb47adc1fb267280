//! What may be added to a run.

use std::collections::HashSet;

use super::{AmendBody, Criterion, CriterionSpec, Run};
use crate::model::id::{Digest, Oid};
use crate::model::record::{Amend, Body, Close, LabelledCriterion, PatchFingerprint, Successor, Supersede};
use crate::model::refusal::{Kind, Refusal};
use crate::model::text;

/// Whether a run's close is about a given change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeMatch {
    Unrelated,
    /// The changes only look related, and it takes evidence on the new tree to be sure.
    Likely,
    /// They look related, and it is proven on the new tree.
    Proven,
    /// The change has most of the very patches that it closed on.
    Certain,
}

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
    /// The criterion with this label, or with an id that starts with `name`.
    pub fn criterion(&self, name: &str) -> Result<&Criterion, Refusal> {
        let matches: Vec<&Criterion> = self
            .criteria
            .iter()
            .filter(|criterion| criterion.label == name || criterion.id.is_named_by(name))
            .collect();
        match matches.as_slice() {
            [only] => Ok(only),
            [] => Err(Kind::UnknownCriterion
                .because(format!("`{}` has no criterion `{name}`", self.anchor.slug))
                .choices("", self.criteria.iter().map(|criterion| self.name_of(criterion)))),
            several => {
                let mut refusal = Kind::Ambiguous
                    .because(format!("two clones each gave out `{name}`; name the criterion by its hash"));
                for criterion in several {
                    refusal =
                        refusal.suggest(format!("{}: {}", criterion.id.short(), criterion.spec.describe()));
                }
                Err(refusal)
            }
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
        if self.proven_close().is_some() {
            return Ok(());
        }
        self.require_open()
    }

    /// The close that stands, unless it abandoned the run.
    fn proven_close(&self) -> Option<&Close> {
        let (_, close) = self.closed()?;
        close.reason.is_none().then_some(close)
    }

    /// Checks `body` against this run, and resolves the criteria that it names.
    pub fn amendment(&self, body: &AmendBody) -> Result<Amend, Refusal> {
        self.require_open()?;
        let reason = text::required(&body.reason, "`reason`")?;
        if body.add.is_empty() && body.supersede.is_empty() && body.reject.is_empty() {
            return Err(Kind::EmptyAmendment
                .because("the amendment changes nothing")
                .suggest("give `add`, `supersede` or `reject`"));
        }

        let dropped = self.dropped_by(body)?;
        let mut supersede = Vec::new();
        for spec in &body.supersede {
            let by = self.resolve_successor(&spec.by, body.add.len(), &dropped)?;
            supersede.push(Supersede { criterion: self.criterion(&spec.id)?.id, by });
        }
        let mut reject = Vec::new();
        for name in body.reject.iter() {
            reject.push(self.criterion(name)?.id);
        }

        let earlier_amendments =
            self.records.iter().filter(|record| matches!(record.body, Body::Amend(_))).count();
        Ok(Amend {
            label: format!("a{}", earlier_amendments + 1),
            reason,
            add: LabelledCriterion::after(self.criteria.len(), &body.add),
            supersede,
            reject,
        })
    }

    /// The ids of the criteria that `body` supersedes or rejects. Each must be active, and named once.
    fn dropped_by(&self, body: &AmendBody) -> Result<HashSet<Digest>, Refusal> {
        let superseded = body.supersede.iter().map(|spec| &spec.id);
        let mut dropped = HashSet::new();
        for name in superseded.chain(body.reject.iter()) {
            let id = self.active_criterion(name)?.id;
            if !dropped.insert(id) {
                return Err(invalid_amendment(format!("`{name}` is dropped twice")));
            }
        }
        Ok(dropped)
    }

    /// `name` is a place in the amendment's `add`, counted from 1, or a criterion that stays active.
    fn resolve_successor(
        &self,
        name: &str,
        added_count: usize,
        dropped: &HashSet<Digest>,
    ) -> Result<Successor, Refusal> {
        // Six digits or more are the start of a hash.
        if name.len() < 6
            && let Ok(place) = name.parse::<usize>()
        {
            if !(1..=added_count).contains(&place) {
                return Err(invalid_amendment(format!("`add` has no criterion at place {place}")));
            }
            return Ok(Successor::Added(place - 1));
        }

        let id = self.active_criterion(name)?.id;
        if dropped.contains(&id) {
            return Err(invalid_amendment(format!("`{name}` is dropped too, so it supersedes nothing")));
        }
        Ok(Successor::Existing(id))
    }

    /// Whether this run closed proven on the change that makes `edits` on `base` and ends in `tree`.
    pub fn closed_for(&self, base: Option<Oid>, edits: &[PatchFingerprint], tree: Oid) -> ChangeMatch {
        let Some(close) = self.proven_close() else { return ChangeMatch::Unrelated };

        // A rebase or a squash keeps most files' patches.
        let shared_patches = count_shared(&close.edits, edits, |edit| &edit.patch);
        if 2 * shared_patches > close.edits.len() {
            return ChangeMatch::Certain;
        }

        // Further work may change every patch, but it keeps the base and touches some of the same files.
        if shared_patches == 0 {
            if close.base != base {
                return ChangeMatch::Unrelated;
            }
            if !close.edits.is_empty() && count_shared(&close.edits, edits, |edit| &edit.file) == 0 {
                return ChangeMatch::Unrelated;
            }
        }
        if close.snapshot == tree || self.has_passing_evidence_on(tree) {
            ChangeMatch::Proven
        } else {
            ChangeMatch::Likely
        }
    }

    fn has_passing_evidence_on(&self, tree: Oid) -> bool {
        self.records.iter().any(|record| match &record.body {
            Body::Evidence(evidence) => evidence.passed && evidence.snapshot == tree,
            _ => false,
        })
    }
}

fn invalid_amendment(problem: String) -> Refusal {
    Kind::SchemaViolation
        .because(problem)
        .suggest("name each criterion once, with a successor that stays active")
}

/// How many of `edits` have the same `key` as one of `others`.
fn count_shared(
    edits: &[PatchFingerprint],
    others: &[PatchFingerprint],
    key: fn(&PatchFingerprint) -> &str,
) -> usize {
    let other_keys: HashSet<&str> = others.iter().map(key).collect();
    edits.iter().filter(|edit| other_keys.contains(key(edit))).count()
}
