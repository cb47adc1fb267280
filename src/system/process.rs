//! Runs one command to its end or its deadline, in bounded memory.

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

/// Runs with no input, and takes stdout and stderr as one stream.
pub fn run(mut command: Command, timeout: Duration) -> io::Result<Finished> {
    let (reader, writer) = io::pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    supervise(command, &reader, timeout)
}

/// Runs with `input`, and returns the end of stderr apart from stdout.
pub fn converse(mut command: Command, input: &[u8], timeout: Duration) -> io::Result<(Finished, String)> {
    let (reader, writer) = io::pipe()?;
    let mut errors = tempfile::tempfile()?;
    command.stdin(file_with(input)?).stdout(writer).stderr(errors.try_clone()?);
    let finished = supervise(command, &reader, timeout)?;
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
pub fn readable<const N: usize>(sources: [&dyn AsFd; N], timeout: Duration) -> io::Result<[bool; N]> {
    let mut polled = sources.map(|source| PollFd::from_borrowed_fd(source.as_fd(), PollFlags::IN));
    match poll(&mut polled, Timespec::try_from(timeout).ok().as_ref()) {
        Ok(_) | Err(rustix::io::Errno::INTR) => Ok(polled.map(|source| !source.revents().is_empty())),
        Err(error) => Err(error.into()),
    }
}

/// The command's end, not its output's, ends the wait: a background child may hold the pipe for ever.
fn supervise(mut command: Command, reader: &PipeReader, timeout: Duration) -> io::Result<Finished> {
    let deadline = Instant::now() + timeout;
    let (mut child, group) = Group::spawn(&mut command)?;
    // `command` still holds the pipe's other end, so a read never sees an end of file.
    let ended = end_of(&child)?;
    let (mut kept, mut buffer) = (Kept::default(), Vec::with_capacity(64 * 1024));
    let mut reads_after_end = 0;
    let timed_out = loop {
        let [has_output, has_ended] =
            readable([reader, &ended], deadline.saturating_duration_since(Instant::now()))?;
        if has_output {
            retry_on_intr(|| rustix::io::read(reader, spare_capacity(&mut buffer)))?;
            kept.push(&buffer);
            buffer.clear();
        }
        reads_after_end += usize::from(has_ended);
        if has_ended && (reads_after_end > 32 || !readable([reader], Duration::ZERO)?[0]) {
            break false;
        }
        if !has_ended && Instant::now() >= deadline {
            group.end(&mut child);
            break true;
        }
    };
    let status = child.wait()?;
    let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0));
    Ok(Finished {
        end: if timed_out { End::TimedOut } else { End::Exited(code) },
        cut: kept.left_out > 0,
        output: kept.into_text(),
    })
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
