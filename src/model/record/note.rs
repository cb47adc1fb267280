//! All the records on one subject: a set of lines, merged by union.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use bstr::ByteSlice;

use super::{Body, Record, Unreadable};
use crate::model::id::{Digest, Oid};

/// The file that a ledger ref holds for one subject.
#[derive(Clone, Debug)]
pub struct Note {
    subject: Oid,
    /// Each line, and its record; `None` for a newer format.
    lines: BTreeMap<Vec<u8>, Option<Record>>,
    /// Why lines were left out.
    pub malformed: Vec<String>,
}

impl Note {
    pub fn parse(subject: Oid, bytes: &[u8]) -> Self {
        let mut note = Self { subject, lines: BTreeMap::new(), malformed: Vec::new() };
        for line in bytes.lines() {
            if !line.trim().is_empty() {
                note.insert(line);
            }
        }
        note
    }

    pub fn subject(&self) -> Oid {
        self.subject
    }

    pub fn insert(&mut self, line: &[u8]) {
        match Record::parse(line) {
            Ok(record) if record.subject() == self.subject => {
                self.lines.insert(line.to_vec(), Some(record));
            }
            Ok(_) => self.malformed.push("it is about another subject".to_owned()),
            Err(Unreadable::Newer) => {
                self.lines.insert(line.to_vec(), None);
            }
            Err(Unreadable::Malformed(problem)) => self.malformed.push(problem),
        }
    }

    /// Adds the lines of `other` whose records are `wanted`, and those that cannot be read yet.
    pub fn merge(&mut self, other: &Self, wanted: impl Fn(&Record) -> bool) {
        for (line, record) in &other.lines {
            if record.as_ref().is_none_or(&wanted) {
                self.lines.insert(line.clone(), record.clone());
            }
        }
    }

    /// Takes the text out of each record that an `authorised` redaction names. Returns whether any changed.
    pub fn apply_redactions(&mut self, authorised: impl Fn(&Record) -> bool) -> bool {
        let mut targets = HashSet::new();
        for record in self.readable_records() {
            if let Body::Redact(redact) = &record.body
                && authorised(record)
            {
                targets.insert(redact.record);
            }
        }

        let mut redacted_lines = Vec::new();
        self.lines.retain(|_, record| match record {
            Some(record) if targets.contains(&record.id) && !record.redacted => {
                redacted_lines.push(record.redacted_line());
                false
            }
            _ => true,
        });
        for line in &redacted_lines {
            self.insert(line.as_bytes());
        }
        !redacted_lines.is_empty()
    }

    pub fn remove_lines_of(&mut self, other: &Self) {
        self.lines.retain(|line, _| !other.lines.contains_key(line));
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let size = self.lines.keys().map(|line| line.len() + 1).sum();
        let mut bytes = Vec::with_capacity(size);
        for line in self.lines.keys() {
            bytes.extend_from_slice(line);
            bytes.push(b'\n');
        }
        bytes
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn contains_all_of(&self, other: &Self) -> bool {
        other.lines.keys().all(|line| self.lines.contains_key(line))
    }

    /// Whether a record in a newer format leaves this subject undecided.
    pub fn has_newer(&self) -> bool {
        self.lines.values().any(Option::is_none)
    }

    /// Each record once, with all its signatures, and after every record that it had seen.
    pub fn records(&self) -> Vec<Record> {
        let mut unique: HashMap<Digest, Record> = HashMap::new();
        for record in self.readable_records() {
            match unique.entry(record.id) {
                Entry::Vacant(entry) => {
                    entry.insert(record.clone());
                }
                Entry::Occupied(entry) => {
                    let merged = entry.into_mut();
                    merged.signatures.extend_from_slice(&record.signatures);
                    // Only `apply_redactions` may remove text, so a redacted copy must not hide it.
                    if merged.redacted && !record.redacted {
                        merged.fact = record.fact.clone();
                        merged.redacted = false;
                    }
                }
            }
        }
        in_causal_order(unique)
    }

    /// The records that no other has seen: the `seen` of the next one.
    pub fn frontier(&self) -> Vec<Digest> {
        let seen: HashSet<&Digest> = self.readable_records().flat_map(|record| &record.seen).collect();
        let latest: BTreeSet<Digest> =
            self.readable_records().map(|record| record.id).filter(|id| !seen.contains(id)).collect();
        latest.into_iter().collect()
    }

    /// The record of each line in a known format. One record may be on several lines.
    fn readable_records(&self) -> impl Iterator<Item = &Record> {
        self.lines.values().flatten()
    }
}

/// Sorts topologically by `seen`. Ties go by id, never by the clock, so every clone finds the same order.
fn in_causal_order(mut records: HashMap<Digest, Record>) -> Vec<Record> {
    let mut unmet_predecessors: HashMap<Digest, usize> = HashMap::new();
    let mut successors: HashMap<Digest, Vec<Digest>> = HashMap::new();
    for record in records.values() {
        for seen in record.seen.iter().filter(|seen| records.contains_key(seen)) {
            *unmet_predecessors.entry(record.id).or_default() += 1;
            successors.entry(*seen).or_default().push(record.id);
        }
    }

    let mut ready: BTreeSet<Digest> =
        records.keys().copied().filter(|id| !unmet_predecessors.contains_key(id)).collect();
    let mut ordered = Vec::with_capacity(records.len());
    while let Some(id) = ready.pop_first() {
        ordered.extend(records.remove(&id));
        for successor in successors.remove(&id).unwrap_or_default() {
            let unmet = unmet_predecessors.get_mut(&successor).expect("each successor was counted above");
            *unmet -= 1;
            if *unmet == 0 {
                ready.insert(successor);
            }
        }
    }
    ordered
}

impl Record {
    /// Whether this record's writer had seen every one of `others`, directly or through `all`.
    pub fn has_seen<'r>(&self, others: impl IntoIterator<Item = &'r Self>, all: &[Self]) -> bool {
        let mut missing: HashSet<Digest> = others.into_iter().map(|other| other.id).collect();
        let mut reached: HashSet<Digest> = self.seen.iter().copied().collect();
        // `all` is in causal order, so one pass backwards reaches everything.
        for record in all.iter().rev() {
            if missing.is_empty() {
                break;
            }
            if reached.contains(&record.id) {
                missing.remove(&record.id);
                reached.extend(&record.seen);
            }
        }
        missing.is_empty()
    }
}
