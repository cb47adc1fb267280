//! The programs that a command line starts, seen through wrappers and inner shells.

use std::path::{Path, PathBuf};

use super::parser::{is_assignment, parse};
use super::syntax::{CommandKind, all_commands};

/// How many shells inside one another, as in `sh -c '…'`, are looked into.
const MAX_INNER_SHELLS: usize = 8;
const SHELLS: [&str; 5] = ["sh", "bash", "zsh", "dash", "ksh"];

/// A program that starts the rest of its arguments as a command.
struct Wrapper {
    /// The program, and its subcommand if it needs one.
    words: &'static str,
    /// Its options whose value is the next word.
    options_with_value: &'static str,
    /// How many other arguments stand before the command.
    operands: usize,
}

const fn wrapper(words: &'static str, options_with_value: &'static str, operands: usize) -> Wrapper {
    Wrapper { words, options_with_value, operands }
}

const WRAPPERS: [Wrapper; 22] = [
    wrapper("builtin", "", 0),
    wrapper("bundle exec", "", 0),
    wrapper("caffeinate", "-t -w", 0),
    wrapper("command", "", 0),
    wrapper("direnv exec", "", 1),
    wrapper("doas", "-u -C", 0),
    wrapper("env", "-u --unset -C --chdir", 0),
    wrapper("exec", "-a", 0),
    wrapper("flock", "-w --timeout -E", 1),
    wrapper("gtimeout", "-s --signal -k --kill-after", 1),
    wrapper("ionice", "-c -n", 0),
    wrapper("nice", "-n --adjustment", 0),
    wrapper("nohup", "", 0),
    wrapper("pnpm exec", "", 0),
    wrapper("poetry run", "", 0),
    wrapper("setsid", "", 0),
    wrapper("stdbuf", "-i -o -e", 0),
    wrapper("sudo", "-u --user -g --group -C -D -h -p -T", 0),
    wrapper("time", "-f -o", 0),
    wrapper("timeout", "-s --signal -k --kill-after", 1),
    wrapper("uv run", "--with --python -p --project --group --extra", 0),
    wrapper("xargs", "-I -n -P -L -d -a -E -s", 0),
];

/// One simple command, with its words out of their quotes.
#[derive(Debug, Default)]
pub struct Call {
    /// The `NAME=value` words in front of the program or its wrappers.
    pub assignments: Vec<String>,
    /// What stood in front of the program, such as `sudo` or `uv run`.
    pub wrappers: Vec<&'static str>,
    /// The program and its arguments.
    pub words: Vec<String>,
    /// The files that its output is redirected to.
    pub outputs: Vec<String>,
    /// Where it runs, as far as `cd` tells.
    pub folder: PathBuf,
    /// Whether a `cd` has led to a place that only the shell knows. `folder` is then the last that we know.
    pub is_lost: bool,
    /// Whether the shell passes its words on as they are: no variable, substitution or `xargs` adds to them.
    pub is_literal: bool,
}

/// Where a script is, as it runs.
#[derive(Clone)]
struct Place {
    folder: PathBuf,
    is_lost: bool,
}

/// The calls of `script` in the order of its text. `None` if it is not understood, or nested too deeply.
pub fn calls(script: &str, folder: &Path, home: &str) -> Option<Vec<Call>> {
    let mut found = Vec::new();
    add_calls(script, Place { folder: folder.to_owned(), is_lost: false }, home, 0, &mut found)?;
    Some(found)
}

fn add_calls(script: &str, mut place: Place, home: &str, depth: usize, found: &mut Vec<Call>) -> Option<()> {
    if depth > MAX_INNER_SHELLS {
        return None;
    }
    let statements = parse(script)?;
    // A `cd` lasts to the end of its subshell.
    let mut subshells: Vec<(usize, Place)> = Vec::new();
    for command in all_commands(&statements) {
        while let Some((_, outer)) = subshells.pop_if(|(end, _)| *end <= command.span.start) {
            place = outer;
        }
        if script[command.span.clone()].starts_with('(') {
            subshells.push((command.span.end, place.clone()));
        }

        let written = match &command.kind {
            CommandKind::Simple(words) => words.as_slice(),
            _ => &[],
        };
        let mut call = Call {
            assignments: unquoted(&command.expansions.assignments, home),
            wrappers: Vec::new(),
            words: unquoted(written, home),
            outputs: unquoted(&command.expansions.outputs, home),
            folder: place.folder.clone(),
            is_lost: place.is_lost,
            is_literal: written.iter().all(|word| is_literal(word)),
        };
        call.outputs.retain(|file| !file.starts_with("/dev/"));
        call.remove_wrappers();

        if let Some(inner) = call.inner_script() {
            add_calls(&inner, Place { folder: call.folder.clone(), ..place }, home, depth + 1, found)?;
            call.words.clear();
        } else if matches!(call.program(), "cd" | "pushd" | "popd") {
            match call.operands().next() {
                Some(target) if call.is_literal => {
                    place.is_lost &= !target.starts_with('/');
                    place.folder.push(target);
                }
                _ => place.is_lost = true,
            }
        }
        if !call.words.is_empty() || !call.outputs.is_empty() || !call.assignments.is_empty() {
            found.push(call);
        }
    }
    Some(())
}

/// What follows the home folder, if the word starts with that.
fn after_home(word: &str) -> Option<&str> {
    let rest = ["~", "$HOME", "${HOME}"].iter().find_map(|name| word.strip_prefix(name))?;
    (rest.is_empty() || rest.starts_with('/')).then_some(rest)
}

