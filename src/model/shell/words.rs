//! Reads the small parts of a script: blanks, keywords, words and redirections.

use super::parser::Parser;
use super::syntax::Expansions;

const SEPARATORS: [char; 10] = [' ', '\t', '\n', ';', '&', '|', '(', ')', '<', '>'];
/// Longer operators come before those that they start with.
const REDIRECTIONS: [&str; 12] = ["<<<", "<<-", "<<", "<&", "<>", "<", "&>>", "&>", ">>", ">&", ">|", ">"];

impl<'t> Parser<'t> {
    pub fn rest(&self) -> &'t str {
        &self.text[self.position..]
    }

    pub fn next_char(&mut self) -> Option<char> {
        let next = self.rest().chars().next()?;
        self.position += next.len_utf8();
        Some(next)
    }

    /// Moves past `token`, if it comes next.
    pub fn take(&mut self, token: &str) -> bool {
        let is_next = self.rest().starts_with(token);
        if is_next {
            self.position += token.len();
        }
        is_next
    }

    pub fn expect(&mut self, token: &str) -> Option<()> {
        self.take(token).then_some(())
    }

    pub fn is_at_keyword(&self, keyword: &str) -> bool {
        self.rest()
            .strip_prefix(keyword)
            .is_some_and(|after| after.is_empty() || after.starts_with(SEPARATORS))
    }

    pub fn take_keyword(&mut self, keyword: &str) -> bool {
        self.is_at_keyword(keyword) && self.take(keyword)
    }

    /// Passes over spaces, continued lines and a comment.
    pub fn skip_blanks(&mut self) {
        while self.take(" ") || self.take("\t") || self.take("\\\n") {}
        if self.rest().starts_with('#') {
            self.take_line();
        }
    }

    /// Also passes over line ends, and the here-documents that follow them.
    pub fn skip_blank_lines(&mut self) {
        self.skip_blanks();
        while self.take("\n") {
            for delimiter in std::mem::take(&mut self.here_documents) {
                while !self.rest().is_empty() {
                    let line = self.take_line();
                    self.take("\n");
                    if line.trim_start_matches('\t') == delimiter {
                        break;
                    }
                }
            }
            self.skip_blanks();
        }
    }

    fn take_line(&mut self) -> &'t str {
        let line = self.rest().split('\n').next().unwrap_or_default();
        self.position += line.len();
        line
    }

    /// Moves past a redirection, and says whether there was one.
    pub fn redirection(&mut self, expansions: &mut Expansions) -> Option<bool> {
        let after_number = self.rest().trim_start_matches(|c: char| c.is_ascii_digit());
        let operator = REDIRECTIONS.into_iter().find(|operator| after_number.starts_with(operator));
        let Some(operator) = operator else { return Some(false) };
        if starts_process_substitution(after_number) {
            return Some(false);
        }
        self.position = self.text.len() - after_number.len() + operator.len();
        self.skip_blanks();
        let target = self.word(expansions)?;
        if matches!(operator, "<<" | "<<-") {
            self.here_documents.push(target.replace(['\'', '"', '\\'], ""));
        }
        if operator.contains('>') && operator != ">&" {
            expansions.outputs.push(target.to_owned());
        }
        (!target.is_empty()).then_some(true)
    }

    /// The next word as it is written; empty at a separator.
    pub fn word(&mut self, expansions: &mut Expansions) -> Option<&'t str> {
        let start = self.position;
        loop {
            let so_far = &self.text[start..self.position];
            let rest = self.rest();
            if starts_process_substitution(rest) {
                self.position += 2;
                self.substitution(expansions)?;
            } else if rest.starts_with('(') && so_far.ends_with(['=', '?', '*', '+', '@', '!']) {
                // An array's values, or an extended pattern.
                self.skip_parentheses(expansions)?;
            } else if rest.is_empty() || rest.starts_with(SEPARATORS) {
                return Some(so_far);
            } else {
                self.unquoted_piece(expansions)?;
            }
        }
    }

    /// Passes over parentheses that hold no commands, such as arithmetic.
    pub fn skip_parentheses(&mut self, expansions: &mut Expansions) -> Option<()> {
        let mut open = 0_usize;
        loop {
            if self.take("(") {
                open += 1;
            } else if self.take(")") {
                open = open.checked_sub(1)?;
            } else {
                self.unquoted_piece(expansions)?;
            }
            if open == 0 {
                return Some(());
            }
        }
    }

    /// One character, one quoted string or one expansion.
    fn unquoted_piece(&mut self, expansions: &mut Expansions) -> Option<()> {
        if self.take("'") {
            self.position += self.rest().find('\'')? + 1;
        } else if self.take("$'") {
            self.skip_to_unescaped('\'')?;
        } else {
            self.piece(expansions)?;
        }
        Some(())
    }

    /// The same where single quotes are plain characters.
    fn piece(&mut self, expansions: &mut Expansions) -> Option<()> {
        let rest = self.rest();
        expansions.reads_status |= rest.starts_with("$?") || rest.starts_with("${?");
        expansions.reads_pipe_status |= rest.starts_with("$PIPESTATUS") || rest.starts_with("${PIPESTATUS");
        match self.next_char()? {
            '\\' => self.next_char().map(drop),
            '"' => self.nested(|parser| parser.pieces_until("\"", expansions, Self::piece)),
            '`' => self.backticks(expansions),
            '$' if self.rest().starts_with("((") => self.nested(|parser| parser.skip_parentheses(expansions)),
            '$' if self.take("(") => self.substitution(expansions),
            '$' if self.take("{") => {
                self.nested(|parser| parser.pieces_until("}", expansions, Self::unquoted_piece))
            }
            _ => Some(()),
        }
    }

    fn pieces_until(
        &mut self,
        closer: &str,
        expansions: &mut Expansions,
        piece: fn(&mut Self, &mut Expansions) -> Option<()>,
    ) -> Option<()> {
        while !self.take(closer) {
            piece(self, expansions)?;
        }
        Some(())
    }

    fn substitution(&mut self, expansions: &mut Expansions) -> Option<()> {
        let outer_documents = std::mem::take(&mut self.here_documents);
        expansions.substitutions.push(self.nested(Self::list)?);
        self.here_documents = outer_documents;
        self.expect(")")
    }

    fn backticks(&mut self, expansions: &mut Expansions) -> Option<()> {
        let start = self.position;
        self.skip_to_unescaped('`')?;
        let up_to_closer = &self.text[..self.position - 1];
        // The shell takes away one level of backslashes first, so such a text is not yet the script.
        if !up_to_closer[start..].contains('\\') {
            expansions.substitutions.push(Parser::new(up_to_closer, start, self.depth + 1).whole()?);
        }
        Some(())
    }

    fn skip_to_unescaped(&mut self, closer: char) -> Option<()> {
        loop {
            let next = self.next_char()?;
            if next == closer {
                return Some(());
            }
            if next == '\\' {
                self.next_char()?;
            }
        }
    }
}

fn starts_process_substitution(text: &str) -> bool {
    text.starts_with("<(") || text.starts_with(">(")
}
