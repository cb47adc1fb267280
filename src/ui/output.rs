//! One report or one refusal, as text or as an envelope.

use std::io::{IsTerminal, Write};
use std::process::{Command, Stdio};
use std::sync::Arc;

use anstream::{AutoStream, ColorChoice};
use serde::Serialize;

use super::page::{BAD, HINT, Page};
use super::text::Render;
use crate::model::refusal::{Exit, Refusal};
use crate::model::report::Report;
use crate::system::process;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Json,
    Text,
    /// Text on stderr, as git expects of its hooks.
    Hook,
}

/// Any report.
pub trait Shown {
    fn exit(&self) -> Exit;
    fn envelope(&self, command: &str) -> serde_json::Result<Vec<u8>>;
    fn page(&self) -> Page;
    fn is_long(&self) -> bool;
}

#[derive(Serialize)]
struct Envelope<'a, T> {
    ok: bool,
    command: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<&'a T>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a Refusal>,
}

impl<T: Report + Render> Shown for T {
    fn exit(&self) -> Exit {
        Report::exit(self)
    }

    fn envelope(&self, command: &str) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(&Envelope {
            ok: Report::exit(self) == Exit::Yes,
            command,
            result: Some(self),
            error: None,
        })
    }

    fn page(&self) -> Page {
        let mut page = Page::default();
        self.render(&mut page);
        page
    }

    fn is_long(&self) -> bool {
        T::PAGED
    }
}

pub struct Output {
    pub format: Format,
    pub command: String,
}

impl Output {
    /// Applies git's `color.ui`. As in git, `NO_COLOR` and a pipe turn only `auto` off.
    pub fn set_colour(setting: Option<&str>) {
        match setting {
            Some("always") => ColorChoice::Always.write_global(),
            Some("never" | "false" | "no" | "off" | "0") => ColorChoice::Never.write_global(),
            _ => {}
        }
    }

    /// `pager` is asked for only if a long report goes to a terminal.
    pub fn report(&self, report: &dyn Shown, pager: impl FnOnce() -> Option<String>) -> Exit {
        let printed = match self.format {
            Format::Json => report.envelope(&self.command).map_err(Into::into).and_then(print_line),
            Format::Hook => print(std::io::stderr(), &report.page()),
            Format::Text if report.is_long() => print_paged(&report.page(), pager),
            Format::Text => print(std::io::stdout(), &report.page()),
        };
        report.exit().max(after_printing(printed))
    }

    pub fn refusal(&self, refusal: &Refusal) -> Exit {
        let printed = if self.format == Format::Json {
            let envelope =
                Envelope::<()> { ok: false, command: &self.command, result: None, error: Some(refusal) };
            serde_json::to_vec(&envelope).map_err(Into::into).and_then(print_line)
        } else {
            let mut page = Page::default();
            page.paragraph("error: ", BAD, &refusal.message);
            refusal.suggestions.iter().for_each(|suggestion| page.paragraph("hint: ", HINT, suggestion));
            print(std::io::stderr(), &page)
        };
        after_printing(printed);
        refusal.kind.exit()
    }
}

/// A line that another program reads.
pub fn print_protocol(line: &str) {
    let _ = print_line(line.into());
}

fn print_line(mut line: Vec<u8>) -> std::io::Result<()> {
    line.push(b'\n');
    std::io::stdout().lock().write_all(&line)
}

fn styled_for(stream: &impl anstream::stream::RawStream, page: &Page) -> std::io::Result<Vec<u8>> {
    let mut styled = AutoStream::new(Vec::new(), AutoStream::choice(stream));
    styled.write_all(page.0.as_bytes())?;
    Ok(styled.into_inner())
}

/// In one write, rather than one for each style.
pub(super) fn print(mut stream: impl anstream::stream::RawStream, page: &Page) -> std::io::Result<()> {
    let styled = styled_for(&stream, page)?;
    stream.write_all(&styled)
}

pub(super) fn print_paged(page: &Page, pager: impl FnOnce() -> Option<String>) -> std::io::Result<()> {
    let Some(pager) = std::io::stdout()
        .is_terminal()
        .then(pager)
        .flatten()
        .filter(|pager| !pager.is_empty() && pager != "cat")
    else {
        return print(std::io::stdout(), page);
    };
    let coloured = styled_for(&std::io::stdout(), page)?;
    let defaults =
        [("LESS", "FRX"), ("LV", "-c")].into_iter().filter(|(name, _)| std::env::var_os(name).is_none());
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &pager]).envs(defaults).stdin(Stdio::from(process::file_with(&coloured)?));
    // Ctrl-C is the pager's for as long as it has the terminal.
    let ignored = signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::default())?;
    let status = shell.status()?;
    signal_hook::low_level::unregister(ignored);
    signal_hook::flag::register_conditional_default(signal_hook::consts::SIGINT, Arc::new(true.into()))?;
    if status.code() == Some(127) { print(std::io::stdout(), page) } else { Ok(()) }
}

/// Like git, die of a closed pipe in silence. Any other lost output is not a success.
fn after_printing(printed: std::io::Result<()>) -> Exit {
    match printed {
        Ok(()) => return Exit::Yes,
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => {
            drop(signal_hook::low_level::emulate_default_handler(signal_hook::consts::SIGPIPE));
        }
        Err(error) => drop(writeln!(std::io::stderr(), "error: cannot write the report: {error}")),
    }
    Exit::Undecided
}
