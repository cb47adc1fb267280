use anyhow::Result;

use super::answer::{Answer, shown};
use crate::check::{Scope, verify};
use crate::model::report::PlainReport;
use crate::project::Project;
use crate::{branch, ci, ui};

/// Show what a branch promised, what was proven, and what needs a look
///
/// It executes nothing. In CI it finds the base and fetches the records as `verify` does.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors report --markdown")]
pub struct Args {
    /// The branch or commit
    #[arg(default_value = "HEAD")]
    rev: String,
    /// What it is to join (default: from the CI event, else the nearest protected branch)
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Print Markdown, for a pull or merge request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

pub fn run(project: &Project, args: &Args) -> Answer {
    let scope = scope(project, args)?;
    let name = project.repo.local_branch_named(&args.rev)?;
    let report = branch::report(project, &scope, name)?;
    if args.markdown {
        return shown(Ok(PlainReport { text: ui::branch::markdown(&report) }));
    }
    shown(Ok(report))
}

fn scope(project: &Project, args: &Args) -> Result<Scope> {
    let commit = project.repo.resolve(&args.rev)?;
    if ci::is_running() {
        return verify::scope_of_report(project, commit, args.base.as_deref());
    }
    project.ledger.require_fetched()?;
    let snapshot = project.repo.snapshot_of(commit)?;
    match &args.base {
        Some(base) => Scope::against(project, snapshot, project.repo.resolve(base)?),
        None => Scope::of(project, snapshot),
    }
}
