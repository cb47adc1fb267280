//! Checks the setup, and changes nothing in the repository.

use std::collections::BTreeMap;

use anyhow::Result;

use super::hook_files::read_or_empty;
use super::{agents, hooks};
use crate::check::{Evaluator, Scope, unlisted_projects, unused_patterns};
use crate::judgment::Judge;
use crate::ledger;
use crate::model::agent::Agent;
use crate::model::id::Oid;
use crate::model::policy::{Gate, HookRunner, LOCAL_FILE_NAME, Policy};
use crate::model::record::LedgerRef;
use crate::model::refusal::Refusal;
use crate::model::report::SetupReport;
use crate::model::text::counted;
use crate::project::Project;
use crate::system::shell::{can_start, users_path};

pub fn doctor(project: &Project) -> Result<SetupReport> {
    let mut report = SetupReport::default();
    hooks::check(&project.repo, &mut report)?;
    if project.repo.is_bare() {
        return Ok(report);
    }

    if let Err(error) = check_policy(project, &mut report) {
        report_error(&error, &mut report);
    }
    if let Err(error) = check_ledger(project, &mut report) {
        report_error(&error, &mut report);
    }
    check_agents(project, &mut report)?;
    Ok(report)
}

fn report_error(error: &anyhow::Error, report: &mut SetupReport) {
    let Refusal { message, suggestions, .. } = Refusal::from_error(error);
    report.problem(message, suggestions.join("; "));
}

fn check_agents(project: &Project, report: &mut SetupReport) -> Result<()> {
    let root = project.repo.root()?;
    for agent in Agent::ALL {
        if !agents::is_installed(root, agent) {
            continue;
        }
        let missing = agents::missing_events(root, agent)?;
        if !missing.is_empty() {
            let name = agent.name();
            report.warn(
                format!("{name} lacks our hook on {}", missing.join(", ")),
                format!("git anchors init --agent {name}"),
            );
        }
        if can_start("git-anchors", users_path(), root)? {
            report.ok(format!("{} has our hooks", agent.name()));
        } else {
            report.problem(
                format!("{} has our hooks, but git-anchors is not on PATH", agent.name()),
                "add its folder to PATH",
            );
        }
    }
    Ok(())
}

fn check_policy(project: &Project, report: &mut SetupReport) -> Result<()> {
    let policy = project.policies.require_on_disk()?;
    report.ok(format!("the policy has {}", counted(policy.gates.len(), "gate")));

    let hook = read_or_empty(&project.repo.hooks_dir()?.join("pre-commit"));
    if HookRunner::of_hook(&hook) == Some(HookRunner::PreCommit)
        && policy.replaces.contains(&HookRunner::PreCommit)
    {
        report.warn(
            "the hook of pre-commit or prek is installed again, so its checks run twice",
            "git anchors init",
        );
    }

    let gates: Vec<_> = policy.gates.iter().collect();
    let tree = project.worktree_snapshot()?.tree;
    for warning in unused_patterns(project, tree, &gates)? {
        report.warn(warning, "correct the pattern if it is a typo");
    }
    warn_of_unlisted_projects(project, tree, report)?;
    if let Some(local) = project.policies.local()? {
        let own = local.added_to(&policy)?.gates.len() - policy.gates.len();
        report.ok(format!("{LOCAL_FILE_NAME} adds {}", counted(own, "gate")));
    }
    for missing in missing_programs(project, &policy)? {
        report.problem(missing, "install it, or correct the gate's `run`");
    }
    check_judge(project, &policy, report)?;
    check_copy(project, &policy, report)
}

pub(super) fn warn_of_unlisted_projects(
    project: &Project,
    tree: Oid,
    report: &mut SetupReport,
) -> Result<()> {
    for warning in unlisted_projects(project, tree)? {
        report.warn(warning, "list it there, if its gates are to hold");
    }
    Ok(())
}

/// For each program that cannot be found, the gates that start it.
pub(super) fn missing_programs(project: &Project, policy: &Policy) -> Result<Vec<String>> {
    let scope = Scope::of(project, project.worktree_snapshot()?)?;
    let evaluator = Evaluator::new(project, &scope);
    let mut gates_by_program: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for gate in &policy.gates {
        if let Some(command) = gate.command()
            && let Some(program) = evaluator.executor()?.missing_program(command)?
        {
            gates_by_program.entry(program).or_default().push(&gate.name);
        }
    }
    let describe =
        |(program, gates): (&str, Vec<&str>)| format!("{}: `{program}` cannot be found", gates.join(", "));
    Ok(gates_by_program.into_iter().map(describe).collect())
}

fn check_judge(project: &Project, policy: &Policy, report: &mut SetupReport) -> Result<()> {
    if policy.judge.is_none() {
        return Ok(());
    }
    let judge = Judge::new(&project.repo, policy, 0.0)?;
    let address = judge.destination().address;
    match judge.require_ready() {
        Ok(()) => report.ok(format!("the judge is {} at {address}", judge.settings.model())),
        Err(refusal) => report.warn(refusal.message, refusal.suggestions.join("; ")),
    }
    Ok(())
}

/// Makes the kept copy ready, so that a failing install shows now and not at the first partial commit.
fn check_copy(project: &Project, policy: &Policy, report: &mut SetupReport) -> Result<()> {
    let runs_command =
        |gate: &Gate| gate.command().is_some() || gate.fix.as_ref().is_some_and(|fix| fix.command.is_some());
    if !policy.gates.iter().any(runs_command) {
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
    if !ledger::is_fetched_by_git(&project.repo, remote) || project.ledger.is_unfetched()? {
        report.warn("`git fetch` has not brought the ledger", "git anchors init");
    }

    let mut has_unpublished = false;
    for ledger_ref in LedgerRef::ALL {
        has_unpublished |= project.ledger.has_unpublished(ledger_ref)?;
    }
    report.ok(if has_unpublished {
        "the ledger has records that only this clone holds"
    } else {
        "the ledger has nothing to publish"
    });
    Ok(())
}
