use anyhow::Result;

use crate::model::report::RunReport;
use crate::project::Project;
use crate::runs;

/// Execute every command that a run has, for the criteria that are not done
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
}

pub fn run(project: &Project, args: &Args) -> Result<RunReport> {
    runs::prove(project, &args.slug, args.rev.as_deref(), args.yes)
}
