use super::answer::{Answer, shown};
use crate::project::Project;
use crate::runs;

/// Show a run, or a summary of each
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors status refund")]
pub struct Args {
    /// The run
    slug: Option<String>,
    /// Show all that this criterion's command printed last
    #[arg(long, requires = "slug", value_name = "ID")]
    output: Option<String>,
}

pub fn run(project: &Project, args: &Args) -> Answer {
    match (&args.slug, &args.output) {
        (Some(slug), Some(id)) => shown(runs::output(project, slug, id)),
        (Some(slug), None) => shown(runs::status(project, slug)),
        (None, _) => shown(runs::summaries(project)),
    }
}
