use anyhow::Result;

use crate::model::refusal::Kind;
use crate::model::report::RunReport;
use crate::project::Project;
use crate::runs;

/// Execute the commands of a run's criteria, and record what happened
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors prove refund")]
pub struct Args {
    /// The run (default: the one that this worktree is at)
    slug: Option<String>,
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
    let slug = match &args.slug {
        Some(slug) => slug.clone(),
        None => current_slug(project)?,
    };
    let report = runs::prove(project, &slug, args.rev.as_deref(), args.yes)?;
    if args.close { runs::close_if_proven(project, &slug, report) } else { Ok(report) }
}

fn current_slug(project: &Project) -> Result<String> {
    let none = || {
        Kind::UnknownRun
            .because("no run is open in this worktree")
            .suggest("name one; `git anchors status` lists them")
    };
    Ok(project.current_run()?.ok_or_else(none)?.anchor.slug.to_string())
}
