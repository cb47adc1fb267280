//! Writing blobs as files.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use gix::filter::plumbing::driver::apply::Delay;
use gix::filter::plumbing::pipeline::convert::to_worktree;
use gix::worktree::stack::state::attributes::Source;

use super::{ScratchRepo, Wanted};
use crate::git::stat::index_stat;
use crate::git::{Checkout, ObjectList, Repo, loose_objects};
use crate::model::content::{Entry, Mode};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::system::files::{is_real_folder, remove, remove_empty_parents};

impl ScratchRepo {
    pub(super) fn write_files(&mut self, wanted: &Wanted) -> Result<()> {
        let Checkout { repo, root, .. } = &self.checkout;
        let mut filters = self.checkout.filters(Source::IdMapping)?;
        let mut stats = Vec::new();
        // Paths are sorted, so most files go into the folder that was made ready for the one before.
        let mut ready_folder = PathBuf::new();

        // Removals come first, since a new file may take the place of a folder.
        let removals = wanted.iter().filter(|(_, entry)| entry.is_none());
        let writes = wanted.iter().filter(|(_, entry)| entry.is_some());
        for (path, entry) in removals.chain(writes) {
            ensure!(is_safe_to_write(path), "refusing to write the path {path}");
            let file = root.join(path.as_path());
            if file.parent() != Some(&ready_folder) {
                ready_folder = make_folder(root, &path.parent())?;
            }

            if let Some(entry) = entry {
                write_entry(repo, &mut filters, path, *entry, &file)?;
                stats.push((path, index_stat(&rustix::fs::lstat(&file)?)));
            } else {
                remove(&file)?;
                remove_empty_parents(root, &file);
                ready_folder.clear();
            }
        }
        drop(filters);

        for (path, stat) in stats {
            if let Ok(position) = self.checkout.index.entry_index_by_path(path.as_bytes().into()) {
                self.checkout.index.entries_mut()[position].stat = stat;
            }
        }
        self.supply_objects(wanted)
    }

    /// A gate's own git reads the staged blobs. The user's repository lacks those of files that were never added.
    fn supply_objects(&self, wanted: &Wanted) -> Result<()> {
        let Checkout { repo, root, index, .. } = &self.checkout;
        let blobs = wanted.values().flatten().filter_map(|entry| entry.blob());
        let lacking = ObjectList::of_blobs(blobs.filter(|blob| !repo.is_stored(*blob)).collect());
        if lacking.blobs.is_empty() {
            return Ok(());
        }
        let folder = root.join(".git/objects");
        let staged: HashSet<Oid> = index.entries().iter().map(|entry| Repo::oid(&entry.id)).collect();
        for (_, file) in loose_objects(&folder).iter().filter(|(id, _)| !staged.contains(id)) {
            remove(file)?;
        }
        repo.copy_objects(&lacking, &folder)
    }
}

fn is_safe_to_write(path: &RepoPath) -> bool {
    path.as_path().is_relative()
        && path.components().all(|part| part != b".." && !part.eq_ignore_ascii_case(b".git"))
}

/// Replaces whatever is at `file` with `entry`.
fn write_entry(
    repo: &Repo,
    filters: &mut gix::filter::Pipeline,
    path: &RepoPath,
    entry: Entry,
    file: &Path,
) -> Result<()> {
    let written_before = file.symlink_metadata().and_then(|old| old.modified()).ok();
    let is_checked_out_submodule = entry.mode == Mode::Submodule && file.join(".git").is_dir();
    if !is_checked_out_submodule {
        remove(file)?;
    }

    match entry.mode {
        Mode::Submodule | Mode::Tree => fs::create_dir_all(file)?,
        Mode::Symlink => {
            std::os::unix::fs::symlink(OsStr::from_bytes(&repo.blob(entry.id)?), file)?;
        }
        Mode::File | Mode::Executable => {
            let permissions = if entry.mode == Mode::Executable { 0o777 } else { 0o666 };
            let mut out = File::options().write(true).create_new(true).mode(permissions).open(file)?;
            smudge(filters, path, &repo.blob(entry.id)?, &mut out)?;
            if let Some(written_before) = written_before {
                outdate_python_caches(path, &out, written_before)?;
            }
        }
    }
    Ok(())
}

/// Python and mypy reuse their caches while a file's size and its mtime in whole seconds stay the same.
/// So a file that is rewritten within a second gets a later mtime.
fn outdate_python_caches(path: &RepoPath, file: &File, written_before: SystemTime) -> std::io::Result<()> {
    let is_python = path.name().ends_with(b".py") || path.name().ends_with(b".pyi");
    let a_second_later = written_before + Duration::from_secs(1);
    if is_python && a_second_later > SystemTime::now() {
        file.set_modified(a_second_later)?;
    }
    Ok(())
}

/// Writes a blob as a checkout would, through filters and with the configured line ends.
fn smudge(
    filters: &mut gix::filter::Pipeline,
    path: &RepoPath,
    blob: &[u8],
    out: &mut impl Write,
) -> Result<()> {
    let options = to_worktree::Options {
        can_delay: Delay::Forbid,
        unknown_encoding: to_worktree::UnknownEncoding::Ignore,
    };
    let failure = || format!("cannot write {path}");
    let mut content =
        filters.convert_to_worktree(blob, path.as_bytes().into(), options).with_context(failure)?;
    std::io::copy(&mut content, out).with_context(failure)?;
    Ok(())
}

impl Checkout {
    /// A blob as it would stand in a file at `path`.
    pub fn as_file(&self, path: &RepoPath, blob: &[u8]) -> Result<Vec<u8>> {
        let mut content = Vec::new();
        smudge(&mut self.filters(Source::WorktreeThenIdMapping)?, path, blob, &mut content)?;
        Ok(content)
    }
}

/// Makes every step to `folder` a real folder, so that nothing is written through a link.
fn make_folder(root: &Path, folder: &RepoPath) -> Result<PathBuf> {
    let mut path = root.to_owned();
    for name in folder.components() {
        path.push(OsStr::from_bytes(name));
        if !is_real_folder(&path) {
            remove(&path)?;
            fs::create_dir(&path)?;
        }
    }
    Ok(path)
}
