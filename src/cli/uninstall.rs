use anyhow::Result;

use crate::install;
use crate::model::agent::Agent;
use crate::model::report::SetupReport;
use crate::project::Project;

/// Remove the hooks, and keep the policy and the ledger
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors uninstall")]
pub struct Args {
    /// Remove only this coding agent's hooks and instructions
    #[arg(long)]
    agent: Vec<Agent>,
}

pub fn run(project: &Project, args: &Args) -> Result<SetupReport> {
    install::uninstall(project, &args.agent)
}
