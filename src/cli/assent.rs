use anyhow::Result;

use super::input::Content;
use crate::check::likely_snapshot;
use crate::inbox;
use crate::model::content::{Snapshot, Source};
use crate::model::report::AssentReport;
use crate::model::text;
use crate::project::Project;

/// Answer what waits for a person, on your terminal
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors assent\n  git anchors assent --overrule keep-tests \
                        --reason \"Those tests covered a removed feature\"")]
pub struct Args {
    /// Accept that the change alters or removes gates
    #[arg(long, conflicts_with = "overrule")]
    policy: bool,
    /// Allow this one change although the gate does not hold
    #[arg(long, value_name = "GATE", requires = "reason")]
    overrule: Option<String>,
    /// Why it is overruled
    #[arg(long, value_name = "TEXT", requires = "overrule")]
    reason: Option<String>,
    #[command(flatten)]
    content: Content,
    /// Take the worktree (default: what is staged, if anything is)
    #[arg(long, conflicts_with_all = ["staged", "rev"])]
    worktree: bool,
    /// Take this tree, as a blocked commit names it
    #[arg(long, conflicts_with_all = ["staged", "rev", "worktree"])]
    tree: Option<String>,
}

pub fn run(project: &Project, args: &Args) -> Result<AssentReport> {
    let scope = args.content.scope(project, || match &args.tree {
        Some(tree) => Ok(Snapshot { tree: project.repo.resolve_tree(tree)?, source: Source::Index }),
        None if args.worktree => project.worktree_snapshot(),
        None => likely_snapshot(project),
    })?;
    let requests = match args.overrule.as_ref().zip(args.reason.as_ref()) {
        Some((gate, reason)) => inbox::overrule(project, &scope, gate, &text::required(reason, "--reason")?)?,
        None if args.policy => inbox::policy_change(project, &scope)?,
        None if args.content.rev.is_some() => inbox::gather(project, &scope, true)?,
        None => inbox::gather(project, &scope, true).map(|_| project.assent_queue().pending())?,
    };
    inbox::ask(project, &scope, &requests)
}
