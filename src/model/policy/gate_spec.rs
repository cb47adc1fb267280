//! A gate as it is written, and the clause that this spells.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Stage, inside_repository};
use crate::model::clause::{
    Bound, Builtin, Clause, Command, ContentRule, JudgeQuestion, Judgment, Layer, LinePattern,
};
use crate::model::document::{DocumentError, List, Text, canonical};
use crate::model::file_check::FileCheck;
use crate::model::file_type::FileTypes;
use crate::model::globs::Globs;
use crate::model::script::Script;
use crate::model::suite::TestChanges;
use crate::model::text;

/// A named clause that stands for the whole repository.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a gate, such as `{ name: tests, run: make test }`")]
#[schemars(rename = "Gate")]
pub struct GateSpec {
    pub name: Option<Text>,
    /// Who decides. It follows from the form, except for `clause`.
    pub layer: Option<Layer>,
    /// The targets, as gitignore-style patterns or `regex:…`; `!` excludes. Default: every file.
    pub paths: Option<List<String>>,
    /// Narrows the targets to `text`, `binary` or `executable` files, or to languages; `!` excludes.
    pub types: Option<List<String>>,
    /// A shell command, which may use `{files}`, `{base}`, `{message}` and `{report}`.
    pub run: Option<Text>,
    /// The exit status that `run` must give. Default: 0.
    pub exit: Option<u8>,
    /// `run` runs the tests, and the base's tests are run on the change too. Patterns add to the usual test files.
    pub tests: Option<TestsSpec>,
    /// What happens when the base's tests fail on the change. Default: `report`.
    pub test_changes: Option<TestChanges>,
    /// Paths that may not be added, changed, renamed, deleted or given another mode.
    pub untouched: Option<List<String>>,
    /// A regular expression that no added line may match.
    pub forbid: Option<Text>,
    /// `forbid` also holds for a line that a later commit removes. Default: only if it looks like a secret.
    pub history: Option<bool>,
    /// A regular expression whose matching lines are counted against `min` and `max`.
    pub count: Option<Text>,
    pub min: Option<Bound>,
    pub max: Option<Bound>,
    /// The most lines that may be added and removed.
    pub max_changed_lines: Option<u64>,
    /// A run for this change must be closed, with all its criteria done.
    pub closed_run: Option<bool>,
    /// A statement about the change, for a model or a person to decide.
    pub clause: Option<Text>,
    /// Statements about each target, for a model to decide.
    pub rubric: Option<List<String>>,
    /// A built-in check, or a built-in judgment gate.
    #[serde(rename = "use")]
    #[schemars(extend("enum" = builtin_ids()))]
    pub builtin: Option<String>,
    /// The arguments of a built-in check, such as `--maxkb=1000`.
    pub args: Option<List<Text>>,
    /// Files that the judge reads as well.
    pub context: Option<List<String>>,
    /// Spellings that `spellcheck` accepts.
    pub words: Option<List<String>>,
    /// Default: `[commit, push]` for the letter layer, and `[push]` for the others.
    pub stages: Option<List<Stage>>,
    /// `false` only reports.
    pub blocking: Option<bool>,
    /// Such as `90s` or `1h`. Default: `30m`.
    pub timeout: Option<Text>,
    /// The folder in which commands start.
    pub dir: Option<String>,
    pub env: Option<BTreeMap<String, Text>>,
    /// Gates to wait for.
    pub after: Option<List<String>>,
    /// The only files, beside `{files}`, whose change makes `run` execute again.
    pub inputs: Option<List<String>>,
    /// `false` executes `run` every time.
    pub cache: Option<bool>,
    /// Share `{files}` out over the cores, for a program that uses only one.
    pub split: Option<bool>,
    /// A shell command that repairs what the gate finds.
    pub fix: Option<Text>,
    /// Apply the fix to the staged content at each commit.
    pub autofix: Option<bool>,
    pub review: Option<ReviewSpec>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "`{ ask: QUESTION }`")]
#[schemars(rename = "Review")]
pub struct ReviewSpec {
    /// The question that a reviewer answers about each target.
    pub ask: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected `true`, or patterns for test files")]
#[schemars(rename = "Tests")]
pub enum TestsSpec {
    Flag(bool),
    Patterns(List<String>),
}

const FORMS: [&str; 9] =
    ["run", "untouched", "forbid", "count", "max_changed_lines", "closed_run", "clause", "rubric", "use"];

/// Each of `keys` means nothing without one of `needs` beside it.
struct KeyDependency {
    keys: &'static [&'static str],
    needs: &'static [&'static str],
}

