//! Where jobs run. These functions only decide; they look at nothing themselves.

use std::fmt;
use std::path::PathBuf;

use crate::git::GitUse;
use crate::model::content::{Change, Source};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::text;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Place {
    Worktree,
    Copy(CopyReason),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum CopyReason {
    Differs(RepoPath),
    Untracked(RepoPath),
    /// A test runner would load this file, which is no part of the snapshot.
    IgnoredTestFile(RepoPath),
    /// The worktree's packages lead to the sources in this other one.
    BorrowsSources(PathBuf),
    /// Files were written while commands ran in the worktree. They may have been put back since.
    Disturbed(Vec<RepoPath>),
    /// The last time, this job wrote to files of the snapshot.
    RewritesFiles(String),
    GitShowsOtherContent,
    NeedsChangeStaged,
}

/// What git, called in the worktree, tells a command.
#[derive(Clone, Copy)]
pub(super) struct GitInWorktree {
    pub head: Option<Oid>,
    /// Whether the index that is being committed, or else the ordinary one, holds the snapshot.
    pub index_holds_snapshot: bool,
    /// Whether only a git that is started through our wrapper reads that index.
    pub index_is_temporary: bool,
}

/// `difference` says why the worktree does not hold the snapshot.
pub(super) fn choose(difference: Option<CopyReason>, borrowed_sources: Option<PathBuf>) -> Place {
    match (difference, borrowed_sources) {
        (Some(reason), _) => Place::Copy(reason),
        (None, Some(other)) => Place::Copy(CopyReason::BorrowsSources(other)),
        (None, None) => Place::Worktree,
    }
}

/// Whose results count, once `job_count` jobs have run in the worktree and made `changes` there.
pub(super) fn after_running(job_count: usize, changes: Vec<Change>, was_rewritten: bool) -> Place {
    // A file that one command leaves is no fault of its own, but another may have passed thanks to it.
    let are_harmless = changes.iter().all(|change| change.before.is_none() && job_count == 1);
    if are_harmless && !was_rewritten {
        return Place::Worktree;
    }
    Place::Copy(CopyReason::Disturbed(changes.into_iter().map(|change| change.path).collect()))
}

/// Whether git in the worktree told a command of something other than the snapshot.
pub(super) fn was_misled(used: GitUse, source: Source, git: GitInWorktree) -> bool {
    let has_other_head = match source {
        Source::Worktree => return false,
        Source::Index => false,
        Source::Commit(commit) => git.head != Some(commit),
    };
    (used.called_git && (has_other_head || !git.index_holds_snapshot))
        || (used.called_plain_git && git.index_is_temporary)
}

/// A commit is first shown as HEAD, as in a clone. There, `git diff --cached` would show nothing.
pub(super) fn needs_change_staged(used: GitUse, source: Source, changed_from: Option<Oid>) -> bool {
    used.asked_what_is_staged && matches!(source, Source::Commit(commit) if changed_from != Some(commit))
}

impl fmt::Display for CopyReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Differs(path) => write!(f, "the worktree differs from what is checked at {path}"),
            Self::Untracked(path) => {
                write!(
                    f,
                    "{path} is untracked. If it is part of your work, `git add` it; if not, list it in .git/info/exclude"
                )
            }
            Self::RewritesFiles(name) => write!(f, "{name} writes to files that are checked"),
            Self::IgnoredTestFile(path) => write!(f, "git ignores {path}, which a test runner would load"),
            Self::BorrowsSources(other) => {
                write!(f, "this worktree's packages lead to the sources in {}", other.display())
            }
            Self::Disturbed(paths) if paths.is_empty() => write!(f, "files changed while commands ran"),
            Self::Disturbed(paths) => write!(f, "files changed while commands ran: {}", text::list(paths, 3)),
            Self::GitShowsOtherContent => {
                write!(f, "a gate calls git, which shows another commit or index here")
            }
            Self::NeedsChangeStaged => write!(f, "a gate asks git what is staged"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::content::Entry;

    fn id(byte: u8) -> Oid {
        Oid::from_bytes(&[byte; 20])
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_result_from_the_worktree_counts_only_if_no_file_of_the_snapshot_was_touched(
            job_count in 1_usize..4,
            existed in prop::collection::vec(any::<bool>(), 0..4),
            was_rewritten: bool,
        ) {
            let change = |existed: &bool| Change {
                path: RepoPath::new("a"),
                before: existed.then_some(Entry::file(id(1))),
                after: Some(Entry::file(id(2))),
            };
            let place = after_running(job_count, existed.iter().map(change).collect(), was_rewritten);
            if was_rewritten || existed.contains(&true) || (job_count > 1 && !existed.is_empty()) {
                assert_ne!(place, Place::Worktree);
            } else {
                assert_eq!(place, Place::Worktree);
            }
        }

        #[test]
        fn git_misleads_only_a_command_that_called_it(head in 0_u8..2, holds: bool, temporary: bool) {
            let git = GitInWorktree { head: Some(id(head)), index_holds_snapshot: holds, index_is_temporary: temporary };
            let wrapped = GitUse { called_git: true, ..GitUse::default() };
            let plain = GitUse { called_plain_git: true, ..wrapped };
            assert!(!was_misled(GitUse::default(), Source::Commit(id(0)), git));
            assert!(!was_misled(plain, Source::Worktree, git));
            assert_eq!(was_misled(wrapped, Source::Commit(id(0)), git), head != 0 || !holds);
            assert_eq!(was_misled(plain, Source::Index, git), temporary || !holds);
        }
    }
}
