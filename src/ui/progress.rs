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

static LINE: Mutex<Line> = Mutex::new(Line { running: Vec::new(), is_drawn: false });

struct Line {
    /// Names and starts, oldest first.
    running: Vec<(String, Instant)>,
    is_drawn: bool,
}

pub fn start(name: &str) {
    static TICKING: Once = Once::new();
    if !std::io::stderr().is_terminal() || variable("TERM").is_none_or(|kind| kind == "dumb") {
        return;
    }
    line().running.push((name.to_owned(), Instant::now()));
    TICKING.call_once(|| {
        signals::before_dying(|| line().keep(|_| false));
        std::thread::spawn(|| {
            loop {
                std::thread::sleep(TICK);
                line().draw();
            }
        });
    });
}

pub fn finish(name: &str) {
    let mut is_found = false;
    // Two gates in force may share a name.
    line().keep(|other| other != name || std::mem::replace(&mut is_found, true));
}

pub fn print_above(page: &Page) {
    let mut line = line();
    line.erase();
    let _ = print(std::io::stderr(), page);
}

fn line() -> MutexGuard<'static, Line> {
    LINE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Line {
    fn keep(&mut self, mut is_running: impl FnMut(&str) -> bool) {
        self.running.retain(|(name, _)| is_running(name));
        if self.running.is_empty() {
            self.erase();
        }
    }

    fn draw(&mut self) {
        let Some((_, start)) = self.running.first().filter(|(_, start)| start.elapsed() >= TICK) else {
            return;
        };
        let names: Vec<_> = self.running.iter().map(|(name, _)| visible(name)).collect();
        // The line is kept from wrapping, and the cursor stays at its start, so that one erasure takes all of it.
        let (seconds, names) = (start.elapsed().as_secs(), text::list(&names, 6));
        let _ =
            std::io::stderr().write_all(format!("{ERASE}\x1b[?7l… {seconds}s {names}\x1b[?7h\r").as_bytes());
        self.is_drawn = true;
    }

    fn erase(&mut self) {
        if std::mem::take(&mut self.is_drawn) {
            let _ = std::io::stderr().write_all(ERASE.as_bytes());
        }
    }
}
