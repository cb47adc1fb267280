//! The ways in which a script shows that it expects a command to fail.

use super::syntax::{Branch, Command, CommandKind, Connector, Pipeline, Statement, all_commands};

pub(super) fn first_command(statement: &Statement) -> &Command {
    statement.pipelines[0].commands[0].first_to_run()
}

/// Whether `reader` handles the status of `statement`, which comes just before it.
pub(super) fn reads_status(reader: &Statement, statement: &Statement) -> bool {
    let first = first_command(reader);
    // A loop's status is only that of its last turn, and `exit $?` does what `set -e` does.
    let is_loop = statement.pipelines.last().is_some_and(is_loop);
    first.expansions.reads_status && !is_loop && first.program() != Some("exit")
}

/// Whether a failure of the first of these pipelines leads to a `||`.
pub(super) fn has_fallback(pipelines: &[Pipeline]) -> bool {
    pipelines.iter().any(|pipeline| pipeline.connector == Some(Connector::Or))
}

/// `for …; done || exit 1`, whose `||` would see only the last turn.
pub(super) fn is_loop_that_only_exits(pipelines: &[Pipeline]) -> bool {
    let [first, fallback] = pipelines else { return false };
    let mut commands = Vec::new();
    fallback.commands[0].flatten(&mut commands);
    is_loop(first) && gives_up(&commands)
}

fn is_loop(pipeline: &Pipeline) -> bool {
    pipeline.commands.last().is_some_and(|command| matches!(command.kind, CommandKind::Loop(_)))
}

fn gives_up(commands: &[&Command]) -> bool {
    commands.iter().any(|command| {
        let words: Vec<&str> = command.invocation().collect();
        matches!(words.as_slice(), ["false"])
            || matches!(words.as_slice(), ["exit", status] if *status != "0")
    })
}

fn is_test(pipeline: &Pipeline) -> bool {
    matches!(pipeline.commands.as_slice(), [command] if is_test_command(command))
}

/// Whether the command is a search, which fails when it finds nothing.
pub(super) fn is_grep(command: &Command) -> bool {
    let is_search = |word: &str| word.ends_with("grep") || word == "rg" || word.ends_with("/rg");
    match command.program() {
        Some("git" | "xargs") => command.invocation().any(is_search),
        program => program.is_some_and(is_search),
    }
}

/// Whether the first of these pipelines only decides if the rest runs, as in `[ -f x ] && lint x`.
pub(super) fn is_condition(pipelines: &[Pipeline]) -> bool {
    let [first, next, ..] = pipelines else { return false };
    if first.connector != Some(Connector::And) {
        return false;
    }
    let mut following = Vec::new();
    next.commands[0].flatten(&mut following);
    let leaves = |command: &&Command| match command.invocation().collect::<Vec<_>>().as_slice() {
        ["continue" | "break", ..] => true,
        ["exit" | "return", status] => *status != "0" || first.commands.last().is_some_and(is_grep),
        _ => false,
    };
    is_test(first) || following.iter().any(leaves)
}

/// `if search; then exit 1; fi` is another way to write `! search`.
pub(super) fn is_assertion(branches: &[Branch]) -> bool {
    match branches {
        [only] => gives_up(&all_commands(&only.body)),
        [first, otherwise] => {
            first.condition.last().is_some_and(|statement| statement.pipelines[0].is_negated)
                && gives_up(&all_commands(&otherwise.body))
        }
        _ => false,
    }
}

/// `found=$(grep …)`, where the next statement tests the variable.
pub(super) fn is_tested_search(statement: &Statement, next: &Statement, text: &str) -> bool {
    let [Pipeline { commands, .. }] = statement.pipelines.as_slice() else { return false };
    let [Command { kind: CommandKind::Simple(words), expansions, span }] = commands.as_slice() else {
        return false;
    };
    let Some((variable, _)) = text[span.clone()].split_once('=') else { return false };
    let ends_in_grep = |script: &Vec<Statement>| {
        script.last().and_then(|last| last.pipelines.last()?.commands.last()).is_some_and(is_grep)
    };
    let condition = first_command(next);
    words.is_empty()
        && expansions.substitutions.last().is_some_and(ends_in_grep)
        && is_test_command(condition)
        && text[condition.span.clone()].replace("${", "$").contains(&format!("${variable}"))
}

/// Whether the command stops reading once it has enough. Only some programs die of SIGPIPE then.
pub(super) fn stops_reading(command: &Command) -> bool {
    let is_quiet = |word: &str| {
        word == "--quiet" || (word.starts_with('-') && !word.starts_with("--") && word.contains(['q', 'm']))
    };
    command.program() == Some("head") || (is_grep(command) && command.invocation().any(is_quiet))
}

/// Whether the command only asks a question. Some answer 127 for a program that is missing.
pub(super) fn is_test_command(command: &Command) -> bool {
    let words: Vec<&str> = command.invocation().collect();
    matches!(command.kind, CommandKind::Test)
        || matches!(words.as_slice(), ["test" | "[" | "which" | "type" | "hash", ..] | ["command", "-v", ..])
}
