//! Builds a run from its records. The result is the same whatever order they arrived in.

use std::collections::{BTreeMap, HashMap};

use super::standing::Dropped;
use super::{Criterion, Proof, Run};
use crate::model::clause::Layer;
use crate::model::id::Digest;
use crate::model::record::{Amend, Body, Evidence, LabelledCriterion, Note, REDACTED, Record, Successor};

impl Run {
    /// `None` if the note lacks its anchor.
    pub fn fold(note: &Note) -> Option<Self> {
        let records = note.records();
        let (anchor_record, anchor) = records.iter().find_map(|record| match &record.body {
            Body::Anchor(anchor) => Some((record, anchor)),
            _ => None,
        })?;
        let mut builder = RunBuilder {
            run: Self {
                id: note.subject(),
                anchor: anchor.clone(),
                holder: anchor_record.by.clone(),
                at: anchor_record.at.clone(),
                criteria: Vec::new(),
                records: Vec::new(),
                close: None,
            },
            criterion_indices: HashMap::new(),
        };

        // All criteria come first, so that a record finds its criterion wherever it is in the order.
        for record in &records {
            match &record.body {
                Body::Anchor(anchor) => builder.add_criteria(record, &anchor.criteria, None),
                Body::Amend(amend) => builder.add_criteria(record, &amend.add, Some(&amend.label)),
                _ => {}
            }
        }
        for (record_index, record) in records.iter().enumerate() {
            builder.apply(record_index, record);
        }

        let mut run = builder.run;
        run.records = records;
        run.close = run.records.iter().rposition(|record| run.is_valid_close(record));
        Some(run)
    }

    /// Whether `record` is a close that had seen every amendment and failure, and that either
    /// abandons the run or had seen proof of every active criterion.
    fn is_valid_close(&self, record: &Record) -> bool {
        let Body::Close(close) = &record.body else { return false };

        let amendments = self.records.iter().filter(|record| matches!(record.body, Body::Amend(_)));
        let failures = self.criteria.iter().flat_map(|criterion| self.failures(criterion));
        if !record.has_seen(amendments.chain(failures), &self.records) {
            return false;
        }

        let is_abandoned = close.reason.is_some();
        if is_abandoned {
            return true;
        }

        let is_proven = |criterion: &Criterion| {
            let Some(&scope) = close.scopes.get(&criterion.id) else { return false };
            self.proofs(criterion, scope).any(|(proof, _)| record.has_seen([proof], &self.records))
        };
        self.active().next().is_some() && self.active().all(is_proven)
    }
}

/// A run whose records are still being applied.
struct RunBuilder {
    run: Run,
    /// The index in `run.criteria` of each criterion's id.
    criterion_indices: HashMap<Digest, usize>,
}

impl RunBuilder {
    fn criterion_mut(&mut self, id: Digest) -> Option<&mut Criterion> {
        let index = *self.criterion_indices.get(&id)?;
        Some(&mut self.run.criteria[index])
    }

    fn add_criteria(&mut self, record: &Record, added: &[LabelledCriterion], amendment: Option<&str>) {
        for (index, LabelledCriterion { label, spec }) in added.iter().enumerate() {
            let id = record.part(index);
            self.criterion_indices.insert(id, self.run.criteria.len());
            self.run.criteria.push(Criterion {
                id,
                label: label.clone(),
                spec: spec.clone(),
                added_by: amendment.map(str::to_owned),
                dropped: None,
                fields: BTreeMap::new(),
                chosen: Vec::new(),
                passes: Vec::new(),
                failures: Vec::new(),
            });
        }
    }

    fn apply(&mut self, record_index: usize, record: &Record) {
        match &record.body {
            Body::Amend(amend) => self.apply_amendment(record, amend),
            Body::Evidence(evidence) => self.apply_evidence(record_index, record, evidence),
            Body::Fail(fail) => {
                if let Some(criterion) = self.criterion_mut(fail.criterion) {
                    criterion.failures.push(record_index);
                    // Running a rejected command again must not prove it: a validator has to choose anew.
                    criterion.chosen.clear();
                }
            }
            Body::Set(set) => {
                if let Some(criterion) = self.criterion_mut(set.criterion) {
                    criterion.fields.insert(set.field.clone(), set.value.clone());
                }
            }
            _ => {}
        }
    }

    fn apply_amendment(&mut self, record: &Record, amend: &Amend) {
        for supersede in &amend.supersede {
            let successor = match supersede.by {
                Successor::Added(index) => record.part(index),
                Successor::Existing(id) => id,
            };
            if successor != supersede.criterion && self.criterion_indices.contains_key(&successor) {
                self.drop_criterion(supersede.criterion, amend, Some(successor));
            }
        }
        for id in &amend.reject {
            self.drop_criterion(*id, amend, None);
        }
    }

    /// If several amendments drop a criterion, the first one stands.
    fn drop_criterion(&mut self, id: Digest, amend: &Amend, successor: Option<Digest>) {
        if let Some(criterion) = self.criterion_mut(id)
            && criterion.dropped.is_none()
        {
            criterion.dropped =
                Some(Dropped { amendment: amend.label.clone(), reason: amend.reason.clone(), successor });
        }
    }

    fn apply_evidence(&mut self, record_index: usize, record: &Record, evidence: &Evidence) {
        let Some(&index) = self.criterion_indices.get(&evidence.criterion) else { return };
        let run = &mut self.run;

        // Where no command is frozen, a validator chooses one by running it.
        if let Some(grounded) = &evidence.grounded
            && run.criteria[index].spec.run.is_none()
            && run.accepts_validator(&record.by)
        {
            run.criteria[index].chosen.push(grounded.command.clone());
        }

        if !evidence.passed {
            run.criteria[index].failures.push(record_index);
        } else if is_admissible(run, &run.criteria[index], record, evidence) {
            run.criteria[index].passes.push(record_index);
        }
    }
}

/// Whether the rules allowed writing this passing evidence. A forged record must gain nothing.
fn is_admissible(run: &Run, criterion: &Criterion, record: &Record, evidence: &Evidence) -> bool {
    let executed = successful_command(criterion, evidence);
    // A redacted command can no longer be compared, so it counts as the same.
    let ran = |expected: &str| {
        executed.is_some_and(|command| command == expected.trim() || record.redacted || expected == REDACTED)
    };
    let ran_chosen_command = criterion.chosen.iter().any(|command| ran(command));

    let has_verdict = evidence.verdict.as_ref().is_some_and(|verdict| !verdict.trim().is_empty());
    let is_validator_verdict =
        evidence.layer == Layer::Judgment && has_verdict && run.accepts_validator(&record.by);

    match criterion.spec.proof() {
        Proof::Frozen => criterion.spec.run.as_deref().is_some_and(ran),
        Proof::Chosen => ran_chosen_command,
        Proof::Prose => ran_chosen_command || is_validator_verdict,
        Proof::Content | Proof::Test => executed.is_some(),
        Proof::Judge => is_validator_verdict && !run.holder_identities().any(|holder| holder.is(&record.by)),
        Proof::Person => evidence.layer == Layer::Assent && !record.by.is_agent(),
    }
}

/// The command that the tool executed, if it exited as `criterion` expects.
fn successful_command<'a>(criterion: &Criterion, evidence: &'a Evidence) -> Option<&'a str> {
    let grounded = evidence.grounded.as_ref()?;
    let expected_exit = i32::from(criterion.spec.exit.unwrap_or(0));
    if evidence.layer != Layer::Letter || grounded.exit != Some(expected_exit) {
        return None;
    }
    Some(&grounded.command)
}
