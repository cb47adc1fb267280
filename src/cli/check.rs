use std::path::PathBuf;

use anyhow::Result;
use tempfile::NamedTempFile;

use super::input::{self, Content};
use crate::check::{self, Selection};
use crate::exec::Reuse;
use crate::model::policy::Stage;
use crate::model::report::{CheckReport, Occasion};
use crate::project::Project;
use crate::reviews;

/// Run the gates of .anchors.yml on your changes
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors check --staged --gate tests")]
pub struct Args {
    /// Only these files and folders, changed or not
    paths: Vec<PathBuf>,
    #[command(flatten)]
    content: Content,
    /// Only the gates of this stage (default: all but ci and message)
    #[arg(long)]
    stage: Option<Stage>,
    /// Only this gate (repeatable)
    #[arg(long)]
    gate: Vec<String>,
    /// Take every target, changed or not
    #[arg(long)]
    all_files: bool,
    /// Execute commands even if they have passed on this content, and make the kept copy anew
    #[arg(long)]
    fresh: bool,
    /// Stop at the first failure that blocks
    #[arg(long)]
    fail_fast: bool,
    /// Also show the output of commands that pass
    #[arg(long, short)]
    verbose: bool,
}

pub fn run(project: &Project, args: &Args) -> Result<CheckReport> {
    let mut scope = args.content.scope(project, || project.worktree_snapshot())?;
    scope.only = input::paths(project, &args.paths)?;
    for path in scope.only.iter().filter(|path| !path.is_top()) {
        project.require_in(scope.snapshot.tree, path)?;
    }
    scope.all_files = args.all_files || !scope.only.is_empty();
    scope.fail_fast = args.fail_fast;
    scope.verbose = args.verbose;
    if args.fresh {
        scope.reuse = Reuse::Nothing;
    }

    let mut message_file = None;
    if args.stage == Some(Stage::Message) {
        let file = write_message_file(project, args.content.rev.as_deref().unwrap_or("HEAD"))?;
        scope.message = Some(file.path().to_owned());
        message_file = Some(file);
    }

    let stages = match &args.stage {
        Some(stage) => std::slice::from_ref(stage),
        None => &Selection::OF_CHECK,
    };
    let selection = Selection::new(stages, &args.gate).and_local_gates();
    let report = check::check(project, &scope, &selection, Occasion::Check)?;
    // Results are recorded by tree, and one about a message or a few files says nothing of the tree.
    if message_file.is_none() && scope.only.is_empty() {
        check::record(project, &report);
    }
    Ok(CheckReport { to_review: reviews::count(project, report.snapshot), ..report })
}

fn write_message_file(project: &Project, revision: &str) -> Result<NamedTempFile> {
    let file = NamedTempFile::new()?;
    let commit = project.repo.resolve(revision)?;
    std::fs::write(&file, project.repo.message(commit)?)?;
    Ok(file)
}
