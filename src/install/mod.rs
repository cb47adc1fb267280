//! Putting git anchors into a repository, taking it out again, and checking that it is in order.

mod agents;
mod doctor;
mod earlier;
mod hook_files;
mod hooks;
mod policy_text;
mod starter;
mod switch;

use anyhow::Result;
use bstr::ByteSlice;

pub use self::agents::{hooked_events, is_installed as has_agent_hooks, settings_path as agent_settings};
pub use self::doctor::doctor;
pub use self::earlier::{EarlierHook, is_inside_earlier_hook};
pub use self::hook_files::announce_message_gates;
use self::switch::Switch;
use crate::model::agent::Agent;
use crate::model::policy::{FILE_NAMES, GateSpec, LOCAL_FILE_NAME, Policy};
use crate::model::refusal::Kind;
use crate::model::report::SetupReport;
use crate::model::text;
use crate::project::Project;
use crate::{exec, ledger, system};

pub fn init(project: &Project, agents: &[Agent]) -> Result<SetupReport> {
    let mut report = SetupReport::default();
    if project.repo.is_bare() {
        hooks::install(&project.repo, false, &mut report)?;
        return Ok(report);
    }

    let root = project.repo.root()?;
    // Whatever can be refused is refused before anything is written.
    let policy = project.policies.on_disk()?;
    let has_policy = policy.is_some();
    let settings = agents.iter().map(|agent| agents::prepare(root, *agent)).collect::<Result<Vec<_>>>()?;
    let switch = match policy {
        Some(policy) => switch::plan_beside(project, policy)?,
        None => switch::plan(project)?,
    };

    if has_policy {
        report.ok("kept the policy that is there");
    } else {
        write_first_policy(project, &switch, &mut report)?;
    }
    switch.apply(project, &mut report)?;
    hooks::install(&project.repo, true, &mut report)?;
    ignore_local_policy(project)?;
    doctor::warn_of_unlisted_projects(project, project.worktree_snapshot()?.tree, &mut report)?;
    for files in settings {
        files.write(&mut report)?;
    }
    follow_ledger(project, &mut report)?;
    offer_signing_key(project, &mut report)?;

    let next = if has_policy {
        "git anchors check"
    } else {
        "read .anchors.yml, try it with `git anchors check --all-files`, and commit it"
    };
    report.next = Some(next.to_owned());
    Ok(report)
}

/// For a project's install step, which must ask nothing, reach no remote and change no tracked file.
pub fn init_hooks(project: &Project) -> Result<SetupReport> {
    let mut report = SetupReport::default();
    if system::variable(exec::IN_COPY_VARIABLE).is_some() {
        return Ok(report);
    }
    hooks::install(&project.repo, false, &mut report)?;
    ignore_local_policy(project)?;
    if let Some(remote) = &project.upstream.remote {
        fetch_ledger_with(project, remote)?;
    }
    Ok(report)
}

fn write_first_policy(project: &Project, switch: &Switch, report: &mut SetupReport) -> Result<()> {
    let mut gates = switch.gates.clone();
    // A team's own checks take the place of the usual ones, but none of them compares the tests.
    let runs_tests = gates.iter().any(|gate| gate.run.as_ref().is_some_and(|run| run.contains("test")));
    let is_wanted = |gate: &GateSpec| {
        !switch.has_found_checks()
            || (gate.builtin.is_some() && switch.gates.is_empty())
            || (gate.tests.is_some() && !runs_tests)
    };
    gates.extend(starter::gates(project, is_wanted, report)?);

    let text = policy_text::policy_text(&gates, &switch.replaces)?;
    let policy = Policy::parse(FILE_NAMES[0], text.as_bytes()).map_err(|refusal| {
        Kind::InvalidConfig
            .because(format!("your hooks do not make a valid policy: {}", refusal.message))
            .suggest("write .anchors.yml by hand, and run `git anchors init` again; nothing was changed")
    })?;
    system::replace_file(&project.repo.root()?.join(FILE_NAMES[0]), text.as_bytes(), 0o644)?;

    let names: Vec<&str> = policy.gates.iter().map(|gate| gate.name.as_str()).collect();
    report.ok(format!("wrote .anchors.yml, with the gates {}", names.join(", ")));
    for missing in doctor::missing_programs(&project.reopen()?, &policy)? {
        report.warn(missing, "install the project's tools before you commit");
    }
    Ok(())
}

