//! Runs commands on exactly a snapshot: in the worktree if that holds it, else in the kept copy.

mod cache_folder;
mod copy;
mod environment;
mod execute;
mod executor;
mod fix;
mod job;
mod junit;
mod outcome;
mod place;
mod rewriters;
mod runner;
mod task;
mod undo;

pub use self::copy::remove_copies;
pub use self::environment::{IN_COPY_VARIABLE, SKIP_VARIABLE, search_path_in_worktree};
pub use self::executor::Executor;
pub use self::fix::{FixResult, Fixer};
pub use self::job::{CopyContent, Job, JobState, Reuse, Target, Watcher};
pub use self::junit::read as read_test_report;
pub use self::outcome::{CommandResult, Verdict};
