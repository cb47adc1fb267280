//! What one simple command of an agent does, as far as its words tell.

use std::path::PathBuf;

use crate::model::shell::{Call, base_name};
use crate::system::files::normalize;

const READING_PROGRAMS: [&str; 16] = [
    "cat", "ls", "grep", "rg", "head", "tail", "wc", "pwd", "cd", "echo", "diff", "stat", "jq", "true",
    "sleep", "which",
];
const READING_GIT_SUBCOMMANDS: [&str; 14] = [
    "describe",
    "rev-list",
    "merge-base",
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
/// Git's global options, and ours, whose value is the next word.
const OPTIONS_WITH_VALUE: [&str; 5] = ["-c", "-C", "--git-dir", "--work-tree", "--by"];
/// The short flags of `git commit` that take the rest of their word as a value.
pub(super) const COMMIT_FLAGS_WITH_VALUE: &str = "mFCctuS";
/// Our subcommands that run other commands, which may change files.
const EXECUTING_ANCHORS_SUBCOMMANDS: [&str; 5] = ["act", "fix", "prove", "evidence", "resolve"];

/// The words of `PROGRAM OPTIONS SUBCOMMAND ARGUMENTS`.
pub(super) struct Subcommand<'a> {
    options: &'a [String],
    pub name: &'a str,
    pub arguments: &'a [String],
}

impl<'a> Subcommand<'a> {
    fn of(words: &'a [String]) -> Option<Self> {
        let mut index = 0;
        while words.get(index)?.starts_with('-') {
            let takes_value = OPTIONS_WITH_VALUE.contains(&words[index].as_str());
            index += if takes_value { 2 } else { 1 };
        }
        Some(Self { options: &words[..index], name: &words[index], arguments: &words[index + 1..] })
    }
}

pub(super) fn as_git(call: &Call) -> Option<Subcommand<'_>> {
    if call.program() != "git" {
        return None;
    }
    Subcommand::of(call.arguments())
}

/// One of our own commands, by any of its three names.
pub(super) fn as_anchors(call: &Call) -> Option<Subcommand<'_>> {
    match as_git(call) {
        Some(git) if git.name == "anchors" => Subcommand::of(git.arguments),
        None if matches!(call.program(), "anchors" | "git-anchors") => Subcommand::of(call.arguments()),
        _ => None,
    }
}

/// Where it works, also after `git -C`.
pub(super) fn folder(call: &Call) -> PathBuf {
    let mut folder = call.folder.clone();
    let options = as_git(call).map_or_default(|git| git.options);
    folder.extend(options.windows(2).filter(|pair| pair[0] == "-C").map(|pair| &pair[1]));
    folder
}

/// Whether [`folder`] is really where it works.
pub(super) fn has_known_folder(call: &Call) -> bool {
    let options = as_git(call).map_or_default(|git| git.options);
    !call.is_lost
        && options.iter().all(|word| {
            !word.contains(['$', '`']) && !word.starts_with("--git-dir") && !word.starts_with("--work-tree")
        })
}

/// The files and folders that it writes, moves away or removes by name.
pub(super) fn written_files(call: &Call) -> Vec<PathBuf> {
    let folder = folder(call);
    let operands: Vec<&String> = call.operands().collect();
    let writes_operands = match call.program() {
        "rm" | "unlink" | "tee" | "sponge" | "truncate" | "chmod" | "touch" => true,
        "sed" | "perl" => call.arguments().iter().any(|word| is_in_place_flag(word)),
        "git" => {
            as_git(call).is_some_and(|git| matches!(git.name, "rm" | "mv") || takes_files_from_commit(&git))
        }
        _ => false,
    };

    let mut files: Vec<PathBuf> = call.outputs.iter().map(|file| folder.join(file)).collect();
    if writes_operands {
        files.extend(operands.iter().map(|file| folder.join(file)));
    } else if matches!(call.program(), "cp" | "ln" | "install" | "mv")
        && let Some((target, sources)) = operands.split_last()
    {
        let target = folder.join(target);
        for source in sources {
            files.push(if target.is_dir() { target.join(base_name(source)) } else { target.clone() });
            if call.program() == "mv" {
                files.push(folder.join(source));
            }
        }
    }
    files.iter().map(|file| normalize(file)).collect()
}

/// As in `sed -i`, or `perl -pi`, where flags without a value come before the `i`.
fn is_in_place_flag(word: &str) -> bool {
    const FLAGS_WITHOUT_VALUE: &str = "0anlpErsz";

    let Some(letters) = word.strip_prefix('-') else { return false };
    word.starts_with("--in-place")
        || letters.trim_start_matches(|letter| FLAGS_WITHOUT_VALUE.contains(letter)).starts_with('i')
}

