//! Keeping an agent from taking our hooks out of the worktree's files.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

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
    if call.program() == "chmod" {
        return false;
    }
    let mut written = command::written_files(call);
    if call.is_lost {
        // Its folder is unknown, and may be the top of the worktree.
        let last_known_folder = normalize(&call.folder);
        let relative = written.iter().filter_map(|path| path.strip_prefix(&last_known_folder).ok());
        let from_top: Vec<PathBuf> = relative.map(|path| root.join(path)).collect();
        written.extend(from_top);
    }
    written.iter().any(|path| names_file_with_hooks(root, &real_path(path)))
}

fn names_file_with_hooks(root: &Path, written: &Path) -> bool {
    let pattern = pattern_for_dotfiles(root, written);
    let is_named =
        |path: &Path| path == written || pattern.as_ref().is_some_and(|pattern| pattern.is_match(path));
    hook_files(root).any(|file| {
        // A worktree as a whole may be removed, so its top does not count.
        let mut file_and_folders = file.ancestors().take_while(|folder| *folder != root);
        file_and_folders.any(is_named) && count(&read(&file), &MARKERS) > 0
    })
}

/// Our hooks are all in folders that start with a dot, which a shell's `*` does not match by itself.
fn pattern_for_dotfiles(root: &Path, written: &Path) -> Option<GlobMatcher> {
    let pattern = written.to_str()?;
    let starts_with_dot = written.strip_prefix(root).ok()?.to_str()?.starts_with('.');
    if !starts_with_dot || !pattern.contains('*') {
        return None;
    }
    Some(GlobBuilder::new(pattern).literal_separator(true).build().ok()?.compile_matcher())
}

pub(super) fn are_removed_by(root: &Path, edit: &FileEdit) -> bool {
    let path = real_path(&edit.path);
    let holds_hooks = hook_files(root).any(|file| file == path);
    let is_settings = SETTINGS_FOLDERS.iter().any(|folder| path.parent() == Some(&root.join(folder)))
        && path.extension().is_some_and(|extension| extension == "json" || extension == "toml");
    if !holds_hooks && !is_settings {
        return false;
    }

    let current = read(&path);
    let (before, after) = match (&edit.content, edit.result(&current)) {
        (Content::Patch(lines), _) => (lines_marked(lines, '-'), lines_marked(lines, '+')),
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

fn hook_files(root: &Path) -> impl Iterator<Item = PathBuf> {
    let husky = [".husky/pre-commit", ".husky/pre-merge-commit", ".husky/commit-msg", ".husky/pre-push"];
    Agent::ALL.into_iter().map(install::agent_settings).chain(husky).map(|path| root.join(path))
}

fn read(file: &Path) -> String {
    std::fs::read_to_string(file).unwrap_or_default()
}

fn lines_marked(patch: &[String], mark: char) -> String {
    patch.iter().filter_map(|line| line.strip_prefix(mark)).collect::<Vec<_>>().join("\n")
}

fn count(text: &str, words: &[&str]) -> usize {
    words.iter().map(|word| text.matches(word).count()).sum()
}
