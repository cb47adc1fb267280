//! A gate's shell command, and its placeholders.

use super::id::Oid;

/// The variable through which `{message}` reaches the shell as data.
pub const MESSAGE_VARIABLE: &str = "ANCHORS_MESSAGE_FILE";
const PLACEHOLDERS: [&str; 3] = ["files", "base", "message"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Script {
    text: String,
    pieces: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Piece {
    Literal(char),
    Files,
    Base,
    Message(Quoting),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Quoting {
    Bare,
    Single,
    Double,
}

impl Script {
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.is_empty() || text.contains('\0') {
            return Err("the command is blank, or holds a NUL".to_owned());
        }
        let is_ignored =
            |line: &&str| line.trim_start().starts_with("! ") && !line.contains("||") && !line.contains("&&");
        if let Some(line) = text.lines().rev().skip(1).find(is_ignored) {
            return Err(format!(
                "the shell ignores the result of `{}` before the last line; end it with `|| exit 1`",
                line.trim()
            ));
        }
        let source = text.replace("\"{files}\"", "{files}").replace("'{files}'", "{files}");
        let mut pieces = Vec::new();
        let mut nesting = Vec::new();
        let mut rest = source.as_str();
        let mut previous = ' ';
        while let Some(next) = rest.chars().next() {
            let quoting = nesting.last().copied().unwrap_or(Quoting::Bare);
            if let Some((piece, after)) = placeholder(rest, previous, quoting)? {
                pieces.push(piece);
                (rest, previous) = (after, '}');
                continue;
            }
            let mut taken = next.len_utf8();
            match (quoting, next) {
                (Quoting::Single, '\'') | (Quoting::Double, '"') | (Quoting::Bare, ')') => _ = nesting.pop(),
                (Quoting::Single, _) => {}
                (_, '\\') => taken += rest[1..].chars().next().map_or(0, char::len_utf8),
                (Quoting::Bare, '#') if previous.is_whitespace() => {
                    taken = rest.find('\n').unwrap_or(rest.len());
                }
                (Quoting::Bare, '\'') => nesting.push(Quoting::Single),
                (Quoting::Bare, '"') => nesting.push(Quoting::Double),
                (_, '(') if quoting == Quoting::Bare || previous == '$' => nesting.push(Quoting::Bare),
                _ => {}
            }
            pieces.extend(rest[..taken].chars().map(Piece::Literal));
            (rest, previous) = (&rest[taken..], next);
        }
        Ok(Self { text: text.to_owned(), pieces })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn takes_files(&self) -> bool {
        self.pieces.contains(&Piece::Files)
    }

    pub fn takes_message(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::Message(_)))
    }

    /// The text for `sh -c`. File names become the shell's arguments, so they are never parsed.
    pub fn expand(&self, base: Oid, has_message: bool) -> String {
        // With several lines, a failure on the first must not be hidden by the last.
        let mut shell = String::from(if self.text.contains('\n') { "set -e; " } else { "" });
        // As in git's own hook, the message's file is also `$1`.
        if has_message && !self.takes_files() {
            shell.extend(["set -- \"$", MESSAGE_VARIABLE, "\"; "]);
        }
        for piece in &self.pieces {
            match piece {
                Piece::Literal(literal) => shell.push(*literal),
                Piece::Files => shell += "\"$@\"",
                Piece::Base => shell += &base.to_string(),
                Piece::Message(quoting) => shell.extend(match quoting {
                    Quoting::Bare => ["\"${", MESSAGE_VARIABLE, "}\""],
                    Quoting::Double => ["${", MESSAGE_VARIABLE, "}"],
                    Quoting::Single => ["'\"${", MESSAGE_VARIABLE, "}\"'"],
                }),
            }
        }
        shell
    }

    /// The command's words, if they are all that a shell would make of it. `{files}` may follow them.
    pub fn plain_words(&self) -> Option<Vec<&str>> {
        let text = self.text.strip_suffix(" {files}").unwrap_or(&self.text);
        let words: Vec<&str> = text.split(' ').filter(|word| !word.is_empty()).collect();
        let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || " _-+./:,=@".contains(c));
        (is_plain
            && !words.first()?.contains('=')
            && !["time", "command", "cd", "type", "umask"].contains(&words[0]))
        .then_some(words)
    }

    /// The words that stand where the shell expects a program.
    pub fn programs(&self) -> impl Iterator<Item = &str> {
        let leads_in =
            |word: &&str| word.contains('=') || matches!(*word, "!" | "exec" | "env" | "if" | "then" | "do");
        let commands = self.text.split([';', '|', '&', '(', '\n']);
        let words =
            commands.filter_map(move |command| command.split_whitespace().find(|word| !leads_in(word)));
        words.map(|word| word.trim_matches(['"', '\'']))
    }
}

