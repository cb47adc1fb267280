//! Running jobs in a folder that holds their snapshot.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::environment::Environment;
use super::{CommandResult, Job, JobState, Target, Verdict, junit};
use crate::git::GitTrace;
use crate::model::console::Console;
use crate::model::path::RepoPath;
use crate::model::script::{Invocation, MESSAGE_VARIABLE, REPORT_VARIABLE};
use crate::model::shell::{Dialect, ShellProgram};
use crate::system::process::{End, Finished, Running, Stdin, first_to_end};
use crate::system::shell::{Shell, find_program};

/// Room for file names in one start of a command: well within every system's limit, and also
/// within the 128 KiB of one argument, for wrappers such as `npx` that join them.
const BATCH_BYTES: usize = 96 * 1024;
/// Without bash, the script itself names each file, and it is one argument too.
const BATCH_FILES_IN_SH: usize = 1000;
/// This many jobs run at once, or one for each core.
const AT_ONCE: usize = 16;
const REPORT_FILE: &str = "report.xml";

pub(super) struct Runner<'a> {
    pub root: &'a Path,
    pub environment: &'a Environment,
    pub console: &'a dyn Console,
    pub target: Target<'a>,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// The first batch of files that fails ends the job.
    Check,
    /// Every batch runs, since many fixers fail to say that they changed something.
    Fix,
    /// The command must not outlive us, or it would write into the next try.
    Install,
}

/// A job that has begun.
struct Task<'j, 'a> {
    job: &'j mut Job<'a>,
    began: Instant,
    trace: GitTrace,
    /// The files that its command has yet to be given.
    arguments: VecDeque<RepoPath>,
    /// What the shell is running, unless the command needs no shell.
    program: Option<ShellProgram<'a>>,
    /// The folder of the running batch's `{report}`.
    report_folder: Option<TempDir>,
    result: CommandResult,
}

impl Runner<'_> {
    /// Runs the jobs side by side, each after those that it waits for, and gives each its result.
    pub fn run_all<'a>(&self, jobs: &mut [&mut Job<'a>]) {
        let limit = if jobs.len() > AT_ONCE {
            std::thread::available_parallelism().map_or(AT_ONCE, |cores| AT_ONCE.max(cores.get()))
        } else {
            AT_ONCE
        };
        let mut waiting: Vec<&mut Job<'a>> = jobs.iter_mut().map(|job| &mut **job).collect();
        let mut running: Vec<(Task, Running)> = Vec::new();
        while !waiting.is_empty() || !running.is_empty() {
            let ready = if running.len() < limit { first_ready(&waiting, &running) } else { None };
            if let Some(index) = ready {
                let task = Task::new(waiting.remove(index));
                self.console.started(task.job.name);
                running.extend(self.start_or_finish(task));
                continue;
            }
            let (mut task, finished) = first_to_end(&mut running);
            task.take_in(finished, self.root);
            if self.has_more_batches(&task) {
                running.extend(self.start_or_finish(task));
            } else {
                self.finish(task);
            }
        }
    }

    /// Runs one job, without regard to those that it waits for.
    pub fn run(&self, job: &mut Job) -> CommandResult {
        self.run_all(&mut [&mut *job]);
        job.result().cloned().expect("every job that ran has a result")
    }

    fn has_more_batches(&self, task: &Task) -> bool {
        let may_go_on = match task.result.verdict {
            Verdict::Passed => true,
            Verdict::Failed { .. } | Verdict::Unproven(_) => self.purpose == Purpose::Fix,
            Verdict::Error { .. } => false,
        };
        may_go_on && !task.arguments.is_empty()
    }

    fn start_or_finish<'j, 'a>(&self, mut task: Task<'j, 'a>) -> Option<(Task<'j, 'a>, Running)> {
        match self.start_batch(&mut task) {
            Ok(running) => Some((task, running)),
            Err(error) => {
                task.result.verdict = Verdict::error(format!("could not start: {error:#}"));
                self.finish(task);
                None
            }
        }
    }

    fn finish(&self, task: Task) {
        self.console.finished(task.job.name);
        let git = task.trace.read(self.root);
        task.job.state = JobState::Done(CommandResult { git, took: task.began.elapsed(), ..task.result });
    }

    fn start_batch(&self, task: &mut Task) -> Result<Running> {
        let command = task.job.command;
        ensure!(self.root.join(command.dir.as_path()).is_dir(), "there is no folder {}", command.dir);
        let batch = task.next_batch();
        if command.script.takes_report() {
            task.report_folder = Some(TempDir::with_prefix("git-anchors-")?);
        }

        // As in git and make, a plain command spares the shell, which still gets whatever will not start.
        task.program = None;
        if let Some(plain) = self.without_shell(task.job)
            && let Ok(running) = self.start(plain, Stdin::Empty, task, &batch)
        {
            return Ok(running);
        }
        let shell = Shell::get();
        let program = command.script.program(Invocation {
            dialect: shell.dialect,
            base: self.target.base,
            file_count: batch.len(),
            has_message: task.job.message.or(self.target.message).is_some(),
            expected_exit: command.exit,
        });
        let running = self.start(shell.command(&program.text), Stdin::EventPipe, task, &batch);
        task.program = Some(program);
        running
    }

    fn without_shell(&self, job: &Job) -> Option<Command> {
        let words = job.command.script.plain_words()?;
        let path =
            job.command.env.get("PATH").map(OsString::from).or_else(|| self.environment.get("PATH"))?;
        let mut process =
            Command::new(find_program(words[0], &path, &self.root.join(job.command.dir.as_path()))?);
        process.args(&words[1..]);
        Some(process)
    }

    fn start(&self, mut process: Command, stdin: Stdin, task: &Task, batch: &[RepoPath]) -> Result<Running> {
        let command = task.job.command;
        let folder =
            if command.dir.is_top() { self.root.to_owned() } else { self.root.join(command.dir.as_path()) };
        process.args(batch.iter().map(RepoPath::as_path)).current_dir(&folder);
        self.environment.apply_to(&mut process);
        process.env("PWD", &folder).envs(&command.env);
        for (name, source) in &command.env_from {
            process.env(
                name,
                std::env::var_os(source).with_context(|| {
                    format!("its `env` needs {source}, which is not set; export it, and try again")
                })?,
            );
        }
        if let Some(message) = task.job.message.or(self.target.message) {
            process.env(MESSAGE_VARIABLE, message);
        }
        if let Some(folder) = &task.report_folder {
            process.env(REPORT_VARIABLE, folder.path().join(REPORT_FILE));
        }
        task.trace.attach(&mut process);
        let mut running =
            Running::start(process, stdin, command.timeout.saturating_sub(task.began.elapsed()))?;
        if self.purpose == Purpose::Install {
            running.end_with_us()?;
        }
        Ok(running)
    }
}

