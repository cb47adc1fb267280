//! The `.git` folder of a scratch repository, from which a gate's own git learns what the user's would.

use std::fmt::Write as _;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::{Head, ScratchRepo};
use crate::git::Repo;
use crate::system::files::{names_in, remove};

/// What tells of a commit, a merge or a rebase that is in progress.
const STATE_FILES: [&str; 10] = [
    "MERGE_HEAD",
    "MERGE_MODE",
    "MERGE_MSG",
    "SQUASH_MSG",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "REBASE_HEAD",
    "ORIG_HEAD",
    "COMMIT_EDITMSG",
    "FETCH_HEAD",
];
const REBASE_FOLDERS: [&str; 2] = ["rebase-merge", "rebase-apply"];
const REBASE_FILES: [&str; 4] = ["head-name", "onto", "orig-head", "interactive"];
const INHERITED_SETTINGS: [&str; 13] = [
    "core.autocrlf",
    "core.eol",
    "core.fileMode",
    "core.ignoreCase",
    "core.whitespace",
    "core.commentChar",
    "core.excludesFile",
    "user.name",
    "user.email",
    "filter.lfs.clean",
    "filter.lfs.smudge",
    "filter.lfs.process",
    "filter.lfs.required",
];

/// These describe the user's own `.git`, or lead to files in it.
const SECTIONS_OF_ONE_CLONE: [&str; 13] = [
    "core",
    "extensions",
    "filter",
    "remote",
    "branch",
    "submodule",
    "include",
    "includeif",
    "index",
    "gc",
    "lfs",
    "maintenance",
    "hook",
];

impl ScratchRepo {
    pub(super) fn write_git_dir(&self, head: &Head) -> Result<()> {
        let repo = &self.checkout.repo;
        let objects = repo.common_dir.join("objects");
        self.write_git_file("objects/info/alternates", Some(objects.as_os_str().as_encoded_bytes()))?;
        self.write_git_file("config", Some(settings(repo, head).as_bytes()))?;
        for name in ["info/exclude", "info/attributes", "shallow"] {
            self.write_git_file(name, fs::read(repo.common_dir.join(name)).ok().as_deref())?;
        }
        self.write_git_file("index.lock", None)?;
        self.write_refs(head)?;
        self.write_state(head)
    }

    fn write_refs(&self, head: &Head) -> Result<()> {
        let repo = &self.checkout.repo;
        let branch = head.branch.as_ref().map(|branch| format!("refs/heads/{branch}"));
        let mut packed = String::new();
        for prefix in ["refs/heads/", "refs/remotes/", "refs/tags/"] {
            for (name, id) in repo.references(prefix)? {
                if Some(&name) != branch.as_ref() {
                    writeln!(packed, "{id} {name}")?;
                }
            }
        }
        self.write_git_file("packed-refs", Some(packed.as_bytes()))?;

        let mut loose = Vec::new();
        if let (Some(branch), Some(commit)) = (&branch, head.commit) {
            loose.push((branch.clone(), format!("{commit}\n")));
        }
        for remote in repo.remotes() {
            let name = format!("refs/remotes/{remote}/HEAD");
            if let Some(target) = repo.symbolic_target(&name)? {
                loose.push((name, format!("ref: {target}\n")));
            }
        }
        let wanted: Vec<&str> = loose.iter().map(|(name, _)| name.as_str()).collect();
        remove_other_refs(&self.checkout.root.join(".git"), "refs", &wanted)?;
        for (name, content) in &loose {
            self.write_git_file(name, Some(content.as_bytes()))?;
        }

        let head = match (branch, head.commit) {
            (Some(branch), _) => format!("ref: {branch}\n"),
            (None, Some(commit)) => format!("{commit}\n"),
            (None, None) => "ref: refs/heads/anchors/unborn\n".to_owned(),
        };
        self.write_git_file("HEAD", Some(head.as_bytes()))
    }

