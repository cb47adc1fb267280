//! Splitting a shell's command line into simple commands, roughly: enough to catch what an agent does by mistake.

use super::shell::Command;

pub(super) fn parse(line: &str) -> Vec<Command> {
    parse_nested(line, 0)
}

fn parse_nested(line: &str, depth: usize) -> Vec<Command> {
    let mut commands = Vec::new();
    for piece in pieces(&without_here_documents(line)) {
        let command = Command::new(
            shlex::split(&piece).unwrap_or_else(|| piece.split_whitespace().map(str::to_owned).collect()),
        );
        match command.inner_script().filter(|_| depth < 4) {
            Some(script) => commands.extend(parse_nested(script, depth + 1)),
            None if command.is_blank() => {}
            None => commands.push(command),
        }
    }
    commands
}

/// Splits at the operators that stand outside quotes, and sets each `>` apart as a word.
fn pieces(line: &str) -> Vec<String> {
    let (mut pieces, mut piece, mut quote) = (Vec::new(), String::new(), None);
    let mut characters = line.chars().peekable();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (None | Some('"'), '\\') => piece.extend(std::iter::once('\\').chain(characters.next())),
            (None, ';' | '&' | '|' | '(' | ')' | '`' | '\n') => pieces.push(std::mem::take(&mut piece)),
            (None, '>') if characters.next_if_eq(&'&').is_none() => piece += " > ",
            _ => {
                if quote == Some(character) {
                    quote = None;
                } else if quote.is_none() && "'\"".contains(character) {
                    quote = Some(character);
                }
                piece.push(character);
            }
        }
    }
    pieces.push(piece);
    pieces
}

fn without_here_documents(line: &str) -> String {
    let mut end: Option<&str> = None;
    let kept = line.lines().filter(|line| {
        if let Some(awaited) = end {
            end = (line.trim() != awaited).then_some(awaited);
            return false;
        }
        let word = line
            .split_once("<<")
            .and_then(|(_, rest)| rest.trim_start_matches('-').split_whitespace().next());
        end = word
            .map(|word| word.trim_matches(['\'', '"', '\\']))
            .filter(|word| word.starts_with(char::is_alphabetic));
        true
    });
    kept.collect::<Vec<_>>().join("\n")
}
