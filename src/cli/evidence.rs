use anyhow::Result;

use crate::model::refusal::Kind;
use crate::model::report::RunReport;
use crate::project::Project;
use crate::runs::{self, EvidenceInput};

/// Have the tool execute what proves a criterion, and record what it saw
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors evidence refund c2 --run \"make test-api\" --by human:NAME")]
pub struct Args {
    /// The run
    slug: String,
    /// The criterion, such as c1
    id: String,
    /// The command, where the criterion has none of its own
    #[arg(long, value_name = "CMD")]
    run: Option<String>,
    /// Why it holds. Alone, this proves only a criterion with `judgment: true`
    #[arg(long, value_name = "TEXT")]
    verdict: Option<String>,
    /// Refuse unless this, from the packet, is still the snapshot
    #[arg(long)]
    snapshot: Option<String>,
    /// Run a command that came from another clone without asking
    #[arg(long)]
    yes: bool,
    /// Refused: pasted output is never evidence
    #[arg(long, hide = true, allow_hyphen_values = true)]
    grounded: Option<String>,
}

pub fn run(project: &Project, args: &Args) -> Result<RunReport> {
    refuse_pasted(args.grounded.as_deref())?;
    let input = EvidenceInput {
        command: args.run.as_deref(),
        verdict: args.verdict.as_deref(),
        snapshot: args.snapshot.as_deref(),
        confirmed: args.yes,
    };
    runs::evidence(project, &args.slug, &args.id, &input)
}

pub fn refuse_pasted(grounded: Option<&str>) -> Result<()> {
    if grounded.is_some() {
        return Err(Kind::UngroundedEvidence
            .because("pasted output is never evidence")
            .suggest("have the tool execute the command: git anchors evidence SLUG ID --run CMD")
            .into());
    }
    Ok(())
}
