use anyhow::Result;

use crate::model::report::Packet;
use crate::project::Project;
use crate::runs;

/// Print what a second agent needs to check a run
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors validate refund --gate api")]
pub struct Args {
    /// The run
    slug: String,
    /// Only the criteria with this `gate` label
    #[arg(long)]
    gate: Option<String>,
    /// Refuse unless this, from the packet, is still the snapshot
    #[arg(long)]
    snapshot: Option<String>,
}

pub fn run(project: &Project, args: Args) -> Result<Packet> {
    runs::packet(project, &args.slug, args.gate, args.snapshot.as_deref())
}
