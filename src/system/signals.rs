//! Ends the commands that we started when we are interrupted.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, Once, OnceLock, PoisonError, RwLock};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, test_kill_process_group, waitpid};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

static GROUPS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
/// Taken for writing, and never given back, once we are dying.
static ALIVE: RwLock<()> = RwLock::new(());
static CLEANUP: OnceLock<fn()> = OnceLock::new();
const GRACE_PERIOD: Duration = Duration::from_millis(500);

/// A child in a process group of its own.
pub struct Group {
    leader: Pid,
    /// A shell that kills the group if its input ends, as it does when we die.
    watchdog: Option<Child>,
}

impl Group {
    pub fn spawn(command: &mut Command) -> std::io::Result<(Child, Self)> {
        watch_signals();
        let _alive = ALIVE.read();
        let child = command.process_group(0).spawn()?;
        let leader = Pid::from_child(&child);
        groups().push(leader);
        Ok((child, Self { leader, watchdog: None }))
    }

    /// The leader's exit status may be lost.
    pub fn end(&self) {
        end_groups(&[self.leader], None);
    }

    /// Ends the group even after a SIGKILL, which we cannot act on ourselves.
    pub fn end_with_us(&mut self) -> std::io::Result<()> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &format!("read -r _; kill -s KILL -- -{}", self.leader.as_raw_nonzero())]);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        self.watchdog = Some(shell.spawn()?);
        Ok(())
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // After an interrupt this blocks until we exit, so that a killed command is never reported as failed.
        let _alive = ALIVE.read();
        groups().retain(|leader| *leader != self.leader);
        if let Some(watchdog) = &mut self.watchdog {
            let _ = watchdog.kill();
            let _ = watchdog.wait();
        }
    }
}

/// Has `work` done when a signal ends us. Only the first that is given counts.
pub fn before_dying(work: fn()) {
    CLEANUP.get_or_init(|| work);
    watch_signals();
}

fn groups() -> MutexGuard<'static, Vec<Pid>> {
    GROUPS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn watch_signals() {
    static WATCHING: Once = Once::new();
    WATCHING.call_once(|| {
        let Ok(mut signals) = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT]) else { return };
        std::thread::spawn(move || {
            if let Some(signal) = signals.forever().next() {
                terminate(signal);
            }
        });
    });
}

fn terminate(signal: i32) {
    let _dying = ALIVE.write();
    end_groups(&groups(), CLEANUP.get().copied());
    let _ = signal_hook::low_level::emulate_default_handler(signal);
}

/// Asks the groups to end, and kills what is left after the grace period.
///
/// `cleanup` runs before the wait, since the user's shell may show its prompt at any moment.
fn end_groups(leaders: &[Pid], cleanup: Option<fn()>) {
    signal_groups(leaders, Signal::TERM);
    // A stopped process acts on no other signal.
    signal_groups(leaders, Signal::CONT);
    if let Some(cleanup) = cleanup {
        cleanup();
    }

    let start = Instant::now();
    while start.elapsed() < GRACE_PERIOD && leaders.iter().copied().any(group_exists) {
        std::thread::sleep(Duration::from_millis(5));
    }
    signal_groups(leaders, Signal::KILL);
}

fn signal_groups(leaders: &[Pid], signal: Signal) {
    for leader in leaders {
        let _ = kill_process_group(*leader, signal);
    }
}

fn group_exists(leader: Pid) -> bool {
    // A leader that has ended still counts as a member of its group until it is waited for.
    let _ = waitpid(Some(leader), WaitOptions::NOHANG);
    test_kill_process_group(leader).is_ok()
}
