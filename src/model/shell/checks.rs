//! Finds where a script could hide a failure, and what to insert there.
//!
//! The script runs under `set -e`, so the shell itself knows whether a failure is handled, even inside a
//! function. The insertions only turn the failures that `set -e` overlooks into ones that it sees. None
//! holds a line end, so the shell's own messages keep their line numbers. `program.rs` defines the
//! functions that they call.

use std::ops::Range;

use super::idioms::{
    first_command, has_fallback, is_assertion, is_condition, is_grep, is_loop_that_only_exits,
    is_test_command, is_tested_search, reads_status, stops_reading,
};
use super::syntax::{Branch, Command, CommandKind, Pipeline, Statement, all_commands};
use crate::model::text::Replacement;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Bash,
    /// A POSIX shell, which has no arrays and tells only the status of a pipeline's last part.
    Sh,
}

/// A place in the script that the running shell can name by its number.
pub(super) struct Checkpoint {
    pub position: usize,
    /// Whether its status is the script's own.
    pub is_final: bool,
    /// Whether it writes to a command that stops reading, such as `head`.
    pub may_lose_reader: bool,
}

pub(super) struct Checks<'t> {
    text: &'t str,
    dialect: Dialect,
    expects_failure: bool,
    /// Whether the script waits for its background commands without asking how they ended.
    ignores_background_statuses: bool,
    /// Whether the text so far has said `set +e`, and not `set -e` since.
    is_errexit_off: bool,
    /// Those at the same position are in the order in which they are to appear.
    pub insertions: Vec<Replacement>,
    pub checkpoints: Vec<Checkpoint>,
}

/// What becomes of the status of the statements in some place.
#[derive(Clone, Copy)]
enum Context {
    /// A failure is to stop the script.
    Checked { position: Position, in_function: bool },
    /// The script handles any failure.
    Handled,
    /// The status is an answer or is dropped, so a missing program could pass for "nothing found".
    NeedsPrograms,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    /// Its status is that of the script, or of its function.
    Last,
    /// The same, but only in the last turn.
    LastInLoop,
    Earlier,
}

impl Position {
    /// The position of one part of what stands here. Only the last part inherits this one.
    fn of_part(self, is_followed: bool) -> Self {
        if is_followed { Self::Earlier } else { self }
    }
}

impl<'t> Checks<'t> {
    pub fn find(text: &'t str, statements: &[Statement], dialect: Dialect, expects_failure: bool) -> Self {
        let commands = all_commands(statements);
        let calls = |name| commands.iter().any(|command| command.program() == Some(name));
        let mut checks = Self {
            text,
            is_errexit_off: false,
            dialect,
            expects_failure,
            ignores_background_statuses: calls("wait") && !calls("kill") && !text.contains("$!"),
            insertions: Vec::new(),
            checkpoints: Vec::new(),
        };
        checks.list(statements, Context::Checked { position: Position::Last, in_function: false });
        checks
    }

    fn list(&mut self, statements: &[Statement], context: Context) {
        for (index, statement) in statements.iter().enumerate() {
            let next = statements.get(index + 1);
            let Context::Checked { position, in_function } = context else {
                self.unchecked_statement(statement, next, context);
                continue;
            };
            if statement.is_background {
                self.background(statement, in_function);
            } else if next.is_some_and(|next| first_command(next).expansions.reads_pipe_status) {
                // Any insertion would take the place of the statuses that the script is about to read.
            } else if next.is_some_and(|next| reads_status(next, statement)) {
                self.statement_whose_status_is_read(statement);
            } else if next.is_some_and(|next| is_tested_search(statement, next, self.text)) {
                self.commands(&statement.pipelines[0], Context::NeedsPrograms);
                self.insert(statement.span.end, " || __anchors_is_fine $? g");
            } else {
                self.checked_statement(statement, position.of_part(next.is_some()), in_function);
            }
        }
    }

    fn unchecked_statement(&mut self, statement: &Statement, next: Option<&Statement>, context: Context) {
        let is_read = next.is_some_and(|next| reads_status(next, statement));
        for (index, pipeline) in statement.pipelines.iter().enumerate() {
            let is_handled = is_read || has_fallback(&statement.pipelines[index..]);
            self.commands(
                pipeline,
                if is_handled && !pipeline.is_negated { Context::Handled } else { context },
            );
        }
    }