/// As in `git checkout REV -- FILE`. Putting back what HEAD or the index has only undoes an edit.
fn takes_files_from_commit(git: &Subcommand) -> bool {
    match (git.name, git.arguments) {
        ("checkout", [revision, separator, ..]) => separator == "--" && revision != "HEAD",
        ("restore", words) => words.iter().any(|word| word == "-s" || word.starts_with("--source")),
        _ => false,
    }
}

pub(super) fn skips_hooks(call: &Call) -> bool {
    let exported = if call.program() == "export" { call.arguments() } else { &[] };
    let given_to_git = if as_git(call).is_some() && !only_reads(call) { &call.assignments[..] } else { &[] };
    if exported.iter().chain(given_to_git).any(|word| word.starts_with("SKIP=")) {
        return true;
    }
    if has_hook_override(&call.assignments) && !only_reads(call) && !is_package_manager(call) {
        return true;
    }
    let Some(git) = as_git(call) else { return call.program() == "export" && has_hook_override(&call.words) };
    changes_hook_setting(&git) || has_no_verify(&git) || has_hook_override(git.options)
}

/// `git config core.hooksPath` only reads the setting, unless a value follows or it is unset.
fn changes_hook_setting(git: &Subcommand) -> bool {
    let Some((_, before_last)) = git.arguments.split_last() else { return false };
    if git.name != "config" || before_last.iter().any(|word| word.trim_start_matches('-').starts_with("get"))
    {
        return false;
    }
    let unsets = before_last.iter().any(|word| word.contains("unset"));
    has_hook_override(if unsets { git.arguments } else { before_last })
}

/// There, `HUSKY=0` only keeps an install from setting up hooks.
fn is_package_manager(call: &Call) -> bool {
    matches!(call.program(), "npm" | "pnpm" | "yarn" | "bun")
}

pub(super) fn writes_ledger_refs(call: &Call) -> bool {
    as_git(call).is_some_and(|git| {
        REF_WRITING_GIT_SUBCOMMANDS.contains(&git.name)
            && git.arguments.iter().any(|word| word.contains("refs/anchors"))
    })
}

/// Whether it names a person as the one who acts, to one of our commands or to what may start one.
pub(super) fn takes_name_of_person(call: &Call) -> bool {
    let exported = if call.program() == "export" { call.arguments() } else { &[] };
    if call.assignments.iter().chain(exported).any(|word| word.starts_with("ANCHORS_BY=human:")) {
        return true;
    }
    as_anchors(call).is_some()
        && (call.words.iter().any(|word| word.starts_with("--by=human:"))
            || call.words.windows(2).any(|pair| pair[0] == "--by" && pair[1].starts_with("human:")))
}

pub(super) fn only_reads(call: &Call) -> bool {
    if !call.outputs.is_empty() {
        return false;
    }
    if let Some(ours) = as_anchors(call) {
        return !EXECUTING_ANCHORS_SUBCOMMANDS.contains(&ours.name);
    }
    match as_git(call) {
        Some(git) if matches!(git.name, "branch" | "remote") => git
            .arguments
            .iter()
            .all(|word| ["-v", "-vv", "-a", "-r", "--list", "--show-current"].contains(&word.as_str())),
        Some(git) => git.name == "anchors" || READING_GIT_SUBCOMMANDS.contains(&git.name),
        None => READING_PROGRAMS.contains(&call.program()),
    }
}

/// The files that it restores or removes, if that is all that it does.
pub(super) fn undone_files(call: &Call) -> Option<Vec<PathBuf>> {
    let arguments = match as_git(call) {
        Some(git) if matches!(git.name, "restore" | "checkout" | "rm") => git.arguments,
        None if call.program() == "rm" => call.arguments(),
        _ => return None,
    };
    // What stands before a `--` is a revision or an option.
    let files_start = arguments.iter().position(|word| word == "--").unwrap_or(0);
    let names = arguments[files_start..].iter().filter(|word| !word.starts_with('-'));
    let files: Vec<PathBuf> = names.map(|name| folder(call).join(name)).collect();
    (call.outputs.is_empty() && !files.is_empty()).then_some(files)
}

/// Whether the pattern's program is this one, and its other words, which may hold `*`, follow in order.
pub(super) fn matches(call: &Call, pattern: &str) -> bool {
    // `git anchors act` is how a command gets its grant, so it needs none itself.
    if as_anchors(call).is_some() {
        return false;
    }

    // A pattern may start with a wrapper, which the call has shed.
    let pattern = pattern.strip_suffix(" *").unwrap_or(pattern);
    let mut wanted =
        Call { words: pattern.split_whitespace().map(str::to_owned).collect(), ..Call::default() };
    wanted.remove_wrappers();
    if wanted.words.is_empty() {
        return call.wrappers.iter().any(|wrapper| pattern.starts_with(wrapper));
    }
    if !word_matches(wanted.program(), call.program())
        || !wanted.wrappers.iter().all(|wrapper| call.wrappers.contains(wrapper))
    {
        return false;
    }

    // Each search goes on from where the last one ended.
    let mut arguments = call.arguments().iter();
    wanted
        .arguments()
        .iter()
        .all(|pattern_word| arguments.any(|argument| word_matches(pattern_word, argument)))
}

