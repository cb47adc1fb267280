//! A gate's shell command, and its placeholders.

use std::ops::Range;

use super::id::Oid;
use super::shell::{self, Dialect, ShellProgram, Statement};
use super::text::Replacement;

/// The variable through which `{message}` reaches the shell as data.
pub const MESSAGE_VARIABLE: &str = "ANCHORS_MESSAGE_FILE";
/// The same for `{report}`.
pub const REPORT_VARIABLE: &str = "ANCHORS_REPORT_FILE";
const PLACEHOLDER_NAMES: [&str; 4] = ["files", "base", "message", "report"];

#[derive(Clone, Debug)]
pub struct Script {
    text: String,
    placeholders: Vec<(Range<usize>, Placeholder)>,
    /// `None` for a script whose structure is not understood.
    statements: Option<Vec<Statement>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Placeholder {
    Files,
    Base,
    Message(Quoting),
    Report(Quoting),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Quoting {
    Bare,
    Single,
    Double,
}

impl Quoting {
    /// Shell text that stands for the variable's value, as part of one word.
    fn reference_to(self, variable: &str) -> String {
        match self {
            Self::Bare => format!(r#""${{{variable}}}""#),
            Self::Double => format!("${{{variable}}}"),
            Self::Single => format!(r#"'"${{{variable}}}"'"#),
        }
    }
}

/// One start of a script.
#[derive(Clone, Copy)]
pub struct Invocation {
    pub dialect: Dialect,
    pub base: Oid,
    /// How many files the shell gets as its arguments. As arguments, their names are never parsed.
    pub file_count: usize,
    pub has_message: bool,
    pub expected_exit: i32,
}

impl Script {
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.is_empty() || text.contains('\0') {
            return Err("the command is blank, or holds a NUL".to_owned());
        }
        Ok(Self {
            text: text.to_owned(),
            placeholders: find_placeholders(text)?,
            statements: shell::parse(text),
        })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn takes_files(&self) -> bool {
        self.placeholders.iter().any(|(_, placeholder)| *placeholder == Placeholder::Files)
    }

    pub fn takes_base(&self) -> bool {
        self.placeholders.iter().any(|(_, placeholder)| *placeholder == Placeholder::Base)
    }

    pub fn takes_message(&self) -> bool {
        self.placeholders.iter().any(|(_, placeholder)| matches!(placeholder, Placeholder::Message(_)))
    }

    /// Whether it is handed its message, rather than looking for it where git keeps it during a commit.
    pub fn is_given_message(&self) -> bool {
        self.takes_message() || ["$1", "${1}", "$@"].iter().any(|argument| self.text().contains(argument))
    }

    pub fn takes_report(&self) -> bool {
        self.placeholders.iter().any(|(_, placeholder)| matches!(placeholder, Placeholder::Report(_)))
    }

    /// What the shell is to run.
    pub fn program(&self, invocation: Invocation) -> ShellProgram<'_> {
        let files = match invocation.dialect {
            Dialect::Bash => r#""${__anchors_files[@]}""#.to_owned(),
            Dialect::Sh => {
                (1..=invocation.file_count).map(|n| format!(r#""$_f{n}""#)).collect::<Vec<_>>().join(" ")
            }
        };

        let mut replacements = Vec::new();
        for (span, placeholder) in &self.placeholders {
            let text = match placeholder {
                Placeholder::Files => files.clone(),
                Placeholder::Base => invocation.base.to_string(),
                Placeholder::Message(quoting) => quoting.reference_to(MESSAGE_VARIABLE),
                Placeholder::Report(quoting) => quoting.reference_to(REPORT_VARIABLE),
            };
            replacements.push(Replacement::new(span.clone(), text));
        }
        ShellProgram::new(
            &self.text,
            self.statements.as_deref(),
            invocation.dialect,
            invocation.expected_exit,
            &self.setup(invocation),
            replacements,
        )
    }

    /// The shell text that runs before the script, and prepares its arguments.
    fn setup(&self, invocation: Invocation) -> String {
        if self.takes_files() {
            // The files are set aside, since a function or `shift` gives `"$@"` another meaning.
            return match invocation.dialect {
                Dialect::Bash => r#"__anchors_files=("$@"); "#.to_owned(),
                Dialect::Sh => r#"_n=0; for _f do _n=$((_n + 1)); eval "_f$_n=\$_f"; done; "#.to_owned(),
            };
        }
        if invocation.has_message {
            // As in git's own hook, the message's file is also `$1`.
            return format!(r#"set -- "${MESSAGE_VARIABLE}"; "#);
        }
        String::new()
    }

    /// The command's words, if they are all that a shell would make of it. `{files}` may follow them.
    pub fn plain_words(&self) -> Option<Vec<&str>> {
        const ALSO_BUILT_IN: [&str; 5] = ["time", "command", "cd", "type", "umask"];
        let text = self.text.strip_suffix(" {files}").unwrap_or(&self.text);
        if !text.chars().all(|c| c.is_ascii_alphanumeric() || " _-+./:,=@".contains(c)) {
            return None;
        }
        let words: Vec<&str> = text.split_whitespace().collect();
        let program = words.first()?;
        if program.contains('=') || ALSO_BUILT_IN.contains(program) {
            return None;
        }
        Some(words)
    }

    /// The words that stand where the shell expects a program.
    pub fn programs(&self) -> Vec<&str> {
        self.invocations().into_iter().filter_map(|words| words.first().copied()).collect()
    }

    /// The words of each command. In a script that is not understood, each word may be a program.
    pub fn invocations(&self) -> Vec<Vec<&str>> {
        match &self.statements {
            Some(statements) => shell::invocations(statements),
            None => self.text.split_whitespace().map(|word| vec![word]).collect(),
        }
    }
}

fn find_placeholders(text: &str) -> Result<Vec<(Range<usize>, Placeholder)>, String> {
    let mut found = Vec::new();
    let mut nesting = Vec::new();
    let mut position = 0;
    let mut previous = ' ';
    while let Some(next) = text[position..].chars().next() {
        let rest = &text[position..];
        let quoting = nesting.last().copied().unwrap_or(Quoting::Bare);
        if let Some((placeholder, length)) = placeholder_at(rest, previous, quoting)? {
            found.push((position..position + length, placeholder));
            position += length;
            previous = '}';
            continue;
        }
        let mut length = next.len_utf8();
        match (quoting, next) {
            (Quoting::Single, '\'') | (Quoting::Double, '"') | (Quoting::Bare, ')') => _ = nesting.pop(),
            (Quoting::Single, _) => {}
            (_, '\\') => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            (Quoting::Bare, '#') if previous.is_whitespace() => {
                length = rest.find('\n').unwrap_or(rest.len());
            }
            (Quoting::Bare, '\'') => nesting.push(Quoting::Single),
            (Quoting::Bare, '"') => nesting.push(Quoting::Double),
            (_, '(') if quoting == Quoting::Bare || previous == '$' => nesting.push(Quoting::Bare),
            _ => {}
        }
        position += length;
        previous = next;
    }
    Ok(found)
}

/// The placeholder that `text` starts with, and its length.
fn placeholder_at(
    text: &str,
    previous: char,
    quoting: Quoting,
) -> Result<Option<(Placeholder, usize)>, String> {
    for quoted in [r#""{files}""#, "'{files}'"] {
        if quoting == Quoting::Bare && text.starts_with(quoted) {
            return Ok(Some((Placeholder::Files, quoted.len())));
        }
    }
    // `${name}`, `@{u}`, `^{tree}` and `%{code}` belong to the shell, git and curl.
    if "$@^%".contains(previous) {
        return Ok(None);
    }
    let Some(inner) = text.strip_prefix('{') else { return Ok(None) };
    let after_name = inner.trim_start_matches(|c: char| c.is_ascii_alphabetic() || "_-".contains(c));
    let name = &inner[..inner.len() - after_name.len()];
    let Some(after) = after_name.strip_prefix('}') else { return Ok(None) };
    let placeholder = match name {
        "files" if quoting == Quoting::Bare => Placeholder::Files,
        "files" => {
            return Err("`{files}` is a list of arguments and cannot stand inside quotes; move it outside \
                        them"
                .into());
        }
        "base" => Placeholder::Base,
        "message" => Placeholder::Message(quoting),
        "report" => Placeholder::Report(quoting),
        "" => return Ok(None),
        // Braces inside a longer quoted text belong to another language, as in awk '{print}'.
        _ if quoting != Quoting::Bare && !is_misspelt(name, previous, after) => return Ok(None),
        _ => return Err(unknown_placeholder(name)),
    };
    Ok(Some((placeholder, name.len() + 2)))
}

/// Whether `{name}` fills its quotes and is nearly one of ours, as in `'{fiels}'`.
fn is_misspelt(name: &str, previous: char, after: &str) -> bool {
    let is_quoted_alone = "\"'".contains(previous) && after.starts_with(previous);
    let is_near = |known: &&str| name.contains(known) || strsim::osa_distance(name, known) <= 1;
    is_quoted_alone && PLACEHOLDER_NAMES.iter().any(is_near)
}

fn unknown_placeholder(name: &str) -> String {
    let distance = |known: &&str| (!name.contains(known), strsim::osa_distance(name, known));
    let nearest = PLACEHOLDER_NAMES.into_iter().min_by_key(distance).unwrap_or("files");
    format!(
        "`{{{name}}}` is no placeholder; did you mean `{{{nearest}}}`? There are {{files}}, {{base}}, \
         {{message}} and {{report}}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn invocation(dialect: Dialect) -> Invocation {
        Invocation {
            dialect,
            base: Oid::from_bytes(&[0; 20]),
            file_count: 2,
            has_message: true,
            expected_exit: 0,
        }
    }

    #[test]
    fn placeholders_expand_to_data_wherever_they_stand() {
        for (text, expanded) in [
            ("fmt {files}", r#"fmt "$_f1" "$_f2""#),
            (r#"fmt "{files}""#, r#"fmt "$_f1" "$_f2""#),
            (r#"test -z "$(gofmt -l {files})""#, r#"gofmt -l "$_f1" "$_f2""#),
            ("awk '{print}' ${HOME} @{u} {}", "awk '{print}' ${HOME} @{u} {}"),
            (r#"cat "{message}""#, r#"cat "${ANCHORS_MESSAGE_FILE}""#),
            ("# don't\nfmt {files}", r#"fmt "$_f1" "$_f2""#),
        ] {
            let script = Script::parse(text).unwrap();
            let program = script.program(invocation(Dialect::Sh));
            assert!(program.text.contains(expanded), "{}", program.text);
        }
    }

    #[test]
    fn what_would_pass_without_checking_anything_is_refused() {
        for text in ["fmt {file}", "fmt {staged_files}", "fmt '{fiels}'", "sh -c 'fmt {files}'", " "] {
            assert!(Script::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn programs_are_found_wherever_the_shell_would_start_one() {
        let script = Script::parse("A=1 env B=2 one 'a; b' | two && for f in $(three); do \"four\" $f; done");
        assert_eq!(script.unwrap().programs(), ["one", "two", "three", "four"]);
    }

    #[test]
    fn deep_nesting_is_given_up_on() {
        for opener in ["$(", "(", "{ ", "\"${a:-", "f() ", "$(( "] {
            assert!(Script::parse(&opener.repeat(50_000)).unwrap().statements.is_none());
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn checks_keep_every_line_and_every_character_of_any_text(
            text in r#"(a|é| |\n|;|&&|\|\|?|! |\$\(|\)|`|"|'|\\|<<a|\{ |; \}|if a; then |; fi|\$\?|#){1,12}"#
        ) {
            let Ok(script) = Script::parse(&text) else { return Ok(()) };
            for dialect in [Dialect::Bash, Dialect::Sh] {
                let program = script.program(invocation(dialect)).text;
                assert_eq!(program.matches('\n').count(), script.text().matches('\n').count());
                let mut rest = program.chars();
                assert!(script.text().chars().all(|wanted| rest.any(|found| found == wanted)));
            }
        }
    }
}
