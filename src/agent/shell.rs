//! What one simple command of an agent does, as far as its words tell.

/// Words that may stand in front of a command's program.
const WRAPPERS: [&str; 14] = [
    "env", "sudo", "command", "exec", "time", "nohup", "xargs", "!", "{", "if", "then", "else", "do", "while",
];
const SHELLS: [&str; 5] = ["sh", "bash", "zsh", "dash", "eval"];
const READING_PROGRAMS: [&str; 16] = [
    "cat", "ls", "grep", "rg", "head", "tail", "wc", "pwd", "cd", "echo", "diff", "stat", "jq", "true",
    "sleep", "which",
];
const WRITING_PROGRAMS: [&str; 8] = ["rm", "mv", "cp", "tee", "ln", "sed", "chmod", "touch"];
const READING_GIT_SUBCOMMANDS: [&str; 11] = [
    "status",
    "diff",
    "log",
    "show",
    "grep",
    "blame",
    "ls-files",
    "ls-tree",
    "rev-parse",
    "for-each-ref",
    "cat-file",
];

const REF_WRITING_GIT_SUBCOMMANDS: [&str; 6] =
    ["update-ref", "symbolic-ref", "push", "fetch", "notes", "fast-import"];
/// Git's global options whose value is the next word.
const GIT_OPTIONS_WITH_VALUE: [&str; 4] = ["-c", "-C", "--git-dir", "--work-tree"];
/// The short flags of `git commit` that take the rest of their word as a value.
const COMMIT_FLAGS_WITH_VALUE: &str = "mFCctuS";
/// Our subcommands that run other commands, which may change files.
const EXECUTING_ANCHORS_SUBCOMMANDS: [&str; 5] = ["act", "fix", "prove", "evidence", "resolve"];
const LEDGER_LOCATIONS: [&str; 3] = ["refs/anchors", ".git/anchors", ".git/hooks"];

/// One simple command of a shell's command line.
#[derive(Debug, Default)]
pub(super) struct Command {
    /// The `NAME=value` words in front of the program.
    assignments: Vec<String>,
    /// The program and its arguments.
    words: Vec<String>,
    /// The files that its output is redirected to.
    outputs: Vec<String>,
}

/// The words of `git OPTIONS SUBCOMMAND ARGUMENTS`.
struct GitCommand<'a> {
    options: &'a [String],
    subcommand: &'a str,
    arguments: &'a [String],
}

impl Command {
    pub fn new(words: Vec<String>) -> Self {
        let mut command = Self::default();
        let mut follows_redirect = false;
        for word in words {
            let has_program = !command.words.is_empty();
            if word == ">" {
                follows_redirect = true;
            } else if follows_redirect {
                follows_redirect = false;
                if word != "/dev/null" {
                    command.outputs.push(word);
                }
            } else if !has_program && word.contains('=') {
                command.assignments.push(word);
            } else if has_program || !WRAPPERS.contains(&word.as_str()) {
                command.words.push(word);
            }
        }
        command
    }

    pub fn is_blank(&self) -> bool {
        self.program().is_empty() && self.outputs.is_empty() && self.assignments.is_empty()
    }

    /// The command line that it hands to another shell.
    pub fn inner_script(&self) -> Option<&str> {
        if !SHELLS.contains(&self.program()) {
            return None;
        }
        let script = self.arguments().iter().find(|word| !word.starts_with('-'))?;
        script.contains(' ').then_some(script)
    }

    fn program(&self) -> &str {
        self.words.first().map_or("", |word| base_name(word))
    }

    fn arguments(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }

    /// `None` unless this is git with a subcommand.
    fn as_git(&self) -> Option<GitCommand<'_>> {
        if self.program() != "git" {
            return None;
        }

