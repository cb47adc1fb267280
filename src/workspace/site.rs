//! Running jobs in some folder.

use std::collections::{HashMap, VecDeque};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::{Job, Ran, Setting};
use crate::git::{self, GitTrace};
use crate::model::clause::Command;
use crate::model::console::Console;
use crate::model::path::RepoPath;
use crate::model::script::MESSAGE_VARIABLE;
use crate::system::is_executable;
use crate::system::process::{End, Finished, Running, first_to_end};

/// Room for file names in one start of a command: well within every system's limit, and also
/// within the 128 KiB of one argument, for wrappers such as `npx` that join them.
const BATCH_BYTES: usize = 96 * 1024;
/// This many jobs run at once, or one for each core.
const AT_ONCE: usize = 16;

/// A folder that holds a snapshot, and how the environment differs there.
pub(super) struct Site<'a> {
    pub root: &'a Path,
    pub environment: &'a [(OsString, Option<OsString>)],
    pub console: &'a dyn Console,
}

/// A job that has begun.
struct Task<'j> {
    at: usize,
    job: &'j Job<'j>,
    began: Instant,
    trace: GitTrace,
    /// The files that its command has yet to be given.
    arguments: VecDeque<RepoPath>,
    ran: Ran,
}

impl Site<'_> {
    /// Runs the jobs at `places` side by side, each after those that it waits for.
    pub fn run_all(&self, jobs: &[Job], places: &[usize], setting: &Setting) -> Vec<Ran> {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let limit = if places.len() > AT_ONCE { cores().max(AT_ONCE) } else { AT_ONCE };
        let (mut waiting, mut done) = (places.to_vec(), HashMap::new());
        let mut running: Vec<(Task, Running)> = Vec::new();
        while done.len() < places.len() {
            let is_free =
                |at: &usize| jobs[*at].after.iter().all(|it| done.contains_key(it) || !places.contains(it));
            let next = (running.len() < limit).then(|| waiting.iter().position(is_free)).flatten();
            let (mut task, goes_on) = if let Some(next) = next {
                let at = waiting.remove(next);
                self.console.started(jobs[at].name);
                (Task::new(at, &jobs[at]), true)
            } else {
                let (mut task, finished) = first_to_end(&mut running);
                let goes_on = task.take(finished.map_err(Into::into));
                (task, goes_on)
            };
            match goes_on.then(|| self.start_batch(&mut task, setting)) {
                Some(Ok(batch)) => running.push((task, batch)),
                ended => {
                    if let Some(Err(error)) = ended {
                        task.take(Err(error));
                    }
                    self.console.finished(task.job.name);
                    done.insert(
                        task.at,
                        Ran { git: task.trace.read(self.root), took: task.began.elapsed(), ..task.ran },
                    );
                }
            }
        }
        places.iter().filter_map(|at| done.remove(at)).collect()
    }

    /// Runs a job without regard to those that it waits for.
    pub fn run(&self, job: &Job, setting: &Setting) -> Ran {
        self.run_all(&[Job { after: Vec::new(), ..job.clone() }], &[0], setting).remove(0)
    }

    /// The file that the shell would start for `program`.
    pub fn find(&self, program: &str, command: &Command) -> Option<PathBuf> {
        let here =
            || self.environment.iter().find(|(name, _)| name == "PATH").and_then(|(_, path)| path.clone());
        let path = if program.contains('/') {
            Some(".".into())
        } else {
            command.env.get("PATH").map(Into::into).or_else(here).or_else(search_path)
        }?;
        let folder = self.root.join(command.dir.as_path());
        let is_program =
            |file: &PathBuf| file.metadata().is_ok_and(|found| found.is_file() && is_executable(&found));
        std::env::split_paths(&path).map(|entry| folder.join(entry).join(program)).find(is_program)
    }

    fn start_batch(&self, task: &mut Task, setting: &Setting) -> Result<Running> {
        let Command { script, timeout, dir, env, .. } = task.job.command;
        let folder = self.root.join(dir.as_path());
        ensure!(folder.is_dir(), "there is no folder {dir}");
        let batch = task.next_batch();
        let start_as = |program: &Path, words: &[&str]| {
            let mut command = std::process::Command::new(program);
            command.args(words).args(batch.iter().map(|file| OsStr::from_bytes(file.as_bytes())));
            git::clear_environment(&mut command);
            command.current_dir(&folder).env("PWD", &folder).envs(search_path().map(|path| ("PATH", path)));
            for (name, value) in self.environment {
                match value {
                    Some(value) => command.env(name, value),
                    None => command.env_remove(name),
                };
            }
            command.envs(env).envs(setting.message.map(|file| (MESSAGE_VARIABLE, file)));
            task.trace.attach(&mut command);
            Running::start(command, timeout.saturating_sub(task.began.elapsed()))
        };
        let in_shell = || {
            start_as(
                "/bin/sh".as_ref(),
                &["-c", &script.expand(setting.base, setting.message.is_some()), "sh"],
            )
        };
        // As in git and make, a plain command spares the shell, which still gets whatever will not start.
        let direct = script
            .plain_words()
            .and_then(|words| start_as(&self.find(words[0], task.job.command)?, &words[1..]).ok());
        Ok(direct.map_or_else(in_shell, Ok)?)
    }
}

