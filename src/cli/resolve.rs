use anyhow::Result;

use crate::model::report::FindingReport;
use crate::project::Project;
use crate::reviews;

/// End a finding with a test that is seen to fail, and then to pass
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors resolve 3fa2c81b07 --run \"go test -run RefundOnce\"")]
pub struct Args {
    /// The finding
    id: String,
    /// The test
    #[arg(long, value_name = "CMD")]
    run: String,
}

pub fn run(project: &Project, args: &Args) -> Result<FindingReport> {
    reviews::resolve(project, &args.id, &args.run)
}
