//! Which commit messages a message gate is about: those that a person wrote, as git will store them.

use std::sync::LazyLock;

use bstr::ByteSlice;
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

/// What git will take out of the message file, once its hook has seen it.
pub struct Cleanup<'a> {
    /// As in `commit.cleanup`.
    pub mode: &'a str,
    pub was_edited: bool,
    /// As in `core.commentChar`.
    pub comment: &'a str,
}

impl Cleanup<'_> {
    /// The message as git will store it.
    pub fn apply(&self, message: &[u8]) -> Vec<u8> {
        let comment = self.comment_in(message);
        let scissors = [comment, b" ------------------------ >8 ------------------------"].concat();
        let may_cut = self.was_edited || self.mode == "scissors";
        let lines =
            message.lines_with_terminator().take_while(|line| !may_cut || line.trim_end() != scissors);
        if self.mode == "verbatim" {
            return lines.flatten().copied().collect();
        }

        let drops_comments = self.mode == "strip" || (self.mode == "default" && self.was_edited);
        let mut cleaned = Vec::new();
        let mut follows_blank = false;
        for line in lines {
            if drops_comments && line.starts_with(comment) {
                continue;
            }
            let line = line.trim_ascii_end();
            if line.is_empty() {
                follows_blank = true;
                continue;
            }
            // Several blank lines become one, and those at either end go.
            if follows_blank && !cleaned.is_empty() {
                cleaned.push(b'\n');
            }
            cleaned.extend_from_slice(line);
            cleaned.push(b'\n');
            follows_blank = false;
        }
        cleaned
    }

    /// With `auto`, git chose a character for the lines that it added at the end.
    fn comment_in<'m>(&'m self, message: &'m [u8]) -> &'m [u8] {
        if self.comment != "auto" {
            return self.comment.as_bytes();
        }
        let mut lines = message.lines();
        let gits_own = lines.rfind(|line| line.len() == 1 || line.ends_with(b">8 ------------------------"));
        gits_own.map_or(b"#", |line| &line[..1])
    }
}
