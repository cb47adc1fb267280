//! What another runner's command does, as far as its words tell.

use serde_json::Value;

use crate::model::document::{List, Text};
use crate::model::policy::{GateSpec, Stage};
use crate::model::script::Script;
use crate::model::shell::base_name;

/// Words before the one that says what is run.
const LAUNCHERS: &str = "npx npm pnpm pnpx yarn bun bunx exec dlx run uv uvx poetry bundle node python python3 sh bash make just task";
/// A command with one of these rewrites files, whatever else it says.
const WRITING_WORDS: &str = "fix write autofix autocorrect inplace";
/// These rewrite files unless they are told only to check.
const FIXERS: &str = "format fmt formatter fixer black blacken isort pyupgrade autoflake autopep8 yapf mdformat sort \
    sorter reorder upgrade lock pretty dprint stylua nbstripout";
const CHECKING_WORDS: &str = "check diff dry verify";

/// Whether it is meant to rewrite files. If that is missed, its gate fails and says how to make it a fix.
pub(super) fn rewrites_files(command: &str) -> bool {
    let has_any = |known: &str| {
        command.split(|c: char| !c.is_alphanumeric()).any(|word| known.split(' ').any(|known| known == word))
    };
    let has_flag = command.split(' ').any(|word| word == "-w" || word == "--in-place");
    let only_lists = command.split(' ').any(|word| word == "-l" || word == "-d");
    let is_told_to_write = has_any(WRITING_WORDS) || has_flag;
    let is_fixer = has_any(FIXERS) || name_of(command).ends_with("fmt");
    let is_told_to_check = has_any(CHECKING_WORDS) || only_lists;
    !command.contains("--no-fix") && (is_told_to_write || (is_fixer && !is_told_to_check))
}

/// A fixer is both `run` and `fix`, so its gate passes on files that it leaves alone. Only a commit gets `autofix`.
pub(super) fn gate_for(command: &str, stages: Vec<Stage>, is_fixer: bool) -> GateSpec {
    let run = Some(Text(command.to_owned()));
    let is_fixer = is_fixer && stages != [Stage::Message];
    GateSpec {
        fix: if is_fixer { run.clone() } else { None },
        autofix: (is_fixer && stages.contains(&Stage::Commit)).then_some(true),
        run,
        stages: Some(List(stages)),
        ..GateSpec::default()
    }
}

/// The words from the program or package script on.
fn own_words(command: &str) -> impl Iterator<Item = &str> {
    let is_launcher_or_option = |word: &&str| {
        word.starts_with('-') || word.contains('=') || LAUNCHERS.split(' ').any(|known| known == *word)
    };
    command.split_whitespace().skip_while(is_launcher_or_option)
}

pub(super) fn name_of(command: &str) -> &str {
    let program = base_name(own_words(command).next().unwrap_or(command));
    program.split_once('.').map_or(program, |(stem, _)| stem)
}

/// What a command such as `npm run lint` stands for.
pub(super) fn package_script<'a>(command: &str, package: &'a Value) -> Option<&'a str> {
    if !matches!(command.split_whitespace().next()?, "npm" | "pnpm" | "yarn" | "bun") {
        return None;
    }
    package["scripts"][own_words(command).next()?].as_str()
}

/// Why it cannot be a gate, if it cannot.
pub(super) fn obstacle(command: &str) -> Option<String> {
    let words: Vec<&str> = command.split_whitespace().collect();
    let changes_git = |pair: &[&str]| {
        pair[0] == "git"
            && matches!(
                pair[1],
                "add" | "update-index" | "stash" | "commit" | "push" | "fetch" | "pull" | "lfs" | "reset"
            )
    };
    if words.windows(2).any(changes_git) {
        return Some("it changes what git holds, which no gate may".to_owned());
    }
    if command.contains("/dev/tty") {
        return Some("it asks on the terminal".to_owned());
    }
    Script::parse(command).err()
}