const KEY_DEPENDENCIES: [KeyDependency; 8] = [
    KeyDependency { keys: &["history"], needs: &["forbid"] },
    KeyDependency { keys: &["exit", "inputs", "cache", "tests"], needs: &["run"] },
    KeyDependency { keys: &["dir", "env", "split"], needs: &["run", "fix"] },
    KeyDependency { keys: &["min", "max"], needs: &["count"] },
    KeyDependency { keys: &["context"], needs: &["clause", "rubric", "use"] },
    KeyDependency { keys: &["words", "args"], needs: &["use"] },
    KeyDependency { keys: &["types"], needs: &["run", "forbid", "count", "max_changed_lines", "use"] },
    KeyDependency { keys: &["autofix"], needs: &["fix", "use"] },
];

fn builtin_ids() -> Vec<&'static str> {
    FileCheck::ids().iter().map(String::as_str).chain(Builtin::ALL.map(Builtin::name)).collect()
}

impl GateSpec {
    pub(super) fn builtin_judgment(&self) -> Option<Builtin> {
        Builtin::named(self.builtin.as_ref()?)
    }

    pub(super) fn file_types(&self) -> Result<Option<FileTypes>, DocumentError> {
        let Some(words) = &self.types else { return Ok(None) };
        if self.review.is_some() || self.builtin_judgment().is_some() {
            return Err(DocumentError::at("types", "`types` is for letter gates without a review")
                .suggest("name the files in `paths`"));
        }
        let types = FileTypes::new(words).map_err(|name| {
            DocumentError::at("types", format!("`{name}` is no type")).choices(name, FileTypes::names())
        })?;
        Ok(Some(types))
    }

    fn file_check(&self, id: &str) -> Result<FileCheck, DocumentError> {
        if !FileCheck::ids().iter().any(|known| known == id) {
            return Err(
                DocumentError::at("use", format!("`{id}` is not built in")).choices(id, builtin_ids())
            );
        }
        if self.context.is_some() || self.words.is_some() {
            return Err(DocumentError::at("use", format!("`{id}` takes no `context` and no `words`")));
        }
        let arguments: Vec<String> =
            self.args.iter().flat_map(|args| args.iter()).map(|text| text.0.clone()).collect();
        FileCheck::new(id, &arguments)
            .map_err(|problem| DocumentError::at("args", format!("{id}: {problem}")))
    }

    /// The key that spells the clause, if there is one.
    pub(super) fn form(&self) -> Result<Option<&'static str>, DocumentError> {
        let written = canonical(self);
        let is_written = |key: &str| written.get(key).is_some();
        for KeyDependency { keys, needs } in KEY_DEPENDENCIES {
            if let Some(key) = keys.iter().find(|key| is_written(key))
                && !needs.iter().any(|needed| is_written(needed))
            {
                let problem = format!("`{key}` needs `{}` beside it", needs.join("` or `"));
                return Err(DocumentError::at(key, problem));
            }
        }

