//! Notices on stderr, and questions on the controlling terminal.

use std::collections::HashSet;
use std::fs::File;
use std::io::{ErrorKind, IsTerminal, Read, Write};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use anyhow::Result;

use super::page::{BOLD, DIM, PLAIN, Page, WARN};
use super::text::gate_line;
use super::{Format, progress};
use crate::model::console::{Answer, Console, Question};
use crate::model::refusal::Kind;
use crate::model::report::GateReport;

/// The [`Console`] of a person at a terminal.
pub struct Terminal {
    /// How the report will be printed.
    format: Format,
    /// Remembered so that each notice is printed only once.
    printed_notices: Mutex<HashSet<String>>,
}

impl Terminal {
    pub fn new(format: Format) -> Self {
        Self { format, printed_notices: Mutex::default() }
    }
}

impl Console for Terminal {
    fn started(&self, name: &str) {
        progress::start(name);
    }

    fn finished(&self, name: &str) {
        progress::finish(name);
    }

    fn notice(&self, text: &str) {
        let mut printed = self.printed_notices.lock().unwrap_or_else(PoisonError::into_inner);
        let is_new = printed.insert(text.to_owned());
        drop(printed);

        if is_new {
            let mut page = Page::default();
            page.paragraph("anchors: ", DIM, text);
            progress::print_above(std::io::stderr(), &page);
        }
    }

    fn show_failure(&self, heading: Option<&str>, gate: &GateReport, name_width: usize) -> bool {
        let mut page = Page::default();
        if let Some(heading) = heading {
            page.line(BOLD, heading);
        }
        gate_line(&mut page, gate, name_width, 0);
        match self.format {
            Format::Json => return false,
            Format::Text => progress::print_above(std::io::stdout(), &page),
            Format::Hook => progress::print_above(std::io::stderr(), &page),
        }
        true
    }

    fn shows_colours(&self) -> bool {
        let takes_colours =
            |stream: &dyn IsTerminal, choice| stream.is_terminal() && choice != ColorChoice::Never;
        match self.format {
            Format::Json => false,
            Format::Text => takes_colours(&std::io::stdout(), AutoStream::choice(&std::io::stdout())),
            Format::Hook => takes_colours(&std::io::stderr(), AutoStream::choice(&std::io::stderr())),
        }
    }

    fn has_terminal(&self) -> bool {
        Tty::open().is_some()
    }

    fn ask(&self, question: &Question, withdrawn: &dyn Fn() -> bool) -> Option<Answer> {
        let mut tty = Tty::open()?;
        let mut page = Page::default();
        page.diff(&question.shown);
        page.end();
        page.line(BOLD, &question.title);
        page.paragraph("", PLAIN, &question.clause);

        let answer = tty.prompt(&page, "Allow it? [y/N] ", withdrawn)?;
        if is_yes(&answer) {
            return Some(Answer::Yes);
        }

        let reason = tty.prompt(&Page::default(), "Why not? ", withdrawn).unwrap_or_default();
        Some(Answer::No { reason })
    }

    fn confirm(&self, prompt: &str) -> bool {
        let Some(mut tty) = Tty::open() else { return false };
        let mut page = Page::default();
        page.paragraph("", WARN, prompt);
        tty.prompt(&page, "[y/N] ", &|| false).is_some_and(|answer| is_yes(&answer))
    }
}

fn is_yes(answer: &str) -> bool {
    matches!(answer.to_lowercase().as_str(), "y" | "yes")
}

/// The controlling terminal. Stdin is never read for an answer, so none can be piped in.
pub(super) struct Tty(File);

impl Tty {
    fn open() -> Option<Self> {
        let file = File::options().read(true).write(true).open("/dev/tty").ok()?;
        // A job in the background would be stopped for reading.
        let foreground_group = rustix::termios::tcgetpgrp(&file).ok()?;
        if foreground_group != rustix::process::getpgrp() {
            return None;
        }
        Some(Self(file))
    }

    pub fn require() -> Result<Self> {
        let Some(tty) = Self::open() else {
            let refusal = Kind::NobodyToAsk
                .because("this needs a person's terminal, and there is none")
                .suggest("run it in your own terminal");
            return Err(refusal.into());
        };
        Ok(tty)
    }

    pub fn show(&mut self, text: &str) -> std::io::Result<()> {
        AutoStream::auto(&mut self.0).write_all(text.as_bytes())
    }

    /// Another handle to the terminal, for a child's input or output.
    pub fn share(&self) -> std::io::Result<File> {
        self.0.try_clone()
    }

    /// Shows `page` and `prompt`, and reads one line.
    ///
    /// `None` at the end of input, or once the question is `withdrawn`.
    pub fn prompt(&mut self, page: &Page, prompt: &str, withdrawn: &dyn Fn() -> bool) -> Option<String> {
        // What was typed before the question was shown is no answer to it.
        rustix::termios::tcflush(&self.0, rustix::termios::QueueSelector::IFlush).ok()?;
        self.show(&format!("{}{prompt}", page.0)).ok()?;

        let mut line = Vec::new();
        while !line.ends_with(b"\n") && !line.ends_with(b"\r") {
            if withdrawn() {
                let _ = self.show("\nThat was settled elsewhere.\n");
                return None;
            }
            let mut typed = [0; 4096];
            match self.read_now(&mut typed) {
                Ok(0) => return None,
                Ok(length) => line.extend(&typed[..length]),
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    std::thread::sleep(Duration::from_millis(30));
                }
                Err(_) => return None,
            }
        }
        Some(String::from_utf8_lossy(&line).trim().to_owned())
    }

    /// Does not wait for input. macOS cannot `poll` this device.
    fn read_now(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        rustix::io::ioctl_fionbio(&self.0, true)?;
        let read = self.0.read(buffer);
        rustix::io::ioctl_fionbio(&self.0, false)?;
        read
    }
}

/// Says something to the person alone, and not to whatever reads our output.
pub fn tell_terminal(text: &str) -> Result<()> {
    let mut tty = Tty::require()?;
    tty.show(&format!("{text}\n"))?;
    Ok(())
}
