//! The command line: one file for each command.

mod answer;
mod export;
mod help;
mod input;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::{ArgMatches, CommandFactory, FromArgMatches};

use self::answer::{Answer, shown, shown_run};
use crate::model::actor::Actor;
use crate::model::refusal::{Exit, Kind, Refusal};
use crate::model::report::SetupReport;
use crate::model::text;
use crate::project::{GivenName, Project};
use crate::system;
use crate::ui::{Format, Output, Terminal};

/// Git hooks and a CI check that make "done" mean something, for people and for coding agents
#[derive(clap::Parser)]
#[command(name = "git-anchors", bin_name = "git anchors", version)]
#[command(after_help = "Exits: 0 yes, 1 no, 2 refused, 3 could not decide.\nStart with: git anchors init")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON envelope
    #[arg(long, global = true, conflicts_with = "text", help_heading = "Global options")]
    json: bool,
    /// Print text, even where the envelope is the default
    #[arg(long, global = true, help_heading = "Global options")]
    text: bool,
    /// Who is acting: `human:NAME` or `agent:VENDOR/MODEL` (default: `$ANCHORS_BY`)
    #[arg(long, global = true, value_name = "WHO", help_heading = "Global options")]
    by: Option<Actor>,
}

mod act;
mod amend;
mod anchor;
mod assent;
mod check;
mod claim;
mod close;
mod completions;
mod dismiss;
mod doctor;
mod evidence;
mod fail;
mod findings;
mod fix;
mod hook;
mod init;
mod judge;
mod log;
mod man;
mod map;
mod prove;
mod redact;
mod report;
mod resolve;
mod review;
mod schema;
mod serve;
mod set;
mod status;
mod sync;
mod uninstall;
mod validate;
mod verify;

#[derive(clap::Subcommand)]
enum Command {
    Init(init::Args),
    Check(check::Args),
    Fix(fix::Args),
    Verify(verify::Args),
    Report(report::Args),
    Doctor(doctor::Args),
    Uninstall(uninstall::Args),
    Anchor(anchor::Args),
    Claim(claim::Args),
    Amend(amend::Args),
    Validate(validate::Args),
    Evidence(evidence::Args),
    Fail(fail::Args),
    Set(set::Args),
    Status(status::Args),
    Close(close::Args),
    Prove(prove::Args),
    Review(review::Args),
    Findings(findings::Args),
    Resolve(resolve::Args),
    Dismiss(dismiss::Args),
    Map(map::Args),
    Judge(judge::Args),
    Assent(assent::Args),
    Act(act::Args),
    Serve(serve::Args),
    Sync(sync::Args),
    Log(log::Args),
    Redact(redact::Args),
    Hook(hook::Args),
    Completions(completions::Args),
    Man(man::Args),
    Schema(schema::Args),
}

/// Agents drive these, so they answer with an envelope unless a terminal is looking.
const RUN_COMMANDS: [&str; 10] =
    ["anchor", "claim", "amend", "validate", "evidence", "fail", "set", "status", "close", "prove"];

pub fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    let exit = match hook::agent_named(&arguments[1..]) {
        Some(agent) => hook::answer_agent(agent),
        None => parse_and_answer(&arguments).unwrap_or_else(|error| misused(&error, &arguments[1..])),
    };
    ExitCode::from(exit.code())
}

fn parse_and_answer(arguments: &[OsString]) -> Result<Exit, clap::Error> {
    let matches = definition().try_get_matches_from(arguments)?;
    let cli = Cli::from_arg_matches(&matches)?;
    let (name, matches) = matches.subcommand().unwrap_or(("", &matches));
    Ok(execute(&output(name, cli.json, cli.text), cli, matches))
}

/// The definition of the command line, from which its manuals are generated.
pub fn definition() -> clap::Command {
    help::with_groups(Cli::command())
}

fn output(command: &str, json: bool, text: bool) -> Output {
    let format = match command {
        _ if json || (RUN_COMMANDS.contains(&command) && !text && !std::io::stdout().is_terminal()) => {
            Format::Json
        }
        "hook" => Format::Hook,
        _ => Format::Text,
    };
    Output { format, command: command.to_owned() }
}

fn execute(output: &Output, cli: Cli, matches: &ArgMatches) -> Exit {
    let mut project = None;
    let answer = match cli.command {
        Command::Completions(args) => shown(completions::run(&args, definition())),
        Command::Man(args) => shown(man::run(&args, definition())),
        Command::Schema(args) => shown(schema::run(&args)),
        // An install step also runs where there is no `.git`, as when a container is built.
        Command::Init(args) if args.hooks_only && !crate::git::is_inside_repository(".".as_ref()) => {
            shown(Ok(SetupReport::default()))
        }
        command => open(output, cli.by)
            .and_then(|opened| dispatch(project.insert(opened), command, matches, output.format)),
    };
    match answer {
        Ok(report) => output.report(&*report, || project.as_ref()?.repo.program("GIT_PAGER").ok()),
        Err(error) => {
            let refusal = Refusal::from_error(&error);
            let is_sandboxed =
                refusal.kind == Kind::Io && project.is_some_and(|project| project.repo.is_read_only());
            output.refusal(&if is_sandboxed { read_only(&refusal.message) } else { refusal })
        }
    }
}

