use anyhow::Result;

use crate::install;
use crate::model::agent::Agent;
use crate::model::report::SetupReport;
use crate::project::Project;

/// Install the hooks, and write .anchors.yml from the checks that you have
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors init --agent claude")]
pub struct Args {
    /// Also add our hooks and instructions to this coding agent's project settings
    #[arg(long)]
    agent: Vec<Agent>,
    /// Only install the hooks, as a project's install step does. Outside a repository, do nothing
    #[arg(long, conflicts_with = "agent")]
    pub hooks_only: bool,
}

pub fn run(project: &Project, args: &Args) -> Result<SetupReport> {
    if args.hooks_only {
        return install::init_hooks(project);
    }
    install::init(project, &args.agent)
}
