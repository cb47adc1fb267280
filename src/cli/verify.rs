use std::path::PathBuf;

use anyhow::Result;

use super::export;
use crate::check::{self, RunCommands, Selection, verify};
use crate::model::report::{CheckReport, Occasion};
use crate::project::Project;
use crate::{branch, reviews, ui};

/// Run the gates in CI, believing only what runs there or is signed
///
/// This is the command for CI. It works in a plain or shallow clone, and fetches what it needs.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors verify --junit anchors.xml")]
pub struct Args {
    /// The commit
    #[arg(default_value = "HEAD")]
    rev: String,
    /// What it is to join (default: from the CI event, else the default branch)
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Only this gate (repeatable)
    #[arg(long)]
    gate: Vec<String>,
    /// Take every target, and not only the changed ones, as after a change to a linter's settings
    #[arg(long)]
    all_files: bool,
    /// Accept that the change alters or removes gates, on the forge's approval
    #[arg(long)]
    accept_policy: bool,
    /// Execute the commands of the closed run that a `closed_run` gate needs
    #[arg(long)]
    prove: bool,
    /// Run a command that came from another clone without asking
    #[arg(long)]
    yes: bool,
    /// Ask the judge for the verdicts that no trusted key has signed
    #[arg(long)]
    judge: bool,
    /// Also write a report in `JUnit` XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub fn run(project: &Project, args: &Args) -> Result<CheckReport> {
    if let Some(file) = &args.junit {
        export::require_overwritable(file, "--junit")?;
    }

    let commit = project.repo.resolve(&args.rev)?;
    let selection = Selection::new(&Selection::OF_VERIFY, &args.gate);
    let options = verify::Options {
        base: args.base.as_deref(),
        selection: &selection,
        all_files: args.all_files,
        accept_policy: args.accept_policy,
    };
    let mut scope = verify::scope(project, commit, &options)?;
    if args.prove {
        scope.run_commands = if args.yes { RunCommands::Always } else { RunCommands::IfApproved };
        if !verify::requires_closed_run(project, &scope, &selection)? {
            project.console.notice("--prove has no run to execute, since no gate has `closed_run: true`");
        }
    }
    verify::fetch_ledger_if_needed(project, &scope, &selection, args.judge)?;
    if args.judge {
        scope.own_verdicts = verify::judge(project, &scope, &selection)?;
    }

    let report = check::check(project, &scope, &selection, Occasion::Verify)?;
    check::record(project, &report);
    let report = CheckReport { to_review: reviews::count(project, report.snapshot), ..report };

    if let Some(file) = &args.junit {
        export::write(file, &ui::ci::junit(&report)?)?;
    }
    ui::ci::tell_github(&report, || branch::report_on_check(project, &scope, &args.gate, &report))?;
    Ok(report)
}
