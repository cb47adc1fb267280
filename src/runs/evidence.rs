//! The verbs that prove criteria, and who may use them for what.

use anyhow::Result;

use super::prover::{Attempt, Prover};
use super::{current_snapshot, people};
use crate::exec::Reuse;
use crate::model::policy::RequiredProof;
use crate::model::refusal::{Kind, Refusal};
use crate::model::report::RunReport;
use crate::model::run::{Criterion, Proof, Run};
use crate::model::text;
use crate::project::Project;

/// What a validator brings.
pub struct EvidenceInput<'a> {
    pub command: Option<&'a str>,
    pub verdict: Option<&'a str>,
    pub snapshot: Option<&'a str>,
    /// A command from another clone may run.
    pub confirmed: bool,
}

pub fn evidence(project: &Project, name: &str, id: &str, input: &EvidenceInput) -> Result<RunReport> {
    let verdict = input.verdict.map(|verdict| text::required(verdict, "--verdict")).transpose()?;
    let offered = input.command.map(|command| text::required(command, "--run")).transpose()?;
    let (run, note) = project.find_run(name)?;
    run.require_provable()?;
    let criterion = run.active_criterion(id)?;
    let snapshot = current_snapshot(project, name, input.snapshot)?;

    // A validator wants to see the command run, so the cache does not answer for it.
    let prover = Prover { project, run: &run, note: &note, snapshot, reuse: Reuse::Outputs };
    let decide = |command| prover.decide(&[Attempt { criterion, command }], verdict.as_deref());

    let attempts = match (criterion.spec.proof(), offered.as_deref(), criterion.command()) {
        (Proof::Frozen, Some(offered), Some(frozen)) if offered != frozen => {
            let refusal = Kind::FrozenCommand
                .because(format!("{id} is proven only by the command that was frozen with it: {frozen}"));
            return Err(refusal.suggest("leave out --run").into());
        }
        (Proof::Content | Proof::Test | Proof::Judge | Proof::Person, Some(_), _) => {
            return Err(Kind::FrozenCommand
                .because(format!("{id} has a clause of its own, which no command replaces"))
                .suggest("leave out --run")
                .into());
        }
        (Proof::Judge, ..) => {
            return Err(Kind::UngroundedEvidence
                .because(format!("only the judge decides {id}"))
                .suggest(format!("git anchors judge --run {name}"))
                .into());
        }
        (Proof::Person, ..) => vec![people::ask(project, &run, criterion, snapshot)?],
        (Proof::Content | Proof::Test, ..) => decide(None)?,
        (_, Some(offered), known) => {
            if known != Some(offered) {
                require_validator(project, &run, "choose a command")?;
            }
            project.approve_command(criterion.id, offered)?;
            decide(Some(offered))?
        }
        (Proof::Prose, None, _) if verdict.is_some() && accepts_verdict(project, criterion)? => {
            require_validator(project, &run, "give a passing verdict")?;
            prover.record_opinion(criterion, verdict)?
        }
        (_, None, Some(known)) => {
            project.require_approved(criterion, known, input.confirmed)?;
            decide(Some(known))?
        }
        (proof, None, None) => {
            let mut refusal = Kind::UngroundedEvidence
                .because(format!("words alone do not prove {id}"))
                .suggest("give a command for the tool to execute: --run CMD");
            if proof == Proof::Prose && verdict.is_none() {
                refusal = refusal.suggest("or give --verdict TEXT");
            }
            return Err(refusal.into());
        }
    };
    prover.finish(attempts)
}

/// Runs all that the run already has a way to prove, for the criteria that are not done.
pub fn prove(project: &Project, name: &str, revision: Option<&str>, confirmed: bool) -> Result<RunReport> {
    let (run, note) = project.find_run(name)?;
    run.require_provable()?;
    let snapshot = match revision {
        Some(revision) => project.repo.snapshot_of(project.repo.resolve(revision)?)?,
        None => project.worktree_snapshot()?,
    };

    let mut attempts = Vec::new();
    for criterion in project.unproven(&run, snapshot.tree)? {
        if let Some(command) = criterion.command() {
            project.require_approved(criterion, command, confirmed)?;
            attempts.push(Attempt { criterion, command: Some(command) });
        } else if matches!(criterion.spec.proof(), Proof::Content | Proof::Test) {
            attempts.push(Attempt { criterion, command: None });
        }
    }
    let prover = Prover { project, run: &run, note: &note, snapshot, reuse: Reuse::Results };
    prover.finish(prover.decide(&attempts, None)?)
}

fn require_validator(project: &Project, run: &Run, action: &str) -> Result<(), Refusal> {
    if run.accepts_validator(&project.author()) {
        return Ok(());
    }
    Err(Kind::SelfValidation
        .because(format!(
            "only a validator may {action}, and it must name itself as someone other than the holder, {}",
            run.holder
        ))
        .suggest(format!(
            "hand `git anchors validate {}` to a subagent or a person. One without our hooks passes --by \
             agent:VENDOR/MODEL-validator or --by human:NAME",
            run.anchor.slug
        )))
}

fn accepts_verdict(project: &Project, criterion: &Criterion) -> Result<bool> {
    let policy = project.policies.on_disk_or_empty()?;
    let setup = super::packet::setup_of(&policy, criterion.spec.setup.as_deref());
    Ok(setup.validator.and_then(|validator| validator.require) != Some(RequiredProof::Grounded))
}
