//! One line on a terminal that says what is running. As in git, quick work shows none.

use std::io::{IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

use super::output::print;
use super::page::{Page, visible};
use crate::model::text;
use crate::system::{signals, variable};

const TICK: Duration = Duration::from_millis(250);
const ERASE: &str = "\r\x1b[K";
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";

static PROGRESS: Mutex<Progress> = Mutex::new(Progress { running: Vec::new(), is_drawn: false });

struct Progress {
    /// Oldest first.
    running: Vec<Task>,
    is_drawn: bool,
}

struct Task {
    name: String,
    started: Instant,
}

pub fn start(name: &str) {
    static START_TICKER: Once = Once::new();
    if !std::io::stderr().is_terminal() || variable("TERM").is_none_or(|term| term == "dumb") {
        return;
    }

    lock_progress().running.push(Task { name: name.to_owned(), started: Instant::now() });
    START_TICKER.call_once(|| {
        signals::before_dying(|| lock_progress().clear());
        std::thread::spawn(|| {
            loop {
                std::thread::sleep(TICK);
                lock_progress().draw();
            }
        });
    });
}

pub fn finish(name: &str) {
    let mut progress = lock_progress();
    // Two gates in force may share a name, so only one task is removed.
    if let Some(index) = progress.running.iter().position(|task| task.name == name) {
        progress.running.remove(index);
    }
    if progress.running.is_empty() {
        progress.erase();
    }
}

/// Prints in place of the progress line, which the next tick draws again below.
pub fn print_above(stream: impl anstream::stream::RawStream, page: &Page) {
    let mut progress = lock_progress();
    progress.erase();
    let _ = print(stream, page);
}

fn lock_progress() -> MutexGuard<'static, Progress> {
    PROGRESS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Progress {
    fn clear(&mut self) {
        self.running.clear();
        self.erase();
    }

    fn draw(&mut self) {
        let Some(oldest) = self.running.first() else { return };
        let elapsed = oldest.started.elapsed();
        if elapsed < TICK {
            return;
        }

        let seconds = elapsed.as_secs();
        let names: Vec<_> = self.running.iter().map(|task| visible(&task.name)).collect();
        let names = text::list(&names, 6);
        // The line must not wrap, and the cursor goes back to its start, so that `ERASE` removes all of it.
        let line = format!("{ERASE}{WRAP_OFF}… {seconds}s {names}{WRAP_ON}\r");
        let _ = std::io::stderr().write_all(line.as_bytes());
        self.is_drawn = true;
    }

    fn erase(&mut self) {
        if self.is_drawn {
            let _ = std::io::stderr().write_all(ERASE.as_bytes());
            self.is_drawn = false;
        }
    }
}
