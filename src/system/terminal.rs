//! Giving a command a terminal to write to, and noticing that it waits for the real one.
//!
//! Commands run in process groups of their own, so the kernel stops one that reads the terminal.

use std::os::fd::OwnedFd;
use std::process::Child;
use std::sync::LazyLock;

use rustix::fs::{Mode, OFlags};
use rustix::io::FdFlags;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, waitid};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions, OutputModes};

/// The two ends of a new terminal, as large as ours: the one to read, and the one for a command.
pub fn open_pair() -> std::io::Result<(OwnedFd, OwnedFd)> {
    let reader = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&reader, FdFlags::CLOEXEC)?;
    pty::grantpt(&reader)?;
    pty::unlockpt(&reader)?;
    // A pager reads its keys from where it writes, and would wait there for ever.
    let flags = OFlags::WRONLY | OFlags::NOCTTY | OFlags::CLOEXEC;
    let writer = rustix::fs::open(pty::ptsname(&reader, Vec::new())?, flags, Mode::empty())?;

    let mut settings = termios::tcgetattr(&writer)?;
    settings.output_modes.remove(OutputModes::OPOST);
    termios::tcsetattr(&writer, OptionalActions::Now, &settings)?;
    if let Ok(size) = termios::tcgetwinsize(std::io::stderr()) {
        termios::tcsetwinsize(&writer, size)?;
    }
    Ok((reader, writer))
}

/// Without a terminal, opening `/dev/tty` fails at once and there is nothing to watch for.
pub fn exists() -> bool {
    static EXISTS: LazyLock<bool> = LazyLock::new(|| std::fs::File::open("/dev/tty").is_ok());
    *EXISTS
}

/// Whether the kernel stopped `child`'s group because one of its processes used the terminal.
pub fn has_stopped(child: &Child) -> bool {
    let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let Ok(Some(status)) = waitid(WaitId::Pid(Pid::from_child(child)), options) else { return false };
    [Signal::TTIN, Signal::TTOU].iter().any(|signal| status.stopping_signal() == Some(signal.as_raw()))
}

/// Whether a process below `process` is stopped. It may have a group of its own, as under `timeout`. Only Linux tells.
pub fn has_stopped_descendant(process: u32) -> bool {
    let Ok(threads) = std::fs::read_dir(format!("/proc/{process}/task")) else { return false };
    for thread in threads.flatten() {
        let children = std::fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        for child in children.split_whitespace().filter_map(|id| id.parse().ok()) {
            if is_stopped(child) || has_stopped_descendant(child) {
                return true;
            }
        }
    }
    false
}

fn is_stopped(process: u32) -> bool {
    std::fs::read_to_string(format!("/proc/{process}/status"))
        .is_ok_and(|status| status.contains("\nState:\tT"))
}
