//! Ends the commands that we started when we are interrupted.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::{Mutex, MutexGuard, Once, OnceLock, PoisonError, RwLock};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

static GROUPS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
/// Taken for writing, and never given back, once we are dying.
static ALIVE: RwLock<()> = RwLock::new(());
static LAST_WORK: OnceLock<fn()> = OnceLock::new();
const GRACE: Duration = Duration::from_millis(500);

/// A child in a process group of its own.
pub struct Group(Pid);

impl Group {
    pub fn spawn(command: &mut Command) -> std::io::Result<(Child, Self)> {
        watch();
        let _alive = ALIVE.read();
        let child = command.process_group(0).spawn()?;
        let leader = Pid::from_child(&child);
        groups().push(leader);
        Ok((child, Self(leader)))
    }

    pub fn end(&self, leader: &mut Child) {
        // Until it is waited for, a leader that has ended keeps its group in being.
        end(&[self.0], || drop(leader.try_wait()));
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // Waits here for good after an interrupt, so that a killed command is never reported as failed.
        let _alive = ALIVE.read();
        groups().retain(|leader| *leader != self.0);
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
    // That work comes as soon as the commands are told, since a shell's prompt may be due any moment.
    let mut last_work = LAST_WORK.get();
    end(&groups(), || last_work.take().into_iter().for_each(|work| work()));
    let _ = signal_hook::low_level::emulate_default_handler(signal);
}

/// Calls `meanwhile` at least once between asking and forcing.
fn end(leaders: &[Pid], mut meanwhile: impl FnMut()) {
    let send = |signal| leaders.iter().for_each(|leader| _ = kill_process_group(*leader, signal));
    send(Signal::TERM);
    let start = Instant::now();
    loop {
        meanwhile();
        if start.elapsed() > GRACE || leaders.iter().all(|leader| test_kill_process_group(*leader).is_err()) {
            break;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    send(Signal::KILL);
}
