//! Ends the commands that we started when we are interrupted.

use std::process::{Child, Command};
use std::sync::{Mutex, MutexGuard, Once, PoisonError, RwLock};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

static GROUPS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
/// Taken for writing, and never given back, once we are dying.
static ALIVE: RwLock<()> = RwLock::new(());
const GRACE: Duration = Duration::from_millis(500);

/// A child in a process group of its own.
pub struct Group(Pid);

impl Group {
    pub fn spawn(command: &mut Command) -> std::io::Result<(Child, Self)> {
        use std::os::unix::process::CommandExt;
        static WATCHING: Once = Once::new();
        WATCHING.call_once(watch);
        let _alive = ALIVE.read();
        let child = command.process_group(0).spawn()?;
        let leader = Pid::from_child(&child);
        groups().push(leader);
        Ok((child, Self(leader)))
    }

    pub fn end(&self) {
        end(&[self.0]);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // Waits here for good after an interrupt, so that a killed command is never reported as failed.
        let _alive = ALIVE.read();
        groups().retain(|leader| *leader != self.0);
    }
}

fn groups() -> MutexGuard<'static, Vec<Pid>> {
    GROUPS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn watch() {
    let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT]) else {
        return;
    };
    std::thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            let _dying = ALIVE.write();
            end(&groups());
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
}

fn end(leaders: &[Pid]) {
    let send = |signal| leaders.iter().for_each(|leader| _ = kill_process_group(*leader, signal));
    send(Signal::TERM);
    let start = Instant::now();
    while start.elapsed() < GRACE && leaders.iter().any(|leader| test_kill_process_group(*leader).is_ok()) {
        std::thread::sleep(Duration::from_millis(5));
    }
    send(Signal::KILL);
}
