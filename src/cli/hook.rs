use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;

use super::answer::{Answer, shown};
use super::input;
use crate::check::{self, Scope, Selection};
use crate::install::{self, EarlierHook};
use crate::model::agent::Agent;
use crate::model::policy::Stage;
use crate::model::push::PushedRef;
use crate::model::refusal::{Exit, Kind};
use crate::model::report::{CheckReport, SetupReport};
use crate::project::Project;
use crate::{agent, publish, ui};

const MAX_STDIN_BYTES: usize = 64 << 20;

/// What git's and coding agents' hooks call
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git anchors hook pre-push -- \"$@\"\n  git anchors hook agent claude")]
pub struct Args {
    /// The hook
    name: Name,
    /// What git passed to the hook, or the agent: claude, codex, copilot, cursor or gemini
    arguments: Vec<OsString>,
    /// A hook to run first, with the same arguments and input, if it is there
    #[arg(long, value_name = "FILE", hide = true)]
    after: Option<PathBuf>,
    /// The shell script that calls us, whose other lines are to run first
    #[arg(long, value_name = "FILE", hide = true)]
    around: Option<PathBuf>,
    /// Another hook runner has taken our hooks' place, and has us as one of its jobs
    #[arg(long, hide = true)]
    inside_runner: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Name {
    PreCommit,
    PreMergeCommit,
    CommitMsg,
    PrePush,
    PreReceive,
    Agent,
}

pub fn run(project: &Project, args: Args) -> Answer {
    let input = if matches!(args.name, Name::PrePush | Name::PreReceive) {
        input::stdin(MAX_STDIN_BYTES)?
    } else {
        Vec::new()
    };
    let earlier = match (&args.after, &args.around) {
        (Some(file), _) => Some(EarlierHook::Moved(file)),
        (None, Some(file)) => Some(EarlierHook::Wrapping(file)),
        (None, None) if install::is_inside_earlier_hook(project) => return shown(Ok(SetupReport::default())),
        (None, None) => None,
    };
    if let Some(hook) = earlier
        && let Some(failed) = hook.run(project, &args.arguments, &input)?
    {
        return shown(Ok(failed));
    }
    // From the next commit on, we run after that runner again, and not while it has the user's edits hidden.
    if args.inside_runner {
        install::init_hooks(project)?;
    }
    // Git does not read the index again after the hook of a clean merge. A runner could not put the edits back.
    let may_fix = args.name == Name::PreCommit && !args.inside_runner;
    let missing = || {
        Kind::Usage
            .because("the hook was not given git's arguments")
            .suggest("pass them on: git anchors hook NAME -- \"$@\"")
    };
    let first = args.arguments.into_iter().next().ok_or_else(missing);
    match args.name {
        Name::PreCommit | Name::PreMergeCommit => shown(before_commit(project, may_fix)),
        Name::CommitMsg => shown(check::commit::check_message(project, Path::new(&first?))),
        Name::PrePush => {
            shown(publish::pre_push(project, &first?.to_string_lossy(), &PushedRef::from_pre_push(&input)?))
        }
        Name::PreReceive => {
            shown(check::receive::pre_receive(project, &PushedRef::from_pre_receive(&input)?))
        }
        Name::Agent => Err(Kind::Usage
            .because("that is no agent")
            .suggest("run exactly: git anchors hook agent claude|codex|copilot|cursor|gemini")
            .into()),
    }
}

fn before_commit(project: &Project, may_fix: bool) -> Result<CheckReport> {
    let scope = Scope::of(project, project.staged_snapshot()?)?;
    let message_gates = check::in_force(project, &scope, &Selection::of_hook(Stage::Message))?;
    install::announce_message_gates(&project.repo, !message_gates.is_empty());
    if !may_fix {
        return check::commit::check_commit(project, &scope);
    }
    check::commit::fix_and_check_commit(project, &scope)
}

/// An agent's call is told apart before any parsing, since an exit code of the parser's would be a verdict.
pub fn agent_named(arguments: &[OsString]) -> Option<Agent> {
    match arguments {
        [hook, agent, name] if hook == "hook" && agent == "agent" => {
            Agent::from_str(name.to_str()?, false).ok()
        }
        _ => None,
    }
}

pub fn answer_agent(agent: Agent) -> Exit {
    if let Some(reply) = agent::answer(agent, &input::stdin(MAX_STDIN_BYTES).unwrap_or_default()) {
        ui::print_protocol(&reply);
    }
    Exit::Yes
}
