//! Which commit messages a message gate is about: those that a person wrote, to stay.

use std::sync::LazyLock;

use regex::Regex;

/// What git itself puts first, for a revert and for a commit that is to be folded into another.
const GITS_SUBJECTS: [&str; 5] = ["Revert \"", "Reapply \"", "fixup! ", "squash! ", "amend! "];

pub fn is_written_by_git(message: &str) -> bool {
    GITS_SUBJECTS.iter().any(|start| message.starts_with(start))
}

/// Whether a commit looks as a forge makes one from a pull or merge request.
pub fn is_forges_squash(message: &str, committer_email: &str) -> bool {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\A.*\([#!]\d+\)(\n|\z)|\nSee merge request \S*!\d+").expect("the pattern is valid")
    });
    committer_email.starts_with("noreply@") || NUMBER.is_match(message)
}
