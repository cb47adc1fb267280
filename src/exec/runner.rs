//! Running jobs in a folder that holds their snapshot.

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::environment::Environment;
use super::task::{Batch, Task, cores};
use super::{CommandResult, Job, JobState, Target, Verdict, Watcher};
use crate::model::console::Console;
use crate::model::path::RepoPath;
use crate::model::script::{Invocation, MESSAGE_VARIABLE, REPORT_VARIABLE};
use crate::system::process::{Output, Running, Stdin, first_to_end};
use crate::system::shell::{Shell, find_program};

/// This many jobs run at once, or one for each core.
const AT_ONCE: usize = 16;

pub(super) struct Runner<'a> {
    pub root: &'a Path,
    pub environment: &'a Environment,
    pub console: &'a dyn Console,
    pub watcher: Option<Watcher<'a>>,
    /// Whether commands other than tests write to a terminal of their own, and so keep their colours.
    pub colours: bool,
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

enum Progress {
    Waiting,
    Begun(Box<Task>),
    Ended,
}

/// Jobs that run side by side.
struct Round<'r, 'j, 'a> {
    jobs: &'r mut [&'j mut Job<'a>],
    /// For each of `jobs`.
    progress: Vec<Progress>,
    batches: Vec<(Batch<'a>, Running)>,
}

