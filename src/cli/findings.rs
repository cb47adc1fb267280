use std::path::PathBuf;

use anyhow::Result;

use super::input;
use crate::model::finding::FindingState;
use crate::model::report::FindingsReport;
use crate::project::Project;
use crate::reviews;

/// List the open findings
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors findings src --all")]
pub struct Args {
    /// Only those in these files or folders
    paths: Vec<PathBuf>,
    /// Only this gate (repeatable)
    #[arg(long)]
    gate: Vec<String>,
    /// Also those that have ended
    #[arg(long)]
    all: bool,
}

pub fn run(project: &Project, args: &Args) -> Result<FindingsReport> {
    let paths = input::paths(project, &args.paths)?;
    project.ledger.require_fetched()?;
    let mut findings = reviews::findings(project)?;

    // A filter that matches no finding may be mistyped, which must not look as if nothing were open.
    for path in &paths {
        if !findings.iter().any(|finding| finding.path.is_within(path)) {
            project.require_file(path)?;
        }
    }
    for gate in &args.gate {
        if !findings.iter().any(|finding| finding.gate == *gate) {
            project.policies.require_on_disk()?.require_gate(gate)?;
        }
    }

    findings.retain(|finding| args.all || finding.state == FindingState::Open);
    findings.retain(|finding| finding.path.is_selected_by(&paths));
    findings.retain(|finding| args.gate.is_empty() || args.gate.contains(&finding.gate));
    Ok(FindingsReport { findings })
}