        let words = self.arguments();
        let mut index = 0;
        while words.get(index)?.starts_with('-') {
            let takes_value = GIT_OPTIONS_WITH_VALUE.contains(&words[index].as_str());
            index += if takes_value { 2 } else { 1 };
        }
        Some(GitCommand {
            options: &words[..index],
            subcommand: &words[index],
            arguments: &words[index + 1..],
        })
    }

    pub fn skips_hooks(&self) -> bool {
        let Some(git) = self.as_git() else {
            let is_export = self.words.first().is_some_and(|word| word == "export");
            return is_export && has_hook_override(&self.words);
        };
        git.sets_hooks_path()
            || git.has_no_verify()
            || has_hook_override(git.options)
            || has_hook_override(&self.assignments)
    }

    pub fn writes_ledger(&self) -> bool {
        let writes = match self.as_git() {
            Some(git) => REF_WRITING_GIT_SUBCOMMANDS.contains(&git.subcommand),
            None => WRITING_PROGRAMS.contains(&self.program()),
        };
        mentions_ledger(&self.outputs) || (writes && mentions_ledger(&self.words))
    }

    pub fn only_reads(&self) -> bool {
        if !self.outputs.is_empty() {
            return false;
        }
        match self.as_git() {
            Some(git) if git.subcommand == "anchors" => anchors_only_reads(git.arguments),
            Some(git) => READING_GIT_SUBCOMMANDS.contains(&git.subcommand),
            None if matches!(self.program(), "anchors" | "git-anchors") => {
                anchors_only_reads(self.arguments())
            }
            None => READING_PROGRAMS.contains(&self.program()),
        }
    }

    /// Whether it restores or removes files for which `is_pending` holds, and no others.
    pub fn undoes(&self, is_pending: impl Fn(&str) -> bool) -> bool {
        let arguments = match self.as_git() {
            Some(git) if matches!(git.subcommand, "restore" | "checkout" | "rm") => git.arguments,
            None if self.program() == "rm" => self.arguments(),
            _ => return false,
        };

        // What stands before a `--` is a revision or an option.
        let files_start = arguments.iter().position(|word| word == "--").unwrap_or(0);
        let files: Vec<&String> =
            arguments[files_start..].iter().filter(|word| !word.starts_with('-')).collect();
        self.outputs.is_empty() && !files.is_empty() && files.iter().all(|file| is_pending(file))
    }

    /// Whether the pattern's program is this one, and its other words, which may hold `*`, follow in order.
    pub fn matches(&self, pattern: &str) -> bool {
        // `git anchors act` is how a command gets its grant, so it needs none itself.
        if self.as_git().is_some_and(|git| git.subcommand == "anchors") {
            return false;
        }

        let mut pattern_words = pattern.strip_suffix(" *").unwrap_or(pattern).split_whitespace();
        let Some(program) = pattern_words.next() else { return false };
        if !word_matches(base_name(program), self.program()) {
            return false;
        }

        // Each search goes on from where the last one ended.
        let mut arguments = self.arguments().iter();
        pattern_words.all(|pattern_word| arguments.any(|argument| word_matches(pattern_word, argument)))
    }
}

impl GitCommand<'_> {
    /// `git config core.hooksPath` only reads the setting, unless a value follows.
    fn sets_hooks_path(&self) -> bool {
        let Some((_value, leading)) = self.arguments.split_last() else { return false };
        self.subcommand == "config" && has_hook_override(leading)
    }

    fn has_no_verify(&self) -> bool {
        if READING_GIT_SUBCOMMANDS.contains(&self.subcommand) {
            return false;
        }

        let mut is_message = false;
        for argument in self.arguments.iter().take_while(|argument| *argument != "--") {
            if !is_message && self.is_no_verify_flag(argument) {
                return true;
            }
            is_message = is_message_flag(argument);
        }
        false
    }

    fn is_no_verify_flag(&self, argument: &str) -> bool {
        if argument.starts_with("--") {
            // Git accepts any abbreviation that cannot also mean `--no-verbose`.
            return argument.starts_with("--no-veri") && "--no-verify".starts_with(argument);
        }
        let Some(letters) = argument.strip_prefix('-') else { return false };
        let mut flags = letters.chars().take_while(|letter| !COMMIT_FLAGS_WITH_VALUE.contains(*letter));
        self.subcommand == "commit" && flags.any(|flag| flag == 'n')
    }
}

/// Whether the next word is a message, as after `--message`, `-m` or `-am`.
fn is_message_flag(argument: &str) -> bool {
    let is_short_flag = argument.starts_with('-') && !argument.starts_with("--");
    argument == "--message" || (is_short_flag && argument.ends_with('m'))
}

fn has_hook_override(words: &[String]) -> bool {
    words.iter().any(|word| word.to_lowercase().contains("core.hookspath") || word == "HUSKY=0")
}

fn mentions_ledger(words: &[String]) -> bool {
    words.iter().any(|word| LEDGER_LOCATIONS.iter().any(|location| word.contains(location)))
}

fn anchors_only_reads(arguments: &[String]) -> bool {
    arguments.first().is_none_or(|subcommand| !EXECUTING_ANCHORS_SUBCOMMANDS.contains(&subcommand.as_str()))
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn word_matches(pattern: &str, word: &str) -> bool {
    if pattern == word {
        return true;
    }
    pattern.contains('*')
        && globset::Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(word))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::split::parse;

    #[test]
    fn skipping_hooks_is_told_from_talking_about_it() {
        for (line, skips) in [
            ("git commit --no-verify -m x", true),
            ("make && git -C a commit -anm x", true),
            ("bash -lc 'git push --no-verif'", true),
            ("git -c core.hooksPath=/dev/null commit", true),
            ("HUSKY=0 git commit", true),
            ("git config core.hooksPath x", true),
            ("git config core.hooksPath", false),
            ("git commit -m 'ban --no-verify; git commit -n'", false),
            ("git commit -m -n", false),
            ("git push -n", false),
            ("cat >notes <<'END'\ngit commit --no-verify\nEND", false),
        ] {
            assert_eq!(parse(line).iter().any(Command::skips_hooks), skips, "{line}");
        }
    }

    #[test]
    fn a_grant_sees_its_command_behind_wrappers_but_not_behind_act() {
        for (line, matches) in [
            ("cd a && GH=1 /bin/gh -R x pr create -f", true),
            ("gh pr view", false),
            ("git anchors act open_pr -- gh pr create", false),
        ] {
            assert_eq!(parse(line).iter().any(|command| command.matches("gh pr create")), matches, "{line}");
        }
    }
}
