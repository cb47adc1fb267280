//! The built-in gates: a rubric each, and the checks that run first, without a model.

mod fault;
mod links;
mod markers;
mod prose;
mod rules;
mod spelling;

use anyhow::Result;
use bstr::ByteSlice;
use serde::Deserialize;

use self::fault::Fault;
use crate::git::Repo;
use crate::model::clause::{Builtin, JudgeQuestion, Judgment};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::report::Detail;
use crate::model::text::is_binary;

/// The rubric as YAML that a user can paste into a gate of their own.
pub fn rubric_text(builtin: Builtin) -> &'static str {
    match builtin {
        Builtin::DocSelfContained => include_str!("doc-self-contained.yml"),
        Builtin::ProgressHonest => include_str!("progress-honest.yml"),
        Builtin::OpenQuestionsResolved => include_str!("open-questions-resolved.yml"),
        Builtin::Spellcheck => include_str!("spellcheck.yml"),
        Builtin::RuleFulfilled => include_str!("rule-fulfilled.yml"),
    }
}

/// The items that the judge answers.
pub fn rubric_items(question: &JudgeQuestion) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct RubricFile {
        rubric: Vec<String>,
    }

    match question {
        JudgeQuestion::Clause(clause) => Ok(vec![clause.clone()]),
        JudgeQuestion::Rubric(items) => Ok(items.clone()),
        JudgeQuestion::Builtin(builtin) => {
            let file: RubricFile = serde_yaml::from_str(rubric_text(*builtin))?;
            Ok(file.rubric)
        }
    }
}

/// What the judge is told about a gate's `words`.
pub fn spelling_guidance(words: &[String]) -> String {
    if words.is_empty() {
        return String::new();
    }
    format!("The project accepts these spellings: {}.", words.join(", "))
}

/// The part of a built-in gate that needs no model.
pub struct Precheck<'a> {
    builtin: Builtin,
    judgment: &'a Judgment,
    repo: &'a Repo,
    tree: Oid,
    /// Empty unless the gate is `rule-fulfilled`.
    rules: rules::Rules,
}

/// What a [`Precheck`] found in one file.
pub struct PrecheckResult {
    pub faults: Vec<Detail>,
    /// The text of the rules that the file marks.
    pub rules: Option<String>,
}

impl<'a> Precheck<'a> {
    pub fn new(
        builtin: Builtin,
        judgment: &'a Judgment,
        repo: &'a Repo,
        tree: Oid,
        context: &[(RepoPath, Oid)],
    ) -> Result<Self> {
        let mut rules = rules::Rules::default();
        if builtin == Builtin::RuleFulfilled {
            for (_, blob) in context {
                rules.add_spec(&repo.blob(*blob)?.to_str_lossy());
            }
        }
        Ok(Self { builtin, judgment, repo, tree, rules })
    }

    /// `None` for a file that the gate has nothing to say about.
    pub fn check(&self, path: &RepoPath, content: &[u8]) -> Result<Option<PrecheckResult>> {
        if is_binary(content) || content.trim().is_empty() {
            return Ok(None);
        }

        let text = content.to_str_lossy();
        let faults = match self.builtin {
            Builtin::DocSelfContained => links::dead_links(self.repo, self.tree, path, &text)?,
            Builtin::OpenQuestionsResolved => markers::open_markers(&text),
            Builtin::Spellcheck => spelling::typos(&text, &self.judgment.words),
            Builtin::ProgressHonest if markers::claims_nothing(&text) => return Ok(None),
            Builtin::ProgressHonest => Vec::new(),
            Builtin::RuleFulfilled => return Ok(self.check_rule_marks(path, &text)),
        };
        Ok(Some(PrecheckResult { faults: to_details(path, &text, faults), rules: None }))
    }

    fn check_rule_marks(&self, path: &RepoPath, text: &str) -> Option<PrecheckResult> {
        let is_spec = self.judgment.context.as_ref().is_some_and(|specs| specs.matches(path));
        if is_spec {
            return None;
        }

        let marked = self.rules.marked_in(text)?;
        Some(PrecheckResult { faults: to_details(path, text, marked.faults), rules: Some(marked.text) })
    }
}

/// Gives each fault the number of its line in `text`.
fn to_details(path: &RepoPath, text: &str, faults: Vec<Fault>) -> Vec<Detail> {
    let line_ends: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();

    let mut details = Vec::new();
    for fault in faults {
        let line = 1 + line_ends.partition_point(|end| *end < fault.offset);
        details.push(Detail::new(path, Some(line), fault.message));
    }
    details
}
