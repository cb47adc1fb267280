//! The structure of a script. Spans are byte ranges of its text.

use std::ops::Range;

/// Pipelines joined by `&&` and `||`.
#[derive(Clone, Debug)]
pub struct Statement {
    pub(super) span: Range<usize>,
    /// Never empty.
    pub(super) pipelines: Vec<Pipeline>,
    pub(super) is_background: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Pipeline {
    pub span: Range<usize>,
    pub is_negated: bool,
    /// Never empty.
    pub commands: Vec<Command>,
    /// What joins it to the next pipeline.
    pub connector: Option<Connector>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Connector {
    And,
    Or,
}

#[derive(Clone, Debug)]
pub(super) struct Command {
    pub span: Range<usize>,
    pub kind: CommandKind,
    pub expansions: Expansions,
}

#[derive(Clone, Debug)]
pub(super) enum CommandKind {
    /// The program and its arguments, without the assignments before them and without redirections.
    Simple(Vec<String>),
    /// `[[ … ]]` or `(( … ))`.
    Test,
    /// `{ … }` or `( … )`.
    Group(Vec<Statement>),
    /// The branch of an `else` has no condition.
    If(Vec<Branch>),
    /// The branch of a `for` has no condition.
    Loop(Branch),
    Case(Vec<Vec<Statement>>),
    Function(Box<Command>),
}

#[derive(Clone, Debug)]
pub(super) struct Branch {
    pub condition: Vec<Statement>,
    pub body: Vec<Statement>,
}

/// What the words of one command hold.
#[derive(Clone, Debug, Default)]
pub(super) struct Expansions {
    /// The scripts inside `$(…)`, backticks and `<(…)`.
    pub substitutions: Vec<Vec<Statement>>,
    /// The `NAME=value` words in front of the program.
    pub assignments: Vec<String>,
    /// The files that its output is redirected to.
    pub outputs: Vec<String>,
    /// Whether a word uses `$?`.
    pub reads_status: bool,
    /// Whether a word uses bash's `PIPESTATUS`.
    pub reads_pipe_status: bool,
}

impl Command {
    /// The words from the program on, without quotes around them. Wrappers such as `env` are passed over.
    pub fn invocation(&self) -> impl Iterator<Item = &str> {
        let words = match &self.kind {
            CommandKind::Simple(words) => words.as_slice(),
            _ => &[],
        };
        let is_wrapper = |word: &&str| word.contains('=') || ["exec", "env", "time"].contains(word);
        words.iter().map(|word| word.trim_matches(['"', '\''])).skip_while(is_wrapper)
    }

    pub fn program(&self) -> Option<&str> {
        self.invocation().next()
    }

    /// The command that runs first within this one, and so can read the status of the one before.
    pub fn first_to_run(&self) -> &Self {
        let first_statement = match &self.kind {
            CommandKind::Group(body) => body.first(),
            CommandKind::If(branches) => branches.first().and_then(|branch| branch.condition.first()),
            CommandKind::Loop(branch) => branch.condition.first(),
            _ => None,
        };
        match first_statement {
            Some(statement) => statement.pipelines[0].commands[0].first_to_run(),
            None => self,
        }
    }

    /// Adds this command and all within it, in the order of the text.
    pub fn flatten<'s>(&'s self, found: &mut Vec<&'s Self>) {
        found.push(self);
        let mut lists: Vec<&Vec<Statement>> = self.expansions.substitutions.iter().collect();
        match &self.kind {
            CommandKind::Simple(_) | CommandKind::Test => {}
            CommandKind::Group(body) => lists.push(body),
            CommandKind::If(branches) => {
                lists.extend(branches.iter().flat_map(|branch| [&branch.condition, &branch.body]));
            }
            CommandKind::Loop(branch) => lists.extend([&branch.condition, &branch.body]),
            CommandKind::Case(bodies) => lists.extend(bodies),
            CommandKind::Function(body) => body.flatten(found),
        }
        for list in lists {
            found.extend(all_commands(list));
        }
    }
}

pub(super) fn all_commands(statements: &[Statement]) -> Vec<&Command> {
    let mut found = Vec::new();
    for pipeline in statements.iter().flat_map(|statement| &statement.pipelines) {
        for command in &pipeline.commands {
            command.flatten(&mut found);
        }
    }
    found
}

/// The words of each simple command, from its program on.
pub fn invocations(statements: &[Statement]) -> Vec<Vec<&str>> {
    all_commands(statements).into_iter().map(|command| command.invocation().collect()).collect()
}
