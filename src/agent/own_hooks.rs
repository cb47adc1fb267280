//! Keeping an agent from taking our hooks out of the worktree's files.

use std::path::{Path, PathBuf};

use super::command;
use super::payload::{Content, FileEdit};
use super::reach::real_path;
use crate::install;
use crate::model::agent::Agent;
use crate::model::shell::Call;
use crate::system::files::normalize;

pub(super) const REMOVES_THEM: &str = "this edit would remove or switch off our hooks. Leave them as they are; only a person may uninstall them.";
pub(super) const WRITES_THEIR_FILE: &str = "this command would change a file that holds our hooks. To change \
    something else in it, use your editing tool. Only a person may uninstall the hooks.";

/// What each of our hooks has in its command, or in husky's files in its comment.
const MARKERS: [&str; 2] = ["anchors hook", "# git anchors"];
/// Keys with which agents' settings switch hooks off.
const SWITCHES: [&str; 4] = ["disableAllHooks", "hooksConfig", "hooks = false", "hooks=false"];
const SETTINGS_FOLDERS: [&str; 6] =
    [".claude", ".codex", ".cursor", ".gemini", ".github/copilot", ".github/hooks"];

/// Whether `call` names a file with our hooks, a folder around one, or a pattern for either.
pub(super) fn are_written_by(root: &Path, call: &Call) -> bool {
    let mut written = command::written_files(call);
    if call.is_lost {
        // It may be at the top of the worktree.
        written.extend(
            written
                .clone()
                .iter()
                .filter_map(|path| Some(root.join(path.strip_prefix(normalize(&call.folder)).ok()?))),
        );
    }
    let names_it = |path: &PathBuf, file: &Path| {
        let path = real_path(path);
        let pattern = path
            .to_str()
            .filter(|path| path.contains('*'))
            .and_then(|path| globset::GlobBuilder::new(path).literal_separator(true).build().ok());
        // A shell's `*` passes over names that start with a dot, and a worktree as a whole may be removed.
        let pattern = pattern.filter(|_pattern| {
            path.starts_with(root)
                && path.strip_prefix(root).is_ok_and(|rest| rest.to_string_lossy().starts_with('.'))
        });
        let mut around = file.ancestors().take_while(|folder| *folder != root);
        around.any(|folder| {
            folder == path
                || pattern.as_ref().is_some_and(|pattern| pattern.compile_matcher().is_match(folder))
        })
    };
    call.program() != "chmod"
        && files(root)
            .any(|file| written.iter().any(|path| names_it(path, &file)) && count(&read(&file), &MARKERS) > 0)
}

pub(super) fn are_removed_by(root: &Path, edit: &FileEdit) -> bool {
    let path = real_path(&edit.path);
    let holds_hooks = files(root).any(|file| file == path);
    let is_settings = SETTINGS_FOLDERS.iter().any(|folder| path.parent() == Some(&root.join(folder)))
        && path.extension().is_some_and(|extension| extension == "json" || extension == "toml");
    if !holds_hooks && !is_settings {
        return false;
    }

    let current = read(&path);
    let (before, after) = match (&edit.content, edit.result(&current)) {
        (Content::Patch(lines), _) => (marked(lines, '-'), marked(lines, '+')),
        (_, Some(edited)) if loses_an_event(root, &path, &current, &edited) => return true,
        (_, Some(edited)) => (current, edited),
        (_, None) => (current, String::new()),
    };
    (holds_hooks && count(&after, &MARKERS) < count(&before, &MARKERS))
        || count(&after, &SWITCHES) > count(&before, &SWITCHES)
}

/// A hook is also lost to a renamed event, to a matcher, and to settings that can no longer be read.
fn loses_an_event(root: &Path, path: &Path, current: &str, edited: &str) -> bool {
    let mut agents =
        Agent::ALL.into_iter().filter(|agent| root.join(install::agent_settings(*agent)) == path);
    agents.any(|agent| {
        let kept = install::hooked_events(agent, edited);
        install::hooked_events(agent, current).iter().any(|event| !kept.contains(event))
    })
}

fn files(root: &Path) -> impl Iterator<Item = PathBuf> {
    let husky = [".husky/pre-commit", ".husky/pre-merge-commit", ".husky/commit-msg", ".husky/pre-push"];
    Agent::ALL.into_iter().map(install::agent_settings).chain(husky).map(|path| root.join(path))
}

fn read(file: &Path) -> String {
    std::fs::read_to_string(file).unwrap_or_default()
}

fn marked(patch: &[String], mark: char) -> String {
    patch.iter().filter_map(|line| line.strip_prefix(mark)).collect::<Vec<_>>().join("\n")
}

fn count(text: &str, words: &[&str]) -> usize {
    words.iter().map(|word| text.matches(word).count()).sum()
}
