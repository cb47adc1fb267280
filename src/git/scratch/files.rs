//! Writing blobs as files.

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
use crate::git::Checkout;
use crate::git::stat::index_stat;
use crate::model::content::{Entry, Mode};
use crate::model::path::RepoPath;
use crate::system::files::remove;

impl ScratchRepo {
    pub(super) fn write_files(&mut self, wanted: &Wanted) -> Result<()> {
        let Checkout { repo, root, .. } = &self.checkout;
        let mut filters = self.checkout.filters(Source::IdMapping)?;
        let mut stats = Vec::new();
        let mut ready = PathBuf::new();
        let removals_first = wanted
            .iter()
            .filter(|(_, entry)| entry.is_none())
            .chain(wanted.iter().filter(|(_, entry)| entry.is_some()));
        for (path, entry) in removals_first {
            let is_safe = |part: &[u8]| part != b".." && !part.eq_ignore_ascii_case(b".git");
            ensure!(
                path.components().all(is_safe) && path.as_path().is_relative(),
                "refusing to write the path {path}"
            );
            let file = root.join(path.as_path());
            if file.parent() != Some(&ready) {
                ready = make_folder(root, &path.parent())?;
            }
            let written_before = file.symlink_metadata().and_then(|old| old.modified()).ok();
            if !(entry.is_some_and(|entry| entry.mode == Mode::Submodule) && file.join(".git").is_dir()) {
                remove(&file)?;
            }
            match entry {
                None => {
                    let _ = file
                        .ancestors()
                        .skip(1)
                        .take_while(|folder| folder != root)
                        .try_for_each(fs::remove_dir);
                    ready.clear();
                    continue;
                }
                Some(Entry { mode: Mode::Submodule | Mode::Tree, .. }) => fs::create_dir_all(&file)?,
                Some(Entry { mode: Mode::Symlink, id }) => {
                    // A link's blob may be in memory alone, where a gate's own git would not find it.
                    repo.write(*id)?;
                    std::os::unix::fs::symlink(OsStr::from_bytes(&repo.blob(*id)?), &file)?;
                }
                Some(Entry { mode, id }) => {
                    let permissions = if *mode == Mode::Executable { 0o777 } else { 0o666 };
                    let mut out =
                        File::options().write(true).create_new(true).mode(permissions).open(&file)?;
                    smudge(&mut filters, path, &repo.blob(*id)?, &mut out)?;
                    if let Some(written_before) = written_before {
                        outdate_python_caches(path, &out, written_before)?;
                    }
                }
            }
            stats.push((path, index_stat(&rustix::fs::lstat(&file)?)));
        }
        drop(filters);
        for (path, stat) in stats {
            if let Ok(at) = self.checkout.index.entry_index_by_path(path.as_bytes().into()) {
                self.checkout.index.entries_mut()[at].stat = stat;
            }
        }
        Ok(())
    }
}

/// Python and mypy trust what they made of a file while it keeps its size and its whole second.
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
    let mut write = || -> Result<u64> {
        Ok(std::io::copy(&mut filters.convert_to_worktree(blob, path.as_bytes().into(), options)?, out)?)
    };
    write().map(drop).with_context(|| format!("cannot write {path}"))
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
        if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            remove(&path)?;
            fs::create_dir(&path)?;
        }
    }
    Ok(path)
}
