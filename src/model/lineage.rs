//! Reading from git's reflogs which commits were made on a branch, also after it is renamed or gone.

use serde::{Deserialize, Serialize};

use super::id::Oid;

/// One line of a reflog.
#[derive(Clone, Debug)]
pub struct RefMove {
    /// All zeros where the ref did not exist.
    pub old: Oid,
    pub new: Oid,
    /// In seconds.
    pub time: i64,
    pub message: String,
}

/// A moment in a reflog. It still holds once git has dropped older lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LogMark {
    /// Of the last line.
    pub time: i64,
    /// How many lines had that time.
    count: usize,
}

impl LogMark {
    pub fn at_end(log: &[RefMove]) -> Self {
        let Some(last) = log.last() else { return Self::default() };
        Self { time: last.time, count: log.iter().filter(|step| step.time == last.time).count() }
    }

    /// The lines after it. Empty if they do not go on from `head`, as in a new worktree of the same name.
    pub fn after(self, log: &[RefMove], head: Option<Oid>) -> &[RefMove] {
        let mut same_time = (0..log.len()).filter(|index| log[*index].time == self.time);
        let start = match same_time.nth(self.count.saturating_sub(1)) {
            Some(last) => last + 1,
            None => log.iter().position(|step| step.time > self.time).unwrap_or(log.len()),
        };
        let goes_on = |step: &RefMove| step.old.is_zero() || Some(step.old) == head;
        if log.get(start).is_some_and(goes_on) { &log[start..] } else { &[] }
    }
}

impl RefMove {
    /// What stands before the colon, such as `commit (amend)`.
    fn action(&self) -> &str {
        self.message.split(": ").next().unwrap_or_default()
    }

    /// The part of a rebase that this is, such as `pick`.
    fn rebase_step(&self) -> Option<&str> {
        let (command, step) = self.action().strip_suffix(')')?.rsplit_once(" (")?;
        (command != "commit").then_some(step)
    }

    pub fn is_in_rebase(&self) -> bool {
        self.rebase_step().is_some()
    }

    /// Whether `new` was made here, and is not a commit that the ref only moved to.
    pub fn makes_commit(&self) -> bool {
        let is_fast_forward = self.message.ends_with(": fast-forward");
        if let Some(step) = self.rebase_step() {
            return ["pick", "squash", "fixup", "reword", "edit", "continue", "merge"].contains(&step)
                && !is_fast_forward;
        }
        let command = self.action().split(' ').next().unwrap_or_default();
        (["commit", "cherry-pick", "revert", "am"].contains(&command) && !is_fast_forward)
            || self.message.contains(": Merge made by")
    }

    /// Whether `new` takes the place of `old`, with all its work.
    pub fn amends(&self) -> bool {
        self.action() == "commit (amend)" || matches!(self.rebase_step(), Some("squash" | "fixup"))
    }

    /// Whether `new` is a picked commit that someone finished by hand.
    pub fn ends_conflict(&self) -> bool {
        self.rebase_step() == Some("continue") || self.action() == "commit (cherry-pick)"
    }

    /// Whether `new` has what `branch` had.
    pub fn merges(&self, branch: &str) -> bool {
        self.action().strip_prefix("merge ") == Some(branch)
            || self.message.starts_with(&format!("commit (merge): Merge branch '{branch}'"))
    }

    /// What HEAD stands for from here on, if that may have changed: a branch, or some name of a commit.
    pub fn switches_to(&self) -> Option<&str> {
        if let Some(names) = self.message.strip_prefix("checkout: moving from ") {
            return Some(names.split_once(" to ")?.1);
        }
        if !self.is_in_rebase() && !self.is_rename() {
            return None;
        }
        Some(self.message.rsplit_once(" to refs/heads/")?.1)
    }

    /// Whether the branch begins here, or begins again under the same name.
    pub fn starts_branch(&self) -> bool {
        self.action() == "branch" || self.message.starts_with("Branch: copied ")
    }

    pub fn is_reset(&self) -> bool {
        self.action() == "reset" || self.message.starts_with("branch: Reset to ")
    }

    /// Whether uncommitted work was put away, as by `git stash`, or thrown away.
    pub fn clears_worktree(&self) -> bool {
        self.message == "reset: moving to HEAD"
    }

    pub fn renames(&self, branch: &str) -> bool {
        self.message.starts_with(&format!("Branch: renamed refs/heads/{branch} to "))
    }

