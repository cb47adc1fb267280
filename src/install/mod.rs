//! Putting git anchors into a repository, taking it out again, and checking that it is in order.

mod agents;
mod doctor;
mod earlier;
mod hooks;
mod starter;

use anyhow::Result;

pub use self::agents::{hooked_events, is_installed as has_agent_hooks, settings_path as agent_settings};
pub use self::doctor::doctor;
pub use self::earlier::EarlierHook;
pub use self::hooks::announce_message_gates;
use crate::model::agent::Agent;
use crate::model::policy::FILE_NAMES;
use crate::model::report::SetupReport;
use crate::model::text;
use crate::project::Project;
use crate::{exec, ledger, system};

pub fn init(project: &Project, agents: &[Agent]) -> Result<SetupReport> {
    let mut report = SetupReport::default();
    if project.repo.is_bare() {
        hooks::install(&project.repo, &mut report)?;
        return Ok(report);
    }

    let root = project.repo.root()?;
    // Whatever can be refused is refused before anything is written.
    let has_policy = project.policies.on_disk()?.is_some();
    let settings = agents.iter().map(|agent| agents::prepare(root, *agent)).collect::<Result<Vec<_>>>()?;

    if has_policy {
        report.ok("kept the policy that is there");
    } else {
        write_starter_policy(project, &mut report)?;
    }
    hooks::install(&project.repo, &mut report)?;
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

fn write_starter_policy(project: &Project, report: &mut SetupReport) -> Result<()> {
    let root = project.repo.root()?;
    system::replace_file(&root.join(FILE_NAMES[0]), starter::policy(root).as_bytes(), 0o644)?;

    let policy = project.policies.on_disk_or_empty()?;
    let names: Vec<&str> = policy.gates.iter().map(|gate| gate.name.as_str()).collect();
    report.ok(format!("wrote .anchors.yml, with the gates {}", names.join(", ")));
    if root.join(".pre-commit-config.yaml").exists() {
        report.warn(
            "no gate runs .pre-commit-config.yaml",
            "to make it one, add: - { name: pre-commit, run: \"prek run --files {files}\" }",
        );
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
        if fetches_ledger(project, &remote) {
            let key = format!("remote.{remote}.fetch");
            project.repo.configure(&["--fixed-value", "--unset-all", &key, &ledger::refspec(&remote)])?;
        }
    }
    Ok(())
}

fn fetches_ledger(project: &Project, remote: &str) -> bool {
    project.repo.config_all(&format!("remote.{remote}.fetch")).contains(&ledger::refspec(remote))
}

fn follow_ledger(project: &Project, report: &mut SetupReport) -> Result<()> {
    let Some(remote) = &project.upstream.remote else {
        report.warn(
            "there is no remote yet, so records stay in this clone",
            "run `git anchors init` again once `origin` is added",
        );
        return Ok(());
    };
    if !fetches_ledger(project, remote) {
        project.repo.configure(&["--add", &format!("remote.{remote}.fetch"), &ledger::refspec(remote)])?;
    }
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