    fn background(&mut self, statement: &Statement, in_function: bool) {
        if self.ignores_background_statuses && !in_function {
            self.report_failure_of(&statement.span, false, |checks| {
                checks.checked_statement(statement, Position::Earlier, false);
            });
        }
    }

    fn statement_whose_status_is_read(&mut self, statement: &Statement) {
        for pipeline in &statement.pipelines {
            self.handled_pipeline(pipeline);
        }
        // `set -e` passes over what stands before `&&`, and the status stays as it is.
        self.insert(statement.span.end, " && :");
    }

    fn checked_statement(&mut self, statement: &Statement, position: Position, in_function: bool) {
        for (index, pipeline) in statement.pipelines.iter().enumerate() {
            let rest = &statement.pipelines[index..];
            if is_condition(rest) {
                self.commands(pipeline, Context::NeedsPrograms);
            } else if has_fallback(rest) && !is_loop_that_only_exits(rest) {
                self.handled_pipeline(pipeline);
            } else {
                self.checked_pipeline(pipeline, position.of_part(pipeline.connector.is_some()), in_function);
                if pipeline.connector.is_some() {
                    // As a statement of its own it is seen by `set -e`. The chain goes on from its status.
                    self.insert(pipeline.span.end, "; __anchors_return $?");
                }
            }
        }
        // A condition that did not hold must not become the status of a subshell around it.
        if statement.pipelines.len() > 1
            && position == Position::Earlier
            && !in_function
            && !self.is_errexit_off
        {
            self.insert(statement.span.end, "; :");
        }
    }

    fn checked_pipeline(&mut self, pipeline: &Pipeline, position: Position, in_function: bool) {
        self.insert(pipeline.span.start, "{ ");
        if !pipeline.commands[0].first_to_run().expansions.reads_pipe_status {
            let checkpoint = self.checkpoint(pipeline.span.start, position == Position::Last);
            self.insert(pipeline.span.start, format!("__anchors_mark $? {checkpoint} && :; "));
        }
        if pipeline.is_negated {
            self.commands(pipeline, Context::NeedsPrograms);
            self.insert(pipeline.span.end, "; __anchors_return $?; }");
            return;
        }

        // Where a failure is expected, the status alone cannot tell which part it came from.
        // And only the output tells whether a part failed because its reader had gone.
        let reader_may_leave = pipeline.commands[1..].iter().any(stops_reading);
        let parts_report =
            !in_function && (self.dialect == Dialect::Sh || self.expects_failure || reader_may_leave);
        for (index, command) in pipeline.commands.iter().enumerate() {
            let is_last = index + 1 == pipeline.commands.len();
            let context = Context::Checked { position: position.of_part(!is_last), in_function };
            if parts_report && !is_last {
                let checkpoint = self.report_failure_of(&command.span, is_grep(command), |checks| {
                    checks.command(command, context);
                });
                self.checkpoints[checkpoint].may_lose_reader = reader_may_leave;
            } else {
                self.command(command, context);
            }
        }
        if let Some(check) = self.check_of_early_parts(pipeline)
            && !parts_report
        {
            self.insert(pipeline.span.end, format!("; {check}; __anchors_return $__anchors_last"));
        }
        self.insert(pipeline.span.end, "; }");
    }

    /// The handler of `build | tee log` is to see the build's failure. That of `lint | grep x` asks grep.
    fn handled_pipeline(&mut self, pipeline: &Pipeline) {
        let asks_last_part = pipeline.is_negated || pipeline.commands.last().is_some_and(is_grep);
        match self.check_of_early_parts(pipeline) {
            Some(check) if !asks_last_part => {
                self.insert(pipeline.span.start, "{ ");
                self.commands(pipeline, Context::Handled);
                self.insert(pipeline.span.end, format!("; {check} && __anchors_return $__anchors_last; }}"));
            }
            _ if pipeline.is_negated => self.commands(pipeline, Context::NeedsPrograms),
            _ => self.commands(pipeline, Context::Handled),
        }
    }