    fn is_rename(&self) -> bool {
        self.message.starts_with("Branch: renamed ")
    }
}

/// A branch, or a detached HEAD, at some commit.
pub struct Line<'a> {
    pub name: Option<&'a str>,
    pub tip: Option<Oid>,
    /// Whether a branch of that name is now another one.
    pub name_is_reused: bool,
}

/// The commits that were made on a line, from the moves of a HEAD that started on it.
pub fn commits_from_head<'a>(moves: &'a [RefMove], mut line: Line<'a>) -> Vec<Oid> {
    let mut commits = Vec::new();
    // Commits that may be on the line. A rebase tells only at its end which branch it is about.
    let mut undecided = Vec::new();
    let mut is_on_line = true;
    for step in moves {
        match (step.rebase_step(), step.switches_to()) {
            (Some("finish"), Some(name)) => {
                is_on_line = Some(name) == line.name && (is_on_line || !line.name_is_reused);
            }
            (Some("abort"), _) => undecided.clear(),
            (Some(_), _) => {
                if step.makes_commit() {
                    undecided.push(step.new);
                }
                continue;
            }
            (None, Some(name)) => {
                if is_on_line {
                    commits.append(&mut undecided);
                }
                let keeps_detached_work =
                    line.name.is_none() && !commits.is_empty() && Some(step.new) == line.tip;
                if is_on_line && (step.is_rename() || keeps_detached_work) {
                    line.name = Some(name);
                } else if !step.is_rename() {
                    is_on_line =
                        Some(name) == line.name && Some(step.new) == line.tip && !line.name_is_reused;
                }
            }
            (None, None) if step.makes_commit() => undecided.push(step.new),
            (None, None) => {}
        }
        if is_on_line {
            commits.append(&mut undecided);
            if !step.new.is_zero() {
                line.tip = Some(step.new);
            }
        }
        undecided.clear();
    }
    if is_on_line {
        commits.append(&mut undecided);
    }
    commits
}

/// The commits that were made on a branch, from its own moves. `head_is_own` if it had work of its own before them.
pub fn commits_from_branch(moves: &[RefMove], head_is_own: bool) -> Vec<Oid> {
    let mut commits = Vec::new();
    for step in moves {
        let is_rebased_work = step.rebase_step() == Some("finish")
            && (head_is_own || !commits.is_empty())
            && !step.message.ends_with(&step.new.to_string());
        if step.makes_commit() || is_rebased_work {
            commits.push(step.new);
        }
    }
    commits
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(number: u8) -> Oid {
        Oid::from_bytes(&[number; 20])
    }

    /// From commit 1. Each step is the commit that it leads to, and its message.
    fn log(steps: &[(u8, &str)]) -> Vec<RefMove> {
        let olds = [1].into_iter().chain(steps.iter().map(|(new, _)| *new));
        let step = |(old, (new, message)): (u8, &(u8, &str))| RefMove {
            old: id(old),
            new: id(*new),
            time: 7,
            message: (*message).to_owned(),
        };
        olds.zip(steps).map(step).collect()
    }

    #[test]
    fn a_branch_is_followed_through_switches_a_rename_and_a_rebase() {
        let moves = log(&[
            (2, "commit: mine"),
            (1, "checkout: moving from a to main"),
            (3, "commit: theirs"),
            (3, "rebase (start): checkout main"),
            (4, "rebase (pick): mine"),
            (4, "rebase (finish): returning to refs/heads/a"),
            (4, "Branch: renamed refs/heads/a to refs/heads/b"),
            (5, "commit (amend): mine"),
            (3, "checkout: moving from b to main"),
            (3, "checkout: moving from main to b"),
            (6, "commit: on another branch of that name"),
        ]);
        let line = Line { name: Some("a"), tip: Some(id(1)), name_is_reused: false };
        assert_eq!(commits_from_head(&moves, line), [id(2), id(4), id(5)]);
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_mark_finds_just_the_later_lines(times in proptest::collection::vec(1_i64..4, 2..12), at in 1_usize..12) {
            let mut moves = log(&vec![(1, "reset: moving"); times.len()]);
            moves.iter_mut().zip(&times).for_each(|(step, time)| step.time = *time);
            let at = at.min(moves.len());
            assert_eq!(LogMark::at_end(&moves[..at]).after(&moves, Some(id(1))).len(), moves.len() - at);
        }
    }
}
