//! Copying the user's files for the copy, so that none is shared and none leads back to a worktree.

use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bstr::ByteSlice;
use rayon::prelude::*;

use super::moves::Moves;
use crate::dependencies::TOOL_CACHES;
use crate::model::text;
use crate::system::files;

/// An installer's own files are small.
const MAX_REPOINTED_BYTES: u64 = 4 << 20;
/// What every kernel reads of a `#!` line.
const MAX_SHEBANG_BYTES: usize = 127;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Transfer {
    Plain,
    /// Installed packages: launchers and editable installs are repointed.
    Packages,
    /// The same, and a single file is for its owner's eyes only.
    LocalFile,
    /// One text file, which is repointed.
    Settings,
}

struct Copier {
    moves: Moves,
    from: PathBuf,
    transfer: Transfer,
}

/// Copies a file or a folder. `to` must not exist, and its folder must.
pub(super) fn copy(from: &Path, to: &Path, transfer: Transfer, moves: &Moves) -> Result<()> {
    let from = from.canonicalize().with_context(|| format!("cannot read {}", from.display()))?;
    let copier = Copier { moves: moves.clone().and(&from, to), from, transfer };
    copier.entry(&copier.from, to)?;
    if transfer == Transfer::LocalFile && to.is_file() {
        let is_executable = crate::system::is_executable(&to.metadata()?);
        files::set_mode(to, if is_executable { 0o700 } else { 0o600 })?;
    }
    Ok(())
}

impl Copier {
    fn entry(&self, from: &Path, to: &Path) -> Result<()> {
        let found = match from.symlink_metadata() {
            // A tool's temporary file may be gone by now.
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            found => found?,
        };
        if found.is_dir() {
            return self.folder(from, to);
        }
        let copied = if found.is_symlink() {
            self.link(from, to)
        } else if found.is_file() {
            self.file(from, to, &found)
        } else {
            Ok(())
        };
        copied.with_context(|| format!("cannot copy {}", from.display()))
    }

    fn folder(&self, from: &Path, to: &Path) -> Result<()> {
        fs::create_dir(to).with_context(|| format!("cannot create {}", to.display()))?;
        let mut names = Vec::new();
        for entry in fs::read_dir(from).with_context(|| format!("cannot read {}", from.display()))? {
            names.push(entry?.file_name());
        }
        if from.ends_with("node_modules") {
            names.retain(|name| !TOOL_CACHES.iter().any(|cache| name == cache));
        }
        names.par_iter().try_for_each(|name| self.entry(&from.join(name), &to.join(name)))
    }

    fn file(&self, from: &Path, to: &Path, found: &Metadata) -> std::io::Result<()> {
        let may_name_paths = match self.transfer {
            Transfer::Plain => false,
            Transfer::Packages | Transfer::LocalFile => from != self.from && is_written_by_installer(from),
            Transfer::Settings => true,
        };
        if may_name_paths && found.len() <= MAX_REPOINTED_BYTES {
            let content = fs::read(from)?;
            if self.moves.is_named_in(&content) && !text::is_binary(&content) {
                fs::write(to, with_working_shebang(self.moves.text(&content)))?;
                return fs::set_permissions(to, found.permissions());
            }
        }
        files::copy(from, to, found)
    }

    /// A link into a worktree leads into the copy. Any other leads where it did.
    fn link(&self, from: &Path, to: &Path) -> std::io::Result<()> {
        let written = fs::read_link(from)?;
        let leads_to = files::normalize(&from.with_file_name(&written));
        // An interpreter that is installed below the worktree is not copied.
        let is_interpreter = from.with_file_name("").ends_with("bin")
            && from.with_file_name("../pyvenv.cfg").exists()
            && !leads_to.starts_with(&self.from);
        let moved = if is_interpreter { None } else { self.moves.path(&leads_to) };
        // Through such a link, a gate would write to the user's own file.
        if self.transfer == Transfer::LocalFile && !is_interpreter && moved.is_none() && from.is_file() {
            return files::copy(from, to, &from.metadata()?);
        }
        let wanted = moved.unwrap_or(leads_to);
        let is_still_right = files::normalize(&to.with_file_name(&written)) == wanted;
        files::link(if is_still_right { &written } else { &wanted }, to)
    }
}

/// Launchers, editable installs and a package manager's own records name the place that they were made for.
fn is_written_by_installer(file: &Path) -> bool {
    let folder = file.parent().unwrap_or(file);
    ["bin", ".bin", "site-packages", "node_modules"].iter().any(|name| folder.ends_with(name))
        || file.ends_with("direct_url.json")
}

/// A `#!` line cannot name a Python whose path is long or has a space. A shell can, in lines that Python skips.
fn with_working_shebang(content: Vec<u8>) -> Vec<u8> {
    let Some((line, rest)) = content.split_once_str("\n") else { return content };
    let Some(python) = line.strip_prefix(b"#!") else { return content };
    let is_python = python
        .rsplit_once_str("/bin/")
        .is_some_and(|(_, name)| name.starts_with(b"python") && !name.contains(&b' '));
    if !is_python || (line.len() <= MAX_SHEBANG_BYTES && !python.contains(&b' ')) {
        return content;
    }
    let start =
        format!("#!/bin/sh\n'''exec' {} \"$0\" \"$@\"\n' '''\n", text::shell_word(&python.to_str_lossy()));
    [start.as_bytes(), rest].concat()
}
