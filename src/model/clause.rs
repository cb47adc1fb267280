//! One condition, and the layer that decides it. Gates and criteria share these types.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::content::Change;
use super::file_check::FileCheck;
use super::file_type::FileTypes;
use super::globs::{self, Globs};
use super::id::Digest;
use super::path::RepoPath;
use super::refusal::{Kind, Refusal};
use super::script::Script;
use super::secrets;

/// Who decides a clause, and so how far to trust the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Layer {
    /// A machine: the result is a fact.
    Letter,
    /// A model: the result is an opinion.
    Judgment,
    /// A person.
    Assent,
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Letter => "letter",
            Self::Judgment => "judgment",
            Self::Assent => "assent",
        })
    }
}

/// A clause with its name and its targets: the part of a gate or a criterion that a layer decides.
#[derive(Clone, Debug)]
pub struct Condition {
    pub name: String,
    /// Equal for conditions that decide the same thing in the same way.
    pub digest: Digest,
    pub clause: Clause,
    /// The targets; `None` for all files.
    pub paths: Option<Globs>,
    /// Narrows the targets. That may take a look at their content, so [`Self::covers`] leaves it out.
    pub types: Option<FileTypes>,
}

impl Condition {
    /// Holds when `script` exits with 0.
    pub fn of_script(name: &str, script: &str) -> Result<Self, Refusal> {
        let clause = Clause::Run(Command::of_script(script)?);
        Ok(Self { name: name.to_owned(), digest: Digest::of(&script), clause, paths: None, types: None })
    }

    pub fn layer(&self) -> Layer {
        self.clause.layer()
    }

    /// Whether only some files are its targets.
    pub fn has_targets(&self) -> bool {
        self.paths.is_some() || self.types.is_some()
    }

    pub fn covers(&self, path: &RepoPath) -> bool {
        globs::covers(self.paths.as_ref(), path)
    }

    pub fn covers_change(&self, change: &Change) -> bool {
        self.paths.as_ref().is_none_or(|paths| paths.matches_change(change))
    }
}

#[derive(Clone, Debug)]
pub enum Clause {
    Run(Command),
    /// A letter clause that is decided from git objects alone.
    Content(ContentRule),
    /// A built-in letter check.
    Check(FileCheck),
    ClosedRun,
    /// A test of this name passes in the report of a tests gate.
    NamedTest(String),
    Judgment(Judgment),
    Assent(String),
}

impl Clause {
    pub fn layer(&self) -> Layer {
        match self {
            Self::Run(_) | Self::Content(_) | Self::Check(_) | Self::ClosedRun | Self::NamedTest(_) => {
                Layer::Letter
            }
            Self::Judgment(_) => Layer::Judgment,
            Self::Assent(_) => Layer::Assent,
        }
    }

    pub fn command(&self) -> Option<&Command> {
        match self {
            Self::Run(command) => Some(command),
            _ => None,
        }
    }

    pub fn file_check(&self) -> Option<&FileCheck> {
        match self {
            Self::Check(check) => Some(check),
            _ => None,
        }
    }

    pub fn judgment(&self) -> Option<&Judgment> {
        match self {
            Self::Judgment(judgment) => Some(judgment),
            _ => None,
        }
    }

