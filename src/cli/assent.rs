use anyhow::Result;

use super::input::Content;
use crate::assent::Request;
use crate::check::{Scope, likely_snapshot};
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
    let requests = requests_to_ask(project, args, &scope)?;
    inbox::ask(project, &scope, &requests)
}

fn requests_to_ask(project: &Project, args: &Args, scope: &Scope) -> Result<Vec<Request>> {
    if let Some(gate) = &args.overrule
        && let Some(reason) = &args.reason
    {
        return inbox::overrule(project, scope, gate, &text::required(reason, "--reason")?);
    }
    if args.policy {
        return inbox::policy_change(project, scope);
    }

    let requests_in_scope = inbox::gather(project, scope)?;
    if args.content.rev.is_some() {
        return Ok(requests_in_scope);
    }
    // Gathering has posted those to the queue, which also holds what other commands are waiting for.
    Ok(inbox::Inbox::read(project)?.posted())
}
