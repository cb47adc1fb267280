use std::path::{Path, PathBuf};

use super::answer::{Answer, shown};
use super::export;
use crate::model::report::SetupReport;
use crate::project::Project;
use crate::{reviews, web};

/// Show each target's gates, verdicts, reviews and open findings
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors map src\n  git anchors map --html anchors.html")]
pub struct Args {
    /// A folder, or a file for its whole history (default: the current folder)
    path: Option<PathBuf>,
    /// Write a self-contained page, with the runs, reviews and findings too
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub fn run(project: &Project, args: &Args) -> Answer {
    let within = project.locate(args.path.as_deref().unwrap_or(Path::new(".")))?;
    let Some(file) = &args.html else { return shown(reviews::map(project, within)) };

    export::require_overwritable(file, "--html")?;
    export::write(file, &web::export(project, &within)?)?;

    let mut report = SetupReport::default();
    report.ok(format!("wrote {}", file.display()));
    shown(Ok(report))
}
