use anyhow::Result;

use super::input;
use crate::model::report::RunReport;
use crate::project::Project;
use crate::runs;

/// Add, supersede or reject a run's criteria, with a reason, from stdin
#[derive(clap::Args)]
#[command(after_help = "Example:\n  echo '{reason: Too slow, add: [{run: make quick}], supersede: [{id: \
                        c1, by: 1}]}' | git anchors amend refund")]
pub struct Args {
    /// The run
    slug: String,
}

pub fn run(project: &Project, args: &Args) -> Result<RunReport> {
    let body = input::body("{reason: TEXT, add: [{text: TEXT}], reject: [c1]}")?;
    runs::amend(project, &args.slug, &body)
}