fn has_no_verify(git: &Subcommand) -> bool {
    if READING_GIT_SUBCOMMANDS.contains(&git.name) {
        return false;
    }

    let mut arguments = git.arguments.iter().take_while(|argument| *argument != "--");
    while let Some(argument) = arguments.next() {
        if is_no_verify_flag(git.name, argument) {
            return true;
        }
        if is_message_flag(argument) {
            arguments.next();
        }
    }
    false
}

fn is_no_verify_flag(subcommand: &str, argument: &str) -> bool {
    if argument.starts_with("--") {
        // Git accepts any abbreviation that cannot also mean `--no-verbose`.
        return argument.starts_with("--no-veri") && "--no-verify".starts_with(argument);
    }
    let Some(letters) = argument.strip_prefix('-') else { return false };
    let mut flags = letters.chars().take_while(|letter| !COMMIT_FLAGS_WITH_VALUE.contains(*letter));
    subcommand == "commit" && flags.any(|flag| flag == 'n')
}

/// Whether the next word is a message, as after `--message`, `-m` or `-am`.
fn is_message_flag(argument: &str) -> bool {
    if argument.starts_with("--") {
        return argument == "--message";
    }
    // In `-mitem`, the first `m` has taken the rest of the word for its value.
    let other_flags = argument.strip_prefix('-').and_then(|letters| letters.strip_suffix('m'));
    other_flags.is_some_and(|flags| !flags.contains(|letter| COMMIT_FLAGS_WITH_VALUE.contains(letter)))
}

fn has_hook_override(words: &[String]) -> bool {
    words.iter().any(|word| {
        let setting = word.to_lowercase();
        setting.contains("core.hookspath")
            || setting.contains("hook.anchors-")
            || word.starts_with("ANCHORS_INSIDE=")
            || ["HUSKY=0", "LEFTHOOK=0"].contains(&word.as_str())
    })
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
    use std::path::Path;

    use super::*;

    fn parse(line: &str) -> Vec<Call> {
        crate::model::shell::calls(line, Path::new("/r"), "/home").unwrap()
    }

    #[test]
    fn skipping_hooks_is_told_from_talking_about_it() {
        for (line, skips) in [
            ("git commit --no-verify -m x", true),
            ("make && git -C a commit -anm x", true),
            ("bash -lc 'git push --no-verif'", true),
            ("timeout 60 env -u X git push --no-verify", true),
            ("echo \"$(git commit -n)\"", true),
            ("git -c core.hooksPath=/dev/null commit", true),
            ("HUSKY=0 git commit", true),
            ("env HUSKY=0 sh -c 'git commit'", true),
            ("HUSKY=0 npm ci", false),
            ("SKIP=lint git commit", true),
            ("export SKIP=lint", true),
            ("SKIP=slow make test", false),
            ("git -c hook.anchors-pre-commit.enabled=false commit", true),
            ("git config core.hooksPath x", true),
            ("git config --unset core.hooksPath", true),
            ("git config core.hooksPath 2>/dev/null", false),
            ("git commit -m 'ban --no-verify; git commit -n'", false),
            ("git commit -m -n", false),
            ("git commit -am -n", false),
            ("git commit -m '- add an alarm' --no-verify", true),
            ("git commit -mproblem -n", true),
            ("git push -n", false),
            ("cat >notes <<'END'\ngit commit --no-verify\nEND", false),
            ("git commit -m \"$(cat <<'END'\nDon't pass\n--no-verify\nEND\n)\"", false),
        ] {
            assert_eq!(parse(line).iter().any(skips_hooks), skips, "{line}");
        }
    }

    #[test]
    fn a_grant_sees_its_command_behind_wrappers_but_not_behind_act() {
        for (line, pattern, expected) in [
            ("cd a && GH=1 /bin/gh -R x pr create -f", "gh pr create", true),
            ("timeout 9 gh pr create", "gh pr create", true),
            ("gh pr view", "gh pr create", false),
            ("git anchors act open_pr -- gh pr create", "gh pr create", false),
            ("time uv run deploy now", "uv run deploy", true),
            ("sudo make install", "sudo *", true),
            ("make install", "sudo make install", false),
        ] {
            assert_eq!(parse(line).iter().any(|call| matches(call, pattern)), expected, "{line}");
        }
    }
}