    pub fn builtin(&self) -> Option<Builtin> {
        match self.judgment()?.asks {
            JudgeQuestion::Builtin(builtin) => Some(builtin),
            JudgeQuestion::Clause(_) | JudgeQuestion::Rubric(_) => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Command {
    pub script: Script,
    pub exit: i32,
    pub timeout: Duration,
    pub dir: RepoPath,
    pub env: BTreeMap<String, String>,
    /// For those of `env` that take their value from one of our own variables: its name.
    pub env_from: BTreeMap<String, String>,
    pub inputs: Option<Globs>,
    pub cache: bool,
    /// Whether its files are shared out over the cores.
    pub split: bool,
    /// Whether it is the command of a tests gate.
    pub runs_tests: bool,
}

impl Command {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_mins(30);

    /// A script with every setting at its default.
    pub fn of_script(text: &str) -> Result<Self, Refusal> {
        let script = Script::parse(text)
            .map_err(|problem| Kind::SchemaViolation.because(problem).suggest("correct the command"))?;
        Ok(Self {
            script,
            exit: 0,
            timeout: Self::DEFAULT_TIMEOUT,
            dir: RepoPath::default(),
            env: BTreeMap::new(),
            env_from: BTreeMap::new(),
            inputs: None,
            cache: true,
            split: false,
            runs_tests: false,
        })
    }
}

#[derive(Clone, Debug)]
pub enum ContentRule {
    Untouched,
    Forbid(LinePattern),
    Count { pattern: LinePattern, min: Option<Bound>, max: Option<Bound> },
    MaxChangedLines(u64),
}

impl ContentRule {
    pub fn needs_base(&self) -> bool {
        match self {
            Self::Count { min, max, .. } => {
                let base = Some(Bound::Named(NamedBound::Base));
                *min == base || *max == base
            }
            _ => true,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number or `base`")]
pub enum Bound {
    Lines(u64),
    Named(NamedBound),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum NamedBound {
    /// As many as the base has.
    Base,
}

#[derive(Clone, Debug)]
pub struct Judgment {
    pub asks: JudgeQuestion,
    pub context: Option<Globs>,
    /// Spellings that the project accepts.
    pub words: Vec<String>,
}

#[derive(Clone, Debug)]
pub enum JudgeQuestion {
    /// One question about the whole change.
    Clause(String),
    /// Yes-or-no items about each target.
    Rubric(Vec<String>),
    Builtin(Builtin),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Builtin {
    DocSelfContained,
    ProgressHonest,
    OpenQuestionsResolved,
    Spellcheck,
    RuleFulfilled,
}

impl Builtin {
    pub const ALL: [Self; 5] = [
        Self::DocSelfContained,
        Self::ProgressHonest,
        Self::OpenQuestionsResolved,
        Self::Spellcheck,
        Self::RuleFulfilled,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|builtin| builtin.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::DocSelfContained => "doc-self-contained",
            Self::ProgressHonest => "progress-honest",
            Self::OpenQuestionsResolved => "open-questions-resolved",
            Self::Spellcheck => "spellcheck",
            Self::RuleFulfilled => "rule-fulfilled",
        }
    }
}

/// A regular expression that is matched against one line at a time.
#[derive(Clone, Debug)]
pub struct LinePattern {
    regex: Regex,
    /// Whether it may match a line and yet not the whole file, as with `\A`, `\z` or `(?-m)`.
    needs_single_lines: bool,
}

impl LinePattern {
    pub fn new(pattern: &str) -> Result<Self, String> {
        if pattern.is_empty() {
            return Err("the pattern is empty; quote it if it starts with #".to_owned());
        }
        let regex = RegexBuilder::new(pattern).multi_line(true).crlf(true).build();
        Ok(Self {
            regex: regex.map_err(|error| error.to_string())?,
            needs_single_lines: pattern.contains(r"\A")
                || pattern.contains(r"\z")
                || turns_off_a_flag(pattern),
        })
    }

    pub fn as_str(&self) -> &str {
        self.regex.as_str()
    }

    /// Whether `line`, which matches, holds a secret.
    pub fn finds_secret_in(&self, line: &str) -> bool {
        secrets::is_in_line(line, &self.regex)
    }

    pub fn hide_secrets_in(&self, line: &str) -> String {
        secrets::hide_in_line(line, &self.regex)
    }

    /// The matching lines of `content`, each with its number, counted from 0.
    pub fn lines<'c>(&self, content: &'c str) -> impl Iterator<Item = (usize, &'c str)> {
        // One search of the whole content rules out most files.
        let searched = if self.needs_single_lines || self.regex.is_match(content) { content } else { "" };
        searched.lines().enumerate().filter(|(_, line)| self.regex.is_match(line))
    }
}

/// Whether `pattern` has a group such as `(?-m)` or `(?i-m:…)`.
fn turns_off_a_flag(pattern: &str) -> bool {
    let mut groups = pattern.split("(?").skip(1);
    groups.any(|group| group.trim_start_matches(|c: char| c.is_ascii_alphabetic()).starts_with('-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn anchors_are_about_the_line_whatever_the_flags() {
        for pattern in ["^b$", r"\Ab\z", "(?-m)^b$", "(?i-m)^B$", "(?i-sm:^B$)"] {
            let found: Vec<_> = LinePattern::new(pattern).unwrap().lines("a\r\nb\r\nc").collect();
            assert_eq!(found, [(1, "b")], "{pattern}");
        }
    }
}
