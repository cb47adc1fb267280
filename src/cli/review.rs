use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Result;

use super::answer::{Answer, shown};
use super::input;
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
    /// What was found, each under a `### N. title` heading that may name `PATH:LINE`; `-` reads stdin
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    #[arg(requires = "paths", conflicts_with_all = ["pending", "diff", "since", "all", "page"])]
    findings: Option<String>,
    /// List what is to review: this branch's files first, and the smallest change first
    #[arg(long)]
    pending: bool,
    /// Only the targets that changed since this commit
    #[arg(long, value_name = "REV")]
    since: Option<String>,
    /// List every target, however many
    #[arg(long, requires = "pending")]
    all: bool,
    /// List this page of the targets
    #[arg(long, value_name = "N", conflicts_with_all = ["all", "diff"], requires = "pending")]
    page: Option<usize>,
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
        reviews::require_as_seen(project, &targets)?;
        let findings = reviews::place_findings(findings.as_deref(), &targets)?;
        return shown(reviews::record(project, targets, &findings));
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
        let report = reviews::diff(project, &pending)?;
        reviews::note_as_seen(project, &report.targets, reviews::ReadingPlace::Command);
        // A file that is not due any more has been seen as it is, too.
        for path in &paths {
            reviews::note_as_seen(
                project,
                &reviews::targets(project, std::slice::from_ref(path), gate).unwrap_or_default(),
                reviews::ReadingPlace::Command,
            );
        }
        return shown(Ok(report));
    }

    let is_interactive =
        format == Format::Text && std::io::stdout().is_terminal() && project.console.has_terminal();
    if args.pending || !is_interactive || pending.is_empty() {
        let page = if args.all { None } else { Some(args.page.unwrap_or(1)) };
        return shown(Ok(PendingReport::new(pending, page, project.locate(".".as_ref())?)));
    }
    shown(review_interactively(project, &pending))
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

        let reviewed = vec![Reviewed::of(target)];
        let findings = reviews::place_findings(findings.as_deref(), &reviewed)?;
        let recorded = reviews::record(project, reviewed, &findings)?;
        report.reviewed.extend(recorded.reviewed);
        report.findings.extend(recorded.findings);
    }
    Ok(report)
}
