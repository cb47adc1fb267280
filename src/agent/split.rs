//! Splitting a command line into simple commands, well enough to catch what an agent does by mistake.

use super::shell::Command;

/// How many shells inside one another, as in `sh -c '…'`, are looked into.
const MAX_NESTING: usize = 4;

pub(super) fn parse(line: &str) -> Vec<Command> {
    parse_nested(line, 0)
}

fn parse_nested(line: &str, depth: usize) -> Vec<Command> {
    let mut commands = Vec::new();
    for segment in split_at_operators(&strip_here_documents(line)) {
        let command = Command::new(split_words(&segment));
        if depth < MAX_NESTING
            && let Some(script) = command.inner_script()
        {
            commands.extend(parse_nested(script, depth + 1));
        } else if !command.is_blank() {
            commands.push(command);
        }
    }
    commands
}

/// Falls back to splitting at whitespace if the quotes do not balance.
fn split_words(segment: &str) -> Vec<String> {
    shlex::split(segment).unwrap_or_else(|| segment.split_whitespace().map(str::to_owned).collect())
}

/// Splits at the operators that stand outside quotes, and sets each `>` apart as a word.
fn split_at_operators(line: &str) -> Vec<String> {
    let mut segments = Vec::new();
    let mut segment = String::new();
    let mut open_quote = None;
    let mut characters = line.chars().peekable();
    while let Some(character) = characters.next() {
        match (open_quote, character) {
            (None | Some('"'), '\\') => {
                segment.push(character);
                segment.extend(characters.next());
            }
            (None, ';' | '&' | '|' | '(' | ')' | '`' | '\n') => segments.push(std::mem::take(&mut segment)),
            (None, '>') => {
                // `2>&1` names a descriptor and not a file, and its `&` does not end the command.
                let names_descriptor = characters.next_if_eq(&'&').is_some();
                segment.push_str(if names_descriptor { ">" } else { " > " });
            }
            (None, '\'' | '"') => {
                open_quote = Some(character);
                segment.push(character);
            }
            (Some(quote), _) if quote == character => {
                open_quote = None;
                segment.push(character);
            }
            _ => segment.push(character),
        }
    }
    segments.push(segment);
    segments
}

/// Drops the bodies of here-documents, which are data and not commands.
fn strip_here_documents(script: &str) -> String {
    let mut kept = Vec::new();
    let mut open_delimiter = None;
    for line in script.lines() {
        match open_delimiter {
            Some(delimiter) if line.trim() == delimiter => open_delimiter = None,
            Some(_) => {}
            None => {
                open_delimiter = here_document_delimiter(line);
                kept.push(line);
            }
        }
    }
    kept.join("\n")
}

/// The `END` of `cat <<'END'`.
fn here_document_delimiter(line: &str) -> Option<&str> {
    let (_, rest) = line.split_once("<<")?;
    let word = rest.trim_start_matches('-').split_whitespace().next()?;
    let delimiter = word.trim_matches(['\'', '"', '\\']);
    delimiter.starts_with(char::is_alphabetic).then_some(delimiter)
}