fn read_only(problem: &str) -> Refusal {
    Kind::Io.because(format!("the git folder is read-only here, as in an agent's sandbox: {problem}")).suggest(
        "run this command outside the sandbox; in Codex, ask for that with `sandbox_permissions: require_escalated`",
    )
}

fn open(output: &Output, by: Option<Actor>) -> Result<Project> {
    let command = output.command.as_str();
    let invalid = |problem: String| {
        Kind::Usage.because(format!("ANCHORS_BY is not valid: {problem}")).suggest("correct it, or unset it")
    };
    let mut given = GivenName { flag: by, variable: None };
    if let (None, Some(name)) = (&given.flag, system::variable("ANCHORS_BY")) {
        given.variable = Some(name.parse().map_err(invalid)?);
    }
    let project =
        Project::open(Arc::new(Terminal::new(output.format)), ".".as_ref())?.identify(command, given)?;
    // These run commands before they write, and that time would be lost.
    if ["anchor", "prove", "evidence", "close"].contains(&command) && project.repo.is_read_only() {
        return Err(read_only("nothing could be recorded").into());
    }
    Output::set_colour(project.repo.config("color.ui").as_deref());
    Ok(project)
}

fn dispatch(project: &Project, command: Command, matches: &ArgMatches, format: Format) -> Answer {
    match command {
        Command::Init(args) => shown(init::run(project, &args)),
        Command::Check(args) => shown(check::run(project, &args)),
        Command::Fix(args) => shown(fix::run(project, &args)),
        Command::Verify(args) => shown(verify::run(project, &args)),
        Command::Report(args) => report::run(project, &args),
        Command::Doctor(args) => shown(doctor::run(project, &args)),
        Command::Uninstall(args) => shown(uninstall::run(project, &args)),
        Command::Anchor(args) => shown_run(anchor::run(project, args, matches), format),
        Command::Claim(args) => shown_run(claim::run(project, args), format),
        Command::Amend(args) => shown_run(amend::run(project, &args), format),
        Command::Validate(args) => shown(validate::run(project, args)),
        Command::Evidence(args) => shown_run(evidence::run(project, &args), format),
        Command::Fail(args) => shown_run(fail::run(project, &args), format),
        Command::Set(args) => shown_run(set::run(project, &args), format),
        Command::Status(args) => status::run(project, &args),
        Command::Close(args) => shown_run(close::run(project, &args), format),
        Command::Prove(args) => shown_run(prove::run(project, &args), format),
        Command::Review(args) => review::run(project, &args, format),
        Command::Findings(args) => shown(findings::run(project, &args)),
        Command::Resolve(args) => shown(resolve::run(project, &args)),
        Command::Dismiss(args) => shown(dismiss::run(project, &args)),
        Command::Map(args) => map::run(project, &args),
        Command::Judge(args) => judge::run(project, &args),
        Command::Assent(args) => shown(assent::run(project, &args)),
        Command::Act(args) => shown(act::run(project, &args, format)),
        Command::Serve(args) => shown(serve::run(project, &args)),
        Command::Sync(args) => shown(sync::run(project, &args)),
        Command::Log(args) => shown(log::run(project, &args)),
        Command::Redact(args) => shown(redact::run(project, &args)),
        Command::Hook(args) => hook::run(project, args),
        Command::Completions(_) | Command::Man(_) | Command::Schema(_) => {
            unreachable!("these need no repository")
        }
    }
}

/// Help, the version, or a usage error, which gets an envelope like any other.
fn misused(error: &clap::Error, arguments: &[OsString]) -> Exit {
    let words: Vec<&str> =
        arguments.iter().filter_map(|word| word.to_str()).take_while(|word| *word != "--").collect();
    let definition = Cli::command();
    let command =
        words.iter().copied().find(|word| definition.find_subcommand(word).is_some()).unwrap_or_default();
    let output = output(command, words.contains(&"--json"), words.contains(&"--text"));
    if output.format != Format::Json || !error.use_stderr() {
        let _ = error.print();
        return if error.use_stderr() { Exit::Refused } else { Exit::Yes };
    }
    let said = error.render().to_string();
    let message = text::one_line(said.split("\n\n").next().unwrap_or_default().trim_start_matches("error: "));
    let tips = said.lines().filter_map(|line| line.trim().strip_prefix("tip: "));
    output.refusal(
        &tips
            .fold(Kind::Usage.because(message), Refusal::suggest)
            .suggest(format!("see: git anchors help {command}").trim_end()),
    )
}
