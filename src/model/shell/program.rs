//! The text that the shell is given for a script, and reading what the shell then reports.
//!
//! The shell's stdin is a pipe to us. It moves that aside, and writes a line to it for each event.

use super::checks::{Checks, Dialect};
use super::syntax::Statement;
use crate::model::text::{Replacement, shorten, splice};

/// For both dialects. Each function that is given `$?` first returns it, so that the script can still read it.
const FUNCTIONS: &str = r#"
    __anchors_at=-;
    __anchors_report() { { echo "$*" >&CHANNEL; } 2>/dev/null || :; };
    __anchors_return() { return "$1"; };
    __anchors_mark() { __anchors_at=$2; return "$1"; };
    __anchors_relax() { set +e; return "$1"; };
    __anchors_found() { [ "$1" != 127 ] || __anchors_report missing "$2"; return "$1"; };
    __anchors_is_fine() { case $1$2 in 0*|141*|1g*|123g*) ;; *) return "$1";; esac; };
    __anchors_unseen() {
        case $- in *e*) __anchors_is_fine "$1" "$2" || __anchors_report unseen "$3" "$1";; esac;
    };
    exec CHANNEL>&0 </dev/null;
    trap '__anchors_report ended $__anchors_at' EXIT;
"#;

const BASH: &str = r#"
    __anchors_pipeline() {
        __anchors_last=$1; local kinds=$2; shift 2;
        while [ $# -gt 1 ]; do __anchors_is_fine "$1" "${kinds:0:1}" || return; kinds=${kinds:1}; shift; done;
    };
    trap 'case $- in *e*) __anchors_report stopped $__anchors_at;; esac' ERR;
    set -eE;
"#;

/// What a program that does not die of SIGPIPE prints instead.
const BROKEN_PIPE: [&str; 3] = ["Broken pipe", "EPIPE", "terminated by signal 13"];

/// A script with its checks, ready for the shell's `-c`.
pub struct ShellProgram<'s> {
    pub text: String,
    source: &'s str,
    expected_exit: i32,
    checks: Option<Checks<'s>>,
}

/// What went wrong inside a script, beyond what its exit status says.
#[derive(Debug, PartialEq, Eq)]
pub enum ScriptFault {
    /// A command failed with this status.
    Failed {
        status: i32,
        line: String,
    },
    MissingProgram {
        line: String,
    },
}

impl<'s> ShellProgram<'s> {
    /// `statements` is `None` for a script that was not understood. `setup` runs before it.
    pub fn new(
        source: &'s str,
        statements: Option<&[Statement]>,
        dialect: Dialect,
        expected_exit: i32,
        setup: &str,
        mut replacements: Vec<Replacement>,
    ) -> Self {
        let (own_functions, channel) = match dialect {
            Dialect::Bash => (BASH, "99"),
            Dialect::Sh => ("set -e;", "7"),
        };
        let prelude = [FUNCTIONS, own_functions].concat().replace("CHANNEL", channel);
        let mut text = prelude.lines().map(str::trim).collect::<Vec<_>>().join(" ") + " " + setup;

        let checks =
            statements.map(|statements| Checks::find(source, statements, dialect, expected_exit != 0));
        if checks.is_none() && dialect == Dialect::Bash {
            text += "set -o pipefail; ";
        }
        if let Some(checks) = &checks {
            replacements.extend(checks.insertions.iter().cloned());
        }
        text += &splice(source, replacements);
        Self { text, source, expected_exit, checks }
    }

    /// Why the script failed, from its exit status, the events that it reported, and its output.
    pub fn fault(&self, status: i32, events: &str, output: &str) -> Option<ScriptFault> {
        let checkpoints = &self.checks.as_ref()?.checkpoints;
        let has_broken_pipe = BROKEN_PIPE.iter().any(|message| output.contains(message));
        let mut last_reached = None;
        let mut stopped_at = None;
        // Each event is `KIND CHECKPOINT`, and for `unseen` also a status.
        for event in events.lines() {
            let words: Vec<&str> = event.split(' ').collect();
            let Some(Ok(number)) = words.get(1).map(|word| word.parse::<usize>()) else { continue };
            let Some(checkpoint) = checkpoints.get(number) else { continue };
            match words.as_slice() {
                ["missing", _] => {
                    return Some(ScriptFault::MissingProgram { line: self.line_at(checkpoint.position) });
                }
                ["unseen", ..] if checkpoint.may_lose_reader && has_broken_pipe => continue,
                ["unseen", _, status] => {
                    let line = self.line_at(checkpoint.position);
                    return Some(ScriptFault::Failed { status: status.parse().unwrap_or(1), line });
                }
                ["stopped", _] => stopped_at = Some(number),
                _ => {}
            }
            last_reached = Some(number);
        }

        // A script that is expected to fail must still get to its end.
        let last = &checkpoints[last_reached?];
        let stopped_early = stopped_at == last_reached && !last.is_final;
        let has_failed = status != 0 && (status != self.expected_exit || stopped_early);
        // With only one command, naming the line would add nothing to the status.
        let is_one_command = checkpoints.len() == 1 && !self.source.contains('|');
        if !has_failed || is_one_command {
            return None;
        }
        Some(ScriptFault::Failed { status, line: self.line_at(last.position) })
    }

    /// Such as `line 2: make | tee log`.
    fn line_at(&self, position: usize) -> String {
        let number = self.source[..position].matches('\n').count() + 1;
        let from_command = self.source[position..].lines().next().unwrap_or_default();
        format!("line {number}: {}", shorten(from_command.trim(), 100))
    }
}