/// The first waiting job whose prerequisites have all ended.
fn first_ready(waiting: &[&mut Job], running: &[(Task, Running)]) -> Option<usize> {
    (0..waiting.len()).find(|index| {
        let job = &waiting[*index];
        !waiting[..*index].iter().any(|earlier| job.waits_for(earlier))
            && !running.iter().any(|(task, _)| job.waits_for(task.job))
    })
}

impl<'j, 'a> Task<'j, 'a> {
    fn new(job: &'j mut Job<'a>) -> Self {
        Self {
            arguments: job.files.iter().map(|file| file.as_argument_from(&job.command.dir)).collect(),
            job,
            began: Instant::now(),
            trace: GitTrace::new(),
            program: None,
            report_folder: None,
            result: CommandResult::new(Verdict::Passed),
        }
    }

    /// Empty only for a command without files, which runs once.
    fn next_batch(&mut self) -> Vec<RepoPath> {
        let mut batch = Vec::new();
        let mut bytes = 0;
        while let Some(file) = self.arguments.pop_front() {
            bytes += file.as_bytes().len() + 1 + size_of::<usize>();
            batch.push(file);
            if bytes >= BATCH_BYTES
                || (batch.len() == BATCH_FILES_IN_SH && Shell::get().dialect == Dialect::Sh)
            {
                break;
            }
        }
        batch
    }

    /// Adds how a batch ended. A later batch does not undo an earlier one's failure.
    fn take_in(&mut self, finished: std::io::Result<Finished>, root: &Path) {
        let command = self.job.command;
        let mut verdict = match finished {
            Ok(finished) => {
                self.result.output += &finished.output;
                let fault = match (&self.program, finished.end) {
                    (Some(program), End::Exited(status)) => {
                        program.fault(status, &finished.events, &finished.output)
                    }
                    _ => None,
                };
                Verdict::of_end(finished.end, fault, command.exit, command.timeout)
            }
            Err(error) => Verdict::error(format!("could not be watched: {error}")),
        };
        if let Some(objection) = self.read_report(root)
            && verdict == Verdict::Passed
        {
            verdict = Verdict::Unproven(objection);
        }
        if verdict != Verdict::Passed {
            self.result.verdict = verdict;
        }
    }

    /// Takes in the batch's report, if it was to write one. Says why that shows no pass.
    fn read_report(&mut self, root: &Path) -> Option<String> {
        let folder = self.report_folder.take()?;
        match junit::read(&folder.path().join(REPORT_FILE), &root.join(self.job.command.dir.as_path())) {
            Ok(run) => {
                let objection = run.objection();
                match &mut self.result.tests {
                    Some(earlier) => earlier.cases.extend(run.cases),
                    none => *none = Some(run),
                }
                objection
            }
            Err(problem) => Some(problem),
        }
    }
}