    fn write_state(&self, head: &Head) -> Result<()> {
        let users_git_dir = &self.checkout.repo.git_dir;
        let users =
            |name: &str| if head.is_the_users { fs::read(users_git_dir.join(name)).ok() } else { None };
        for name in STATE_FILES {
            let content = match &head.message {
                Some(message) if name == "COMMIT_EDITMSG" => Some(fs::read(message)?),
                _ => users(name),
            };
            self.write_git_file(name, content.as_deref())?;
        }
        for folder in REBASE_FOLDERS {
            self.write_git_file(folder, None)?;
            if users_git_dir.join(folder).exists() {
                for name in REBASE_FILES.map(|name| format!("{folder}/{name}")) {
                    self.write_git_file(&name, users(&name).as_deref())?;
                }
            }
        }
        Ok(())
    }

    /// `None` removes the file.
    fn write_git_file(&self, name: &str, content: Option<&[u8]>) -> Result<()> {
        let file = self.checkout.root.join(".git").join(name);
        let Some(content) = content else { return Ok(remove(&file)?) };
        if fs::read(&file).is_ok_and(|present| present == content) {
            return Ok(());
        }
        remove(&file)?;
        fs::create_dir_all(file.parent().unwrap_or(&file))?;
        fs::write(&file, content).with_context(|| format!("cannot write {}", file.display()))
    }
}

/// Removes the refs that a gate's git made, or that an earlier fill wrote.
fn remove_other_refs(git_dir: &Path, folder: &str, wanted: &[&str]) -> Result<()> {
    for name in names_in(&git_dir.join(folder)) {
        let path = git_dir.join(folder).join(&name);
        let full_name = format!("{folder}/{}", name.display());
        if wanted.iter().any(|wanted| Path::new(wanted).starts_with(&full_name)) {
            remove_other_refs(git_dir, &full_name, wanted)?;
        } else {
            remove(&path)?;
        }
    }
    Ok(())
}

fn settings(repo: &Repo, head: &Head) -> String {
    let mut text = setting("gc.auto", "0");
    text += &setting("lfs.storage", &repo.common_dir.join("lfs").to_string_lossy());
    if repo.gix.object_hash() == gix::hash::Kind::Sha256 {
        text += &setting("core.repositoryFormatVersion", "1");
        text += &setting("extensions.objectFormat", "sha256");
    }
    for key in INHERITED_SETTINGS {
        if let Some(value) = repo.config(key) {
            text += &setting(key, &value);
        }
    }

    // A gate may read settings of its own, such as `hooks.allownonascii`.
    for section in repo.gix.config_snapshot().plumbing().sections() {
        let name = section.header().name().to_ascii_lowercase();
        let is_local = section.meta().source == gix::config::Source::Local;
        if is_local && !SECTIONS_OF_ONE_CLONE.iter().any(|left_out| left_out.as_bytes() == name) {
            text += &section.to_bstring().to_string();
            text.push('\n');
        }
    }

    let mut keys = Vec::new();
    for remote in repo.remotes() {
        keys.extend(["url", "pushurl", "fetch"].map(|name| format!("remote.{remote}.{name}")));
    }
    if let Some(branch) = &head.branch {
        keys.extend(["remote", "merge"].map(|name| format!("branch.{branch}.{name}")));
    }
    for key in keys {
        for value in repo.config_all(&key) {
            // A remote may be a path from the top of the user's worktree.
            match &repo.root {
                Some(root) if value.starts_with("../") => {
                    text += &setting(&key, &root.join(value).to_string_lossy());
                }
                _ => text += &setting(&key, &value),
            }
        }
    }
    text
}

/// One value in the format of git's configuration files.
fn setting(key: &str, value: &str) -> String {
    let quoted =
        |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"));
    let (section, name) = key.rsplit_once('.').unwrap_or_default();
    let header = match section.split_once('.') {
        Some((section, subsection)) => format!("{section} {}", quoted(subsection)),
        None => section.to_owned(),
    };
    format!("[{header}]\n\t{name} = {}\n", quoted(value))
}
