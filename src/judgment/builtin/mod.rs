//! The built-in gates: a rubric each, and what a machine can decide first for free.

mod links;
mod markers;
mod rules;
mod spelling;

use anyhow::Result;
use bstr::ByteSlice;
use serde::Deserialize;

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

/// The items that the judge answers, and what else it is told about them.
pub fn wording(asks: &JudgeQuestion, words: &[String]) -> Result<(Vec<String>, String)> {
    #[derive(Deserialize)]
    struct Stored {
        rubric: Vec<String>,
    }
    let items = match asks {
        JudgeQuestion::Clause(clause) => vec![clause.clone()],
        JudgeQuestion::Rubric(items) => items.clone(),
        JudgeQuestion::Builtin(builtin) => serde_yaml::from_str::<Stored>(rubric_text(*builtin))?.rubric,
    };
    Ok((
        items,
        if words.is_empty() {
            String::new()
        } else {
            format!("The project accepts these spellings: {}.", words.join(", "))
        },
    ))
}

/// A fault at a byte of the text.
type Fault = (usize, String);

pub struct Free<'a> {
    builtin: Builtin,
    judgment: &'a Judgment,
    repo: &'a Repo,
    tree: Oid,
    rules: rules::Rules,
}

pub struct Found {
    pub faults: Vec<Detail>,
    /// The text of the rules that the file marks.
    pub rules: Option<String>,
}

impl<'a> Free<'a> {
    pub fn new(
        builtin: Builtin,
        judgment: &'a Judgment,
        repo: &'a Repo,
        tree: Oid,
        context: &[(RepoPath, Oid)],
    ) -> Result<Self> {
        let mut rules = rules::Rules::default();
        for (_, blob) in context.iter().filter(|_| builtin == Builtin::RuleFulfilled) {
            rules.learn(&repo.blob(*blob)?.to_str_lossy());
        }
        Ok(Self { builtin, judgment, repo, tree, rules })
    }

    /// `None` for a file that the gate has nothing to say about.
    pub fn check(&self, path: &RepoPath, content: &[u8]) -> Result<Option<Found>> {
        if is_binary(content) || content.trim().is_empty() {
            return Ok(None);
        }
        let text = content.to_str_lossy();
        let (faults, rules) = match self.builtin {
            Builtin::DocSelfContained => (links::dead(self.repo, self.tree, path, &text)?, None),
            Builtin::OpenQuestionsResolved => (markers::open(&text), None),
            Builtin::Spellcheck => (spelling::typos(&text, &self.judgment.words), None),
            Builtin::ProgressHonest if markers::claims_nothing(&text) => return Ok(None),
            Builtin::ProgressHonest => (Vec::new(), None),
            Builtin::RuleFulfilled
                if self.judgment.context.as_ref().is_some_and(|specs| specs.matches(path)) =>
            {
                return Ok(None);
            }
            Builtin::RuleFulfilled => match self.rules.marked_in(&text) {
                Some((faults, rules)) => (faults, Some(rules)),
                None => return Ok(None),
            },
        };
        let line_ends: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
        let detail =
            |(at, text): Fault| Detail::new(path, Some(1 + line_ends.partition_point(|end| *end < at)), text);
        Ok(Some(Found { faults: faults.into_iter().map(detail).collect(), rules }))
    }
}

/// The runs of Markdown text that are not code, each with its place.
fn prose(text: &str) -> impl Iterator<Item = (usize, &str)> {
    use pulldown_cmark::{Event, Parser, Tag, TagEnd};
    let mut in_code = false;
    Parser::new(text).into_offset_iter().filter_map(move |(event, range)| {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Text(_) | Event::Html(_) | Event::InlineHtml(_) if !in_code => {
                return Some((range.start, &text[range]));
            }
            _ => {}
        }
        None
    })
}