    /// A command that fails if a part before the last did.
    fn check_of_early_parts(&self, pipeline: &Pipeline) -> Option<String> {
        if self.dialect != Dialect::Bash || pipeline.commands.len() < 2 {
            return None;
        }
        let kinds: String =
            pipeline.commands.iter().map(|command| if is_grep(command) { 'g' } else { '-' }).collect();
        Some(format!("__anchors_pipeline $? {kinds} \"${{PIPESTATUS[@]}}\""))
    }

    /// Has a subshell tell us of its failure, since the script will not see its status.
    fn report_failure_of(
        &mut self,
        span: &Range<usize>,
        is_grep: bool,
        inside: impl FnOnce(&mut Self),
    ) -> usize {
        let checkpoint = self.checkpoint(span.start, false);
        let kind = if is_grep { 'g' } else { '-' };
        self.insert(span.start, format!("{{ trap '__anchors_unseen $? {kind} {checkpoint}' EXIT; "));
        inside(self);
        self.insert(span.end, "; }");
        checkpoint
    }

    fn commands(&mut self, pipeline: &Pipeline, context: Context) {
        for command in &pipeline.commands {
            self.command(command, context);
        }
    }

    fn command(&mut self, command: &Command, context: Context) {
        let is_assignment = matches!(&command.kind, CommandKind::Simple(words) if words.is_empty());
        for script in &command.expansions.substitutions {
            // Only an assignment takes on the status of its substitution.
            let is_handled = is_assignment && matches!(context, Context::Handled);
            self.substitution(script, if is_handled { Context::Handled } else { Context::NeedsPrograms });
        }
        if let ["set", flags, ..] = command.invocation().collect::<Vec<_>>().as_slice()
            && flags.contains('e')
        {
            self.is_errexit_off = flags.starts_with('+');
        }
        let starts_program = !is_assignment && !is_test_command(command);
        match &command.kind {
            CommandKind::Simple(_)
                if starts_program && !self.is_errexit_off && matches!(context, Context::NeedsPrograms) =>
            {
                let checkpoint = self.checkpoint(command.span.start, false);
                self.insert(command.span.start, "{ ");
                self.insert(command.span.end, format!(" || __anchors_found $? {checkpoint}; }}"));
            }
            CommandKind::Simple(_) | CommandKind::Test => {}
            CommandKind::Group(body) => self.list(body, context),
            CommandKind::If(branches) => self.branches(branches, context),
            CommandKind::Loop(Branch { condition, body }) => {
                self.list(condition, Context::Handled);
                match context {
                    Context::Checked { position: Position::Last, in_function } => {
                        self.list(body, Context::Checked { position: Position::LastInLoop, in_function });
                    }
                    _ => self.list(body, context),
                }
            }
            CommandKind::Case(bodies) => {
                for body in bodies {
                    self.list(body, context);
                }
            }
            CommandKind::Function(body) => {
                self.command(body, Context::Checked { position: Position::Last, in_function: true });
            }
        }
    }

    fn branches(&mut self, branches: &[Branch], context: Context) {
        let condition_context =
            if is_assertion(branches) { Context::NeedsPrograms } else { Context::Handled };
        for Branch { condition, body } in branches {
            self.list(condition, condition_context);
            self.list(body, context);
        }
    }

    fn substitution(&mut self, script: &[Statement], context: Context) {
        // `set -e` would cut the output short and nobody would know. `$(<file)` must stay as it is.
        if let Some(first) = script.first()
            && all_commands(script).iter().any(|command| command.program().is_some())
        {
            self.insert(first.span.start, "__anchors_relax $? && :; ");
            self.list(script, context);
        }
    }

    fn checkpoint(&mut self, position: usize, is_final: bool) -> usize {
        self.checkpoints.push(Checkpoint { position, is_final, may_lose_reader: false });
        self.checkpoints.len() - 1
    }

    fn insert(&mut self, position: usize, text: impl Into<String>) {
        self.insertions.push(Replacement::insertion(position, text));
    }
}
