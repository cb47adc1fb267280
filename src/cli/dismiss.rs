use anyhow::Result;

use crate::model::report::FindingReport;
use crate::project::Project;
use crate::reviews;

/// End a finding with a reason
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors dismiss 3fa2c81b07 --reason \"The caller holds the lock\"")]
pub struct Args {
    /// The finding
    id: String,
    /// Why it needs no fix
    #[arg(long, value_name = "TEXT")]
    reason: String,
}

pub fn run(project: &Project, args: &Args) -> Result<FindingReport> {
    reviews::dismiss(project, &args.id, &args.reason)
}
