//! Finds where a script could hide a failure, and what to insert there.
//!
//! The script runs under `set -e`, so the shell itself knows whether a failure is handled, even inside a
//! function. The insertions only turn the failures that `set -e` overlooks into ones that it sees. None
//! holds a line end, so the shell's own messages keep their line numbers. `program.rs` defines the
//! functions that they call.

use std::ops::Range;

use super::syntax::{Branch, Command, CommandKind, Connector, Pipeline, Statement, all_commands};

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
}

pub(super) struct Checks {
    dialect: Dialect,
    expects_failure: bool,
    /// Whether the script waits for its background commands without asking how they ended.
    waits_blindly: bool,
    /// Text to insert at a position. Those at one position stand in order.
    pub insertions: Vec<(usize, String)>,
    pub checkpoints: Vec<Checkpoint>,
}

/// What becomes of the status of the statements in some place.
#[derive(Clone, Copy)]
enum Context {
    /// A failure is to stop the script.
    Checked { is_final: bool, in_function: bool },
    /// The script handles any failure.
    Handled,
    /// The status is an answer or is dropped, so a missing program could pass for "nothing found".
    NeedsPrograms,
}

impl Checks {
    pub fn find(text: &str, statements: &[Statement], dialect: Dialect, expects_failure: bool) -> Self {
        let commands = all_commands(statements);
        let calls = |name| commands.iter().any(|command| command.program() == Some(name));
        let mut checks = Self {
            dialect,
            expects_failure,
            waits_blindly: calls("wait") && !calls("kill") && !text.contains("$!"),
            insertions: Vec::new(),
            checkpoints: Vec::new(),
        };
        checks.list(statements, Context::Checked { is_final: true, in_function: false });
        checks
    }

    fn list(&mut self, statements: &[Statement], context: Context) {
        for (index, statement) in statements.iter().enumerate() {
            let next = statements.get(index + 1);
            let Context::Checked { is_final, in_function } = context else {
                self.unchecked_statement(statement, next, context);
                continue;
            };
            if statement.is_background {
                self.background(statement, in_function);
            } else if next.is_some_and(|next| first_command(next).expansions.reads_pipe_status) {
                // Any insertion would take the place of the statuses that the script is about to read.
            } else if next.is_some_and(|next| reads_status(next, statement)) {
                self.statement_whose_status_is_read(statement);
            } else {
                self.checked_statement(statement, is_final && next.is_none(), in_function);
            }
        }
    }

    fn unchecked_statement(&mut self, statement: &Statement, next: Option<&Statement>, context: Context) {
        let is_read = next.is_some_and(|next| reads_status(next, statement));
        for (index, pipeline) in statement.pipelines.iter().enumerate() {
            let is_handled = is_read || has_fallback(&statement.pipelines[index..]);
            self.commands(pipeline, if is_handled { Context::Handled } else { context });
        }
    }