impl<'j> Task<'j> {
    fn new(at: usize, job: &'j Job) -> Self {
        let arguments = job.files.iter().map(|file| file.as_argument_from(&job.command.dir)).collect();
        Self {
            at,
            job,
            began: Instant::now(),
            trace: GitTrace::new(),
            arguments,
            ran: Ran::new(Ok(job.command.exit)),
        }
    }

    /// Empty only for a command without files, which runs once.
    fn next_batch(&mut self) -> Vec<RepoPath> {
        let mut bytes = 0;
        let fitting = self.arguments.iter().take_while(|file| {
            bytes += file.as_bytes().len() + 1 + size_of::<usize>();
            bytes <= BATCH_BYTES
        });
        let length = fitting.count().max(1).min(self.arguments.len());
        self.arguments.drain(..length).collect()
    }

    /// Takes in how a batch ended, and says whether another is to start.
    fn take(&mut self, finished: Result<Finished>) -> bool {
        let Command { exit, timeout, .. } = *self.job.command;
        self.ran.output.extend(finished.iter().map(|finished| finished.output.as_str()));
        self.ran.end = match finished.map(|finished| finished.end) {
            Ok(End::Exited(code @ (126 | 127))) if code != exit => {
                Err(format!("could not start (exit {code}); is its program installed?"))
            }
            Ok(End::Exited(code)) => Ok(code),
            Ok(End::TimedOut) => Err(format!("timed out after {}", humantime::format_duration(timeout))),
            Err(error) => Err(format!("could not start: {error:#}")),
        };
        self.ran.end == Ok(exit) && !self.arguments.is_empty()
    }
}

/// `PATH` as the user has it, without the folder that git puts in front for its hooks.
pub(super) fn search_path() -> Option<OsString> {
    static PATH: OnceLock<Option<OsString>> = OnceLock::new();
    PATH.get_or_init(users_path).clone()
}

fn users_path() -> Option<OsString> {
    let gits = std::env::var_os("GIT_EXEC_PATH").map(PathBuf::from);
    let path = std::env::var_os("PATH")?;
    let folders: Vec<PathBuf> = std::env::split_paths(&path).collect();
    let own: Vec<&PathBuf> = folders.iter().skip_while(|folder| Some(*folder) == gits.as_ref()).collect();
    // A bare PATH may have no other git.
    let keeps_git = own.len() == folders.len() || own.iter().any(|folder| folder.join("git").exists());
    if keeps_git { std::env::join_paths(own).ok() } else { Some(path) }
}
