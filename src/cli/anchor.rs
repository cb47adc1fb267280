use std::collections::BTreeMap;

use anyhow::Result;
use clap::{ArgGroup, ArgMatches};

use super::input;
use crate::model::document::Text;
use crate::model::report::RunReport;
use crate::model::run::{AnchorBody, CriterionSpec};
use crate::project::Project;
use crate::runs;

/// Start a run: write down a goal, and the criteria that will prove it
///
/// Without `--goal`, the body is read from stdin as JSON or YAML.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  echo '{goal: Refund once, criteria: [{text: Tests pass, run: make \
                        test}]}' | git anchors anchor refund")]
#[command(group(ArgGroup::new("provable").args(["run", "test"]).multiple(true)))]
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
    /// Each --test and --run must also fail on the code that the run starts from
    #[arg(long, requires = "provable")]
    fails_before: bool,
}

/// `matches` tell in which order the flags were given.
pub fn run(project: &Project, args: Args, matches: &ArgMatches) -> Result<RunReport> {
    let slug = args.slug.parse()?;
    let body = match &args.goal {
        Some(goal) => AnchorBody {
            goal: Text(goal.clone()),
            criteria: criteria(args, matches),
            ..AnchorBody::default()
        },
        None => {
            input::body("{goal: TEXT, criteria: [{text: TEXT, run: CMD}]}; or use --goal and --criterion")?
        }
    };
    runs::anchor(project, &slug, body)
}

fn criteria(args: Args, matches: &ArgMatches) -> Vec<CriterionSpec> {
    let positions = |flag: &str| matches.indices_of(flag).into_iter().flatten();
    let provable =
        CriterionSpec { fails_before: args.fails_before.then_some(true), ..CriterionSpec::default() };
    let mut criteria = BTreeMap::new();
    for (position, description) in positions("criterion").zip(args.criterion) {
        criteria
            .insert(position, CriterionSpec { text: Some(Text(description)), ..CriterionSpec::default() });
    }
    for (position, command) in positions("run").zip(args.run) {
        criteria.insert(position, CriterionSpec { run: Some(Text(command)), ..provable.clone() });
    }
    for (position, name) in positions("test").zip(args.test) {
        criteria.insert(position, CriterionSpec { test: Some(Text(name)), ..provable.clone() });
    }
    criteria.into_values().collect()
}
