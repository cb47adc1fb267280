use std::ffi::OsString;
use std::sync::Arc;

use anyhow::Result;
use clap::{Arg, Command, ValueHint};
use clap_complete::{ArgValueCandidates, CompletionCandidate};

use crate::model::console::SilentConsole;
use crate::model::finding::FindingState;
use crate::model::report::PlainReport;
use crate::model::text;
use crate::project::Project;
use crate::{reviews, runs};

/// Print the completions for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors completions fish > ~/.config/fish/conf.d/git-anchors.fish")]
pub struct Args {
    /// The shell
    shell: Shell,
    /// What was typed so far. Prints what the last word may become, each with a tab and a description.
    #[arg(last = true, hide = true)]
    typed: Vec<OsString>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

/// Names from the repository, each with a description.
type Names = fn(&Project) -> Result<Vec<(String, String)>>;

pub fn run(args: &Args) -> Result<PlainReport> {
    let text = match args.shell {
        _ if !args.typed.is_empty() => offers(&args.typed)?,
        Shell::Bash => include_str!("../../hooks/completion.bash").to_owned(),
        Shell::Zsh => include_str!("../../hooks/completion.zsh").to_owned(),
        Shell::Fish => include_str!("../../hooks/completion.fish").to_owned(),
    };
    Ok(PlainReport { text })
}

/// Where this offers nothing, the shell offers files.
fn offers(typed: &[OsString]) -> Result<String> {
    let mut definition = super::definition().no_binary_name(true).mut_subcommands(with_names);
    let wants_flag = typed.last().is_some_and(|word| word.as_encoded_bytes().starts_with(b"-"));
    let mut lines = String::new();
    for offer in clap_complete::engine::complete(&mut definition, typed.to_vec(), typed.len() - 1, None)? {
        let word = offer.get_value().to_string_lossy();
        if word.starts_with('-') == wants_flag {
            let about = offer.get_help().map(ToString::to_string).unwrap_or_default();
            let about = text::shorten(&about.replace(char::is_control, " "), 100);
            lines.extend([&word, "\t", &about, "\n"]);
        }
    }
    Ok(lines)
}

fn with_names(command: Command) -> Command {
    let name = command.get_name().to_owned();
    command.mut_args(|argument: Arg| {
        let names: Names = match (name.as_str(), argument.get_id().as_str()) {
            ("anchor", "slug") | ("validate", "gate") => return argument,
            (_, "slug") | ("judge", "run") => slugs,
            (_, "gate" | "overrule") => gates,
            ("resolve" | "dismiss", "id") => findings,
            ("act", "name") => grants,
            _ if argument.get_action().takes_values() => return argument.value_hint(ValueHint::Other),
            _ => return argument,
        };
        argument.add(ArgValueCandidates::new(move || {
            let names = Project::open(Arc::new(SilentConsole), None).and_then(|project| names(&project));
            let offer =
                |(name, about): (String, String)| CompletionCandidate::new(name).help(Some(about.into()));
            names.unwrap_or_default().into_iter().map(offer).collect()
        }))
    })
}

fn slugs(project: &Project) -> Result<Vec<(String, String)>> {
    Ok(runs::summaries(project)?.0.into_iter().rev().map(|run| (run.slug.to_string(), run.goal)).collect())
}

fn gates(project: &Project) -> Result<Vec<(String, String)>> {
    let policy = project.policies.on_disk_or_empty()?;
    Ok(policy
        .gates
        .iter()
        .map(|gate| (gate.name.clone(), gate.layer().map(text::word).unwrap_or_default()))
        .collect())
}

fn findings(project: &Project) -> Result<Vec<(String, String)>> {
    let open = reviews::findings(project)?.into_iter().filter(|finding| finding.state == FindingState::Open);
    Ok(open.map(|finding| (finding.id, finding.title)).collect())
}

fn grants(project: &Project) -> Result<Vec<(String, String)>> {
    let policy = project.policies.on_disk_or_empty()?;
    Ok(policy.grants.iter().map(|(name, grant)| (name.clone(), grant.requires.join(", "))).collect())
}
