use anyhow::Result;

use crate::model::report::RedactReport;
use crate::project::Project;
use crate::reviews;

/// Remove a record's text from the ledger and its history, in every clone that syncs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors redact 3fa2c81b07")]
pub struct Args {
    /// The record, or a finding in it
    id: String,
}

pub fn run(project: &Project, args: &Args) -> Result<RedactReport> {
    Ok(RedactReport { redacted: reviews::redact(project, &args.id)? })
}