/// So that `git add -A` leaves it out.
fn ignore_local_policy(project: &Project) -> Result<()> {
    let file = project.repo.common_dir().join("info/exclude");
    let mut patterns = std::fs::read(&file).unwrap_or_default();
    if !patterns.contains_str(LOCAL_FILE_NAME) {
        let gap = if patterns.is_empty() || patterns.ends_with(b"\n") { "" } else { "\n" };
        patterns.extend(format!("{gap}/{LOCAL_FILE_NAME}\n").bytes());
        system::replace_file(&file, &patterns, 0o644)?;
    }
    Ok(())
}

/// Takes out the hooks of the agents in `only`, or everything if it is empty.
pub fn uninstall(project: &Project, only: &[Agent]) -> Result<SetupReport> {
    let repo = &project.repo;
    let mut report = SetupReport::default();
    if let Ok(root) = repo.root() {
        for agent in Agent::ALL {
            if only.is_empty() || only.contains(&agent) {
                agents::remove(root, agent, &mut report)?;
            }
        }
    }
    if !only.is_empty() {
        if report.steps.is_empty() {
            report.ok("that agent has no hooks of ours here");
        }
        return Ok(report);
    }

    switch::restore(repo, &mut report)?;
    hooks::remove(repo, &mut report)?;
    unfollow_ledger(project)?;
    if let Ok(root) = repo.root() {
        let mut worktrees = project.worktree.others();
        worktrees.push(root.to_owned());
        exec::remove_copies(root, &worktrees);
    }
    report.ok("kept .anchors.yml and the ledger");
    Ok(report)
}

fn unfollow_ledger(project: &Project) -> Result<()> {
    for remote in project.repo.remotes() {
        if ledger::is_fetched_by_git(&project.repo, &remote) {
            let key = format!("remote.{remote}.fetch");
            project.repo.configure(&["--fixed-value", "--unset-all", &key, &ledger::refspec(&remote)])?;
        }
    }
    Ok(())
}

fn fetch_ledger_with(project: &Project, remote: &str) -> Result<()> {
    if ledger::is_fetched_by_git(&project.repo, remote) {
        return Ok(());
    }
    project.repo.configure(&["--add", &format!("remote.{remote}.fetch"), &ledger::refspec(remote)])
}

fn follow_ledger(project: &Project, report: &mut SetupReport) -> Result<()> {
    let Some(remote) = &project.upstream.remote else {
        report.warn(
            "there is no remote yet, so records stay in this clone",
            "run `git anchors init` again once `origin` is added",
        );
        return Ok(());
    };
    fetch_ledger_with(project, remote)?;
    match project.ledger.fetch() {
        Ok(_) => report.ok(format!("`git fetch` and `git push` now carry records from and to {remote}")),
        Err(error) => report.warn(format!("{error:#}"), "fetch the ledger later: git anchors sync --fetch"),
    }
    Ok(())
}

fn offer_signing_key(project: &Project, report: &mut SetupReport) -> Result<()> {
    let repo = &project.repo;
    if project.ledger.signing_key().is_some() || repo.config("gpg.format").as_deref() != Some("ssh") {
        return Ok(());
    }
    let Some(key) = repo.config("user.signingKey") else { return Ok(()) };

    if project.console.confirm(&format!("Sign records with the key that signs your commits, {key}?")) {
        repo.configure(&["anchors.signingKey", &key])?;
        report.ok("records will be signed; CI believes them once the key is in the policy's `trust`");
    } else {
        report.warn(
            "records are not signed",
            format!("to use your commit key: git config anchors.signingKey {}", text::shell_word(&key)),
        );
    }
    Ok(())
}
