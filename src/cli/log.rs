use std::path::PathBuf;

use anyhow::Result;

use crate::model::refusal::Kind;
use crate::model::report::LogReport;
use crate::project::Project;
use crate::reviews;

/// Show the records about a commit or a file
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors log src/pay.go")]
pub struct Args {
    /// A commit or a file
    #[arg(value_name = "REV|PATH", default_value = "HEAD")]
    about: PathBuf,
}

pub fn run(project: &Project, args: &Args) -> Result<LogReport> {
    project.ledger.require_fetched()?;
    let name = args.about.to_string_lossy();
    if let Some(commit) = project.repo.try_resolve(&name)? {
        return Ok(LogReport { records: reviews::about_commit(project, commit)? });
    }
    let records = reviews::about_path(project, &project.locate(&args.about)?)?;
    if records.is_empty() && args.about.symlink_metadata().is_err() {
        return Err(Kind::UnknownRevision
            .because(format!("`{name}` names no commit and no file here"))
            .suggest("check its spelling, or make a first commit")
            .into());
    }
    Ok(LogReport { records })
}