impl Runner<'_> {
    /// Runs the jobs side by side, each after those that it waits for, and gives each its result.
    ///
    /// Breaks if the watcher had the others stopped.
    pub fn run_all(&self, jobs: &mut [&mut Job]) -> ControlFlow<()> {
        let limit = if jobs.len() > AT_ONCE { AT_ONCE.max(cores()) } else { AT_ONCE };
        let mut round =
            Round { progress: jobs.iter().map(|_| Progress::Waiting).collect(), jobs, batches: Vec::new() };
        loop {
            let index = if let Some(index) = round.first_ready(limit) {
                self.console.started(round.jobs[index].name);
                round.progress[index] = Progress::Begun(Box::new(Task::new(round.jobs[index])));
                index
            } else if round.batches.is_empty() {
                return ControlFlow::Continue(());
            } else {
                let (batch, finished) = first_to_end(&mut round.batches);
                if let Progress::Begun(task) = &mut round.progress[batch.job] {
                    task.take_in(round.jobs[batch.job], &batch, finished, self.root);
                }
                batch.job
            };
            if self.advance(&mut round, index).is_break() {
                self.cancel(round);
                return ControlFlow::Break(());
            }
        }
    }

    /// Runs one job, without regard to those that it waits for.
    pub fn run(&self, job: &mut Job) -> CommandResult {
        let _ = Runner { watcher: None, ..*self }.run_all(&mut [&mut *job]);
        job.result().cloned().expect("every job that ran has a result")
    }

    /// Starts a job's next batches. If it has none left, and none running, gives it its result.
    fn advance(&self, round: &mut Round, index: usize) -> ControlFlow<()> {
        let job = &mut *round.jobs[index];
        let Progress::Begun(task) = &mut round.progress[index] else { return ControlFlow::Continue(()) };
        while task.free_slots > 0
            && self.may_go_on(&task.result.verdict)
            && let Some(files) = task.batches.pop_front()
        {
            match self.start_batch(index, job, task, &files) {
                Ok(started) => {
                    round.batches.push(started);
                    task.free_slots -= 1;
                    task.running += 1;
                }
                Err(error) => task.result.verdict = Verdict::error(format!("could not start: {error:#}")),
            }
        }
        if task.running > 0 {
            return ControlFlow::Continue(());
        }

        self.console.finished(job.name);
        if let Progress::Begun(task) = std::mem::replace(&mut round.progress[index], Progress::Ended) {
            let git = task.trace.read(self.root);
            job.state = JobState::Done(CommandResult { git, took: task.began.elapsed(), ..task.result });
        }
        let is_last = round.progress.iter().all(|progress| matches!(progress, Progress::Ended));
        self.watcher.map_or(ControlFlow::Continue(()), |watcher| watcher(job, is_last))
    }

    fn cancel(&self, round: Round) {
        for (_, running) in round.batches {
            running.stop();
        }
        for (job, progress) in round.jobs.iter_mut().zip(round.progress) {
            match progress {
                Progress::Ended => continue,
                Progress::Begun(_) => self.console.finished(job.name),
                Progress::Waiting => {}
            }
            job.cancel();
        }
    }

    fn may_go_on(&self, so_far: &Verdict) -> bool {
        match so_far {
            Verdict::Passed => true,
            Verdict::Failed { .. } | Verdict::Unproven(_) => self.purpose == Purpose::Fix,
            Verdict::Error { .. } | Verdict::Cancelled => false,
        }
    }

    fn start_batch<'a>(
        &self,
        index: usize,
        job: &Job<'a>,
        task: &Task,
        files: &[RepoPath],
    ) -> Result<(Batch<'a>, Running)> {
        let command = job.command;
        ensure!(self.root.join(command.dir.as_path()).is_dir(), "there is no folder {}", command.dir);
        let mut batch = Batch { job: index, program: None, report_folder: None };
        if command.script.takes_report() {
            batch.report_folder = Some(TempDir::with_prefix("git-anchors-")?);
        }
        let report_file = batch.report_file();
        let start = |mut process: Command, stdin| {
            process.args(files.iter().map(RepoPath::as_path));
            process.envs(report_file.iter().map(|file| (REPORT_VARIABLE, file)));
            self.start(process, stdin, job, task)
        };

        // As in git and make, a plain command spares the shell, which still gets whatever will not start.
        if let Some(plain) = self.without_shell(job)
            && let Ok(running) = start(plain, Stdin::Empty)
        {
            return Ok((batch, running));
        }
        let shell = Shell::get();
        let program = command.script.program(Invocation {
            dialect: shell.dialect,
            base: self.target.base,
            file_count: files.len(),
            has_message: job.message.or(self.target.message).is_some(),
            expected_exit: command.exit,
        });
        let running = start(shell.command(&program.text), Stdin::EventPipe)?;
        batch.program = Some(program);
        Ok((batch, running))
    }

    fn search_path(&self, job: &Job) -> OsString {
        match job.command.env.get("PATH") {
            Some(own) => own.into(),
            None => self.environment.search_path(&job.command.dir),
        }
    }

    fn without_shell(&self, job: &Job) -> Option<Command> {
        let words = job.command.script.plain_words()?;
        let folder = self.root.join(job.command.dir.as_path());
        let mut process = Command::new(find_program(words[0], &self.search_path(job), &folder)?);
        process.args(&words[1..]);
        Some(process)
    }

    fn start(&self, mut process: Command, stdin: Stdin, job: &Job, task: &Task) -> Result<Running> {
        let command = job.command;
        let folder =
            if command.dir.is_top() { self.root.to_owned() } else { self.root.join(command.dir.as_path()) };
        self.environment.apply_to(&mut process);
        process.current_dir(&folder).env("PWD", &folder).env("PATH", self.search_path(job));

        // A terminal, unlike `FORCE_COLOR`, does not reach what the command itself starts with a pipe.
        let output = if self.colours && !command.runs_tests { Output::Terminal } else { Output::Pipe };
        if output == Output::Terminal {
            process.env("PAGER", "cat").env("GIT_PAGER", "cat");
        }
        process.envs(&command.env);
        for (name, source) in &command.env_from {
            process.env(
                name,
                std::env::var_os(source).with_context(|| {
                    format!("its `env` needs {source}, which is not set; export it, and try again")
                })?,
            );
        }
        if let Some(message) = job.message.or(self.target.message) {
            process.env(MESSAGE_VARIABLE, message);
        }
        task.trace.attach(&mut process);

        let timeout = command.timeout.saturating_sub(task.began.elapsed());
        let mut running = Running::start(process, stdin, output, timeout)?;
        if self.purpose == Purpose::Install {
            running.end_with_us()?;
        }
        Ok(running)
    }
}

impl Round<'_, '_, '_> {
    /// The first waiting job whose prerequisites have all ended, unless `limit` jobs have begun.
    fn first_ready(&self, limit: usize) -> Option<usize> {
        if self.progress.iter().filter(|progress| matches!(progress, Progress::Begun(_))).count() >= limit {
            return None;
        }
        let is_ready = |index: &usize| {
            let mut earlier = self.jobs[..*index].iter().zip(&self.progress);
            earlier.all(|(other, progress)| {
                matches!(progress, Progress::Ended) || !self.jobs[*index].waits_for(other)
            })
        };
        (0..self.jobs.len()).filter(|index| matches!(self.progress[*index], Progress::Waiting)).find(is_ready)
    }
}
