use anyhow::Result;

use crate::model::report::RunReport;
use crate::project::Project;
use crate::runs;

/// Execute the commands of a run's criteria, and record what happened
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors prove refund")]
pub struct Args {
    /// The run
    slug: String,
    /// Prove this commit rather than the worktree
    #[arg(long)]
    rev: Option<String>,
    /// Run a command that came from another clone without asking
    #[arg(long)]
    yes: bool,
    /// Close the run if that leaves nothing to prove
    #[arg(long, conflicts_with = "rev")]
    close: bool,
}

pub fn run(project: &Project, args: &Args) -> Result<RunReport> {
    let report = runs::prove(project, &args.slug, args.rev.as_deref(), args.yes)?;
    if args.close { runs::close_if_proven(project, &args.slug, report) } else { Ok(report) }
}
