use std::ffi::OsString;
use std::fmt::Write;
use std::sync::Arc;

use anyhow::Result;
use clap::{Arg, ValueHint};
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

/// A name from the repository that an argument can take.
struct Candidate {
    name: String,
    description: String,
}

type CandidateSource = fn(&Project) -> Result<Vec<Candidate>>;

pub fn run(args: &Args, definition: clap::Command) -> Result<PlainReport> {
    if !args.typed.is_empty() {
        return Ok(PlainReport { text: complete(&args.typed, definition)? });
    }
    let script = match args.shell {
        Shell::Bash => include_str!("../../hooks/completion.bash"),
        Shell::Zsh => include_str!("../../hooks/completion.zsh"),
        Shell::Fish => include_str!("../../hooks/completion.fish"),
    };
    Ok(PlainReport { text: script.to_owned() })
}

/// One line for each completion of the last word. If there is none, the shell completes file names.
fn complete(typed: &[OsString], definition: clap::Command) -> Result<String> {
    let mut definition = definition.no_binary_name(true).mut_subcommands(|subcommand| {
        let name = subcommand.get_name().to_owned();
        subcommand.mut_args(|argument| with_candidates(&name, argument))
    });
    let completions =
        clap_complete::engine::complete(&mut definition, typed.to_vec(), typed.len() - 1, None)?;

    let wants_flag = typed.last().is_some_and(|word| word.as_encoded_bytes().starts_with(b"-"));
    let mut lines = String::new();
    for completion in completions {
        let word = completion.get_value().to_string_lossy();
        if word.starts_with('-') != wants_flag {
            continue;
        }
        let help = completion.get_help().map_or_default(ToString::to_string);
        let description = text::shorten(&help.replace(char::is_control, " "), 100);
        writeln!(lines, "{word}\t{description}")?;
    }
    Ok(lines)
}

fn with_candidates(subcommand: &str, argument: Arg) -> Arg {
    let source: CandidateSource = match (subcommand, argument.get_id().as_str()) {
        // The slug of a new run, and a label of criteria rather than a gate of the policy.
        ("anchor", "slug") | ("validate", "gate") => return argument,
        (_, "slug") | ("judge", "run") => slugs,
        (_, "gate" | "overrule") => gates,
        ("resolve" | "dismiss", "id") => findings,
        ("act", "name") => grants,
        _ if argument.get_action().takes_values() => return argument.value_hint(ValueHint::Other),
        _ => return argument,
    };
    argument.add(ArgValueCandidates::new(move || load_candidates(source).unwrap_or_default()))
}

fn load_candidates(source: CandidateSource) -> Result<Vec<CompletionCandidate>> {
    let project = Project::open(Arc::new(SilentConsole), ".".as_ref())?;
    Ok(source(&project)?
        .into_iter()
        .map(|Candidate { name, description }| CompletionCandidate::new(name).help(Some(description.into())))
        .collect())
}

fn slugs(project: &Project) -> Result<Vec<Candidate>> {
    let newest_first = runs::summaries(project)?.0.into_iter().rev();
    Ok(newest_first.map(|run| Candidate { name: run.slug.to_string(), description: run.goal }).collect())
}

fn gates(project: &Project) -> Result<Vec<Candidate>> {
    let policy = project.policies.on_disk_or_empty()?;
    let mut candidates = Vec::new();
    for gate in &policy.gates {
        let layer = gate.layer().map_or_default(text::variant_name);
        candidates.push(Candidate { name: gate.name.clone(), description: layer });
    }
    Ok(candidates)
}

fn findings(project: &Project) -> Result<Vec<Candidate>> {
    let open = reviews::findings(project)?.into_iter().filter(|finding| finding.state == FindingState::Open);
    Ok(open.map(|finding| Candidate { name: finding.id, description: finding.title }).collect())
}

fn grants(project: &Project) -> Result<Vec<Candidate>> {
    let policy = project.policies.on_disk_or_empty()?;
    let mut candidates = Vec::new();
    for (name, grant) in &policy.grants {
        candidates.push(Candidate { name: name.clone(), description: grant.requires.join(", ") });
    }
    Ok(candidates)
}