/// The placeholder that `text` starts with, and the text after it.
fn placeholder(text: &str, previous: char, quoting: Quoting) -> Result<Option<(Piece, &str)>, String> {
    // `${name}`, `@{u}`, `^{tree}` and `%{code}` belong to the shell, git and curl.
    let Some(inner) = text.strip_prefix('{').filter(|_| !"$@^%".contains(previous)) else { return Ok(None) };
    let end = inner.find(|c: char| !c.is_ascii_alphabetic() && !"_-".contains(c)).unwrap_or(inner.len());
    let (name, Some(after)) = (&inner[..end], inner[end..].strip_prefix('}')) else { return Ok(None) };
    let piece = match name {
        "files" if quoting == Quoting::Bare => Piece::Files,
        "files" => {
            return Err("`{files}` is a list of arguments and cannot stand inside quotes; move it outside \
                        them"
                .into());
        }
        "base" => Piece::Base,
        "message" => Piece::Message(quoting),
        "" => return Ok(None),
        // Braces inside a longer quoted text belong to another language, as in awk '{print}'.
        _ if quoting != Quoting::Bare && !is_misspelt(name, previous, after) => return Ok(None),
        _ => {
            let nearest = PLACEHOLDERS
                .iter()
                .max_by_key(|known| (name.contains(**known), 99 - strsim::osa_distance(name, known).min(99)));
            let nearest = nearest.unwrap_or(&PLACEHOLDERS[0]);
            return Err(format!(
                "`{{{name}}}` is no placeholder; did you mean `{{{nearest}}}`? There are {{files}}, \
                 {{base}} and {{message}}"
            ));
        }
    };
    Ok(Some((piece, after)))
}

fn is_misspelt(name: &str, previous: char, after: &str) -> bool {
    let quoted_alone = "\"'".contains(previous) && after.starts_with(previous);
    quoted_alone
        && PLACEHOLDERS.iter().any(|known| name.contains(known) || strsim::osa_distance(name, known) <= 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_expand_to_data_wherever_they_stand() {
        for (text, shell) in [
            ("fmt {files}", r#"fmt "$@""#),
            (r#"fmt "{files}""#, r#"fmt "$@""#),
            (r#"test -z "$(gofmt -l {files})""#, r#"test -z "$(gofmt -l "$@")""#),
            ("awk '{print}' ${HOME} @{u} {}", "awk '{print}' ${HOME} @{u} {}"),
            (r#"cat "{message}""#, r#"cat "${ANCHORS_MESSAGE_FILE}""#),
            ("# don't\nfmt {files}", "set -e; # don't\nfmt \"$@\""),
        ] {
            assert_eq!(Script::parse(text).unwrap().expand(Oid::from_bytes(&[0; 20]), false), shell);
        }
    }

    #[test]
    fn what_would_pass_without_checking_anything_is_refused() {
        for text in [
            "fmt {file}",
            "fmt {staged_files}",
            "fmt '{fiels}'",
            "sh -c 'fmt {files}'",
            " ",
            "! grep x\ntrue",
        ] {
            assert!(Script::parse(text).is_err(), "{text}");
        }
    }
}