    fn background(&mut self, statement: &Statement, in_function: bool) {
        if self.waits_blindly && !in_function {
            self.report_failure_of(&statement.span, false, |checks| {
                checks.checked_statement(statement, false, false);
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

    fn checked_statement(&mut self, statement: &Statement, is_final: bool, in_function: bool) {
        for (index, pipeline) in statement.pipelines.iter().enumerate() {
            let rest = &statement.pipelines[index..];
            if pipeline.connector == Some(Connector::And) && is_test(pipeline) {
                self.commands(pipeline, Context::NeedsPrograms);
            } else if has_fallback(rest) && !is_loop_that_only_exits(rest) {
                self.handled_pipeline(pipeline);
            } else {
                self.checked_pipeline(pipeline, is_final && pipeline.connector.is_none(), in_function);
                if pipeline.connector.is_some() {
                    // As a statement of its own it is seen by `set -e`. The chain goes on from its status.
                    self.insert(pipeline.span.end, "; __anchors_return $?");
                }
            }
        }
    }

    fn checked_pipeline(&mut self, pipeline: &Pipeline, is_final: bool, in_function: bool) {
        self.insert(pipeline.span.start, "{ ");
        if !pipeline.commands[0].first_to_run().expansions.reads_pipe_status {
            let checkpoint = self.checkpoint(pipeline.span.start, is_final);
            self.insert(pipeline.span.start, format!("__anchors_mark $? {checkpoint} && :; "));
        }
        if pipeline.is_negated {
            self.commands(pipeline, Context::NeedsPrograms);
            self.insert(pipeline.span.end, "; __anchors_return $?; }");
            return;
        }

        // Where a failure is expected, the status alone cannot tell which part it came from.
        let parts_report = !in_function && (self.dialect == Dialect::Sh || self.expects_failure);
        for (index, command) in pipeline.commands.iter().enumerate() {
            let is_last = index + 1 == pipeline.commands.len();
            let context = Context::Checked { is_final: is_final && is_last, in_function };
            if parts_report && !is_last {
                self.report_failure_of(&command.span, is_grep(command), |checks| {
                    checks.command(command, context);
                });
            } else {
                self.command(command, context);
            }
        }
        if let Some(check) = self.check_of_early_parts(pipeline) {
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
    fn report_failure_of(&mut self, span: &Range<usize>, is_grep: bool, inside: impl FnOnce(&mut Self)) {
        let checkpoint = self.checkpoint(span.start, false);
        let kind = if is_grep { 'g' } else { '-' };
        self.insert(span.start, format!("{{ trap '__anchors_unseen $? {kind} {checkpoint}' EXIT; "));
        inside(self);
        self.insert(span.end, "; }");
    }

    fn commands(&mut self, pipeline: &Pipeline, context: Context) {
        let context = if pipeline.is_negated { Context::NeedsPrograms } else { context };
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
        match &command.kind {
            CommandKind::Simple(_) if !is_assignment && matches!(context, Context::NeedsPrograms) => {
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
                    Context::Checked { in_function, .. } => {
                        self.list(body, Context::Checked { is_final: false, in_function });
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
                self.command(body, Context::Checked { is_final: true, in_function: true });
            }
        }
    }

    fn branches(&mut self, branches: &[Branch], context: Context) {
        for Branch { condition, body } in branches {
            // `if search; then exit 1; fi` is another way to write `! search`.
            let is_assertion = branches.len() == 1 && gives_up(&all_commands(body));
            self.list(condition, if is_assertion { Context::NeedsPrograms } else { Context::Handled });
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
        self.checkpoints.push(Checkpoint { position, is_final });
        self.checkpoints.len() - 1
    }

    fn insert(&mut self, position: usize, text: impl Into<String>) {
        self.insertions.push((position, text.into()));
    }
}

fn first_command(statement: &Statement) -> &Command {
    statement.pipelines[0].commands[0].first_to_run()
}

/// Whether `reader` handles the status of `statement`, which comes just before it.
fn reads_status(reader: &Statement, statement: &Statement) -> bool {
    let first = first_command(reader);
    // A loop's status is only that of its last turn, and `exit $?` does what `set -e` does.
    let is_loop = statement.pipelines.last().is_some_and(is_loop);
    first.expansions.reads_status && !is_loop && first.program() != Some("exit")
}

/// Whether a failure of the first of these pipelines leads to a `||`.
fn has_fallback(pipelines: &[Pipeline]) -> bool {
    pipelines.iter().any(|pipeline| pipeline.connector == Some(Connector::Or))
}

/// `for …; done || exit 1`, whose `||` would see only the last turn.
fn is_loop_that_only_exits(pipelines: &[Pipeline]) -> bool {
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
    let [command] = pipeline.commands.as_slice() else { return false };
    matches!(command.kind, CommandKind::Test) || matches!(command.program(), Some("test" | "["))
}

/// Whether the command is a search, which fails when it finds nothing.
fn is_grep(command: &Command) -> bool {
    let is_search = |word: &str| word.ends_with("grep") || word == "rg" || word.ends_with("/rg");
    match command.program() {
        Some("git" | "xargs") => command.invocation().any(is_search),
        program => program.is_some_and(is_search),
    }
}
