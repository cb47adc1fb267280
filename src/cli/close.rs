use anyhow::Result;

use crate::model::report::RunReport;
use crate::project::Project;
use crate::runs;

/// Close a run whose criteria are all proven
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors close refund")]
pub struct Args {
    /// The run
    slug: String,
    /// End it unproven
    #[arg(long, requires = "reason")]
    abandon: bool,
    /// Why it is abandoned
    #[arg(long, requires = "abandon", value_name = "TEXT")]
    reason: Option<String>,
}

pub fn run(project: &Project, args: &Args) -> Result<RunReport> {
    runs::close(project, &args.slug, args.reason.as_deref())
}
