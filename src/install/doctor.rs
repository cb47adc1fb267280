//! Checks the setup, and changes nothing in the repository.

use anyhow::Result;

use super::{Agent, agents, fetches_ledger, hooks};
use crate::check::{Evaluator, Scope, unused_patterns};
use crate::judgment::Judge;
use crate::model::policy::Policy;
use crate::model::record::LedgerRef;
use crate::model::refusal::Refusal;
use crate::model::report::SetupReport;
use crate::model::text::counted;
use crate::project::Project;
use crate::system::shell::can_start;

pub fn doctor(project: &Project) -> Result<SetupReport> {
    let mut report = SetupReport::default();
    hooks::check(&project.repo, &mut report)?;
    if project.repo.is_bare() {
        return Ok(report);
    }
    let policy = project.policies.require_on_disk();
    for outcome in [
        policy.and_then(|policy| check_policy(project, &policy, &mut report)),
        check_ledger(project, &mut report),
    ] {
        if let Err(error) = outcome {
            let Refusal { message, suggestions, .. } = Refusal::from_error(&error);
            report.problem(message, suggestions.join("; "));
        }
    }
    for agent in Agent::ALL
        .into_iter()
        .filter(|agent| project.repo.root().is_ok_and(|root| agents::is_installed(root, *agent)))
    {
        if can_start("git-anchors".as_ref(), project.repo.root()?)? {
            report.ok(format!("{} has our hooks", agent.name()));
        } else {
            report.problem(
                format!("{} has our hooks, but git-anchors is not on PATH", agent.name()),
                "add its folder to PATH",
            );
        }
    }
    Ok(report)
}

fn check_policy(project: &Project, policy: &Policy, report: &mut SetupReport) -> Result<()> {
    report.ok(format!("the policy has {}", counted(policy.gates.len(), "gate")));
    for warning in
        unused_patterns(project, project.worktree_snapshot()?.tree, &policy.gates.iter().collect::<Vec<_>>())?
    {
        report.warn(warning, "correct the pattern if it is a typo");
    }
    for (gate, command) in policy.gates.iter().filter_map(|gate| Some((gate, gate.command()?))) {
        let is_plain = |program: &&str| {
            command.dir.is_top() && command.env.is_empty() && !program.contains(['$', '{', '#'])
        };
        if let Some(program) = command.script.programs().into_iter().next().filter(is_plain)
            && !can_start(program.as_ref(), project.repo.root()?)?
        {
            report.problem(
                format!("{}: `{program}` cannot be found", gate.name),
                "install it, or correct the gate's `run`",
            );
        }
    }
    if policy.judge.is_some() {
        let judge = Judge::new(&project.repo, policy, 0.0)?;
        match judge.require_ready() {
            Ok(()) => {
                report.ok(format!("the judge is {} at {}", judge.settings.model(), judge.destination().0));
            }
            Err(refusal) => report.warn(refusal.message, refusal.suggestions.join("; ")),
        }
    }
    check_copy(project, policy, report)
}

/// Makes the kept copy ready, so that a failing install shows now and not at the first partial commit.
fn check_copy(project: &Project, policy: &Policy, report: &mut SetupReport) -> Result<()> {
    if policy.gates.iter().all(|gate| gate.command().is_none() && gate.fix.is_none()) {
        return Ok(());
    }
    let snapshot = project.staged_snapshot().or_else(|_| project.worktree_snapshot())?;
    let scope = Scope::of(project, snapshot)?;
    let copy = Evaluator::new(project, &scope).executor()?.try_copy(&policy.copy)?;
    report.ok(format!(
        "the kept copy works, and takes {} MB in {}",
        copy.size.div_ceil(1_000_000),
        copy.root.display()
    ));
    Ok(())
}

fn check_ledger(project: &Project, report: &mut SetupReport) -> Result<()> {
    if let Some(file) = project.ledger.signing_key_file().filter(|file| !file.exists()) {
        report.problem(
            format!("no record can be signed, since there is no {}", file.display()),
            "correct it: git config anchors.signingKey FILE",
        );
    }
    let remote = match project.ledger.remote() {
        Ok(remote) => remote,
        Err(refusal) => {
            report.warn(refusal.message, refusal.suggestions.join("; "));
            return Ok(());
        }
    };
    match project.upstream.patterns()?.as_slice() {
        [] => report.warn(
            "no protected branch is known, so changes are compared with HEAD",
            format!("git remote set-head {remote} --auto"),
        ),
        branches => report.ok(format!("protected: {}", branches.join(", "))),
    }
    if !fetches_ledger(project, remote) || project.ledger.is_unfetched()? {
        report.warn("`git fetch` has not brought the ledger", "git anchors init");
    }
    let waiting = LedgerRef::ALL
        .iter()
        .map(|ledger_ref| project.ledger.has_unpublished(*ledger_ref))
        .collect::<Result<Vec<_>>>()?;
    report.ok(if waiting.contains(&true) {
        "the ledger has records that only this clone holds"
    } else {
        "the ledger has nothing to publish"
    });
    Ok(())
}
