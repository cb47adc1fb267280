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
static LAST_WORK: OnceLock<fn()> = OnceLock::new();
const GRACE: Duration = Duration::from_millis(500);

/// A child in a process group of its own.
pub struct Group {
    leader: Pid,
    /// A shell that kills the group if its input ends, as it does when we die.
    watchdog: Option<Child>,
}

impl Group {
    pub fn spawn(command: &mut Command) -> std::io::Result<(Child, Self)> {
        watch();
        let _alive = ALIVE.read();
        let child = command.process_group(0).spawn()?;
        let leader = Pid::from_child(&child);
        groups().push(leader);
        Ok((child, Self { leader, watchdog: None }))
    }

    /// The leader's exit status may be lost.
    pub fn end(&self) {
        end(&[self.leader], None);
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
        // Waits here for good after an interrupt, so that a killed command is never reported as failed.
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
    LAST_WORK.get_or_init(|| work);
    watch();
}

fn groups() -> MutexGuard<'static, Vec<Pid>> {
    GROUPS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn watch() {
    static WATCHING: Once = Once::new();
    WATCHING.call_once(|| {
        let Ok(mut signals) = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT]) else { return };
        std::thread::spawn(move || signals.forever().next().map(die_of));
    });
}

fn die_of(signal: i32) {
    let _dying = ALIVE.write();
    end(&groups(), LAST_WORK.get().copied());
    let _ = signal_hook::low_level::emulate_default_handler(signal);
}

/// `meanwhile` comes as soon as the commands are told, since a shell's prompt may be due any moment.
fn end(leaders: &[Pid], meanwhile: Option<fn()>) {
    let send = |signal| leaders.iter().for_each(|leader| _ = kill_process_group(*leader, signal));
    send(Signal::TERM);
    // A stopped process acts on no other signal.
    send(Signal::CONT);
    if let Some(work) = meanwhile {
        work();
    }
    let is_there = |leader: &Pid| {
        // Until it is waited for, a leader that has ended keeps its group in being.
        let _ = waitpid(Some(*leader), WaitOptions::NOHANG);
        test_kill_process_group(*leader).is_ok()
    };
    let start = Instant::now();
    while start.elapsed() < GRACE && leaders.iter().any(is_there) {
        std::thread::sleep(Duration::from_millis(5));
    }
    send(Signal::KILL);
}
