use anyhow::Result;

use crate::model::report::SyncReport;
use crate::project::Project;

/// Fetch the remote's records, merge them, and publish all of this clone's
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors sync --fetch")]
pub struct Args {
    /// Publish nothing
    #[arg(long)]
    fetch: bool,
}

pub fn run(project: &Project, args: &Args) -> Result<SyncReport> {
    let fetched = project.ledger.fetch()?;
    let published = if args.fetch { None } else { Some(project.ledger.publish(&|_, _| true)?) };
    Ok(SyncReport { remote: project.ledger.remote()?.to_owned(), fetched, published })
}
