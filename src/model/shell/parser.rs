//! Reads the structure of a POSIX or bash script. `None` means that the text is not understood.

use super::syntax::{Branch, Command, CommandKind, Connector, Expansions, Pipeline, Statement};

const MAX_NESTING: usize = 64;
/// The reserved words that end a list of statements.
const CLOSERS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];

pub fn parse(text: &str) -> Option<Vec<Statement>> {
    Parser::new(text, 0, 0).whole()
}

pub(super) struct Parser<'t> {
    pub text: &'t str,
    pub position: usize,
    pub depth: usize,
    /// The delimiters of the here-documents whose bodies start on the next line.
    pub here_documents: Vec<String>,
}

impl<'t> Parser<'t> {
    pub fn new(text: &'t str, position: usize, depth: usize) -> Self {
        Self { text, position, depth, here_documents: Vec::new() }
    }

    pub fn whole(mut self) -> Option<Vec<Statement>> {
        let statements = self.list()?;
        self.rest().is_empty().then_some(statements)
    }

    /// Runs `read` one level deeper.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth >= MAX_NESTING {
            return None;
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    pub fn list(&mut self) -> Option<Vec<Statement>> {
        let mut statements = Vec::new();
        loop {
            self.skip_blank_lines();
            if self.is_at_end_of_list() {
                return Some(statements);
            }
            let mut statement = self.statement()?;
            if self.is_at_end_of_list() {
                statements.push(statement);
                return Some(statements);
            }
            statement.is_background = self.take("&");
            if !statement.is_background && !self.take(";") && !self.rest().starts_with('\n') {
                return None;
            }
            statements.push(statement);
        }
    }

    fn is_at_end_of_list(&self) -> bool {
        let rest = self.rest();
        rest.is_empty()
            || [")", ";;", ";&"].iter().any(|closer| rest.starts_with(closer))
            || CLOSERS.iter().any(|closer| self.is_at_keyword(closer))
    }

    fn statement(&mut self) -> Option<Statement> {
        let start = self.position;
        let mut pipelines = Vec::new();
        loop {
            let mut pipeline = self.pipeline()?;
            if self.take("&&") {
                pipeline.connector = Some(Connector::And);
            } else if self.take("||") {
                pipeline.connector = Some(Connector::Or);
            } else {
                let span = start..pipeline.span.end;
                pipelines.push(pipeline);
                return Some(Statement { span, pipelines, is_background: false });
            }
            pipelines.push(pipeline);
            self.skip_blank_lines();
        }
    }

    fn pipeline(&mut self) -> Option<Pipeline> {
        let start = self.position;
        let is_negated = self.take_keyword("!");
        let mut commands = Vec::new();
        loop {
            self.skip_blanks();
            let command = self.nested(Self::command)?;
            let span = start..command.span.end;
            commands.push(command);
            self.skip_blanks();
            if self.rest().starts_with("||") || !(self.take("|&") || self.take("|")) {
                return Some(Pipeline { span, is_negated, commands, connector: None });
            }
            self.skip_blank_lines();
        }
    }

    fn command(&mut self) -> Option<Command> {
        let start = self.position;
        let mut expansions = Expansions::default();
        let kind = if self.rest().starts_with("((") {
            self.skip_parentheses(&mut expansions)?;
            CommandKind::Test
        } else if self.take("(") {
            let body = self.list()?;
            self.expect(")")?;
            CommandKind::Group(body)
        } else if self.take_keyword("{") {
            CommandKind::Group(self.list_until("}")?)
        } else if self.take_keyword("[[") {
            self.skip_test(&mut expansions)?;
            CommandKind::Test
        } else if self.take_keyword("if") {
            self.if_branches()?
        } else if self.take_keyword("while") || self.take_keyword("until") {
            let condition = self.list_until("do")?;
            CommandKind::Loop(Branch { condition, body: self.list_until("done")? })
        } else if self.take_keyword("for") {
            self.for_loop(&mut expansions)?
        } else if self.take_keyword("case") {
            self.case(&mut expansions)?
        } else {
            return self.simple_command();
        };

        let mut end = self.position;
        self.skip_blanks();
        while self.redirection(&mut expansions)? {
            end = self.position;
            self.skip_blanks();
        }
        Some(Command { span: start..end, kind, expansions })
    }

