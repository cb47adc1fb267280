//! What a judgment gate needs verdicts on, and what each verdict is keyed by.

use anyhow::Result;
use bstr::ByteSlice;

use super::builtin::{self, Precheck};
use super::{JudgePrompt, Section, enclosing};
use crate::git::Repo;
use crate::model::clause::{Builtin, Condition, JudgeQuestion, Judgment};
use crate::model::content::{Change, Entry};
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::policy::JudgeSettings;
use crate::model::report::Detail;
use crate::model::text::is_binary;

/// More than this is refused before any call. A model with a smaller window refuses for itself.
const MAX_CONTENT_BYTES: u64 = 2 << 20;
/// How much of the functions around a change is sent with it.
const MAX_SURROUNDING_BYTES: u64 = 64 << 10;

/// What the cases of one gate are worked out from.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub repo: &'a Repo,
    pub condition: &'a Condition,
    pub judge: &'a JudgeSettings,
    /// The snapshot that is judged.
    pub tree: Oid,
    /// All that changed since the base, whether or not it is a target.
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
    /// A digest of all else that the verdict depends on. A verdict counts only under the same key.
    pub key: Digest,
    /// The judged file; `None` for a whole change.
    pub target: Option<RepoPath>,
    /// The files that the verdict is about.
    pub paths: Vec<RepoPath>,
    /// What a built-in gate found without a model. The model is not asked while there is any.
    pub faults: Vec<Detail>,
    /// Whether the judge is to be told how gates and runs stand.
    pub needs_results: bool,
    inputs: CaseInputs,
}

/// What the judge is shown besides the target.
#[derive(Clone, Debug)]
struct CaseInputs {
    items: Vec<String>,
    guidance: String,
    /// Shown as a diff.
    changes: Vec<Change>,
    /// The files that the gate's `context` names.
    context: Vec<(RepoPath, Oid)>,
    /// The text of the rules that the target marks.
    rules: Option<String>,
}

impl CaseInputs {
    fn key(&self, judge: &JudgeSettings) -> Digest {
        let context_blobs: Vec<Oid> = self.context.iter().map(|(_, blob)| *blob).collect();
        Digest::of(&(
            &self.items,
            &self.guidance,
            context_blobs,
            &self.rules,
            &self.changes,
            judge.identity(),
        ))
    }
}

impl<'a> Facts<'a> {
    fn changed_targets(self) -> impl Iterator<Item = &'a Change> {
        self.changes.iter().filter(move |change| self.condition.covers_change(change))
    }

    fn needs_results(self) -> bool {
        self.condition.clause.builtin() == Some(Builtin::ProgressHonest)
    }
}

/// The verdicts that a gate needs: one on the whole change for a `clause`, else one for each target.
pub fn cases(judgment: &Judgment, facts: Facts) -> Result<Vec<Case>> {
    let needs_listing = judgment.context.is_some() || facts.all_files;
    let files = if needs_listing { regular_files(facts.repo, facts.tree)? } else { Vec::new() };

    let is_context = |path: &RepoPath| judgment.context.as_ref().is_some_and(|context| context.matches(path));
    let inputs = CaseInputs {
        items: builtin::rubric_items(&judgment.asks)?,
        guidance: builtin::spelling_guidance(&judgment.words),
        changes: if facts.needs_results() { facts.changes.to_vec() } else { Vec::new() },
        context: files.iter().filter(|(path, _)| is_context(path)).cloned().collect(),
        rules: None,
    };
    if let JudgeQuestion::Clause(_) = judgment.asks {
        return cases_for_change(facts, inputs);
    }

    // New context can change the verdict on a target that stayed the same.
    let context_changed = facts.changes.iter().any(|change| is_context(&change.path));
    let targets = if facts.all_files || context_changed {
        files.into_iter().filter(|(path, _)| facts.condition.covers(path)).collect()
    } else {
        changed_regular_files(facts)
    };
    cases_for_files(judgment, facts, &inputs, targets)
}

fn regular_files(repo: &Repo, tree: Oid) -> Result<Vec<(RepoPath, Oid)>> {
    let files = repo.files(tree)?.into_iter().filter(|(_, entry)| entry.is_file());
    Ok(files.map(|(path, entry)| (path, entry.id)).collect())
}

fn changed_regular_files(facts: Facts) -> Vec<(RepoPath, Oid)> {
    let mut files = Vec::new();
    for change in facts.changed_targets() {
        if let Some(entry) = change.after.filter(Entry::is_file) {
            files.push((change.path.clone(), entry.id));
        }
    }
    files
}

