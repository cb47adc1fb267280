use anyhow::Result;

use crate::model::report::RedactReport;
use crate::project::Project;
use crate::{publish, reviews};

/// Remove a record's text from the ledger and its history, here and on the remote
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors redact 3fa2c81b07")]
pub struct Args {
    /// The record, or a finding in it
    id: String,
}

pub fn run(project: &Project, args: &Args) -> Result<RedactReport> {
    let redacted = reviews::redact(project, &args.id)?;
    let published = match project.upstream.remote {
        Some(_) if project.repo.config_flag("anchors.publish") != Some(false) => {
            publish::publish_redactions(project)
        }
        _ => return Ok(RedactReport { redacted, published: false }),
    };
    if let Err(error) = &published {
        project.console.notice(&format!("warning: the redaction was not published: {error:#}"));
    }
    Ok(RedactReport { redacted, published: published.is_ok() })
}
