//! Grants: actions that run only once their requirements are met.

use std::ffi::OsString;

use anyhow::{Context, Result};

use super::{Scope, Selection, check};
use crate::assent::{self, Purpose, Request, WaitMode};
use crate::model::clause::Layer;
use crate::model::console::Question;
use crate::model::id::Digest;
use crate::model::path::RepoPath;
use crate::model::policy::Transport;
use crate::model::record::AssentKind;
use crate::model::refusal::{Exit, Kind};
use crate::model::report::{ActReport, Decision, GateReport, Occasion, State, exit_of};
use crate::model::text;
use crate::model::trust::TrustPolicy;
use crate::project::Project;
use crate::system;

/// `quiet` sends the command's stdout to stderr, so that stdout holds only our envelope.
pub fn act(project: &Project, name: &str, command: &[OsString], quiet: bool) -> Result<ActReport> {
    let scope = Scope::of(project, project.worktree_snapshot()?)?.asking("act", WaitMode::Unlimited);
    project.policies.on_disk()?;
    let policies = super::binding_policies(project)?;
    let grants: Vec<_> =
        policies.iter().filter_map(|policy| Some((policy.grants.get(name)?, policy.transport))).collect();
    if grants.is_empty() {
        let known = policies.first().ok_or_else(|| project.policies.missing())?.grants.keys();
        return Err(Kind::UnknownGrant
            .because(format!("there is no grant `{name}`"))
            .choices(name, known)
            .suggest("add it under `grants`")
            .into());
    }
    if !system::shell::can_start(&command[0], ".".as_ref())? {
        let refusal = Kind::Usage.because(format!("there is no program `{}`", command[0].display()));
        return Err(refusal
            .suggest("give the program and its arguments as separate words, or use `sh -c`")
            .into());
    }
    let (assents, names): (Vec<String>, Vec<String>) =
        grants.iter().flat_map(|(grant, _)| grant.requires.to_vec()).partition(|it| it == "assent");
    let mut gates = if names.is_empty() {
        Vec::new()
    } else {
        check(project, &scope, &Selection::named(&names), Occasion::Check)?.gates
    };
    // A requirement is met or it is not, even one that would only warn elsewhere.
    for gate in &mut gates {
        gate.blocks = gate.decision.state.exit() != Exit::Yes;
    }
    if !assents.is_empty() && exit_of(&gates) == Exit::Yes {
        let transport = grants.iter().find_map(|(_, transport)| *transport).unwrap_or(Transport::Cli);
        gates.push(GateReport::of("assent", Layer::Assent, take_assent(project, name, command, transport)?));
    }
    let mut report = ActReport { grant: name.to_owned(), gates, exit: None };
    if exit_of(&report.gates) == Exit::Yes {
        let mut child = std::process::Command::new(&command[0]);
        if quiet {
            child.stdout(std::io::stderr());
        }
        let status = child
            .args(&command[1..])
            .status()
            .with_context(|| format!("cannot start {}", command[0].display()))?;
        report.exit = Some(status.code().unwrap_or(128));
    }
    Ok(report)
}

/// An answer is about a ticket that only this worktree holds, and using the answer tears the ticket up.
fn take_assent(
    project: &Project,
    name: &str,
    command: &[OsString],
    transport: Transport,
) -> Result<Decision> {
    let folder = project.locate(".".as_ref())?;
    let words: Vec<String> =
        command.iter().map(|word| RepoPath::new(word.as_encoded_bytes()).as_shell_word()).collect();
    let (tickets, action) =
        (project.repo.worktree_store().folder("tickets"), Digest::of(&(name, &folder, &words)).to_string());
    let ticket: String = tickets.load(&action).map_or_else(system::random_token, Ok)?;
    tickets.save(&action, &ticket)?;
    let subject = assent::subject(&project.repo, AssentKind::Action, &ticket)?;
    let standing = || assent::standing(&project.ledger, &TrustPolicy::Local, AssentKind::Action, subject);
    if standing()?.is_none() {
        let place = project.repo.root()?.join(folder.as_path());
        let clause = format!("This command may run once, in {}.", text::shell_word(&place.to_string_lossy()));
        let question =
            Question { title: format!("Grant {name}"), clause, shown: words.join(" "), reason: None };
        let purpose = Purpose::Assent {
            on: AssentKind::Action,
            subjects: vec![(subject, name.to_owned())],
            paths: Vec::new(),
        };
        let assent_queue = project.assent_queue();
        assent_queue.ask(
            &Request { slot: assent_queue.slot("grant", &action), question, purpose, transport },
            WaitMode::Unlimited,
        )?;
    }
    project.ledger.with_lock(|| match standing()?.filter(|_| tickets.load(&action) == Some(ticket)) {
        Some(decision) => Ok(std::fs::remove_file(tickets.path(&action)).map(|()| decision)?),
        None => Ok(Decision::new(State::Pending, "waits for a person")
            .with_next(format!("{}; then run this again", assent::how_to_answer(transport, "")))),
    })
}