        let mut forms = FORMS.into_iter().filter(|form| is_written(form));
        match (forms.next(), forms.next()) {
            (Some(first), Some(second)) => {
                Err(DocumentError::at(second, format!("`{first}` and `{second}` cannot share a clause"))
                    .suggest("give each one its own"))
            }
            (None, _) if self.review.is_none() || self.layer.is_some() => {
                Err(DocumentError::new("there is nothing to decide here")
                    .suggest(format!("add one of: {}", FORMS.join(", "))))
            }
            (form, _) => Ok(form),
        }
    }

    pub(super) fn to_clause(&self, form: &str) -> Result<Clause, DocumentError> {
        let pattern = |text: &str| LinePattern::new(text).map_err(|problem| DocumentError::at(form, problem));
        let clause = if let Some(run) = &self.run {
            Clause::Run(self.command("run", run)?)
        } else if self.untouched.is_some() {
            Clause::Content(ContentRule::Untouched)
        } else if let Some(forbid) = &self.forbid {
            Clause::Content(ContentRule::Forbid(pattern(forbid)?))
        } else if let Some(count) = &self.count {
            self.check_bounds()?;
            Clause::Content(ContentRule::Count { pattern: pattern(count)?, min: self.min, max: self.max })
        } else if let Some(lines) = self.max_changed_lines {
            Clause::Content(ContentRule::MaxChangedLines(lines))
        } else if let Some(required) = self.closed_run {
            if !required {
                return Err(DocumentError::at(form, "`closed_run` can only be `true`"));
            }
            Clause::ClosedRun
        } else if let (Some(id), None) = (&self.builtin, self.builtin_judgment()) {
            Clause::Check(self.file_check(id)?)
        } else {
            self.judgment_or_assent(form)?
        };

        match self.layer {
            Some(layer) if layer != clause.layer() => {
                Err(DocumentError::at("layer", format!("`{form}` is no form of the {layer} layer"))
                    .suggest(format!("write `layer: {}`", clause.layer())))
            }
            _ => Ok(clause),
        }
    }

    pub(super) fn command(&self, key: &str, script: &str) -> Result<Command, DocumentError> {
        let env = self.env.iter().flatten().map(|(name, value)| (name.clone(), value.0.clone()));
        Ok(Command {
            script: Script::parse(script).map_err(|problem| DocumentError::at(key, problem))?,
            exit: self.exit.unwrap_or(0).into(),
            timeout: match &self.timeout {
                Some(text) => duration(text)?,
                None => Command::DEFAULT_TIMEOUT,
            },
            dir: inside_repository(self.dir.as_deref().unwrap_or("")).map_err(|error| error.under("dir"))?,
            env: env.collect(),
            env_from: BTreeMap::new(),
            inputs: globs("inputs", self.inputs.as_ref())?,
            cache: self.cache.unwrap_or(true),
            split: self.split.unwrap_or(false),
            runs_tests: !matches!(self.tests, None | Some(TestsSpec::Flag(false))),
        })
    }

    fn check_bounds(&self) -> Result<(), DocumentError> {
        match (self.min, self.max) {
            (None, None) => Err(DocumentError::at("count", "`count` has no bound")
                .suggest("add `min` or `max`: a number, or `base`")),
            (Some(Bound::Lines(min)), Some(Bound::Lines(max))) if min > max => {
                Err(DocumentError::at("min", "`min` is above `max`"))
            }
            _ => Ok(()),
        }
    }

    /// A clause that a model or a person decides.
    fn judgment_or_assent(&self, form: &str) -> Result<Clause, DocumentError> {
        let mut statements = Vec::new();
        if let Some(clause) = &self.clause {
            statements.push(text::one_line(clause));
        }
        if let Some(rubric) = &self.rubric {
            statements.extend(rubric.iter().map(|item| text::one_line(item)));
        }
        if self.builtin.is_none() && (statements.is_empty() || statements.iter().any(String::is_empty)) {
            return Err(DocumentError::at(form, format!("`{form}` is blank")));
        }

        if self.args.is_some() {
            return Err(DocumentError::at("args", "a judgment gate takes no `args`"));
        }

        let asks = match (self.builtin_judgment(), form, self.layer) {
            (Some(Builtin::RuleFulfilled), ..) if self.context.is_none() => {
                return Err(DocumentError::at(
                    "use",
                    "`rule-fulfilled` needs the files that state the rules",
                )
                .suggest("add them as `context`, such as `context: \"specs/*.md\"`"));
            }
            (Some(builtin), ..) => JudgeQuestion::Builtin(builtin),
            (None, "rubric", _) => JudgeQuestion::Rubric(statements),
            (None, _, Some(Layer::Assent)) => return Ok(Clause::Assent(statements.concat())),
            (None, _, Some(_)) => JudgeQuestion::Clause(statements.concat()),
            (None, _, None) => {
                return Err(DocumentError::at("clause", "nobody is named to decide this clause")
                    .suggest("add `layer: judgment` for a model, or `layer: assent` for a person"));
            }
        };
        let words = self.words.clone().unwrap_or_default().0;
        Ok(Clause::Judgment(Judgment { asks, context: globs("context", self.context.as_ref())?, words }))
    }
}

pub(super) fn globs(key: &str, patterns: Option<&List<String>>) -> Result<Option<Globs>, DocumentError> {
    let Some(patterns) = patterns else { return Ok(None) };
    let globs = Globs::new(patterns).map_err(|problem| DocumentError::at(key, problem))?;
    Ok(Some(globs))
}

pub(super) fn duration(text: &str) -> Result<Duration, DocumentError> {
    const YEAR: Duration = Duration::from_hours(365 * 24);
    match humantime::parse_duration(text) {
        Ok(duration) if !duration.is_zero() && duration < YEAR => Ok(duration),
        _ => Err(DocumentError::at("timeout", format!("`{text}` is no length of time"))
            .suggest("give it a unit, as in `90s` or `30m`")),
    }
}
