use anyhow::Result;

use crate::install;
use crate::model::agent::Agent;
use crate::model::report::SetupReport;
use crate::project::Project;

/// Write a starter policy, and install the hooks
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors init --agent claude")]
pub struct Args {
    /// Also add our hooks and instructions to this coding agent's project settings
    #[arg(long)]
    agent: Vec<Agent>,
}

pub fn run(project: &Project, args: &Args) -> Result<SetupReport> {
    install::init(project, &args.agent)
}
