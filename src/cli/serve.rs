use anyhow::Result;

use crate::model::report::SetupReport;
use crate::project::Project;
use crate::web;

/// Serve a local page for reviewing: the report, assents, changes, findings and runs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors serve --port 7411")]
pub struct Args {
    /// The port on 127.0.0.1 (default: any free one)
    #[arg(long)]
    port: Option<u16>,
}

pub fn run(project: &Project, args: &Args) -> Result<SetupReport> {
    web::serve(project, args.port.unwrap_or(0))?;
    Ok(SetupReport::default())
}
