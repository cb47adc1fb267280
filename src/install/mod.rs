//! Putting git anchors into a repository, taking it out again, and checking that it is in order.

mod agents;
mod doctor;
mod earlier;
mod hooks;
mod starter;

use anyhow::Result;

pub use self::agents::Agent;
pub use self::doctor::doctor;
pub use self::earlier::EarlierHook;
pub use self::hooks::announce_message_gates;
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
        system::replace_file(&root.join(FILE_NAMES[0]), starter::policy(root).as_bytes(), 0o644)?;
        let written = project.policies.on_disk_or_empty()?;
        report.ok(format!(
            "wrote .anchors.yml, with the gates {}",
            written.gates.iter().map(|gate| gate.name.as_str()).collect::<Vec<_>>().join(", ")
        ));
        if root.join(".pre-commit-config.yaml").exists() {
            report.warn(
                "no gate runs .pre-commit-config.yaml",
                "to make it one, add: - { name: pre-commit, run: \"prek run --files {files}\" }",
            );
        }
    }
    hooks::install(&project.repo, &mut report)?;
    settings.into_iter().try_for_each(|files| files.write(&mut report))?;
    follow_ledger(project, &mut report)?;
    offer_signing_key(project, &mut report)?;
    report.next = Some(
        if has_policy {
            "git anchors check"
        } else {
            "read .anchors.yml, try it with `git anchors check --all-files`, and commit it"
        }
        .to_owned(),
    );
    Ok(report)
}

pub fn uninstall(project: &Project, only: &[Agent]) -> Result<SetupReport> {
    let (repo, mut report) = (&project.repo, SetupReport::default());
    if let Ok(root) = repo.root() {
        Agent::ALL
            .iter()
            .filter(|agent| only.is_empty() || only.contains(agent))
            .try_for_each(|agent| agents::remove(root, *agent, &mut report))?;
    }
    if only.is_empty() {
        hooks::remove(repo, &mut report)?;
        for remote in repo.remotes().iter().filter(|remote| fetches_ledger(project, remote)) {
            repo.configure(&[
                "--fixed-value",
                "--unset-all",
                &format!("remote.{remote}.fetch"),
                &ledger::refspec(remote),
            ])?;
        }
        if let Ok(root) = repo.root() {
            let mut worktrees = project.worktree.others();
            worktrees.push(root.to_owned());
            exec::remove_copies(root, &worktrees);
        }
        report.ok("kept .anchors.yml and the ledger");
    } else if report.steps.is_empty() {
        report.ok("that agent has no hooks of ours here");
    }
    Ok(report)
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
    let is_wanted =
        project.ledger.signing_key().is_none() && repo.config("gpg.format").as_deref() == Some("ssh");
    let Some(key) = repo.config("user.signingKey").filter(|_| is_wanted) else { return Ok(()) };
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
