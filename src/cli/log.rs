use std::path::PathBuf;

use anyhow::Result;

use crate::model::record::Record;
use crate::model::refusal::Kind;
use crate::model::report::LogReport;
use crate::model::text::shell_word;
use crate::project::Project;
use crate::reviews;

/// Show the records about a commit, a file or a run
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors log src/pay.go")]
pub struct Args {
    /// A commit, a file or a run
    #[arg(value_name = "REV|PATH|SLUG", default_value = "HEAD")]
    about: PathBuf,
    /// Take it for a run, even if a branch or a file has that name
    #[arg(long)]
    run: bool,
}

pub fn run(project: &Project, args: &Args) -> Result<LogReport> {
    project.ledger.require_fetched()?;
    Ok(LogReport { records: records(project, args)? })
}

fn records(project: &Project, Args { about, run }: &Args) -> Result<Vec<Record>> {
    let name = about.to_string_lossy();
    if *run {
        return Ok(project.find_run(&name)?.0.records);
    }
    if let Some(commit) = project.repo.try_resolve(&name)? {
        return reviews::about_commit(project, commit);
    }
    let records = reviews::about_path(project, &project.locate(about)?)?;
    let refusal = match about.symlink_metadata() {
        Ok(found) if found.is_dir() => Kind::NotATarget
            .because(format!("{name} is a folder"))
            .suggest(format!("name a file, or see: git anchors map {}", shell_word(&name))),
        Err(_) if records.is_empty() => match project.find_run(&name) {
            Ok((run, _)) => return Ok(run.records),
            Err(_) => Kind::UnknownRevision
                .because(format!("`{name}` names no commit, file or run here"))
                .suggest(if name == "HEAD" { "make a first commit" } else { "check its spelling" }),
        },
        _ => return Ok(records),
    };
    Err(refusal.into())
}
