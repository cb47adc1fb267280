use super::{Answer, shown};
use crate::project::Project;
use crate::runs;

/// Show a run, or a summary of each
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors status refund")]
pub struct Args {
    /// The run
    slug: Option<String>,
}

pub fn run(project: &Project, args: &Args) -> Answer {
    match &args.slug {
        Some(slug) => shown(runs::status(project, slug)),
        None => shown(runs::summaries(project)),
    }
}
