//! Runs commands to their ends or their deadlines, in bounded memory and on one thread.

use std::io::{self, PipeReader, Read, Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{ioctl_fionbio, retry_on_intr};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::output::BoundedOutput;
use super::signals::Group;
use super::terminal;

/// How often we look whether a command waits for the terminal.
const TERMINAL_CHECK: Duration = Duration::from_millis(250);
/// A test of job control may stop a process on purpose, but not for this many looks in a row.
const STOPPED_CHECKS: u32 = 20;
/// A background child may write for ever, so only this many reads follow the command's own end.
const READS_AFTER_END: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// A death by signal counts as the shell counts it: 128 and the signal's number.
    Exited(i32),
    TimedOut,
    /// It was ended because it waited for the terminal, which it cannot have.
    WantedTerminal,
}

#[derive(Debug)]
pub struct Finished {
    pub end: End,
    pub output: String,
    /// Whether the middle of the output was left out.
    pub cut: bool,
    /// What a shell wrote to its event pipe.
    pub events: String,
}

/// What a command gets in place of its input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stdin {
    Empty,
    /// The writing end of a pipe that never blocks, for a shell's events.
    EventPipe,
}

/// What a command writes to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Output {
    Pipe,
    /// A terminal of its own, which it cannot read.
    Terminal,
}

/// A command that is under way. Its own end, not its output's, counts: a background child may hold the pipe for ever.
pub struct Running {
    child: Child,
    group: Group,
    output_pipe: OwnedFd,
    event_pipe: Option<PipeReader>,
    /// Holds the pipes' other ends, so that a read never sees an end of file.
    _command: Command,
    /// Becomes readable when the child ends.
    end_signal: OwnedFd,
    deadline: Instant,
    next_terminal_check: Instant,
    stopped_checks: u32,
    output: BoundedOutput,
    reads_after_end: usize,
}

impl Running {
    /// Takes stdout and stderr as one stream.
    pub fn start(mut command: Command, stdin: Stdin, output: Output, timeout: Duration) -> io::Result<Self> {
        let terminal = if output == Output::Terminal { terminal::open_pair().ok() } else { None };
        let (reader, writer) = match terminal {
            Some(pair) => pair,
            None => io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))?,
        };
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let mut event_pipe = None;
        if stdin == Stdin::EventPipe {
            let (reader, writer) = io::pipe()?;
            ioctl_fionbio(&reader, true)?;
            ioctl_fionbio(&writer, true)?;
            command.stdin(writer);
            event_pipe = Some(reader);
        }
        Ok(Self { event_pipe, ..Self::with_output(command, reader, timeout)? })
    }

    fn with_output(mut command: Command, output_pipe: OwnedFd, timeout: Duration) -> io::Result<Self> {
        let (child, group) = Group::spawn(&mut command)?;
        Ok(Self {
            end_signal: end_signal_of(&child)?,
            child,
            group,
            output_pipe,
            event_pipe: None,
            _command: command,
            deadline: Instant::now() + timeout,
            next_terminal_check: Instant::now() + TERMINAL_CHECK,
            stopped_checks: 0,
            output: BoundedOutput::default(),
            reads_after_end: 0,
        })
    }

    /// Has the command killed even if we are, before we can end it ourselves.
    pub fn end_with_us(&mut self) -> io::Result<()> {
        self.group.end_with_us()
    }

    /// Takes in what has happened, and says how it ended once it has.
    fn step(&mut self, has_output: bool, has_ended: bool) -> io::Result<Option<End>> {
        if has_output {
            let mut buffer = Vec::with_capacity(64 * 1024);
            retry_on_intr(|| rustix::io::read(&self.output_pipe, spare_capacity(&mut buffer)))?;
            self.output.push(&buffer);
        }
        if has_ended {
            self.reads_after_end += 1;
            if self.reads_after_end <= READS_AFTER_END && readable(&[&self.output_pipe], Duration::ZERO)?[0] {
                return Ok(None);
            }
            let status = self.child.wait()?;
            return Ok(Some(End::Exited(
                status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)),
            )));
        }
        let end = if Instant::now() >= self.deadline {
            End::TimedOut
        } else if self.waits_for_terminal() {
            End::WantedTerminal
        } else {
            return Ok(None);
        };
        self.end();
        Ok(Some(end))
    }

    pub fn stop(mut self) {
        self.end();
    }

    fn end(&mut self) {
        self.group.end();
        let _ = self.child.wait();
    }

    fn waits_for_terminal(&mut self) -> bool {
        if Instant::now() < self.next_terminal_check {
            return false;
        }
        self.next_terminal_check = Instant::now() + TERMINAL_CHECK;
        if !terminal::exists() {
            return false;
        }
        if terminal::has_stopped_descendant(self.child.id()) {
            self.stopped_checks += 1;
        } else {
            self.stopped_checks = 0;
        }
        terminal::has_stopped(&self.child) || self.stopped_checks >= STOPPED_CHECKS
    }

    fn into_finished(self, end: End) -> Finished {
        let mut events = Vec::new();
        if let Some(pipe) = self.event_pipe {
            // This ends in an error once the pipe is empty.
            let _ = pipe.take(1 << 20).read_to_end(&mut events);
        }
        Finished {
            end,
            cut: self.output.is_cut(),
            output: self.output.into_text(),
            events: String::from_utf8_lossy(&events).into_owned(),
        }
    }
}

