use anyhow::Result;

use crate::model::refusal::Kind;
use crate::model::report::RunReport;
use crate::project::Project;
use crate::runs;

/// Write a criterion's custom field, which the policy's `fields` declares
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors set refund c1 ticket PAY-12")]
pub struct Args {
    /// The run
    slug: String,
    /// The criterion, such as c1
    id: String,
    /// The field, or FIELD=VALUE
    field: String,
    /// Its value
    #[arg(allow_negative_numbers = true)]
    value: Option<String>,
}

pub fn run(project: &Project, args: &Args) -> Result<RunReport> {
    let (field, value) = match &args.value {
        Some(value) => (args.field.as_str(), value.as_str()),
        None => args.field.split_once('=').ok_or_else(|| {
            Kind::Usage.because("the field has no value").suggest("give FIELD VALUE, or FIELD=VALUE")
        })?,
    };
    runs::set(project, &args.slug, &args.id, field, value)
}
