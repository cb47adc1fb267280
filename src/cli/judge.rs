use std::path::PathBuf;

use anyhow::Result;

use super::answer::{Answer, shown};
use super::input;
use crate::check::judge::JudgeSession;
use crate::check::{Requirement, Scope, Selection, in_force};
use crate::judgment::{self, Example, Judge};
use crate::model::clause::Builtin;
use crate::model::policy::Policy;
use crate::model::record::FindingStep;
use crate::model::refusal::Kind;
use crate::model::report::{CalibrationReport, JudgeReport, PlainReport, State};
use crate::model::text::shell_word;
use crate::project::Project;
use crate::{reviews, runs};

/// Ask the configured model for the verdicts that are missing
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  git anchors judge --dry-run\n  git anchors judge docs/api.md --gate spellcheck"
)]
pub struct Args {
    /// Only these files or folders, changed or not
    paths: Vec<PathBuf>,
    /// Only this gate (repeatable)
    #[arg(long)]
    gate: Vec<String>,
    /// Also judge this run's criteria, within its budget
    #[arg(long, value_name = "SLUG")]
    run: Option<String>,
    #[command(flatten)]
    content: input::Content,
    /// Take every target, changed or not
    #[arg(long)]
    all_files: bool,
    /// Show what would be sent and its likely cost, and send nothing
    #[arg(long)]
    dry_run: bool,
    /// Record your own verdict instead: a fail counts, and a pass is only shown
    #[arg(long, value_parser = ["pass", "fail"], conflicts_with = "dry_run")]
    #[arg(requires_all = ["reason", "gate", "paths"])]
    verdict: Option<String>,
    /// The reason for `--verdict`
    #[arg(long, value_name = "TEXT", requires = "verdict")]
    reason: Option<String>,
    /// Score the judge on labelled examples
    #[arg(long, conflicts_with_all = ["paths", "run", "verdict", "dry_run"])]
    calibrate: bool,
    /// Your own examples for `--calibrate`, beside the built-in ones
    #[arg(long, value_name = "FILE", requires = "calibrate")]
    examples: Option<PathBuf>,
    /// Print a built-in gate's rubric
    #[arg(long, value_name = "GATE")]
    rubric: Option<Builtin>,
}

pub fn run(project: &Project, args: &Args) -> Answer {
    if let Some(builtin) = args.rubric {
        return shown(Ok(PlainReport { text: judgment::rubric_text(builtin).to_owned() }));
    }
    // The judge is always the user's own choice, whichever commit is judged.
    let policy = project.policies.require_on_disk()?;
    if args.calibrate {
        return shown(calibrate(project, &policy, args));
    }

    let paths = input::paths(project, &args.paths)?;
    let scope = Scope {
        all_files: args.all_files || !paths.is_empty(),
        ..args.content.scope(project, || project.worktree_snapshot())?
    };
    for path in &paths {
        project.require_in(scope.snapshot.tree, path)?;
    }

    // The current run pays too, but only a run that is named has its criteria judged.
    let run = match &args.run {
        Some(name) => Some(project.find_run(name)?.0),
        None => project.current_run()?,
    };
    let named_run = if args.run.is_some() { run.as_ref() } else { None };
    let criteria = match named_run {
        Some(run) => runs::judged_criteria(project, run, &scope, &policy)?,
        None => Vec::new(),
    };
    let mut requirements = judgment_gates(project, &scope, &args.gate)?;
    requirements.extend(criteria.iter().map(|judged| judged.requirement.clone()));

    let session = JudgeSession {
        project,
        scope: &scope,
        requirements: &requirements,
        paths: &paths,
        run: run.as_ref(),
        runs_no_code: args.content.rev.is_some(),
    };
    if let Some(verdict) = &args.verdict
        && let Some(reason) = &args.reason
    {
        return shown(session.record_verdict(verdict == "pass", reason));
    }
    if args.dry_run {
        return shown(session.dry_run(&policy));
    }

    let report = session.judge(&policy)?.report;
    if let Some(run) = named_run {
        runs::judge_criteria(project, run, &scope, &criteria)?;
    }
    close_passed_findings(project, &scope, &report)?;
    shown(Ok(report))
}

/// The gates in force that a model decides: those in `names`, or all if it is empty.
fn judgment_gates(project: &Project, scope: &Scope, names: &[String]) -> Result<Vec<Requirement>> {
    let mut requirements = in_force(project, scope, &Selection::named(names))?;
    requirements.retain(|requirement| requirement.condition.clause.judgment().is_some());
    for name in names {
        if !requirements.iter().any(|requirement| requirement.name() == name) {
            let refusal = Kind::UnknownGate.because(format!("no model decides `{name}`"));
            return Err(refusal.suggest(format!("git anchors check --gate {}", shell_word(name))).into());
        }
    }
    Ok(requirements)
}

fn close_passed_findings(project: &Project, scope: &Scope, report: &JudgeReport) -> Result<()> {
    let passed = report.verdicts.iter().filter(|verdict| verdict.decision.state == State::Passed);
    let ended: Vec<_> = passed.map(|verdict| (verdict.gate.as_str(), verdict.paths.as_slice())).collect();
    reviews::close_judge_findings(project, scope.snapshot.tree, FindingStep::Passed, &ended)
}

fn calibrate(project: &Project, policy: &Policy, args: &Args) -> Result<CalibrationReport> {
    let mut examples = Example::builtin()?;
    if let Some(file) = &args.examples {
        let unreadable = |error| {
            Kind::Usage.because(format!("cannot read {}: {error}", file.display())).suggest("check the path")
        };
        examples.extend(Example::parse(&file.to_string_lossy(), &std::fs::read(file).map_err(unreadable)?)?);
    }
    if let Some(name) = args.gate.iter().find(|name| examples.iter().all(|example| example.gate != **name)) {
        return Err(Kind::UnknownGate
            .because(format!("there are no examples for `{name}`"))
            .suggest("give some with --examples FILE")
            .into());
    }

    examples.retain(|example| args.gate.is_empty() || args.gate.contains(&example.gate));
    let judge = Judge::new(&project.repo, policy, 0.0)?;
    judge.require_ready()?;
    judgment::calibrate(&judge, policy, &examples, &*project.console)
}