    fn simple_command(&mut self) -> Option<Command> {
        let mut span = self.position..self.position;
        let mut expansions = Expansions::default();
        let mut words: Vec<String> = Vec::new();
        loop {
            let names_a_function = matches!(words.as_slice(), [keyword, _] if keyword == "function");
            if names_a_function || (words.len() == 1 && self.rest().starts_with('(')) {
                return self.function(span.start);
            }
            if !self.redirection(&mut expansions)? {
                let word = self.word(&mut expansions)?;
                if word.is_empty() {
                    break;
                }
                if words.is_empty() && is_assignment(word) {
                    expansions.assignments.push(word.to_owned());
                } else {
                    words.push(word.to_owned());
                }
            }
            span.end = self.position;
            self.skip_blanks();
        }
        if span.is_empty() {
            return None;
        }
        Some(Command { span, kind: CommandKind::Simple(words), expansions })
    }

    /// What follows the name of a function.
    fn function(&mut self, start: usize) -> Option<Command> {
        if self.take("(") {
            self.skip_blanks();
            self.expect(")")?;
        }
        self.skip_blank_lines();
        let body = self.nested(Self::command)?;
        Some(Command {
            span: start..body.span.end,
            kind: CommandKind::Function(Box::new(body)),
            expansions: Expansions::default(),
        })
    }

    fn if_branches(&mut self) -> Option<CommandKind> {
        let mut branches = Vec::new();
        loop {
            let condition = self.list_until("then")?;
            branches.push(Branch { condition, body: self.list()? });
            if !self.take_keyword("elif") {
                break;
            }
        }
        if self.take_keyword("else") {
            branches.push(Branch { condition: Vec::new(), body: self.list()? });
        }
        self.take_keyword("fi").then_some(CommandKind::If(branches))
    }

    fn for_loop(&mut self, expansions: &mut Expansions) -> Option<CommandKind> {
        self.skip_blanks();
        if self.rest().starts_with("((") {
            self.skip_parentheses(expansions)?;
        } else {
            self.word(expansions)?;
        }
        self.skip_blank_lines();
        if self.take_keyword("in") {
            self.skip_blanks();
            while !self.word(expansions)?.is_empty() {
                self.skip_blanks();
            }
        }
        self.take(";");
        self.skip_blank_lines();
        if !self.take_keyword("do") {
            return None;
        }
        Some(CommandKind::Loop(Branch { condition: Vec::new(), body: self.list_until("done")? }))
    }

    fn case(&mut self, expansions: &mut Expansions) -> Option<CommandKind> {
        self.skip_blanks();
        self.word(expansions)?;
        self.skip_blank_lines();
        if !self.take_keyword("in") {
            return None;
        }
        let mut bodies = Vec::new();
        loop {
            self.skip_blank_lines();
            if self.take_keyword("esac") {
                return Some(CommandKind::Case(bodies));
            }
            self.take("(");
            loop {
                self.skip_blanks();
                self.word(expansions)?;
                self.skip_blanks();
                if !self.take("|") {
                    break;
                }
            }
            self.expect(")")?;
            bodies.push(self.list()?);
            let _has_terminator = self.take(";;&") || self.take(";;") || self.take(";&");
        }
    }

    /// Passes over the rest of a `[[ … ]]`, in which operators are no separators.
    fn skip_test(&mut self, expansions: &mut Expansions) -> Option<()> {
        loop {
            self.skip_blank_lines();
            if self.take_keyword("]]") {
                return Some(());
            }
            if self.word(expansions)?.is_empty() {
                self.next_char()?;
            }
        }
    }

    fn list_until(&mut self, keyword: &str) -> Option<Vec<Statement>> {
        let statements = self.list()?;
        self.take_keyword(keyword).then_some(statements)
    }
}

pub(super) fn is_assignment(word: &str) -> bool {
    let after_name = word.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    after_name.len() < word.len() && (after_name.starts_with('=') || after_name.starts_with("+="))
}
