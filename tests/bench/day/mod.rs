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

/// The steps whose commands have all passed on the same content before, by the number of their change.
///
/// Only these can be spared by a tool that runs the same commands at the same moments.
const REPEATS: [(usize, Step); 6] = [
    (1, Step::Commit),
    (1, Step::Push),
    (2, Step::Reword),
    (3, Step::Push),
    (6, Step::Commit),
    (6, Step::Push),
];

const TOOLS: [Tool; 5] =
    [Tool::Anchors, Tool::Prek, Tool::Lefthook, Tool::AnchorsWithInputs, Tool::AnchorsWithOldTests];

/// The seconds that a developer waited with each of [`TOOLS`].
#[derive(Clone, Copy, Default)]
struct Waits([f64; TOOLS.len()]);

impl Waits {
    fn add(&mut self, other: Self) {
        for (total, seconds) in self.0.iter_mut().zip(other.0) {
            *total += seconds;
        }
    }

    fn with(self, tool: Tool) -> f64 {
        self.0[TOOLS.iter().position(|listed| *listed == tool).unwrap()]
    }

    /// The wait with `tool` over that with the faster peer.
    fn ratio(self, tool: Tool) -> f64 {
        self.with(tool) / self.with(Tool::Prek).min(self.with(Tool::Lefthook))
    }

    fn print(self, label: &str) {
        let [ours, prek, lefthook, _, with_old_tests] = self.0;
        println!(
            "| {label} | {ours:.2} | {prek:.2} | {lefthook:.2} | {:.2}× | {:.2}× | {:+.1} |",
            self.ratio(Tool::Anchors),
            self.ratio(Tool::AnchorsWithInputs),
            with_old_tests - ours
        );
    }
}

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
    let mut developers = TOOLS.map(|tool| Developer::new(&project, tool));
    for developer in &mut developers {
        for step in WARM_UP {
            developer.take(step);
        }
    }

    println!("{}\n", folder.display());
    println!("| change | step | ours, s | prek | lefthook | ratio | with `inputs` | old tests |");
    println!("|---|---|---|---|---|---|---|---|");
    let mut on_new_content = Waits::default();
    let mut on_repeats = Waits::default();
    let mut timed_steps = Vec::new();
    for (change, steps) in (1..).zip(DAY) {
        for step in steps {
            let waits = take_in_turns(&mut developers, *step, timed_steps.len());
            let Some(name) = step.name() else { continue };
            waits.print(&format!("{change} | {name}"));
            timed_steps.push(waits);
            if REPEATS.contains(&(change, *step)) {
                on_repeats.add(waits);
            } else {
                on_new_content.add(waits);
            }
        }
    }
    let mut total = on_new_content;
    total.add(on_repeats);
    on_new_content.print("| new content");
    on_repeats.print("| repeats");
    total.print("| all");

    println!();
    for (label, tool) in [("By default", Tool::Anchors), ("With `inputs`", Tool::AnchorsWithInputs)] {
        let all = total.ratio(tool);
        let worst = timed_steps.iter().map(|waits| waits.ratio(tool)).fold(0.0, f64::max);
        println!(
            "{label}: {all:.2}×, {}. Worst step: {worst:.2}×, {}.",
            verdict(all <= TOTAL_GOAL),
            verdict(worst <= STEP_GOAL)
        );
    }

    let trees = developers.each_ref().map(Developer::pushed_sources);
    assert!(trees.iter().all(|tree| *tree == trees[0]), "the tools did not push the same content");
}

/// A different developer goes first for each `turn`.
fn take_in_turns(developers: &mut [Developer; TOOLS.len()], step: Step, turn: usize) -> Waits {
    let mut waits = Waits::default();
    for offset in 0..TOOLS.len() {
        let index = (turn + offset) % TOOLS.len();
        waits.0[index] = developers[index].take(step);
    }
    waits
}
