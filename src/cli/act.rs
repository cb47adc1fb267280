use std::ffi::OsString;

use anyhow::Result;

use crate::check;
use crate::model::report::ActReport;
use crate::project::Project;
use crate::ui::Format;

/// Run a command once its grant's requirements are met
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors act open_pr -- gh pr create --fill")]
pub struct Args {
    /// The grant
    name: String,
    /// The command and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub fn run(project: &Project, args: &Args, format: Format) -> Result<ActReport> {
    check::act::act(project, &args.name, &args.command, format == Format::Json)
}
