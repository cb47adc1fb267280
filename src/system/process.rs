//! Runs commands to their ends or their deadlines, in bounded memory and on one thread.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::io::{self, PipeReader, Read, Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::signals::Group;

/// How much is kept of the start of an output, and as much again of its end.
const KEPT_BYTES: usize = 512 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// A death by signal counts as the shell counts it: 128 and the signal's number.
    Exited(i32),
    TimedOut,
}

#[derive(Debug)]
pub struct Finished {
    pub end: End,
    pub output: String,
    /// Whether the middle of the output was left out.
    pub cut: bool,
}

/// A command that is under way. Its own end, not its output's, counts: a background child may hold the pipe for ever.
pub struct Running {
    child: Child,
    group: Group,
    output: PipeReader,
    /// Holds the pipe's other end, so that a read never sees an end of file.
    _command: Command,
    ended: OwnedFd,
    deadline: Instant,
    kept: Kept,
    reads_after_end: usize,
}

impl Running {
    /// Starts with no input, and takes stdout and stderr as one stream.
    pub fn start(mut command: Command, timeout: Duration) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        Self::with_output(command, reader, timeout)
    }

    fn with_output(mut command: Command, output: PipeReader, timeout: Duration) -> io::Result<Self> {
        let (child, group) = Group::spawn(&mut command)?;
        let (ended, deadline, kept) = (end_of(&child)?, Instant::now() + timeout, Kept::default());
        Ok(Self { child, group, output, _command: command, ended, deadline, kept, reads_after_end: 0 })
    }

    /// Takes in what has happened, and says how it ended once it has.
    fn step(&mut self, has_output: bool, has_ended: bool) -> io::Result<Option<End>> {
        if has_output {
            let mut buffer = Vec::with_capacity(64 * 1024);
            retry_on_intr(|| rustix::io::read(&self.output, spare_capacity(&mut buffer)))?;
            self.kept.push(&buffer);
        }
        self.reads_after_end += usize::from(has_ended);
        if has_ended && (self.reads_after_end > 32 || !readable(&[&self.output], Duration::ZERO)?[0]) {
            let status = self.child.wait()?;
            return Ok(Some(End::Exited(
                status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)),
            )));
        }
        if !has_ended && Instant::now() >= self.deadline {
            self.group.end();
            let _ = self.child.wait();
            return Ok(Some(End::TimedOut));
        }
        Ok(None)
    }
}

/// Waits until one of `all`, which must not be empty, has ended, and takes it out.
pub fn first_to_end<T>(all: &mut Vec<(T, Running)>) -> (T, io::Result<Finished>) {
    let (at, end) = loop {
        let sources = all.iter().flat_map(|(_, it)| [&it.output as &dyn AsFd, &it.ended]);
        let timeout = all.iter().map(|(_, it)| it.deadline.saturating_duration_since(Instant::now())).min();
        let ready = match readable(&sources.collect::<Vec<_>>(), timeout.unwrap_or_default()) {
            Ok(ready) => ready,
            Err(error) => break (0, Err(error)),
        };
        let steps = all.iter_mut().zip(ready.chunks(2)).map(|((_, it), ready)| it.step(ready[0], ready[1]));
        if let Some(ended) = steps.enumerate().find_map(|(at, end)| Some((at, end.transpose()?))) {
            break ended;
        }
    };
    let (tag, Running { kept, .. }) = all.remove(at);
    (tag, end.map(|end| Finished { end, cut: kept.left_out > 0, output: kept.into_text() }))
}

/// Runs with `input`, and returns the end of stderr apart from stdout.
pub fn converse(mut command: Command, input: &[u8], timeout: Duration) -> io::Result<(Finished, String)> {
    let (reader, writer) = io::pipe()?;
    let mut errors = tempfile::tempfile()?;
    command.stdin(file_with(input)?).stdout(writer).stderr(errors.try_clone()?);
    let finished = first_to_end(&mut vec![((), Running::with_output(command, reader, timeout)?)]).1?;
    errors.seek(io::SeekFrom::Start(errors.metadata()?.len().saturating_sub(2000)))?;
    let mut complaint = Vec::new();
    errors.take(2000).read_to_end(&mut complaint)?;
    Ok((finished, String::from_utf8_lossy(&complaint).trim().to_owned()))
}

/// Whether the shell would find something to start for `program` in `folder`.
pub fn can_start(program: &OsStr, folder: &Path) -> io::Result<bool> {
    let mut shell = Command::new("/bin/sh");
    Ok(shell
        .args(["-c", "command -v \"$1\"", "sh"])
        .arg(program)
        .current_dir(folder)
        .output()?
        .status
        .success())
}

/// Input for a child that can never block its writer.
pub fn file_with(input: &[u8]) -> io::Result<std::fs::File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(input)?;
    file.rewind()?;
    Ok(file)
}

/// Which of `sources` can be read within `timeout`.
pub fn readable(sources: &[&dyn AsFd], timeout: Duration) -> io::Result<Vec<bool>> {
    let mut polled: Vec<PollFd> =
        sources.iter().map(|source| PollFd::from_borrowed_fd(source.as_fd(), PollFlags::IN)).collect();
    match poll(&mut polled, Timespec::try_from(timeout).ok().as_ref()) {
        Ok(_) | Err(rustix::io::Errno::INTR) => {
            Ok(polled.iter().map(|it| !it.revents().is_empty()).collect())
        }
        Err(error) => Err(error.into()),
    }
}

/// Something that can be read once `child` has ended.
fn end_of(child: &Child) -> io::Result<OwnedFd> {
    let id = Pid::from_child(child);
    // A thread for each command would show in a hook's time.
    #[cfg(target_os = "linux")]
    if let Ok(handle) = rustix::process::pidfd_open(id, rustix::process::PidfdFlags::empty()) {
        return Ok(handle);
    }
    let (ended, closed_at_the_end) = io::pipe()?;
    std::thread::spawn(move || {
        let _ = retry_on_intr(|| waitid(WaitId::Pid(id), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT));
        drop(closed_at_the_end);
    });
    Ok(ended.into())
}

#[derive(Default)]
struct Kept {
    start: Vec<u8>,
    end: VecDeque<u8>,
    left_out: usize,
}

impl Kept {
    fn push(&mut self, bytes: &[u8]) {
        let (start, end) = bytes.split_at(bytes.len().min(KEPT_BYTES - self.start.len()));
        self.start.extend(start);
        self.end.extend(end);
        let excess = self.end.len().saturating_sub(KEPT_BYTES);
        self.end.drain(..excess);
        self.left_out += excess;
    }

    fn into_text(mut self) -> String {
        if self.left_out > 0 {
            self.start.extend(format!("\n[{} bytes left out]\n", self.left_out).bytes());
        }
        self.start.extend(self.end);
        String::from_utf8_lossy(&self.start).into_owned()
    }
}