/// One case, or none if no target changed.
fn cases_for_change(facts: Facts, mut inputs: CaseInputs) -> Result<Vec<Case>> {
    inputs.changes = facts.changed_targets().cloned().collect();
    if inputs.changes.is_empty() {
        return Ok(Vec::new());
    }

    Ok(vec![Case {
        gate: facts.condition.name.clone(),
        subject: facts.repo.hash_blob(&serde_json::to_vec(&inputs.changes)?)?,
        key: inputs.key(facts.judge),
        target: None,
        paths: inputs.changes.iter().map(|change| change.path.clone()).collect(),
        faults: Vec::new(),
        needs_results: facts.needs_results(),
        inputs,
    }])
}

fn cases_for_files(
    judgment: &Judgment,
    facts: Facts,
    shared_inputs: &CaseInputs,
    targets: Vec<(RepoPath, Oid)>,
) -> Result<Vec<Case>> {
    let precheck = match facts.condition.clause.builtin() {
        Some(builtin) => {
            Some(Precheck::new(builtin, judgment, facts.repo, facts.tree, &shared_inputs.context)?)
        }
        None => None,
    };

    let mut cases = Vec::new();
    for (path, blob) in targets {
        let mut inputs = shared_inputs.clone();
        let mut faults = Vec::new();
        if let Some(precheck) = &precheck {
            let Some(result) = precheck.check(&path, &facts.repo.blob(blob)?)? else { continue };
            faults = result.faults;
            if result.rules.is_some() {
                // Only the rules that this file marks bear on it, not the rest of their files.
                inputs.rules = result.rules;
                inputs.context = Vec::new();
            }
        }

        cases.push(Case {
            gate: facts.condition.name.clone(),
            subject: blob,
            key: inputs.key(facts.judge),
            target: Some(path.clone()),
            paths: vec![path],
            faults,
            needs_results: facts.needs_results(),
            inputs,
        });
    }
    Ok(cases)
}

impl Case {
    /// The prompt to send. The inner error says why this content cannot be judged.
    pub fn brief(&self, repo: &Repo, background: &[Section]) -> Result<Result<JudgePrompt, String>> {
        let inputs = &self.inputs;
        let mut files: Vec<(&RepoPath, Oid)> = Vec::new();
        if let Some(path) = &self.target {
            files.push((path, self.subject));
        }
        files.extend(inputs.context.iter().map(|(path, blob)| (path, *blob)));

        // Check the sizes first, so that a huge file is never read.
        let file_bytes: u64 = files.iter().filter_map(|(_, blob)| repo.size(*blob)).sum();
        if file_bytes > MAX_CONTENT_BYTES {
            return Ok(Err(too_large_message()));
        }

        let mut reference = Vec::new();
        for (path, blob) in files {
            let content = repo.blob(blob)?;
            if is_binary(&content) {
                return Ok(Err(format!("{path} is not text; exclude it with a `!` pattern")));
            }
            reference.push(Section::new(format!("file {path}"), content.to_str_lossy()).of_file(path, 1));
        }

        // The target, which is the first file, is what is judged. Without one, the diff is.
        let mut judged = Vec::new();
        if self.target.is_some() {
            judged.push(reference.remove(0));
        }
        if !inputs.changes.is_empty() {
            let diff = Section::new("the change, as a diff", repo.patch(&inputs.changes)?);
            if self.target.is_some() {
                reference.push(diff);
            } else {
                judged.push(diff);
            }
        }

        if let Some(rules) = &inputs.rules {
            reference.push(Section::new("the rules", rules));
        }
        reference.extend_from_slice(background);

        let mut prompt =
            JudgePrompt { items: inputs.items.clone(), guidance: inputs.guidance.clone(), judged, reference };
        let prompt_bytes: u64 = prompt.sections().map(|section| section.text.len() as u64).sum();
        if prompt_bytes > MAX_CONTENT_BYTES {
            return Ok(Err(too_large_message()));
        }
        if self.target.is_none() {
            // These only help, so they must not make a change too large to judge.
            let mut room = (MAX_CONTENT_BYTES - prompt_bytes).min(MAX_SURROUNDING_BYTES);
            for section in enclosing::sections(repo, &inputs.changes)? {
                if let Some(left) = room.checked_sub(section.text.len() as u64) {
                    room = left;
                    prompt.reference.push(section);
                }
            }
        }
        Ok(Ok(prompt))
    }

    /// The rubric item with this number, counted from 1.
    pub fn item(&self, number: usize) -> &str {
        self.inputs.items.get(number.wrapping_sub(1)).map_or("", String::as_str)
    }

    pub fn label(&self) -> String {
        match &self.target {
            Some(path) => format!("{} {path}", self.gate),
            None => self.gate.clone(),
        }
    }
}

fn too_large_message() -> String {
    format!("the content is larger than {} MiB; narrow `paths` or `context`", MAX_CONTENT_BYTES >> 20)
}
