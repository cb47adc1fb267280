//! What one simple command of an agent does, as far as its words tell.

const WRAPPERS: [&str; 14] = [
    "env", "sudo", "command", "exec", "time", "nohup", "xargs", "!", "{", "if", "then", "else", "do", "while",
];
const READERS: [&str; 16] = [
    "cat", "ls", "grep", "rg", "head", "tail", "wc", "pwd", "cd", "echo", "diff", "stat", "jq", "true",
    "sleep", "which",
];
const GIT_READERS: [&str; 11] = [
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

/// One simple command, from its program on.
#[derive(Debug, Default)]
pub(super) struct Command {
    assignments: Vec<String>,
    words: Vec<String>,
    /// Where its output is redirected to.
    outputs: Vec<String>,
}

impl Command {
    pub fn new(words: Vec<String>) -> Self {
        let (mut command, mut redirects) = (Self::default(), false);
        for word in words {
            if word == ">" {
                redirects = true;
            } else if std::mem::take(&mut redirects) {
                command.outputs.extend((word != "/dev/null").then_some(word));
            } else if command.words.is_empty() && word.contains('=') {
                command.assignments.push(word);
            } else if !command.words.is_empty() || !WRAPPERS.contains(&word.as_str()) {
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
        let script = self.words.iter().skip(1).find(|word| !word.starts_with('-'))?;
        (["sh", "bash", "zsh", "dash", "eval"].contains(&self.program()) && script.contains(' '))
            .then_some(script)
    }

    fn program(&self) -> &str {
        self.words.first().and_then(|word| word.rsplit('/').next()).unwrap_or_default()
    }

    /// For git: its own options, its subcommand, and that one's arguments.
    fn git(&self) -> Option<(&[String], &str, &[String])> {
        let mut at = 1;
        while self.words.get(at).filter(|_| self.program() == "git")?.starts_with('-') {
            at += if ["-c", "-C", "--git-dir", "--work-tree"].contains(&self.words[at].as_str()) {
                2
            } else {
                1
            };
        }
        Some((&self.words[1..at], &self.words[at], &self.words[at + 1..]))
    }

    pub fn skips_hooks(&self) -> bool {
        let turns_off = |word: &String| word.to_lowercase().contains("core.hookspath") || word == "HUSKY=0";
        let Some((options, subcommand, arguments)) = self.git() else {
            return self.words.first().is_some_and(|word| word == "export")
                && self.words.iter().any(turns_off);
        };
        let is_message = |at: usize| {
            at > 0
                && (arguments[at - 1] == "--message"
                    || (!arguments[at - 1].starts_with("--")
                        && arguments[at - 1].starts_with('-')
                        && arguments[at - 1].ends_with('m')))
        };
        let mut flags = arguments
            .iter()
            .enumerate()
            .take_while(|(_, word)| *word != "--")
            .filter(|(at, _)| !is_message(*at))
            .map(|(_, word)| word);
        let says_no_verify = |flag: &String| match flag.strip_prefix('-') {
            Some(long) if long.starts_with('-') => {
                flag.len() >= "--no-veri".len() && "--no-verify".starts_with(flag.as_str())
            }
            Some(short) => {
                subcommand == "commit"
                    && short.chars().take_while(|flag| !"mFCctuS".contains(*flag)).any(|flag| flag == 'n')
            }
            None => false,
        };
        let sets_path = subcommand == "config" && arguments.iter().rev().skip(1).any(turns_off);
        sets_path
            || options.iter().chain(&self.assignments).any(turns_off)
            || (!GIT_READERS.contains(&subcommand) && flags.any(says_no_verify))
    }

    pub fn writes_ledger(&self) -> bool {
        let names_it = |word: &String| {
            ["refs/anchors", ".git/anchors", ".git/hooks"].iter().any(|part| word.contains(part))
        };
        let writes = match self.git() {
            Some((_, subcommand, _)) => {
                ["update-ref", "symbolic-ref", "push", "fetch", "notes", "fast-import"].contains(&subcommand)
            }
            None => ["rm", "mv", "cp", "tee", "ln", "sed", "chmod", "touch"].contains(&self.program()),
        };
        self.outputs.iter().any(names_it) || (writes && self.words.iter().any(names_it))
    }

    pub fn only_reads(&self) -> bool {
        let is_ours = |arguments: &[String]| {
            arguments
                .first()
                .is_none_or(|verb| !["act", "fix", "prove", "evidence", "resolve"].contains(&verb.as_str()))
        };
        let reads = match self.git() {
            Some((_, "anchors", arguments)) => is_ours(arguments),
            Some((_, subcommand, _)) => GIT_READERS.contains(&subcommand),
            None => {
                READERS.contains(&self.program())
                    || (["anchors", "git-anchors"].contains(&self.program()) && is_ours(&self.words[1..]))
            }
        };
        reads && self.outputs.is_empty()
    }

    /// Whether it puts back or removes files that `is_waiting` picks, and no others.
    pub fn undoes(&self, is_waiting: impl Fn(&str) -> bool) -> bool {
        let arguments = match self.git() {
            Some((_, "restore" | "checkout" | "rm", arguments)) => arguments,
            None if self.program() == "rm" => &self.words[1..],
            _ => return false,
        };
        let after_dashes = arguments.iter().position(|word| word == "--").unwrap_or(0);
        let files: Vec<&String> =
            arguments[after_dashes..].iter().filter(|word| !word.starts_with('-')).collect();
        self.outputs.is_empty() && !files.is_empty() && files.iter().all(|file| is_waiting(file))
    }

    /// Whether the pattern's program is this one, and its other words, which may hold `*`, follow in order.
    pub fn matches(&self, pattern: &str) -> bool {
        let fits = |wanted: &str, word: &str| {
            wanted == word
                || (wanted.contains('*')
                    && globset::Glob::new(wanted).is_ok_and(|glob| glob.compile_matcher().is_match(word)))
        };
        let mut wanted = pattern.strip_suffix(" *").unwrap_or(pattern).split_whitespace();
        let is_granted = self.git().is_some_and(|(_, subcommand, _)| subcommand == "anchors");
        let mut words = self.words.iter().skip(1);
        let is_program = wanted
            .next()
            .is_some_and(|program| fits(program.rsplit('/').next().unwrap_or(program), self.program()));
        !is_granted && is_program && wanted.all(|wanted| words.any(|word| fits(wanted, word)))
    }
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
