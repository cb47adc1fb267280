use anyhow::Result;

use crate::check::fix::Fixes;
use crate::check::{self, Scope, Selection};
use crate::model::report::FixReport;
use crate::project::Project;

/// Apply the gates' fixes, such as a formatter
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors fix --staged")]
pub struct Args {
    /// Fix what is staged, and merge the fix into the worktree
    #[arg(long)]
    staged: bool,
    /// Only this gate (repeatable)
    #[arg(long)]
    gate: Vec<String>,
    /// Take every target, changed or not
    #[arg(long)]
    all_files: bool,
}

pub fn run(project: &Project, args: &Args) -> Result<FixReport> {
    let snapshot = if args.staged { project.staged_snapshot()? } else { project.worktree_snapshot()? };
    let scope = Scope { all_files: args.all_files, ..Scope::of(project, snapshot)? };
    check::fix::fix(
        project,
        &scope,
        &Selection::new(&Selection::OF_VERIFY, &args.gate).and_local_gates(),
        Fixes::All,
    )
}
