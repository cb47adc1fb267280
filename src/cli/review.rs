use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Result;

use super::{Answer, input, shown};
use crate::model::report::{DueTarget, PendingReport, Reviewed, ReviewedReport};
use crate::model::text;
use crate::project::Project;
use crate::reviews;
use crate::ui::{Choice, Format, InteractiveReview};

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
    let paths = input::paths(project, &args.paths)?;
    let gate = args.gate.as_deref();
    let records_review = !paths.is_empty() && !args.pending && !args.diff && args.since.is_none();
    if records_review {
        let findings = read_findings(args)?;
        let targets = reviews::targets(project, &paths, gate)?;
        return shown(reviews::record(project, targets, findings.as_deref()));
    }

    if args.diff && !paths.is_empty() {
        // A path that is no target must not look like one with nothing to review.
        reviews::require_targets(project, &paths, gate)?;
    }
    let since = match &args.since {
        Some(revision) => Some(project.repo.resolve(revision)?),
        None => None,
    };
    let pending = reviews::pending(project, gate, &paths, since)?;
    if args.diff {
        return shown(reviews::diff(project, &pending.targets));
    }

    let is_interactive =
        format == Format::Text && std::io::stdout().is_terminal() && project.console.has_terminal();
    if args.pending || !is_interactive || pending.targets.is_empty() {
        return shown(Ok(PendingReport { show_all: args.all, ..pending }));
    }
    shown(review_interactively(project, &pending.targets))
}

fn read_findings(args: &Args) -> Result<Option<String>> {
    if args.findings.as_deref() != Some("-") {
        return Ok(args.findings.clone());
    }
    let bytes = input::stdin(text::MAX_INPUT_BYTES)?;
    Ok(Some(text::decode(&bytes, "--findings")?))
}

/// Each answer is recorded at once, on the blob that was shown.
fn review_interactively(project: &Project, targets: &[DueTarget]) -> Result<ReviewedReport> {
    let pager = project.repo.program("GIT_PAGER").ok();
    let editor = project.repo.program("GIT_EDITOR").ok();
    let mut walker = InteractiveReview::new(pager, editor)?;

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
