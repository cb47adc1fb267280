//! Telling cheaply whether a folder has changed.

use std::fs::Metadata;
use std::path::Path;

use crate::model::id::Digest;
use crate::system::files::{FileStamp, names_in};

/// How much of one entry goes into its folder's stamp.
pub(super) enum Detail {
    Nothing,
    Name,
    /// Its name, size and time.
    Time,
    /// Its name, and the stamp of what it holds.
    Contents,
}

/// `detail` is given each entry's name and metadata. Links are not followed.
pub(super) fn folder_stamp(folder: &Path, detail: &dyn Fn(&[u8], &Metadata) -> Detail) -> Digest {
    let mut entries = Vec::new();
    for name in names_in(folder) {
        let path = folder.join(&name);
        let Ok(found) = path.symlink_metadata() else { continue };
        let name = name.into_encoded_bytes();
        entries.push(match detail(&name, &found) {
            Detail::Nothing => continue,
            Detail::Name => (name, None, None),
            Detail::Time => (name, Some(FileStamp::new(&found)), None),
            Detail::Contents => (name, None, Some(folder_stamp(&path, detail))),
        });
    }
    Digest::of_bytes(&postcard::to_vec(&entries).unwrap_or_default())
}

/// Differs once the file at `path`, or any file below it, is written.
pub fn deep_stamp(path: &Path) -> Digest {
    if !path.is_dir() {
        return Digest::of(&FileStamp::of(path));
    }
    folder_stamp(path, &|name, found| match name {
        b"__pycache__" => Detail::Nothing,
        _ if found.is_dir() => Detail::Contents,
        _ => Detail::Time,
    })
}
