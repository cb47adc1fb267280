//! Each target, with the stamps that it bears.

use std::collections::HashMap;
use std::iter::Peekable;
use std::rc::Rc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::due::ReviewStanding;
use super::{about_path, due, findings};
use crate::check::{Evaluator, Scope, Selection, in_force};
use crate::git::ListingCache;
use crate::model::content::Snapshot;
use crate::model::finding::FindingState;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::policy::{Gate, Policy};
use crate::model::report::{MapGate, MapReport, MapTarget, Origin, Stamp, VerdictStamp};
use crate::project::Project;

/// The judge's verdicts, by the digest of the gate and the path of the target.
type Verdicts = HashMap<(Digest, RepoPath), VerdictStamp>;

pub fn map(project: &Project, within: RepoPath) -> Result<MapReport> {
    let policy = project.policies.require_on_disk()?;
    let snapshot = project.worktree_snapshot()?;
    project.ledger.require_fetched()?;
    let entry = project.require_file(&within)?;

    let open_findings = count_open_findings(project)?;
    let mut verdicts = verdicts(project, &policy, snapshot)?;
    let mut stampers = Vec::new();
    for gate in &policy.gates {
        stampers.push(GateStamper::new(project, gate, snapshot.tree)?);
    }

    let mut targets = Vec::new();
    for (path, file) in covered_files(project, &policy, snapshot.tree)? {
        let stamps =
            file.gate_indices.iter().map(|&index| stampers[index].stamp(&path, &mut verdicts)).collect();
        if path.is_within(&within) {
            let open_findings = open_findings.get(&path).copied().unwrap_or(0);
            targets.push(MapTarget { path, blob: file.blob, stamps, open_findings });
        }
    }

    let gates = policy.gates.iter().map(|gate| MapGate {
        name: gate.name.clone(),
        layer: gate.layer(),
        ask: gate.ask.clone(),
    });
    let history = match entry.blob() {
        Some(_) => Some(about_path(project, &within)?),
        None => None,
    };
    Ok(MapReport { path: within, gates: gates.collect(), targets, history })
}

fn count_open_findings(project: &Project) -> Result<HashMap<RepoPath, usize>> {
    let mut counts = HashMap::new();
    for finding in findings(project)? {
        if finding.state == FindingState::Open {
            *counts.entry(finding.path).or_default() += 1;
        }
    }
    Ok(counts)
}

/// Makes one gate's stamps. It must be given every target of the gate, in the order of their paths.
struct GateStamper<'a> {
    gate: &'a Gate,
    name: Rc<str>,
    reviews: Peekable<std::vec::IntoIter<(RepoPath, ReviewStanding)>>,
}

impl<'a> GateStamper<'a> {
    fn new(project: &Project, gate: &'a Gate, tree: Oid) -> Result<Self> {
        let reviews = due::standing(project, gate, tree)?.into_iter().peekable();
        Ok(Self { gate, name: gate.name.as_str().into(), reviews })
    }

    fn stamp(&mut self, path: &RepoPath, verdicts: &mut Verdicts) -> Stamp {
        let review = self.reviews.next_if(|(next_path, _)| next_path == path);
        let verdict = match self.gate.judgment() {
            Some(_) => verdicts.remove(&(self.gate.digest, path.clone())),
            None => None,
        };
        Stamp {
            gate: self.name.clone(),
            layer: self.gate.layer(),
            reviewed: review.map(|(_, standing)| standing.is_reviewed),
            verdict,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct CoveredFile {
    blob: Oid,
    /// Which of the policy's gates cover it.
    gate_indices: Vec<usize>,
}

fn covered_files(project: &Project, policy: &Policy, tree: Oid) -> Result<Vec<(RepoPath, CoveredFile)>> {
    let gate_digests: Vec<_> = policy.gates.iter().map(|gate| gate.digest).collect();
    let cache = ListingCache { name: "targets".to_owned(), key: Digest::of(&gate_digests) };
    project.repo.derive(Some(cache), tree, |files| {
        let mut covered = Vec::new();
        for (path, blob) in files {
            let gate_indices: Vec<_> =
                (0..policy.gates.len()).filter(|&index| policy.gates[index].covers(&path)).collect();
            if !gate_indices.is_empty() {
                covered.push((path, CoveredFile { blob, gate_indices }));
            }
        }
        Ok(covered)
    })
}

fn verdicts(project: &Project, policy: &Policy, snapshot: Snapshot) -> Result<Verdicts> {
    let mut stamps = HashMap::new();
    if policy.gates.iter().all(|gate| gate.judgment().is_none()) {
        return Ok(stamps);
    }

    let scope = Scope { all_files: true, ..Scope::of(project, snapshot)? };
    let evaluator = Evaluator::new(project, &scope);
    for requirement in in_force(project, &scope, &Selection::named(&[]))? {
        if requirement.origin() != Origin::Snapshot {
            continue;
        }
        let Some(judgment) = requirement.condition.clause.judgment() else { continue };
        for case in evaluator.cases(&requirement, judgment)? {
            let decision = evaluator.standing(&case)?;
            let mut notes = vec![decision.summary];
            notes.extend(decision.details.into_iter().map(|detail| detail.text));

            let stamp = VerdictStamp { state: decision.state, notes };
            for path in case.paths {
                stamps.insert((requirement.condition.digest, path), stamp.clone());
            }
        }
    }
    Ok(stamps)
}
