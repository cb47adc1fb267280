use anyhow::Result;

use crate::model::policy::PolicySpec;
use crate::model::report::PlainReport;

/// Print the policy's JSON Schema
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors schema > anchors.schema.json")]
pub struct Args {}

pub fn run(_: &Args) -> Result<PlainReport> {
    let schema = schemars::schema_for!(PolicySpec);
    Ok(PlainReport { text: serde_json::to_string_pretty(&schema)? + "\n" })
}
