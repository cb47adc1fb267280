//! Grants: actions that run only once their requirements are met.

use std::ffi::OsString;
use std::process::Command;

use anyhow::{Context, Result};

use super::{Scope, Selection, check};
use crate::assent::{self, Purpose, Request, WaitMode};
use crate::model::clause::Layer;
use crate::model::console::Question;
use crate::model::id::Digest;
use crate::model::path::RepoPath;
use crate::model::policy::{Grant, Transport};
use crate::model::record::AssentKind;
use crate::model::refusal::{Exit, Kind};
use crate::model::report::{ActReport, Decision, GateReport, Occasion, State, exit_of};
use crate::model::text;
use crate::model::trust::TrustPolicy;
use crate::project::Project;
use crate::system;

/// What a grant requires, in all the policies that bind the worktree.
#[derive(Default)]
struct GrantRequirements {
    gate_names: Vec<String>,
    needs_assent: bool,
    /// That of the first policy which has both the grant and a transport.
    transport: Option<Transport>,
}

impl GrantRequirements {
    fn add(&mut self, grant: &Grant, transport: Option<Transport>) {
        for name in grant.requires.iter() {
            if name == "assent" {
                self.needs_assent = true;
            } else {
                self.gate_names.push(name.clone());
            }
        }
        self.transport = self.transport.or(transport);
    }
}

/// `quiet` sends the command's stdout to stderr, so that stdout holds only our envelope.
pub fn act(project: &Project, name: &str, command: &[OsString], quiet: bool) -> Result<ActReport> {
    let scope = Scope::of(project, project.worktree_snapshot()?)?.asking("act", WaitMode::Unlimited);
    let required = find_grant(project, name)?;
    if !system::shell::can_start(&command[0], system::shell::users_path(), ".".as_ref())? {
        return Err(Kind::Usage
            .because(format!("there is no program `{}`", command[0].display()))
            .suggest("give the program and its arguments as separate words, or use `sh -c`")
            .into());
    }

    let mut gates = check_required_gates(project, &scope, &required.gate_names)?;
    if required.needs_assent && exit_of(&gates) == Exit::Yes {
        let transport = required.transport.unwrap_or(Transport::Cli);
        let decision = take_assent(project, name, command, transport)?;
        gates.push(GateReport::of("assent", Layer::Assent, decision));
    }

    let mut report = ActReport { grant: name.to_owned(), gates, exit: None };
    if exit_of(&report.gates) == Exit::Yes {
        report.exit = Some(run_command(command, quiet)?);
    }
    Ok(report)
}

fn find_grant(project: &Project, name: &str) -> Result<GrantRequirements> {
    // `binding_policies` would pass over an invalid policy on disk.
    project.policies.on_disk()?;
    let policies = super::binding_policies(project)?;

    let mut required: Option<GrantRequirements> = None;
    for policy in &policies {
        if let Some(grant) = policy.grants.get(name) {
            required.get_or_insert_default().add(grant, policy.transport);
        }
    }
    if let Some(required) = required {
        return Ok(required);
    }

    let policy = policies.first().ok_or_else(|| project.policies.missing())?;
    Err(Kind::UnknownGrant
        .because(format!("there is no grant `{name}`"))
        .choices(name, policy.grants.keys())
        .suggest("add it under `grants`")
        .into())
}

fn check_required_gates(project: &Project, scope: &Scope, names: &[String]) -> Result<Vec<GateReport>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let mut gates = check(project, scope, &Selection::named(names), Occasion::Check)?.gates;
    // A required gate blocks the action, even one that would only warn elsewhere.
    for gate in &mut gates {
        gate.blocks = gate.decision.state.exit() != Exit::Yes;
    }
    Ok(gates)
}

/// Returns the command's exit status.
fn run_command(command: &[OsString], quiet: bool) -> Result<i32> {
    let mut child = Command::new(&command[0]);
    child.args(&command[1..]);
    if quiet {
        child.stdout(std::io::stderr());
    }
    let status = child.status().with_context(|| format!("cannot start {}", command[0].display()))?;
    Ok(status.code().unwrap_or(128))
}

/// Asks a person, and uses up their answer.
///
/// The answer names a random ticket that only this worktree holds. Using the answer deletes the
/// ticket, so that it cannot be used again, here or in another clone.
fn take_assent(
    project: &Project,
    name: &str,
    command: &[OsString],
    transport: Transport,
) -> Result<Decision> {
    let folder = project.locate(".".as_ref())?;
    let words: Vec<String> =
        command.iter().map(|word| RepoPath::new(word.as_encoded_bytes()).as_shell_word()).collect();

    let tickets = project.repo.worktree_store().folder("tickets");
    let action = Digest::of(&(name, &folder, &words)).to_string();
    let ticket: String = match tickets.load(&action) {
        Some(ticket) => ticket,
        None => system::random_token()?,
    };
    tickets.save(&action, &ticket)?;

    let subject = assent::subject(&project.repo, AssentKind::Action, &ticket)?;
    let standing = || assent::standing(&project.ledger, &TrustPolicy::Local, AssentKind::Action, subject);
    if standing()?.is_none() {
        let directory = project.repo.root()?.join(folder.as_path());
        let clause =
            format!("This command may run once, in {}.", text::shell_word(&directory.to_string_lossy()));
        let question =
            Question { title: format!("Grant {name}"), clause, shown: words.join(" "), reason: None };
        let purpose = Purpose::Assent {
            on: AssentKind::Action,
            subjects: vec![(subject, name.to_owned())],
            paths: Vec::new(),
        };
        let assent_queue = project.assent_queue();
        let slot = assent_queue.slot("grant", &action);
        assent_queue
            .ask(&Request { slot, question, purpose, transport, content: None }, WaitMode::Unlimited)?;
    }

    project.ledger.with_lock(|| {
        // Another process may have used the ticket while we waited.
        if let Some(decision) = standing()?
            && tickets.load(&action) == Some(ticket)
        {
            std::fs::remove_file(tickets.path(&action))?;
            return Ok(decision);
        }
        let next = format!("{}; then run this again", assent::how_to_answer(transport, ""));
        Ok(Decision::new(State::Pending, "waits for a person").with_next(next))
    })
}
