//! Finding and fetching what `verify` compares with, in whatever clone it is started.

use std::rc::Rc;

use anyhow::Result;

use super::judge::JudgeSession;
use super::{InForce, Scope, Selection, in_force};
use crate::model::ci::{CiChange, CiEvent};
use crate::model::clause::Clause;
use crate::model::id::{Digest, Oid};
use crate::model::refusal::Kind;
use crate::model::report::State;
use crate::model::trust::TrustPolicy;
use crate::project::Project;
use crate::system::variable;

/// The scope in which `commit` is verified: nothing cached, and nothing believed without a signature.
pub fn scope(project: &Project, commit: Oid, base: Option<&str>) -> Result<Scope> {
    let repo = &project.repo;
    let tip = base.map_or_else(|| find_tip(project, commit), |name| named_tip(project, name).map(Some))?;
    let met = tip.map(|tip| meet(project, tip, commit)).transpose()?;
    let mut scope = Scope::new(repo.snapshot_of(commit)?, vec![commit], met.flatten());
    scope.rules = tip;
    if tip.is_none() || scope.base == Some(commit) {
        // A commit never passes for want of a change.
        let parent = repo.commit(commit)?.parents.first().copied();
        parent.map(|parent| obtain(project, parent, commit)).transpose()?;
        scope = Scope { all_files: true, ..Scope::new(scope.snapshot, scope.heads, parent) };
    }
    Ok(Scope { fresh: true, trust: TrustPolicy::Signed(project.policies.trust_in(scope.rules)), ..scope })
}

/// Fetches the ledger only if something in it could count or is to be shown.
pub fn fetch_ledger_if_needed(
    project: &Project,
    scope: &Scope,
    selection: &Selection,
    judges: bool,
) -> Result<()> {
    let has_trust = matches!(&scope.trust, TrustPolicy::Signed(keys) if !keys.is_empty());
    let reads_it = |gate: &InForce| {
        matches!(gate.clause, Some(Clause::ClosedRun)) || (judges && gate.judgment().is_some())
    };
    let decides = in_force(project, scope, selection)?.iter().any(reads_it);
    let has_reviews = project
        .policies
        .in_tree(scope.snapshot.tree)?
        .is_some_and(|policy| policy.gates.iter().any(|gate| gate.ask.is_some()));
    if project.upstream.remote.is_none() || !(has_trust || decides || has_reviews) {
        return Ok(());
    }
    match project.ledger.fetch() {
        Err(error) if decides && project.ledger.is_unfetched()? => return Err(error),
        Err(error) => project.console.notice(&format!("{error:#}; going on with the records that are here")),
        Ok(_) => {}
    }
    Ok(())
}

/// The CI event's target or previous tip, else the nearest protected branch.
fn find_tip(project: &Project, commit: Oid) -> Result<Option<Oid>> {
    let payload = variable("GITHUB_EVENT_PATH")
        .and_then(|file| serde_json::from_slice(&std::fs::read(file).ok()?).ok());
    let CiEvent { default_branch, kind } = CiEvent::new(variable, &payload.unwrap_or_default());
    let default = match kind {
        Some(CiChange::Into(branch)) => return branch_tip(project, &branch, true).map(Some),
        Some(CiChange::Onto(tip)) => return obtain(project, tip, commit).map(|()| Some(tip)),
        _ => default_tip(project, default_branch)?,
    };
    // The previous tip of an unprotected branch is the author's own work, so it sets no rules.
    if let Some(CiChange::Push { branch, before }) = kind
        && project.upstream.is_protected(&branch)?
    {
        return obtain(project, before, commit).map(|()| Some(before));
    }
    let listed = project.upstream.policy().map(|policy| policy.branches.clone()).unwrap_or_default();
    if let Some(remote) =
        &project.upstream.source().filter(|_| default.is_some() && project.repo.is_shallow())
    {
        for pattern in &listed {
            // A listed branch need not exist.
            let _ = project.repo.fetch(
                remote,
                &["--depth=1"],
                &[format!("+refs/heads/{pattern}:refs/remotes/{remote}/{pattern}")],
            );
        }
        for tip in if listed.is_empty() { Vec::new() } else { project.upstream.protected_tips()? } {
            meet(project, tip, commit)?;
        }
    }
    // Only the default branch vouches for a commit by holding it: anyone may be able to create a `release/*`.
    let mut tips = Vec::new();
    for tip in project.upstream.protected_tips()? {
        if Some(tip) == default || !project.repo.is_ancestor(commit, tip)? {
            tips.push(tip);
        }
    }
    Ok(project.upstream.walk(&tips, &[commit])?.map(|(tip, _)| tip).or(default))
}

