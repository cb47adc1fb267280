//! All the records on one subject: a set of lines, merged by union.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use bstr::ByteSlice;

use super::{Body, Record, Unreadable};
use crate::model::id::{Digest, Oid};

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
        bytes.lines().filter(|line| !line.trim().is_empty()).for_each(|line| note.insert(line));
        note
    }

    pub fn subject(&self) -> Oid {
        self.subject
    }

    pub fn insert(&mut self, line: &[u8]) {
        match Record::parse(line) {
            Ok(record) if record.subject() == self.subject => {
                drop(self.lines.insert(line.to_vec(), Some(record)));
            }
            Ok(_) => self.malformed.push("it is about another subject".to_owned()),
            Err(Unreadable::Newer) => drop(self.lines.insert(line.to_vec(), None)),
            Err(Unreadable::Malformed(problem)) => self.malformed.push(problem),
        }
    }

    /// Adds the lines of `other` whose records are `wanted`, and those that cannot be read yet.
    pub fn merge(&mut self, other: &Self, wanted: impl Fn(&Record) -> bool) {
        let lines = other.lines.iter().filter(|(_, record)| record.as_ref().is_none_or(&wanted));
        self.lines.extend(lines.map(|(line, record)| (line.clone(), record.clone())));
    }

    /// Takes the text out of each record that an `authorised` redaction names. Says if there was any.
    pub fn apply_redactions(&mut self, authorised: impl Fn(&Record) -> bool) -> bool {
        let named = self.lines.values().flatten().filter_map(|record| match &record.body {
            Body::Redact(redact) if authorised(record) => Some(redact.record),
            _ => None,
        });
        let named: HashSet<Digest> = named.collect();
        let is_due = |record: &Record| named.contains(&record.id) && !record.redacted;
        let due: Vec<_> =
            self.lines.extract_if(.., |_, record| record.as_ref().is_some_and(is_due)).collect();
        for record in due.iter().filter_map(|(_, record)| record.as_ref()) {
            self.insert(record.redacted_line().as_bytes());
        }
        !due.is_empty()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.lines.keys().flat_map(|line| [line.as_slice(), b"\n"]).collect::<Vec<_>>().concat()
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
        for record in self.lines.values().flatten() {
            let known = unique
                .entry(record.id)
                .and_modify(|known| known.signatures.extend(record.signatures.clone()));
            let known = known.or_insert_with(|| record.clone());
            if known.redacted && !record.redacted {
                (known.fact, known.redacted) = (record.fact.clone(), false);
            }
        }
        in_causal_order(unique)
    }

    /// The records that no other has seen: the `seen` of the next one.
    pub fn frontier(&self) -> Vec<Digest> {
        let records = || self.lines.values().flatten();
        let seen: HashSet<&Digest> = records().flat_map(|record| &record.seen).collect();
        let latest: BTreeSet<Digest> =
            records().map(|record| record.id).filter(|id| !seen.contains(id)).collect();
        latest.into_iter().collect()
    }
}

/// Ties go by id, never by the clock, so every clone finds the same order.
fn in_causal_order(mut records: HashMap<Digest, Record>) -> Vec<Record> {
    let mut waits_for: HashMap<Digest, usize> = HashMap::new();
    let mut followers: HashMap<Digest, Vec<Digest>> = HashMap::new();
    for record in records.values() {
        for seen in record.seen.iter().filter(|seen| records.contains_key(seen)) {
            *waits_for.entry(record.id).or_default() += 1;
            followers.entry(*seen).or_default().push(record.id);
        }
    }
    let mut ready: BTreeSet<Digest> =
        records.keys().copied().filter(|id| !waits_for.contains_key(id)).collect();
    let mut ordered = Vec::with_capacity(records.len());
    while let Some(id) = ready.pop_first() {
        ordered.extend(records.remove(&id));
        for follower in followers.remove(&id).unwrap_or_default() {
            if *waits_for.entry(follower).and_modify(|waits| *waits -= 1).or_default() == 0 {
                ready.insert(follower);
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
