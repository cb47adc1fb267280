//! Noticing that a command waits for the terminal.
//!
//! Commands run in process groups of their own, so the kernel stops one that reads the terminal.

use std::process::Child;
use std::sync::LazyLock;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, waitid};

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

/// A stopped process below `process` that made a group of its own, as `timeout` does. Only Linux tells.
pub fn stopped_descendant(process: u32) -> Option<u32> {
    let threads = std::fs::read_dir(format!("/proc/{process}/task")).ok()?;
    for thread in threads.flatten() {
        let children = std::fs::read_to_string(thread.path().join("children")).unwrap_or_default();
        for child in children.split_whitespace().filter_map(|id| id.parse().ok()) {
            if is_stopped(child) {
                return Some(child);
            }
            if let Some(found) = stopped_descendant(child) {
                return Some(found);
            }
        }
    }
    None
}

fn is_stopped(process: u32) -> bool {
    std::fs::read_to_string(format!("/proc/{process}/status"))
        .is_ok_and(|status| status.contains("\nState:\tT"))
}
