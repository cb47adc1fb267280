//! Progress on stderr, and questions on the controlling terminal.

use std::fs::File;
use std::io::{IsTerminal, Read, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anstream::AutoStream;
use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};

use super::output::print_paged;
use super::page::{BOLD, DIM, PLAIN, Page, WARN, visible};
use crate::model::console::{Answer, Console, Question};
use crate::model::refusal::Kind;
use crate::model::report::DueTarget;
use crate::model::text;
use crate::system::process::readable;

#[derive(Default)]
pub struct Terminal {
    progress: Mutex<Progress>,
    /// A notice is given once, however often it is met with.
    said: Mutex<std::collections::HashSet<String>>,
}

#[derive(Default)]
struct Progress {
    running: Vec<String>,
    spinner: Option<ProgressBar>,
}

impl Terminal {
    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn update(&self, change: impl FnOnce(&mut Vec<String>)) {
        if !std::io::stderr().is_terminal() {
            return;
        }
        let mut progress = self.progress();
        change(&mut progress.running);
        let message = visible(&text::list(&progress.running, 6)).into_owned();
        if progress.running.is_empty() {
            progress.spinner.take().inspect(ProgressBar::finish_and_clear);
        } else {
            progress.spinner.get_or_insert_with(new_spinner).set_message(message);
        }
    }
}

fn new_spinner() -> ProgressBar {
    let spinner = ProgressBar::new_spinner()
        .with_style(ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}").expect("valid"));
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}

impl Console for Terminal {
    fn started(&self, name: &str) {
        self.update(|running| running.push(name.to_owned()));
    }

    fn finished(&self, name: &str) {
        self.update(|running| {
            drop(running.iter().position(|other| other == name).map(|at| running.remove(at)));
        });
    }

    fn notice(&self, text: &str) {
        if !self.said.lock().unwrap_or_else(PoisonError::into_inner).insert(text.to_owned()) {
            return;
        }
        let mut page = Page::default();
        page.paragraph("anchors: ", DIM, text);
        let print = || drop(super::output::print(std::io::stderr(), &page));
        self.progress().spinner.as_ref().map_or_else(print, |spinner| spinner.suspend(print));
    }

    fn has_terminal(&self) -> bool {
        Tty::open().is_some()
    }

    fn ask(&self, question: &Question, withdrawn: &dyn Fn() -> bool) -> Option<Answer> {
        let (mut tty, mut page) = (Tty::open()?, Page::default());
        page.diff(&question.shown);
        page.end();
        page.line(BOLD, &question.title);
        page.paragraph("", PLAIN, &question.clause);
        if is_yes(&tty.prompt(&page, "Allow it? [y/N] ", withdrawn)?) {
            return Some(Answer::Yes);
        }
        Some(Answer::No { reason: tty.prompt(&Page::default(), "Why not? ", withdrawn).unwrap_or_default() })
    }

    fn confirm(&self, prompt: &str) -> bool {
        let mut page = Page::default();
        page.paragraph("", WARN, prompt);
        Tty::open()
            .and_then(|mut tty| tty.prompt(&page, "[y/N] ", &|| false))
            .is_some_and(|answer| is_yes(&answer))
    }
}

fn is_yes(answer: &str) -> bool {
    matches!(answer.to_lowercase().as_str(), "y" | "yes")
}

/// The controlling terminal. Stdin is never read for an answer, so none can be piped in.
struct Tty(File);

impl Tty {
    fn open() -> Option<Self> {
        let file = File::options().read(true).write(true).open("/dev/tty").ok()?;
        // A job in the background would be stopped for reading.
        (rustix::termios::tcgetpgrp(&file).ok()? == rustix::process::getpgrp()).then_some(Self(file))
    }

    fn require() -> Result<Self> {
        let refusal = || {
            Kind::NobodyToAsk
                .because("this needs a person's terminal, and there is none")
                .suggest("run it in your own terminal")
        };
        Ok(Self::open().ok_or_else(refusal)?)
    }

