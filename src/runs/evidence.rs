//! Deciding criteria, and recording what was seen.

use anyhow::Result;

use super::{current_snapshot, people, reload, report};
use crate::check::{Evaluator, InForce, Scope};
use crate::ledger::{Draft, Keep};
use crate::model::clause::Layer;
use crate::model::content::{Snapshot, Source};
use crate::model::policy::Requirement;
use crate::model::record::{Body, Book, Evidence, Grounded, Note};
use crate::model::refusal::{Kind, Refusal};
use crate::model::report::{Decision, GateReport, RunReport, State};
use crate::model::run::{Criterion, Proof, Run};
use crate::model::text;
use crate::project::Project;
use crate::system;

/// How much of a passing command's output goes into the ledger.
const KEPT_LINES: usize = 20;

/// What a validator brings.
pub struct Offer<'a> {
    pub command: Option<&'a str>,
    pub verdict: Option<&'a str>,
    pub snapshot: Option<&'a str>,
    /// A command from another clone may run.
    pub confirmed: bool,
}

pub fn evidence(project: &Project, name: &str, id: &str, offer: &Offer) -> Result<RunReport> {
    let verdict = offer.verdict.map(|verdict| text::required(verdict, "--verdict")).transpose()?;
    let offered = offer.command.map(|command| text::required(command, "--run")).transpose()?;
    let (run, note) = project.find_run(name)?;
    run.require_provable()?;
    let criterion = run.active_criterion(id)?;
    let snapshot = current_snapshot(project, name, offer.snapshot)?;
    let prover = Prover { project, run: &run, note: &note, snapshot };
    let attempts = match (criterion.spec.proof(), offered.as_deref(), criterion.command()) {
        (Proof::Frozen, Some(offered), Some(frozen)) if offered != frozen => {
            let refusal = Kind::FrozenCommand
                .because(format!("{id} is proven only by the command that was frozen with it: {frozen}"));
            return Err(refusal.suggest("leave out --run").into());
        }
        (Proof::Content | Proof::Judge | Proof::Person, Some(_), _) => {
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
        (Proof::Content, ..) => prover.decide(&[(criterion, None)], verdict.as_deref())?,
        (_, Some(offered), known) => {
            if known != Some(offered) {
                require_validator(project, &run, "choose a command")?;
            }
            project.approve_command(criterion.id, offered)?;
            prover.decide(&[(criterion, Some(offered))], verdict.as_deref())?
        }
        (Proof::Prose, None, _) if verdict.is_some() && takes_prose(project, criterion)? => {
            prover.opine(criterion, verdict)?
        }
        (_, None, Some(known)) => {
            project.require_approved(criterion, known, offer.confirmed)?;
            prover.decide(&[(criterion, Some(known))], verdict.as_deref())?
        }
        (proof, None, None) => {
            let refusal = Kind::UngroundedEvidence
                .because(format!("words alone do not prove {id}"))
                .suggest("give a command for the tool to execute: --run CMD");
            return Err(if proof == Proof::Prose && verdict.is_none() {
                refusal.suggest("or give --verdict TEXT")
            } else {
                refusal
            }
            .into());
        }
    };
    prover.finish(attempts)
}

/// Runs all that the run already has a way to prove, for the criteria that are not done.
pub fn prove(project: &Project, name: &str, revision: Option<&str>, confirmed: bool) -> Result<RunReport> {
    let (run, note) = project.find_run(name)?;
    run.require_provable()?;
    let snapshot = revision.map_or_else(
        || project.workspace.worktree(),
        |revision| project.repo.snapshot_of(project.repo.resolve(revision)?),
    )?;
    let mut due = Vec::new();
    for criterion in project.unproven(&run, snapshot.tree)? {
        if let Some(command) = criterion.command() {
            project.require_approved(criterion, command, confirmed)?;
            due.push((criterion, Some(command)));
        } else if criterion.spec.proof() == Proof::Content {
            due.push((criterion, None));
        }
    }
    let prover = Prover { project, run: &run, note: &note, snapshot };
    prover.finish(prover.decide(&due, None)?)
}

fn require_validator(project: &Project, run: &Run, deed: &str) -> Result<(), Refusal> {
    if run.accepts_validator(&project.by()) {
        return Ok(());
    }
    Err(Kind::SelfValidation
        .because(format!(
            "only a validator may {deed}, and it must name itself as someone other than the holder, {}",
            run.holder
        ))
        .suggest(format!(
            "hand `git anchors validate {}` to a validator, who passes --by human:NAME or --by \
             agent:VENDOR/MODEL",
            run.anchor.slug
        )))
}

fn takes_prose(project: &Project, criterion: &Criterion) -> Result<bool> {
    let setup =
        super::packet::setup_of(&*project.policies.on_disk_or_empty()?, criterion.spec.setup.as_deref());
    Ok(setup.validator.and_then(|validator| validator.require) != Some(Requirement::Grounded))
}

struct Prover<'a> {
    project: &'a Project,
    run: &'a Run,
    /// The run as it was before anything was executed.
    note: &'a Note,
    snapshot: Snapshot,
}

