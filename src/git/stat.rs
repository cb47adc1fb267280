//! Telling from a file's metadata whether, and when, it was written.

use rustix::fs::{FileType, Stat};

/// A time on the clock that stamps files, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileTime(i128);

impl FileTime {
    /// No file that is written from now on bears an earlier time.
    pub fn now() -> Self {
        #[cfg(target_os = "linux")]
        let now = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
        #[cfg(not(target_os = "linux"))]
        let now = rustix::time::clock_gettime(rustix::time::ClockId::Realtime);
        Self::new(now.tv_sec, now.tv_nsec)
    }

    pub(super) fn new(seconds: impl Into<i128>, nanoseconds: impl Into<i128>) -> Self {
        Self(seconds.into() * 1_000_000_000 + nanoseconds.into())
    }

    /// The latest that a file may have changed. Some file systems round down by up to two seconds.
    pub(super) fn of_change(stat: &Stat) -> Self {
        let rounding = if stat.st_ctime_nsec == 0 { 2 } else { 0 };
        Self::new(stat.st_ctime + rounding, stat.st_ctime_nsec)
    }
}

/// Differs once a file is written, replaced or given another mode.
#[allow(
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    clippy::unnecessary_cast,
    reason = "types differ by platform"
)]
pub(super) fn stamp(stat: &Stat) -> u64 {
    let fields = [
        stat.st_mtime as u64,
        stat.st_mtime_nsec as u64,
        stat.st_ctime as u64,
        stat.st_ctime_nsec as u64,
        stat.st_ino as u64,
        stat.st_size as u64,
    ];
    let mut hash: u64 = 0;
    for field in fields {
        hash = (hash ^ field).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    }
    hash
}

/// Metadata as the index keeps it.
#[allow(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the index keeps the low 32 bits")]
pub(super) fn index_stat(stat: &Stat) -> gix::index::entry::Stat {
    use gix::index::entry::stat::Time;
    gix::index::entry::Stat {
        mtime: Time { secs: stat.st_mtime as u32, nsecs: stat.st_mtime_nsec as u32 },
        ctime: Time { secs: stat.st_ctime as u32, nsecs: stat.st_ctime_nsec as u32 },
        dev: stat.st_dev as u32,
        ino: stat.st_ino as u32,
        uid: stat.st_uid,
        gid: stat.st_gid,
        size: stat.st_size as u32,
    }
}

pub(super) fn is_folder(stat: &Stat) -> bool {
    FileType::from_raw_mode(stat.st_mode) == FileType::Directory
}