/// Waits until one of `all`, which must not be empty, has ended, and takes it out.
pub fn first_to_end<T>(all: &mut Vec<(T, Running)>) -> (T, io::Result<Finished>) {
    let (index, end) = wait_for_any(all);
    let (owner, running) = all.remove(index);
    (owner, end.map(|end| running.into_finished(end)))
}

fn wait_for_any<T>(all: &mut [(T, Running)]) -> (usize, io::Result<End>) {
    loop {
        let mut sources: Vec<&dyn AsFd> = Vec::new();
        let mut timeout = TERMINAL_CHECK;
        for (_, running) in all.iter() {
            sources.extend([&running.output_pipe as &dyn AsFd, &running.end_signal]);
            timeout = timeout.min(running.deadline.saturating_duration_since(Instant::now()));
        }
        let ready = match readable(&sources, timeout) {
            Ok(ready) => ready,
            Err(error) => return (0, Err(error)),
        };
        for (index, (_, running)) in all.iter_mut().enumerate() {
            if let Some(end) = running.step(ready[2 * index], ready[2 * index + 1]).transpose() {
                return (index, end);
            }
        }
    }
}

/// Runs with `input`, and returns the end of stderr apart from stdout.
pub fn converse(mut command: Command, input: &[u8], timeout: Duration) -> io::Result<(Finished, String)> {
    const KEPT_ERROR_BYTES: u64 = 2000;
    let (reader, writer) = io::pipe()?;
    let mut errors = tempfile::tempfile()?;
    command.stdin(file_with(input)?).stdout(writer).stderr(errors.try_clone()?);
    let running = Running::with_output(command, reader.into(), timeout)?;
    let ((), finished) = first_to_end(&mut vec![((), running)]);

    errors.seek(io::SeekFrom::Start(errors.metadata()?.len().saturating_sub(KEPT_ERROR_BYTES)))?;
    let mut complaint = Vec::new();
    errors.take(KEPT_ERROR_BYTES).read_to_end(&mut complaint)?;
    Ok((finished?, String::from_utf8_lossy(&complaint).trim().to_owned()))
}

/// Input for a child that can never block its writer.
pub fn file_with(input: &[u8]) -> io::Result<std::fs::File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(input)?;
    file.rewind()?;
    Ok(file)
}

/// Which of `sources` can be read within `timeout`.
fn readable(sources: &[&dyn AsFd], timeout: Duration) -> io::Result<Vec<bool>> {
    let mut polled: Vec<PollFd> =
        sources.iter().map(|source| PollFd::from_borrowed_fd(source.as_fd(), PollFlags::IN)).collect();
    match poll(&mut polled, Timespec::try_from(timeout).ok().as_ref()) {
        Ok(_) | Err(rustix::io::Errno::INTR) => {
            Ok(polled.iter().map(|source| !source.revents().is_empty()).collect())
        }
        Err(error) => Err(error.into()),
    }
}

/// Something that can be read once `child` has ended.
fn end_signal_of(child: &Child) -> io::Result<OwnedFd> {
    let id = Pid::from_child(child);
    // A thread for each command would show in a hook's time.
    #[cfg(target_os = "linux")]
    if let Ok(handle) = rustix::process::pidfd_open(id, rustix::process::PidfdFlags::empty()) {
        return Ok(handle);
    }
    let (end_signal, closed_at_the_end) = io::pipe()?;
    std::thread::spawn(move || {
        let _ = retry_on_intr(|| waitid(WaitId::Pid(id), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT));
        drop(closed_at_the_end);
    });
    Ok(end_signal.into())
}
