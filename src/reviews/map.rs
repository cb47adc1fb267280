//! Each target, with the stamps that it bears.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;

use super::{about_path, due, findings};
use crate::check::{Evaluator, Scope, Selection, in_force};
use crate::git::ListingCache;
use crate::model::content::Snapshot;
use crate::model::finding::FindingState;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::policy::Policy;
use crate::model::report::{MapGate, MapReport, MapTarget, Origin, Stamp, VerdictStamp};
use crate::project::Project;

pub fn map(project: &Project, within: RepoPath) -> Result<MapReport> {
    let (policy, snapshot) = (project.policies.require_on_disk()?, project.worktree_snapshot()?);
    project.ledger.require_fetched()?;
    let entry = project.require_file(&within)?;
    let mut open: HashMap<RepoPath, usize> = HashMap::new();
    for finding in findings(project)?.into_iter().filter(|finding| finding.state == FindingState::Open) {
        *open.entry(finding.path).or_default() += 1;
    }
    let mut verdicts = verdicts(project, &policy, snapshot)?;
    let standings = policy
        .gates
        .iter()
        .map(|gate| due::standing(project, gate, snapshot.tree))
        .collect::<Result<Vec<_>>>()?;
    // Both lists are sorted by path, and the one is part of the other.
    let mut reviews: Vec<_> = standings.iter().map(|standing| standing.iter().peekable()).collect();
    let names: Vec<Rc<str>> = policy.gates.iter().map(|gate| gate.name.as_str().into()).collect();
    let mut targets = Vec::new();
    for (path, (blob, covering)) in covered(project, &policy, snapshot.tree)? {
        let stamp = |at: usize| Stamp {
            gate: names[at].clone(),
            layer: policy.gates[at].layer(),
            reviewed: reviews[at].next_if(|(next, _)| *next == path).map(|(_, (_, reviewed))| *reviewed),
            verdict: policy.gates[at]
                .judgment()
                .and_then(|_| verdicts.remove(&(policy.gates[at].digest, path.clone()))),
        };
        let stamps = covering.into_iter().map(stamp).collect();
        if path.is_within(&within) {
            targets.push(MapTarget {
                open_findings: open.get(&path).copied().unwrap_or(0),
                path,
                blob,
                stamps,
            });
        }
    }
    let gates = policy.gates.iter().map(|gate| MapGate {
        name: gate.name.clone(),
        layer: gate.layer(),
        ask: gate.ask.clone(),
    });
    let history = entry.blob().map(|_| about_path(project, &within)).transpose()?;
    Ok(MapReport { path: within, gates: gates.collect(), targets, history })
}

/// A file's blob, and the places of the gates that cover it.
type Covered = (Oid, Vec<usize>);

fn covered(project: &Project, policy: &Policy, tree: Oid) -> Result<Vec<(RepoPath, Covered)>> {
    let key = Digest::of(&policy.gates.iter().map(|gate| gate.digest).collect::<Vec<_>>());
    project.repo.derive(Some(ListingCache { name: "targets".to_owned(), key }), tree, |files| {
        let covering = |path: &RepoPath| {
            (0..policy.gates.len()).filter(|at| policy.gates[*at].covers(path)).collect::<Vec<_>>()
        };
        Ok(files
            .into_iter()
            .map(|(path, blob)| (covering(&path), path, blob))
            .filter(|(gates, ..)| !gates.is_empty())
            .map(|(gates, path, blob)| (path, (blob, gates)))
            .collect())
    })
}

fn verdicts(
    project: &Project,
    policy: &Policy,
    snapshot: Snapshot,
) -> Result<HashMap<(Digest, RepoPath), VerdictStamp>> {
    let mut stamps = HashMap::new();
    if policy.gates.iter().all(|gate| gate.judgment().is_none()) {
        return Ok(stamps);
    }
    let scope = Scope { all_files: true, ..Scope::of(project, snapshot)? };
    let evaluator = Evaluator::new(project, &scope);
    for gate in in_force(project, &scope, &Selection::named(&[]))?
        .iter()
        .filter(|gate| gate.origin() == Origin::Snapshot)
    {
        for case in gate
            .condition
            .clause
            .judgment()
            .map(|judgment| evaluator.cases(gate, judgment))
            .transpose()?
            .unwrap_or_default()
        {
            let decision = evaluator.standing(&case)?;
            let notes = [decision.summary]
                .into_iter()
                .chain(decision.details.into_iter().map(|detail| detail.text))
                .collect();
            let stamp = VerdictStamp { state: decision.state, notes };
            stamps.extend(case.paths.into_iter().map(|path| ((gate.condition.digest, path), stamp.clone())));
        }
    }
    Ok(stamps)
}
