use anyhow::Result;

use super::input::Content;
use crate::check::{self, Selection};
use crate::exec::Reuse;
use crate::model::policy::Stage;
use crate::model::report::{CheckReport, Occasion};
use crate::project::Project;
use crate::reviews;

/// Decide the gates on the worktree, the index or a commit
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors check --staged --gate tests")]
pub struct Args {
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
}

pub fn run(project: &Project, args: &Args) -> Result<CheckReport> {
    let mut scope = args.content.scope(project, || project.worktree_snapshot())?;
    scope.all_files = args.all_files;
    if args.fresh {
        scope.reuse = Reuse::Nothing;
    }
    let message = (args.stage == Some(Stage::Message)).then(tempfile::NamedTempFile::new).transpose()?;
    if let Some(file) = &message {
        std::fs::write(
            file,
            project.repo.message(project.repo.resolve(args.content.rev.as_deref().unwrap_or("HEAD"))?)?,
        )?;
        scope.message = Some(file.path().to_owned());
    }
    let stages = args.stage.as_ref().map_or(&Selection::OF_CHECK[..], std::slice::from_ref);
    let report = check::check(project, &scope, &Selection::new(stages, &args.gate), Occasion::Check)?;
    // A result about a message is none about the tree.
    if message.is_none() {
        check::record(project, &report);
    }
    Ok(CheckReport { to_review: reviews::count(project, report.snapshot), ..report })
}