    fn show(&mut self, text: &str) -> std::io::Result<()> {
        AutoStream::auto(&mut self.0).write_all(text.as_bytes())
    }

    /// One line. `None` at the end of input, or once the question is `withdrawn`.
    fn prompt(&mut self, page: &Page, prompt: &str, withdrawn: &dyn Fn() -> bool) -> Option<String> {
        // What was typed before the question was shown is no answer to it.
        rustix::termios::tcflush(&self.0, rustix::termios::QueueSelector::IFlush).ok()?;
        self.show(&format!("{}{prompt}", page.0)).ok()?;
        let mut line = Vec::new();
        while !line.ends_with(b"\n") && !line.ends_with(b"\r") {
            if withdrawn() {
                let _ = self.show("\nThat was settled elsewhere.\n");
                return None;
            }
            if readable([&self.0], Duration::from_millis(100)).ok()?[0] {
                let mut typed = [0; 4096];
                let length = self.0.read(&mut typed).ok().filter(|length| *length > 0)?;
                line.extend(&typed[..length]);
            }
        }
        Some(String::from_utf8_lossy(&line).trim().to_owned())
    }
}

/// Says something to the person alone, and not to whatever reads our output.
pub fn tell_terminal(text: &str) -> Result<()> {
    Ok(Tty::require()?.show(&format!("{text}\n"))?)
}

pub enum Choice {
    Reviewed { findings: Option<String> },
    Skip,
    Quit,
}

/// Takes a reviewer through the targets that are due.
pub struct Walker {
    tty: Tty,
    pager: Option<String>,
    editor: Option<String>,
}

impl Walker {
    pub fn new(pager: Option<String>, editor: Option<String>) -> Result<Self> {
        Ok(Self { tty: Tty::require()?, pager, editor })
    }

    pub fn review(&mut self, target: &DueTarget, diff: &str, place: (usize, usize)) -> Result<Choice> {
        let (mut page, mut question) = (Page::default(), Page::default());
        page.end();
        page.diff(diff);
        print_paged(&page, || self.pager.clone())?;
        question
            .put(BOLD, format!("({}/{}) {}", place.0, place.1, target.path))
            .line(DIM, format!("  {}", target.gate));
        question.line(PLAIN, &target.ask);
        loop {
            match self
                .tty
                .prompt(&question, "[r]eviewed, nothing found  [f]indings  [s]kip  [q]uit: ", &|| false)
                .as_deref()
            {
                None | Some("q") => return Ok(Choice::Quit),
                Some("s") => return Ok(Choice::Skip),
                Some("r") => return Ok(Choice::Reviewed { findings: None }),
                Some("f") => match self.edit(target)? {
                    findings @ Some(_) => return Ok(Choice::Reviewed { findings }),
                    None => self.tty.show("No findings were written.\n")?,
                },
                Some(_) => {}
            }
        }
    }

    fn edit(&self, target: &DueTarget) -> Result<Option<String>> {
        let no_editor = || {
            Kind::Usage.because("no editor is set").suggest("set one: git config --global core.editor NAME")
        };
        let editor = self.editor.as_ref().ok_or_else(no_editor)?;
        let help = format!(
            "<!-- {}: {}\nGive each finding a heading, as in \"### 1. title\". Leave this empty to go back. \
             -->\n",
            target.path, target.ask
        );
        let file = tempfile::Builder::new().prefix("FINDINGS-").suffix(".md").tempfile()?;
        std::fs::write(file.path(), format!("\n\n{help}"))?;
        let mut shell = std::process::Command::new("/bin/sh");
        shell
            .args(["-c", &format!("{editor} \"$@\""), "sh"])
            .arg(file.path())
            .stdin(self.tty.0.try_clone()?)
            .stdout(self.tty.0.try_clone()?);
        let is_saved = shell.status()?.success();
        let written =
            text::decode(&std::fs::read(file.path())?, "the findings")?.replace(help.trim_end(), "");
        Ok(Some(written).filter(|written| is_saved && !written.trim().is_empty()))
    }
}
