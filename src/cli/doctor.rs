use anyhow::Result;

use crate::install;
use crate::model::report::SetupReport;
use crate::project::Project;

/// Find what is wrong with the setup
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors doctor")]
pub struct Args {}

pub fn run(project: &Project, _: &Args) -> Result<SetupReport> {
    install::doctor(project)
}
