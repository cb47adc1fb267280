//! What a judgment gate needs verdicts on, and what each verdict is keyed by.

use anyhow::Result;
use bstr::ByteSlice;

use super::builtin::{self, Free};
use super::{JudgePrompt, Section};
use crate::git::Repo;
use crate::model::clause::{Builtin, Condition, JudgeQuestion, Judgment};
use crate::model::content::{Change, Entry};
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::policy::JudgeSettings;
use crate::model::report::Detail;
use crate::model::text::is_binary;

/// More than this is refused before any call. A model with a smaller window refuses for itself.
pub const MAX_CONTENT_BYTES: u64 = 2 << 20;

#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub repo: &'a Repo,
    pub condition: &'a Condition,
    pub judge: &'a JudgeSettings,
    pub tree: Oid,
    /// All that changed since the base, be it a target or not.
    pub changes: &'a [Change],
    /// Judge the targets that did not change too.
    pub all_files: bool,
}

/// One verdict that is needed.
#[derive(Clone, Debug)]
pub struct Case {
    pub gate: String,
    /// The judged blob, or the id of the judged change.
    pub subject: Oid,
    pub key: Digest,
    /// `None` for a whole change.
    pub target: Option<RepoPath>,
    pub paths: Vec<RepoPath>,
    /// What a machine found for free. The model is not asked while there is any.
    pub faults: Vec<Detail>,
    /// Whether the judge is to be told how gates and runs stand.
    pub needs_results: bool,
    items: Vec<String>,
    guidance: String,
    changes: Vec<Change>,
    context: Vec<(RepoPath, Oid)>,
    rules: Option<String>,
}

pub fn cases(judgment: &Judgment, facts: Facts) -> Result<Vec<Case>> {
    let Facts { repo, condition, tree, changes, .. } = facts;
    let is_context = |path: &RepoPath| judgment.context.as_ref().is_some_and(|context| context.matches(path));
    let context_changed = changes.iter().any(|change| is_context(&change.path));
    let files = if judgment.context.is_some() || facts.all_files { repo.files(tree)? } else { Vec::new() };
    let files = files.into_iter().filter(|(_, entry)| entry.is_file()).map(|(path, entry)| (path, entry.id));
    let files: Vec<(RepoPath, Oid)> = files.collect();
    let context: Vec<(RepoPath, Oid)> = files.iter().filter(|(path, _)| is_context(path)).cloned().collect();
    let (items, guidance) = builtin::wording(&judgment.asks, &judgment.words)?;
    let (faults, paths, rules) = Default::default();
    let needs_results = condition.clause.builtin() == Some(Builtin::ProgressHonest);
    let shown = if needs_results { changes.to_vec() } else { Vec::new() };
    let key = Digest::of(&());
    let blank = Case {
        gate: condition.name.clone(),
        subject: tree,
        key,
        target: None,
        paths,
        faults,
        needs_results,
        items,
        guidance,
        changes: shown,
        context,
        rules,
    };
    let of_targets = changes.iter().filter(|change| condition.covers(&change.path));
    if let JudgeQuestion::Clause(_) = judgment.asks {
        let changes: Vec<Change> = of_targets.cloned().collect();
        let (subject, paths) = (
            repo.hash_blob(&serde_json::to_vec(&changes)?)?,
            changes.iter().map(|change| change.path.clone()).collect(),
        );
        return Ok((!changes.is_empty())
            .then(|| Case { subject, paths, changes, ..blank }.keyed(facts.judge))
            .into_iter()
            .collect());
    }
    let targets: Vec<(RepoPath, Oid)> = if facts.all_files || context_changed {
        files.into_iter().filter(|(path, _)| condition.covers(path)).collect()
    } else {
        of_targets
            .filter_map(|change| Some((change.path.clone(), change.after.filter(Entry::is_file)?.id)))
            .collect()
    };
    let free = condition
        .clause
        .builtin()
        .map(|builtin| Free::new(builtin, judgment, repo, tree, &blank.context))
        .transpose()?;
    let mut cases = Vec::new();
    for (path, blob) in targets {
        let mut case =
            Case { subject: blob, target: Some(path.clone()), paths: vec![path.clone()], ..blank.clone() };
        if let Some(free) = &free {
            let Some(found) = free.check(&path, &repo.blob(blob)?)? else { continue };
            case.faults = found.faults;
            if found.rules.is_some() {
                // Only the rules that this file marks bear on it, not the rest of their files.
                (case.rules, case.context) = (found.rules, Vec::new());
            }
        }
        cases.push(case.keyed(facts.judge));
    }
    Ok(cases)
}

impl Case {
    fn keyed(self, judge: &JudgeSettings) -> Self {
        let context: Vec<Oid> = self.context.iter().map(|(_, blob)| *blob).collect();
        Self {
            key: Digest::of(&(
                &self.items,
                &self.guidance,
                context,
                &self.rules,
                &self.changes,
                judge.identity(),
            )),
            ..self
        }
    }

    /// What to send. The inner error says why this content cannot be judged.
    pub fn brief(&self, repo: &Repo, background: &[Section]) -> Result<Result<JudgePrompt, String>> {
        let own = self.target.iter().map(|path| (path, self.subject));
        let files: Vec<(&RepoPath, Oid)> =
            own.chain(self.context.iter().map(|(path, blob)| (path, *blob))).collect();
        let too_large = || {
            Ok(Err(format!(
                "the content is larger than {} MiB; narrow `paths` or `context`",
                MAX_CONTENT_BYTES >> 20
            )))
        };
        if files.iter().filter_map(|(_, blob)| repo.size(*blob)).sum::<u64>() > MAX_CONTENT_BYTES {
            return too_large();
        }
        let (mut judged, mut reference) = (Vec::new(), Vec::new());
        for (at, (path, blob)) in files.into_iter().enumerate() {
            let content = repo.blob(blob)?;
            if is_binary(&content) {
                return Ok(Err(format!("{path} is not text; exclude it with a `!` pattern")));
            }
            let sections = if at == 0 && self.target.is_some() { &mut judged } else { &mut reference };
            sections.push(Section::new(format!("file {path}"), content.to_str_lossy()));
        }
        if !self.changes.is_empty() {
            let sections = if self.target.is_none() { &mut judged } else { &mut reference };
            sections.push(Section::new("the change, as a diff", repo.patch(&self.changes)?));
        }
        reference.extend(
            self.rules.iter().map(|rules| Section::new("the rules", rules)).chain(background.iter().cloned()),
        );
        if judged.iter().chain(&reference).map(|section| section.text.len() as u64).sum::<u64>()
            > MAX_CONTENT_BYTES
        {
            return too_large();
        }
        Ok(Ok(JudgePrompt { items: self.items.clone(), guidance: self.guidance.clone(), judged, reference }))
    }

    pub fn item(&self, number: usize) -> &str {
        self.items.get(number.wrapping_sub(1)).map_or("", String::as_str)
    }

    pub fn label(&self) -> String {
        self.target.as_ref().map_or(self.gate.clone(), |path| format!("{} {path}", self.gate))
    }
}
