use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Result;

use super::{Answer, input, shown};
use crate::model::report::{DueTarget, PendingReport, Reviewed, ReviewedReport};
use crate::model::text;
use crate::project::Project;
use crate::reviews;
use crate::ui::{Choice, Format, Walker};

/// Record a review, or see what is to review
///
/// With no path, on a terminal, this walks through what is due.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors review --pending\n  git anchors review src/pay.go --gate \
                        rule-fulfilled --by human:NAME --findings \"### 1. Refunds twice\"")]
pub struct Args {
    /// The targets; with `--pending`, folders too
    paths: Vec<PathBuf>,
    /// The gate whose question is answered
    #[arg(long)]
    gate: Option<String>,
    /// What was found, each under a `### N. title` heading; `-` reads stdin
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    #[arg(requires = "paths", conflicts_with_all = ["pending", "diff", "since", "all"])]
    findings: Option<String>,
    /// List what is to review, the smallest change first
    #[arg(long)]
    pending: bool,
    /// Only the targets that changed since this commit
    #[arg(long, value_name = "REV")]
    since: Option<String>,
    /// List every target, however many
    #[arg(long, requires = "pending")]
    all: bool,
    /// Show the change since the last review, and record nothing
    #[arg(long, conflicts_with = "pending")]
    diff: bool,
}

pub fn run(project: &Project, args: &Args, format: Format) -> Answer {
    let (paths, gate) = (input::paths(project, &args.paths)?, args.gate.as_deref());
    if !paths.is_empty() && !args.pending && !args.diff && args.since.is_none() {
        let findings = match args.findings.as_deref() {
            Some("-") => Some(text::decode(&input::stdin(text::MAX_INPUT_BYTES)?, "--findings")?),
            given => given.map(str::to_owned),
        };
        return shown(reviews::record(
            project,
            reviews::targets(project, &paths, gate)?,
            findings.as_deref(),
        ));
    }
    if args.diff && !paths.is_empty() {
        // A path that is no target must not read as one with nothing to review.
        reviews::require_targets(project, &paths, gate)?;
    }
    let since = args.since.as_deref().map(|since| project.repo.resolve(since)).transpose()?;
    let pending = reviews::pending(project, gate, &paths, since)?;
    let has_person =
        format == Format::Text && std::io::stdout().is_terminal() && project.console.has_terminal();
    if args.diff {
        shown(reviews::diff(project, &pending.targets))
    } else if args.pending || !has_person || pending.targets.is_empty() {
        shown(Ok(PendingReport { show_all: args.all, ..pending }))
    } else {
        shown(walk(project, &pending.targets))
    }
}

/// Each answer is recorded at once, on the blob that was shown.
fn walk(project: &Project, targets: &[DueTarget]) -> Result<ReviewedReport> {
    let mut walker =
        Walker::new(project.repo.program("GIT_PAGER").ok(), project.repo.program("GIT_EDITOR").ok())?;
    let mut report = ReviewedReport::default();
    for (number, target) in (1..).zip(targets) {
        let diff = reviews::diff(project, std::slice::from_ref(target))?.diff;
        let findings = match walker.review(target, &diff, (number, targets.len()))? {
            Choice::Reviewed { findings } => findings,
            Choice::Skip => continue,
            Choice::Quit => break,
        };
        let reviewed =
            Reviewed { path: target.path.clone(), gate: target.gate.to_string(), blob: target.blob };
        let recorded = reviews::record(project, vec![reviewed], findings.as_deref())?;
        report.reviewed.extend(recorded.reviewed);
        report.findings.extend(recorded.findings);
    }
    Ok(report)
}
