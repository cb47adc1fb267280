//! Commands to run, and running them in some folder.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crate::git::{self, GitUse, Trace};
use crate::model::clause::Command;
use crate::model::console::Console;
use crate::model::content::Snapshot;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::policy::CopySettings;
use crate::model::script::MESSAGE_VARIABLE;
use crate::system::is_executable;
use crate::system::process::{self, End};
use crate::system::threads::in_parallel;

/// Room for file names in one start of a command: well within every system's limit, and also
/// within the 128 KiB of one argument, for wrappers such as `npx` that join them.
const BATCH_BYTES: usize = 96 * 1024;

#[derive(Clone)]
pub struct Job<'a> {
    pub name: &'a str,
    pub command: &'a Command,
    /// Stands for the clause in the key of a cached pass.
    pub clause: Digest,
    pub files: Vec<RepoPath>,
    pub copy: &'a CopySettings,
    /// Places of earlier jobs to wait for.
    pub after: Vec<usize>,
}

/// What the jobs of one check share.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub snapshot: Snapshot,
    /// What `{base}` becomes.
    pub base: Oid,
    /// The commit over which a gate's own git finds the snapshot staged.
    pub staged_over: Option<Oid>,
    pub message: Option<&'a Path>,
    pub fresh: bool,
}

#[derive(Clone, Debug)]
pub struct Ran {
    /// The exit status, or why there is none.
    pub end: Result<i32, String>,
    pub output: String,
    /// Files of the snapshot that the command changed.
    pub changed: Vec<RepoPath>,
    pub cached: bool,
    pub took: Duration,
    pub(super) git: GitUse,
}

impl Ran {
    pub(super) fn new(end: Result<i32, String>) -> Self {
        Self {
            end,
            output: String::new(),
            changed: Vec::new(),
            cached: false,
            took: Duration::ZERO,
            git: GitUse::None,
        }
    }

    pub fn passed(&self, command: &Command) -> bool {
        self.end == Ok(command.exit) && self.changed.is_empty()
    }
}

/// A folder that holds a snapshot, and how the environment differs there.
pub(super) struct Site<'a> {
    pub root: &'a Path,
    pub environment: &'a [(OsString, Option<OsString>)],
    pub console: &'a dyn Console,
}

impl Site<'_> {
    /// Runs the jobs at `places` side by side, each after those that it waits for.
    pub fn run_all(&self, jobs: &[Job], places: &[usize], setting: &Setting) -> Vec<Ran> {
        const AT_LEAST: usize = 8;
        let limit = if places.len() <= AT_LEAST {
            AT_LEAST
        } else {
            std::thread::available_parallelism().map_or(1, usize::from).max(AT_LEAST)
        };
        let done: Vec<OnceLock<()>> = jobs.iter().map(|_| OnceLock::new()).collect();
        in_parallel(places, limit, |_, &at| {
            jobs[at]
                .after
                .iter()
                .filter(|earlier| places.contains(earlier))
                .for_each(|earlier| *done[*earlier].wait());
            let ran = self.run(&jobs[at], setting);
            done[at].get_or_init(|| ());
            ran
        })
    }

    pub fn run(&self, job: &Job, setting: &Setting) -> Ran {
        self.console.started(job.name);
        let start = Instant::now();
        let ran = self
            .run_batches(job, setting, start)
            .unwrap_or_else(|error| Ran::new(Err(format!("could not start: {error:#}"))));
        self.console.finished(job.name);
        Ran { took: start.elapsed(), ..ran }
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

    fn run_batches(&self, job: &Job, setting: &Setting, start: Instant) -> anyhow::Result<Ran> {
        let Command { script, exit, timeout, dir, env, .. } = job.command;
        let folder = self.root.join(dir.as_path());
        anyhow::ensure!(folder.is_dir(), "there is no folder {dir}");
        let arguments: Vec<RepoPath> = job.files.iter().map(|file| file.as_argument_from(dir)).collect();
        let (trace, for_shell) = (Trace::new()?, script.expand(setting.base, setting.message.is_some()));
        let mut ran = Ran::new(Ok(*exit));
        for batch in batches(&arguments) {
            let start_as = |program: &Path, words: &[&str]| {
                let mut command = std::process::Command::new(program);
                command.args(words).args(batch.iter().map(|file| OsStr::from_bytes(file.as_bytes())));
                git::clear_environment(&mut command);
                command
                    .current_dir(&folder)
                    .env("PWD", &folder)
                    .envs(search_path().map(|path| ("PATH", path)));
                for (name, value) in self.environment {
                    match value {
                        Some(value) => command.env(name, value),
                        None => command.env_remove(name),
                    };
                }
                command.envs(env).envs(setting.message.map(|file| (MESSAGE_VARIABLE, file)));
                trace.attach(&mut command);
                process::run(command, timeout.saturating_sub(start.elapsed()))
            };
            // As in git and make, a plain command spares the shell, which still gets whatever will not start.
            let direct = script
                .plain_words()
                .and_then(|words| start_as(&self.find(words[0], job.command)?, &words[1..]).ok());
            let finished =
                direct.map_or_else(|| start_as("/bin/sh".as_ref(), &["-c", &for_shell, "sh"]), Ok)?;
            ran.output += &finished.output;
            ran.end = match finished.end {
                End::Exited(code) if code == *exit => continue,
                End::Exited(code @ (126 | 127)) => {
                    Err(format!("could not start (exit {code}); is its program installed?"))
                }
                End::Exited(code) => Ok(code),
                End::TimedOut => Err(format!("timed out after {}", humantime::format_duration(*timeout))),
            };
            break;
        }
        Ok(Ran { git: trace.read(self.root), ..ran })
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

/// At least one batch, so that a command without files runs once.
fn batches(mut files: &[RepoPath]) -> Vec<&[RepoPath]> {
    let mut batches = Vec::new();
    while !files.is_empty() || batches.is_empty() {
        let mut bytes = 0;
        let fitting = files.iter().take_while(|file| {
            bytes += file.as_bytes().len() + 1 + size_of::<usize>();
            bytes <= BATCH_BYTES
        });
        let batch;
        (batch, files) = files.split_at(fitting.count().max(1).min(files.len()));
        batches.push(batch);
    }
    batches
}