fn default_tip(project: &Project, stated: Option<String>) -> Result<Option<Oid>> {
    let upstream = &project.upstream;
    let Some(remote) = &upstream.source() else {
        if !project.repo.remotes().is_empty() {
            let refusal = Kind::UnreadableBase.because("there are several remotes, and none is named origin");
            return Err(refusal.suggest("pass --base, or: git config anchors.remote NAME").into());
        }
        let local = upstream
            .usual_branch_names()
            .into_iter()
            .find_map(|name| project.repo.reference(&format!("refs/heads/{name}")).transpose());
        return upstream.default_branch()?.map(|(_, tip)| Ok(tip)).or(local).transpose();
    };
    let known = upstream.default_branch()?;
    let asked = match stated.or(upstream.stated_default_branch()?) {
        Some(branch) => Some(branch),
        None => project
            .repo
            .ask_default_branch(remote)
            .or_else(|error| known.as_ref().map(|_| None).ok_or(error))?,
    };
    let Some(branch) = asked else { return Ok(known.map(|(_, tip)| tip)) };
    upstream.set_default_branch(branch.clone());
    branch_tip(project, &branch, false).map(Some)
}

fn named_tip(project: &Project, name: &str) -> Result<Oid> {
    match (project.repo.try_resolve(name)?, project.upstream.source()) {
        (Some(tip), _) => Ok(tip),
        (None, Some(remote)) => {
            let fetched = match name.parse() {
                Ok(commit) => obtain(project, commit, commit).map(|()| commit),
                Err(_) => {
                    branch_tip(project, name.strip_prefix(&format!("{remote}/")).unwrap_or(name), false)
                }
            };
            fetched.or_else(|error| {
                if format!("{error}").contains("couldn't find remote ref") {
                    project.repo.resolve(name)
                } else {
                    Err(error)
                }
            })
        }
        (None, None) => project.repo.resolve(name),
    }
}

/// The tip of a branch of the remote, fetched if it is missing or must be `current`.
fn branch_tip(project: &Project, branch: &str, current: bool) -> Result<Oid> {
    let known = project.upstream.tip(branch)?;
    if let Some(remote) = &project.upstream.source().filter(|_| current || known.is_none()) {
        let depth: &[&str] = if project.repo.is_shallow() && known.is_none() { &["--depth=1"] } else { &[] };
        let fetched = project.repo.fetch(
            remote,
            depth,
            &[format!("+refs/heads/{branch}:refs/remotes/{remote}/{branch}")],
        );
        fetched.or_else(|error| known.map(drop).ok_or(error))?;
    }
    project.upstream.tip(branch)?.map_or_else(|| project.repo.resolve(branch), Ok)
}

/// Makes sure that `wanted` is here: by deepening `descendant`, or else by asking for it by name.
fn obtain(project: &Project, wanted: Oid, descendant: Oid) -> Result<()> {
    let repo = &project.repo;
    if !repo.has(wanted) && repo.is_shallow() && wanted != descendant {
        let _ = repo.fetch(&source(project)?, &["--deepen=1"], &[descendant.to_string()]);
    }
    if !repo.has(wanted) {
        let depth: &[&str] = if repo.is_shallow() { &["--depth=1"] } else { &[] };
        repo.fetch(&source(project)?, depth, &[wanted.to_string()])?;
    }
    Ok(())
}

fn source(project: &Project) -> Result<String> {
    project.upstream.source().map_or_else(|| Ok(project.ledger.remote()?.to_owned()), Ok)
}

/// The merge base, deepening a shallow clone until there is one. `None` for unrelated histories.
fn meet(project: &Project, tip: Oid, commit: Oid) -> Result<Option<Oid>> {
    let repo = &project.repo;
    for depth in ["--deepen=32", "--deepen=1000", "--unshallow"] {
        match repo.merge_base(tip, &[commit])? {
            None if repo.is_shallow() => {
                let remote = &source(project)?;
                // The remote may not have the commit itself, such as a merge that the runner made.
                repo.fetch(remote, &[depth], &[tip.to_string(), commit.to_string()])
                    .or_else(|_| repo.fetch(remote, &[depth], &[tip.to_string()]))?;
            }
            base => return Ok(base),
        }
    }
    match repo.merge_base(tip, &[commit])? {
        None if repo.is_shallow() => Err(Kind::UnreadableBase
            .because("the history is too shallow to find the base")
            .suggest("fetch more of it")
            .into()),
        base => Ok(base),
    }
}

/// Asks each gate's own judge for the verdicts that are missing, and returns their ids.
pub fn judge(project: &Project, scope: &Scope, selection: &Selection) -> Result<Vec<Digest>> {
    let mut gates = in_force(project, scope, selection)?;
    gates.retain(|gate| gate.judgment().is_some());
    let runs =
        if gates.is_empty() { Vec::new() } else { super::Evaluator::new(project, scope).closed_runs()? };
    let mut scope = scope.clone();
    for gates in gates.chunk_by(|a, b| Rc::ptr_eq(&a.policy, &b.policy)) {
        let session = JudgeSession {
            project,
            scope: &scope,
            gates,
            paths: &[],
            run: runs.iter().find(|it| it.is_certain).map(|it| &it.run),
            runs_no_code: false,
        };
        let (report, own) = session.judge(&gates[0].policy)?;
        for verdict in report.verdicts.iter().filter(|verdict| verdict.decision.state == State::Error) {
            project.console.notice(&format!("{}: {}", verdict.gate, verdict.decision.summary));
        }
        scope.own.extend(own);
    }
    Ok(scope.own)
}
