//! A day's work on a real project, played with each tool in turn. `docs/performance.md` says how to set one up.

mod developer;
mod project;

use std::path::Path;

use self::developer::{Developer, Tool};
use self::project::Project;
use crate::measure::verdict;

/// Our total wait over that of the faster peer.
const TOTAL_GOAL: f64 = 0.5;
const STEP_GOAL: f64 = 1.25;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    /// Makes the next of the project's past changes in the worktree.
    Edit,
    /// Adds a comment to a source file.
    SmallEdit,
    StrayFile,
    Tidy,
    Check,
    Commit,
    /// With a small edit that is not staged.
    PartialCommit,
    Reword,
    Amend,
    /// Onto a commit that somebody else has pushed.
    Rebase,
    Push,
    /// An agent shows that the tests pass.
    Proof,
}

/// Not timed. It runs every check once in the worktree and, with us, once in the kept copy.
const WARM_UP: [Step; 8] = [
    Step::Edit,
    Step::SmallEdit,
    Step::Check,
    Step::Commit,
    Step::SmallEdit,
    Step::PartialCommit,
    Step::Push,
    Step::Tidy,
];

/// One line for each change.
const DAY: [&[Step]; 6] = {
    use Step::{
        Amend, Check, Commit, Edit, PartialCommit, Proof, Push, Rebase, Reword, SmallEdit, StrayFile, Tidy,
    };
    [
        &[Edit, Check, Commit, Push],
        &[Edit, PartialCommit, Reword, Push, Tidy],
        &[Edit, Proof, Commit, Push],
        &[Edit, StrayFile, Check, Commit, Tidy],
        &[Edit, Commit, Rebase, Push],
        &[Edit, Check, Commit, SmallEdit, Amend, Check, Push],
    ]
};

impl Step {
    /// `None` for what no tool takes part in.
    fn name(self) -> Option<&'static str> {
        Some(match self {
            Self::Edit | Self::SmallEdit | Self::StrayFile | Self::Tidy | Self::Rebase => return None,
            Self::Check => "check",
            Self::Commit => "commit",
            Self::PartialCommit => "partly staged commit",
            Self::Reword => "reword",
            Self::Amend => "amend",
            Self::Push => "push",
            Self::Proof => "an agent's proof",
        })
    }
}

/// `DAY` lists the projects' folders, as `PATH` does.
pub fn run() {
    let folders = std::env::var_os("DAY").expect("set DAY to the projects' folders");
    std::env::split_paths(&folders).for_each(|folder| play(&folder));
}

fn play(folder: &Path) {
    let project = Project::read(folder, 1 + DAY.len());
    let tools = [Tool::Anchors, Tool::Prek, Tool::Lefthook, Tool::AnchorsWithOldTests];
    let mut developers = tools.map(|tool| Developer::new(&project, tool));
    for developer in &mut developers {
        for step in WARM_UP {
            developer.take(step);
        }
    }

    println!("{}\n\n| change | step | ours, s | prek | lefthook | ratio | old tests |", folder.display());
    println!("|---|---|---|---|---|---|---|");
    let mut totals = [0.0; 4];
    let mut worst: f64 = 0.0;
    let steps =
        DAY.iter().enumerate().flat_map(|(change, steps)| steps.iter().map(move |step| (change, *step)));
    for (turn, (change, step)) in steps.enumerate() {
        let mut seconds = [0.0; 4];
        for index in (0..tools.len()).map(|index| (index + turn) % tools.len()) {
            seconds[index] = developers[index].take(step);
        }
        let Some(name) = step.name() else { continue };
        totals.iter_mut().zip(seconds).for_each(|(total, took)| *total += took);
        worst = worst.max(row(&format!("{} | {name}", change + 1), seconds));
    }
    let total = row("| all", totals);
    println!(
        "\nAll: {total:.2}×, {}. Worst step: {worst:.2}×, {}.\n",
        verdict(total <= TOTAL_GOAL),
        verdict(worst <= STEP_GOAL)
    );

    let trees = developers.each_ref().map(Developer::pushed_sources);
    assert!(trees.iter().all(|tree| *tree == trees[0]), "the tools did not push the same content");
}

/// Returns our time over that of the faster peer.
fn row(label: &str, [ours, prek, lefthook, with_old_tests]: [f64; 4]) -> f64 {
    let ratio = ours / prek.min(lefthook);
    println!(
        "| {label} | {ours:.2} | {prek:.2} | {lefthook:.2} | {ratio:.2}× | {:+.1} |",
        with_old_tests - ours
    );
    ratio
}
