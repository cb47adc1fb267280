//! One report or one refusal, as text or as an envelope.

use std::io::{IsTerminal, Write};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;

use anstream::{AutoStream, ColorChoice};
use serde::Serialize;
use signal_hook::consts::{SIGINT, SIGPIPE};

use super::page::{BAD, HINT, Page};
use super::text::Render;
use crate::model::refusal::{Exit, Refusal};
use crate::model::report::Report;
use crate::system::process;

/// How a report or a refusal is printed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// One line of JSON, the envelope, on stdout.
    Json,
    Text,
    /// Text on stderr, as git expects of its hooks.
    Hook,
}

/// A report of any type, behind a pointer: what [`Output`] needs in order to print it.
pub trait AnyReport {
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

impl<T: Report + Render> AnyReport for T {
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

/// Prints the result of one command.
pub struct Output {
    pub format: Format,
    /// The command's name, for the envelope.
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
    pub fn report(&self, report: &dyn AnyReport, pager: impl FnOnce() -> Option<String>) -> Exit {
        let printed = match self.format {
            Format::Json => print_json(report.envelope(&self.command)),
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
            print_json(serde_json::to_vec(&envelope))
        } else {
            let mut page = Page::default();
            page.paragraph("error: ", BAD, &refusal.message);
            for suggestion in &refusal.suggestions {
                page.paragraph("hint: ", HINT, suggestion);
            }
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

fn print_json(json: serde_json::Result<Vec<u8>>) -> std::io::Result<()> {
    print_line(json?)
}

fn print_line(mut line: Vec<u8>) -> std::io::Result<()> {
    line.push(b'\n');
    std::io::stdout().lock().write_all(&line)
}

/// The bytes of `page`, with its styles only if `stream` takes colour.
fn styled_for(stream: &impl anstream::stream::RawStream, page: &Page) -> std::io::Result<Vec<u8>> {
    let mut styled = AutoStream::new(Vec::new(), AutoStream::choice(stream));
    styled.write_all(page.0.as_bytes())?;
    Ok(styled.into_inner())
}

/// Prints in one write, rather than one for each style.
pub(super) fn print(mut stream: impl anstream::stream::RawStream, page: &Page) -> std::io::Result<()> {
    let styled = styled_for(&stream, page)?;
    stream.write_all(&styled)
}

/// Prints to stdout, through the user's pager if that is a terminal.
pub(super) fn print_paged(page: &Page, pager: impl FnOnce() -> Option<String>) -> std::io::Result<()> {
    const COMMAND_NOT_FOUND: i32 = 127;

    if std::io::stdout().is_terminal()
        && let Some(pager) = pager()
        && !pager.is_empty()
        && pager != "cat"
    {
        let status = run_pager(&pager, page)?;
        if status.code() != Some(COMMAND_NOT_FOUND) {
            return Ok(());
        }
    }
    print(std::io::stdout(), page)
}

fn run_pager(pager: &str, page: &Page) -> std::io::Result<ExitStatus> {
    let coloured = styled_for(&std::io::stdout(), page)?;
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", pager]).stdin(Stdio::from(process::file_with(&coloured)?));
    // The same defaults as git gives its pager.
    for (name, default) in [("LESS", "FRX"), ("LV", "-c")] {
        if std::env::var_os(name).is_none() {
            shell.env(name, default);
        }
    }

    // Ctrl-C is meant for the pager, so this process ignores it until the pager exits.
    let ignore_interrupt = signal_hook::flag::register(SIGINT, Arc::default())?;
    let status = shell.status()?;
    signal_hook::low_level::unregister(ignore_interrupt);
    signal_hook::flag::register_conditional_default(SIGINT, Arc::new(true.into()))?;
    Ok(status)
}

/// Like git, dies silently of a closed pipe. Any other lost output is reported, and is not a success.
fn after_printing(printed: std::io::Result<()>) -> Exit {
    let Err(error) = printed else { return Exit::Yes };
    if error.kind() == std::io::ErrorKind::BrokenPipe {
        let _ = signal_hook::low_level::emulate_default_handler(SIGPIPE);
    } else {
        let _ = writeln!(std::io::stderr(), "error: cannot write the report: {error}");
    }
    Exit::Undecided
}
