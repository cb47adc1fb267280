use anyhow::Result;

use crate::model::report::SyncReport;
use crate::project::Project;
use crate::publish;

/// Fetch the remote's records, and publish yours about what it has
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors sync --fetch")]
pub struct Args {
    /// Publish nothing
    #[arg(long)]
    fetch: bool,
    /// Publish every record, also those of branches that were never pushed
    #[arg(long, conflicts_with = "fetch")]
    all: bool,
}

pub fn run(project: &Project, args: &Args) -> Result<SyncReport> {
    let fetched = project.ledger.fetch()?;
    let published = if args.fetch { None } else { Some(publish::sync(project, args.all)?) };
    Ok(SyncReport { remote: project.ledger.remote()?.to_owned(), fetched, published })
}
