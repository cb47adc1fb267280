//! A job that has begun: its batches of files, and what has come of them.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::Instant;

use tempfile::TempDir;

use super::{CommandResult, Job, Verdict, junit};
use crate::git::GitTrace;
use crate::model::path::RepoPath;
use crate::model::shell::{Dialect, ShellProgram};
use crate::system::process::{End, Finished};
use crate::system::shell::Shell;

/// Room for file names in one start of a command: well within every system's limit, and also
/// within the 128 KiB of one argument, for wrappers such as `npx` that join them.
const BATCH_BYTES: usize = 96 * 1024;
/// Without bash, the script itself names each file, and it is one argument too.
const BATCH_FILES_IN_SH: usize = 1000;
/// `split` starts no process for fewer files than this.
const MIN_FILES_PER_SHARE: usize = 4;

pub(super) struct Task {
    pub began: Instant,
    pub trace: GitTrace,
    /// The files that its command has yet to be given. A command without files has one empty batch.
    pub batches: VecDeque<Vec<RepoPath>>,
    /// How many more batches may be started now.
    pub free_slots: usize,
    pub running: usize,
    pub result: CommandResult,
}

/// One start of a job's command.
pub(super) struct Batch<'a> {
    /// The index of its job.
    pub job: usize,
    /// What the shell is running, unless the command needs no shell.
    pub program: Option<ShellProgram<'a>>,
    pub report_folder: Option<TempDir>,
}

impl Batch<'_> {
    /// What `{report}` becomes.
    pub fn report_file(&self) -> Option<PathBuf> {
        self.report_folder.as_ref().map(|folder| folder.path().join("report.xml"))
    }
}

impl Task {
    pub fn new(job: &Job) -> Self {
        let files: Vec<RepoPath> =
            job.files.iter().map(|file| file.as_argument_from(&job.command.dir)).collect();
        let shares =
            if job.command.split { (files.len() / MIN_FILES_PER_SHARE).clamp(1, cores()) } else { 1 };
        // Neighbours are often alike in size, so files are dealt out in turn.
        let share = |first: usize| batches(files.iter().skip(first).step_by(shares));
        Self {
            began: Instant::now(),
            trace: GitTrace::new(),
            batches: (0..shares).flat_map(share).collect(),
            free_slots: shares,
            running: 0,
            result: CommandResult::new(Verdict::Passed),
        }
    }

    /// Adds how a batch ended. A later batch does not undo an earlier one's failure.
    pub fn take_in(&mut self, job: &Job, batch: &Batch, finished: std::io::Result<Finished>, root: &Path) {
        self.running -= 1;
        self.free_slots += 1;
        let command = job.command;
        let mut verdict = match finished {
            Ok(finished) => {
                self.result.output += &finished.output;
                let fault = match (&batch.program, finished.end) {
                    (Some(program), End::Exited(status)) => {
                        program.fault(status, &finished.events, &finished.output)
                    }
                    _ => None,
                };
                Verdict::of_end(finished.end, fault, command.exit, command.timeout)
            }
            Err(error) => Verdict::error(format!("could not be watched: {error}")),
        };
        if let Some(report) = batch.report_file()
            && let Some(objection) = self.read_report(&report, &root.join(command.dir.as_path()))
            && verdict == Verdict::Passed
        {
            verdict = Verdict::Unproven(objection);
        }
        if verdict != Verdict::Passed {
            self.result.verdict = verdict;
        }
    }

    /// Takes in a batch's report. Says why that shows no pass.
    fn read_report(&mut self, report: &Path, folder: &Path) -> Option<String> {
        match junit::read(report, folder) {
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

pub(super) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

fn batches<'f>(files: impl Iterator<Item = &'f RepoPath>) -> Vec<Vec<RepoPath>> {
    let mut full = Vec::new();
    let mut batch = Vec::new();
    let mut bytes = 0;
    for file in files {
        if bytes >= BATCH_BYTES || (batch.len() == BATCH_FILES_IN_SH && Shell::get().dialect == Dialect::Sh) {
            full.push(std::mem::take(&mut batch));
            bytes = 0;
        }
        bytes += file.as_bytes().len() + 1 + size_of::<usize>();
        batch.push(file.clone());
    }
    full.push(batch);
    full
}
