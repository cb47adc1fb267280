use anyhow::Result;

use crate::model::report::RunReport;
use crate::project::Project;
use crate::runs;

/// Reject a criterion, with a reason
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors fail refund c2 --verdict \"A retry still pays twice\"")]
pub struct Args {
    /// The run
    slug: String,
    /// The criterion, such as c1
    id: String,
    /// Why it does not hold
    #[arg(long, alias = "reason", value_name = "TEXT")]
    verdict: String,
    /// Refuse unless this, from the packet, is still the snapshot
    #[arg(long)]
    snapshot: Option<String>,
    /// Refused: pasted output is never evidence
    #[arg(long, hide = true, allow_hyphen_values = true)]
    grounded: Option<String>,
}

pub fn run(project: &Project, args: &Args) -> Result<RunReport> {
    super::evidence::refuse_pasted(args.grounded.as_deref())?;
    runs::fail(project, &args.slug, &args.id, &args.verdict, args.snapshot.as_deref())
}