/// Whether the shell has nothing to expand in `word`, apart from the home folder at its start.
fn is_literal(word: &str) -> bool {
    let mut open_quote = None;
    let mut word = word;
    if let Some(rest) = after_home(word.trim_start_matches('"')) {
        open_quote = word.starts_with('"').then_some('"');
        word = rest;
    }
    let mut characters = word.chars();
    while let Some(character) = characters.next() {
        match (open_quote, character) {
            (Some(quote), _) if character == quote => open_quote = None,
            (Some('\''), _) => {}
            (_, '$' | '`') | (None, '{') => return false,
            (_, '\\') => _ = characters.next(),
            (None, '\'' | '"') => open_quote = Some(character),
            _ => {}
        }
    }
    true
}

/// A word that the shell has yet to expand stays as it is written, but for the home folder.
fn unquoted(words: &[String], home: &str) -> Vec<String> {
    let unquote = |word: &String| match shlex::split(word).as_deref() {
        Some([only]) => match after_home(only) {
            Some(rest) if !word.starts_with('\'') => format!("{home}{rest}"),
            _ => only.clone(),
        },
        _ => word.clone(),
    };
    words.iter().map(unquote).collect()
}

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Call {
    /// Without its folder; empty if the command only assigns or redirects.
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |word| base_name(word))
    }

    pub fn arguments(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }

    /// The arguments that are no options.
    pub fn operands(&self) -> impl Iterator<Item = &String> {
        self.arguments().iter().filter(|word| !word.starts_with('-'))
    }

    pub fn remove_wrappers(&mut self) {
        let mut words = std::mem::take(&mut self.words);
        let mut start = 0;
        while let Some(wrapper) = WRAPPERS.iter().find(|wrapper| wrapper.starts(&words[start..])) {
            self.wrappers.push(wrapper.words);
            self.is_literal &= wrapper.words != "xargs";
            let mut next = start + wrapper.words.split(' ').count();
            while let Some(word) = words.get(next).filter(|word| word.starts_with('-') || is_assignment(word))
            {
                if is_assignment(word) {
                    self.assignments.push(word.clone());
                } else if wrapper.options_with_value.split(' ').any(|option| option == word) {
                    next += 1;
                    if wrapper.words == "env" && matches!(word.as_str(), "-C" | "--chdir") {
                        self.folder.extend(words.get(next));
                    }
                }
                next += 1;
            }
            start = words.len().min(next + wrapper.operands);
        }
        self.words = words.split_off(start);
    }

    /// The command line that it hands to another shell.
    fn inner_script(&self) -> Option<String> {
        if self.program() == "eval" {
            return Some(self.arguments().join(" "));
        }
        if !SHELLS.contains(&self.program()) {
            return None;
        }
        let is_script_flag =
            |word: &&String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
        let mut from_flag = self.arguments().iter().skip_while(|word| !is_script_flag(word));
        from_flag.find(|word| !word.starts_with('-') && *word != "pipefail").cloned()
    }
}

impl Wrapper {
    fn starts(&self, words: &[String]) -> bool {
        let mut given = words.iter().map(|word| base_name(word));
        self.words.split(' ').all(|word| given.next() == Some(word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seen(script: &str) -> Option<String> {
        let describe = |call: &Call| format!("{}: {}", call.folder.display(), call.words.join("|"));
        Some(calls(script, Path::new("/r"), "/home")?.iter().map(describe).collect::<Vec<_>>().join("; "))
    }

    #[test]
    fn a_program_is_found_behind_wrappers_and_their_options() {
        for script in [
            "timeout -s KILL 30 git 'a b'",
            "env -u X Y=1 nice -n 5 /usr/bin/sudo -u me git \"a b\"",
            "bash -euo pipefail -c \"exec git 'a b'\"",
            "eval git \"'a b'\"",
        ] {
            assert_eq!(seen(script).unwrap(), "/r: git|a b", "{script}");
        }
    }

    #[test]
    fn a_change_of_folder_ends_with_its_subshell() {
        assert_eq!(seen("(cd a && b); env -C c d").unwrap(), "/r: cd|a; /r/a: b; /r/c: d");
    }

    #[test]
    fn the_home_folder_is_known_and_other_variables_are_not() {
        assert_eq!(seen("cd ~/a && b \"$HOME/c\"").unwrap(), "/r: cd|/home/a; /home/a: b|/home/c");
        for (script, is_lost) in
            [("cd $A; b", true), ("cd a; cd -; b", true), ("cd $A; cd ~; b", false), ("(cd $A); b", false)]
        {
            assert_eq!(
                calls(script, Path::new("/r"), "/home").unwrap().pop().unwrap().is_lost,
                is_lost,
                "{script}"
            );
        }
    }

    #[test]
    fn a_word_is_literal_only_if_all_its_parts_are() {
        for word in ["a", "'$A {b}'", r#""{a}""#, r#""$HOME/{a}""#, "~/a", r"'it'\''s $5'", r#""\$A""#] {
            assert!(is_literal(word), "{word}");
        }
        for word in ["$A", "'a'$B", r#"'a'"$(b)"'c'"#, r#""it's $A""#, r#""a"{b,c}"#, "~/$A", "`a`"] {
            assert!(!is_literal(word), "{word}");
        }
    }

    #[test]
    fn nesting_is_bounded() {
        assert_eq!(seen(&format!("{}git", "eval ".repeat(20))), None);
        assert_eq!(seen(&format!("{}git{}", "$(".repeat(100_000), ")".repeat(100_000))), None);
    }
}