impl Prover<'_> {
    fn decide(&self, due: &[(&Criterion, Option<&str>)], verdict: Option<&str>) -> Result<Vec<GateReport>> {
        let Self { project, run, snapshot, .. } = *self;
        let scope = Scope { fresh: true, ..Scope::of(project, snapshot)? };
        let (policy, start) = (project.policies.on_disk_or_empty()?, project.start_of(run, scope.base)?);
        let gates = due
            .iter()
            .map(|(criterion, command)| InForce::criterion(run, criterion, *command, policy.clone(), start));
        let mut reports = Evaluator::new(project, &scope).evaluate(&gates.collect::<Result<Vec<_>>>()?)?;
        let now = if snapshot.source == Source::Worktree { project.workspace.worktree()? } else { snapshot };
        let left = project
            .repo
            .diff(snapshot.tree, now.tree)?
            .into_iter()
            .filter(|change| change.before.is_none())
            .map(|change| change.path);
        let left: Vec<_> = left.take(20).collect();
        let (mut drafts, mut kept) = (Vec::new(), vec![Keep::Snapshot(snapshot.tree)]);
        for ((criterion, command), report) in due.iter().zip(&mut reports) {
            let decision = &mut report.decision;
            if decision.state == State::Error && criterion.spec.proof() == Proof::Frozen {
                decision.next = Some(format!(
                    "If the command itself is wrong: echo '{{reason: TEXT, add: [{{run: CMD}}], supersede: \
                     [{{id: {}, by: 1}}]}}' | git anchors amend {}",
                    run.name_of(criterion),
                    project.name_of_run(run)?
                ));
            }
            // A command that cannot start, or that has nothing to look at, has failed to prove.
            decision.state = if decision.state == State::Passed { State::Passed } else { State::Failed };
            report.blocks = decision.state == State::Failed;
            let passed = !report.blocks;
            let own =
                criterion.spec.env.iter().flatten().map(|(name, value)| (name.clone(), value.0.clone()));
            let shown = if command.is_some() { &decision.output } else { &decision.summary };

            let output = passed.then(|| {
                text::tail(&text::mask(shown, system::variables().chain(own)), KEPT_LINES).to_owned()
            });
            let exit = if command.is_some() { decision.exit } else { Some(i32::from(!passed)) };
            let grounded = Grounded {
                command: command.map_or_else(|| criterion.spec.form(), str::to_owned),
                exit,
                output,
            };
            let verdict = if passed { verdict.map(str::to_owned) } else { Some(decision.summary.clone()) };
            let evidence = Evidence {
                grounded: Some(grounded),
                verdict,
                left: left.clone(),
                ..self.evidence(criterion, Layer::Letter, passed)?
            };
            drafts.push(self.draft(evidence));
            kept.push(Keep::Output(if passed {
                std::mem::take(&mut decision.output)
            } else {
                decision.output.clone()
            }));
        }
        project.ledger.append(&project.by(), drafts, &kept)?;
        Ok(reports)
    }

    fn opine(&self, criterion: &Criterion, verdict: Option<String>) -> Result<Vec<GateReport>> {
        require_validator(self.project, self.run, "give a passing verdict")?;
        let evidence = Evidence { verdict, ..self.evidence(criterion, Layer::Judgment, true)? };
        self.project.ledger.append(
            &self.project.by(),
            vec![self.draft(evidence)],
            &[Keep::Snapshot(self.snapshot.tree)],
        )?;
        Ok(vec![GateReport::of(
            &criterion.label,
            Layer::Judgment,
            Decision::new(State::Passed, "a validator's opinion"),
        )])
    }

    fn evidence(&self, criterion: &Criterion, layer: Layer, passed: bool) -> Result<Evidence> {
        Ok(Evidence::new(
            criterion.id,
            layer,
            passed,
            self.snapshot.tree,
            self.project.scope_of(criterion, self.snapshot.tree)?,
        ))
    }

    fn draft(&self, evidence: Evidence) -> Draft {
        Draft::on(Book::Runs, self.run.id, Body::Evidence(evidence)).having_seen(self.note)
    }

    fn finish(&self, attempts: Vec<GateReport>) -> Result<RunReport> {
        let now = if self.snapshot.source == Source::Worktree {
            self.project.workspace.worktree()?
        } else {
            self.snapshot
        };
        Ok(RunReport { attempts, ..report(self.project, &reload(self.project, self.run)?, Some(now.tree))? })
    }
}
