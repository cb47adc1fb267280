use anyhow::Result;

use crate::model::report::RunReport;
use crate::project::Project;
use crate::runs;

/// Add a note to a run; it proves nothing
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  git anchors claim refund \"Moved the check into the transaction\" --refs c1"
)]
pub struct Args {
    /// The run
    slug: String,
    /// The note
    #[arg(value_name = "TEXT")]
    note: String,
    /// The criteria that it is about
    #[arg(long, value_delimiter = ',')]
    refs: Vec<String>,
}

pub fn run(project: &Project, args: Args) -> Result<RunReport> {
    runs::claim(project, &args.slug, &args.note, args.refs)
}
