use anyhow::Result;

use super::input;
use crate::model::document::Text;
use crate::model::report::RunReport;
use crate::model::run::{AnchorBody, CriterionSpec};
use crate::project::Project;
use crate::runs;

/// Start a run: freeze its goal and its criteria
///
/// Without `--goal`, the body is read from stdin as JSON or YAML.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  echo '{goal: Refund once, criteria: [{text: Tests pass, run: make \
                        test}]}' | git anchors anchor refund")]
pub struct Args {
    /// A short name for the run
    slug: String,
    /// What the work is for
    #[arg(long)]
    goal: Option<String>,
    /// Something that a validator must prove (repeatable)
    #[arg(long, requires = "goal")]
    criterion: Vec<String>,
    /// A criterion that this command proves (repeatable)
    #[arg(long, requires = "goal", value_name = "CMD")]
    run: Vec<String>,
    /// A criterion that this test proves, in the report of the tests gate (repeatable)
    #[arg(long, requires = "goal", value_name = "NAME")]
    test: Vec<String>,
}

pub fn run(project: &Project, args: Args) -> Result<RunReport> {
    let slug = args.slug.parse()?;
    let body = match args.goal {
        Some(goal) => body_from_flags(goal, args.criterion, args.run, args.test),
        None => {
            input::body("{goal: TEXT, criteria: [{text: TEXT, run: CMD}]}; or use --goal and --criterion")?
        }
    };
    runs::anchor(project, &slug, body)
}

fn body_from_flags(
    goal: String,
    descriptions: Vec<String>,
    commands: Vec<String>,
    tests: Vec<String>,
) -> AnchorBody {
    let mut criteria = Vec::new();
    for description in descriptions {
        criteria.push(CriterionSpec { text: Some(Text(description)), ..CriterionSpec::default() });
    }
    for command in commands {
        criteria.push(CriterionSpec { run: Some(Text(command)), ..CriterionSpec::default() });
    }
    for name in tests {
        criteria.push(CriterionSpec { test: Some(Text(name)), ..CriterionSpec::default() });
    }
    AnchorBody { goal: Text(goal), criteria, ..AnchorBody::default() }
}
