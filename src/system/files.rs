//! Copying, removing and measuring files.

use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps};

/// The size and time of a file. They differ once it is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct FileStamp {
    size: u64,
    seconds: i64,
    nanoseconds: i64,
}

impl FileStamp {
    pub fn new(file: &Metadata) -> Self {
        Self { size: file.len(), seconds: file.mtime(), nanoseconds: file.mtime_nsec() }
    }

    /// Follows links. `None` if there is no such file.
    pub fn of(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::new)
    }
}

/// When a file or its metadata last changed, since 1970.
pub fn change_time(path: &Path) -> Option<Duration> {
    let file = path.metadata().ok()?;
    Some(Duration::new(file.ctime().try_into().ok()?, file.ctime_nsec().try_into().ok()?))
}

/// The names in a folder, sorted. A folder that cannot be read has none.
pub fn names_in(folder: &Path) -> Vec<OsString> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<OsString> = entries.map(|entry| entry.file_name()).collect();
    names.sort();
    names
}

/// Whether this is a folder itself, and not a link to one.
pub fn is_real_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// Removes a file, a link or a whole folder, if it is there.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        // Tools such as Go leave folders that nobody may write to.
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            make_folders_writable(path);
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

fn make_folders_writable(path: &Path) {
    if is_real_folder(path) {
        let _ = set_mode(path, 0o700);
        for name in names_in(path) {
            make_folders_writable(&path.join(name));
        }
    }
}

/// Makes a file with the same content, mode and time, which shares nothing writable with the original.
pub fn copy(from: &Path, to: &Path, original: &Metadata) -> io::Result<()> {
    fs::copy(from, to)?;
    let time = Timespec { tv_sec: original.mtime(), tv_nsec: original.mtime_nsec() };
    let times = Timestamps { last_access: time, last_modification: time };
    Ok(rustix::fs::utimensat(CWD, to, &times, AtFlags::empty())?)
}

pub fn link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, PermissionsExt::from_mode(mode))
}

/// Lets whoever may read the file execute it, or lets nobody.
pub fn set_executable(path: &Path, executable: bool) -> io::Result<()> {
    let mode = path.metadata()?.mode();
    set_mode(path, if executable { mode | ((mode & 0o444) >> 2) } else { mode & !0o111 })
}

/// Makes a folder that only this user can enter, and makes sure that we can write to it.
pub fn create_private_folder(folder: &Path) -> Result<()> {
    let create = || -> Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        ensure!(is_own_folder(folder), "it belongs to another user");
        File::create(folder.join("writable"))?;
        Ok(())
    };
    create().with_context(|| format!("cannot write to {}", folder.display()))
}

pub fn is_own_folder(folder: &Path) -> bool {
    [folder.symlink_metadata(), folder.metadata()]
        .iter()
        .all(|found| found.as_ref().is_ok_and(|found| found.uid() == user_id()))
}

pub fn user_id() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// The bytes that a file, or a folder with all that is in it, takes on the disk.
pub fn disk_usage(path: &Path) -> u64 {
    let Ok(found) = path.symlink_metadata() else { return 0 };
    let names = if found.is_dir() { names_in(path) } else { Vec::new() };
    found.blocks() * 512 + names.iter().map(|name| disk_usage(&path.join(name))).sum::<u64>()
}

/// An absolute path without `.` and `..`, worked out without a look at the disk.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            normal.pop();
        } else {
            normal.push(component);
        }
    }
    normal
}

/// Removes the folders above `file` that are empty, up to but not including `root`.
pub fn remove_empty_parents(root: &Path, file: &Path) {
    for folder in file.ancestors().skip(1) {
        if folder == root || fs::remove_dir(folder).is_err() {
            break;
        }
    }
}

/// A stream as text, read as [`crate::model::text::of_file`] reads a whole file.
pub fn as_text(bytes: impl io::Read) -> impl io::BufRead {
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    decoder.encoding(Some(encoding_rs::UTF_8)).bom_override(true).strip_bom(true);
    io::BufReader::new(decoder.build(bytes))
}
