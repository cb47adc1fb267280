use std::fs::Metadata;
use std::path::PathBuf;

use anyhow::Result;

use crate::model::record::Record;
use crate::model::refusal::Kind;
use crate::model::report::LogReport;
use crate::model::text::shell_word;
use crate::project::Project;
use crate::reviews;

/// Show the records about a commit, a range of commits, a file or a run
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors log src/pay.go")]
pub struct Args {
    /// A commit, a range such as `main..HEAD`, a file or a run
    #[arg(value_name = "REV|RANGE|PATH|SLUG", default_value = "HEAD")]
    about: PathBuf,
    /// Take it for a run, even if a branch or a file has that name
    #[arg(long)]
    run: bool,
}

pub fn run(project: &Project, args: &Args) -> Result<LogReport> {
    project.ledger.require_fetched()?;
    Ok(LogReport { records: records(project, args)? })
}

fn records(project: &Project, args: &Args) -> Result<Vec<Record>> {
    let name = args.about.to_string_lossy();
    if args.run {
        let (run, _) = project.find_run(&name)?;
        return Ok(run.records);
    }
    if let Some((from, to)) = name.split_once("..")
        && !from.ends_with('/')
        && !to.starts_with('/')
        && name != ".."
        && args.about.symlink_metadata().is_err()
    {
        let resolve =
            |revision: &str| project.repo.resolve(if revision.is_empty() { "HEAD" } else { revision });
        let tip = resolve(to.trim_start_matches('.'))?;
        let from = resolve(from)?;
        return reviews::about_range(project, project.repo.merge_base(from, &[tip])?.unwrap_or(from), tip);
    }
    if let Some(commit) = project.repo.try_resolve(&name)? {
        return reviews::about_commit(project, commit);
    }

    let path_records = reviews::about_path(project, &project.locate(&args.about)?)?;
    let metadata = args.about.symlink_metadata();
    if metadata.as_ref().is_ok_and(Metadata::is_dir) {
        return Err(Kind::NotATarget
            .because(format!("{name} is a folder"))
            .suggest(format!("name a file, or see: git anchors map {}", shell_word(&name)))
            .into());
    }
    // A file that has been deleted may still have records.
    if metadata.is_ok() || !path_records.is_empty() {
        return Ok(path_records);
    }

    if let Ok((run, _)) = project.find_run(&name) {
        return Ok(run.records);
    }
    let next_step = if name == "HEAD" { "make a first commit" } else { "check its spelling" };
    Err(Kind::UnknownRevision
        .because(format!("`{name}` names no commit, file or run here"))
        .suggest(next_step)
        .into())
}
