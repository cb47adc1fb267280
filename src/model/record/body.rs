//! The kinds of record.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::actor::Actor;
use crate::model::clause::Layer;
use crate::model::content::Edit;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::run::{CriterionSpec, Rigor, Slug};

/// What a record says, by its `kind`. The names of variants and fields are stored in the ledger.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Body {
    Anchor(Anchor),
    Claim(Claim),
    Amend(Amend),
    Evidence(Evidence),
    Fail(Fail),
    Set(Set),
    Close(Close),
    Result(GateResult),
    Verdict(Verdict),
    Spend(Spend),
    Assent(Assent),
    Review(Review),
    Outcome(Outcome),
    Redact(Redact),
    Link(Link),
}

impl Body {
    /// The files that the record is about.
    pub fn paths(&self) -> &[RepoPath] {
        match self {
            Self::Review(Review { path, .. }) | Self::Outcome(Outcome { path, .. }) => {
                std::slice::from_ref(path)
            }
            Self::Verdict(Verdict { paths, .. }) | Self::Assent(Assent { paths, .. }) => paths,
            _ => &[],
        }
    }

    pub fn findings(&self) -> &[FindingText] {
        match self {
            Self::Review(Review { findings, .. }) | Self::Verdict(Verdict { findings, .. }) => findings,
            _ => &[],
        }
    }
}

/// The start of a run: its frozen goal and first criteria.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Anchor {
    pub slug: Slug,
    pub goal: String,
    pub plan: Option<String>,
    pub rigor: Rigor,
    pub criteria: Vec<LabelledCriterion>,
    /// The worktree's tree when the run began. `head` and `base` are from the same moment.
    pub snapshot: Oid,
    pub head: Option<Oid>,
    pub base: Option<Oid>,
    /// How the files of `untouched` criteria differed from the base then, for clones without the snapshot.
    pub protected: Vec<Edit>,
    /// The holder's model, if its agent reported one.
    pub model: Option<Actor>,
}

/// A criterion with the label that users call it by, such as `c1`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LabelledCriterion {
    pub label: String,
    pub spec: CriterionSpec,
}

/// A note on the progress of a run. It proves nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub note: String,
    pub refs: Vec<String>,
}

/// A change to a run's criteria.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Amend {
    /// What users call it, such as `a1`.
    pub label: String,
    pub reason: String,
    pub add: Vec<LabelledCriterion>,
    pub supersede: Vec<Supersede>,
    /// The criteria that are dropped without a successor.
    pub reject: Vec<Digest>,
}

/// Drops `criterion` in favour of another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Supersede {
    pub criterion: Digest,
    pub by: Successor,
}

/// The criterion that replaces a superseded one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Successor {
    /// An index into the same amendment's `add`.
    Added(usize),
    Existing(Digest),
}

/// The tool decided a criterion on a snapshot.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evidence {
    pub criterion: Digest,
    pub layer: Layer,
    pub passed: bool,
    pub snapshot: Oid,
    /// The content that it holds for: the snapshot, or only the criterion's `paths` in it.
    pub scope: Digest,
    pub grounded: Option<Grounded>,
    pub verdict: Option<String>,
    /// Files that the command itself left in the worktree.
    #[serde(default)]
    pub left: Vec<RepoPath>,
}

impl Evidence {
    pub fn new(criterion: Digest, layer: Layer, passed: bool, snapshot: Oid, scope: Digest) -> Self {
        Self { criterion, layer, passed, snapshot, scope, grounded: None, verdict: None, left: Vec::new() }
    }
}

/// What the tool saw when it executed a command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grounded {
    pub command: String,
    /// `None` if the command ended without an exit status.
    pub exit: Option<i32>,
    /// Only in format 1, and in reports in the clone that ran the command.
    pub output: Option<String>,
    /// From the command's `{report}`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestCounts>,
    /// For `fails_before`, what the same tests did on the code that the run started from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<FailedBefore>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestCounts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

/// A test that only imports a new name does not load either, so a failure shows more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailedBefore {
    #[serde(rename = "failed")]
    Failed,
    #[serde(rename = "did not load")]
    DidNotLoad,
}

impl std::fmt::Display for FailedBefore {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Self::Failed => "failed",
            Self::DidNotLoad => "did not load",
        })
    }
}

/// Someone's verdict that a criterion does not hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fail {
    pub criterion: Digest,
    pub verdict: String,
    pub snapshot: Option<Oid>,
}

/// A value for a custom field of a criterion.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Set {
    pub criterion: Digest,
    pub field: String,
    pub value: serde_json::Value,
}

/// The end of a run, proven or abandoned.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Close {
    /// Present when the run was abandoned.
    pub reason: Option<String>,
    pub snapshot: Oid,
    pub base: Option<Oid>,
    /// For each criterion's id, the digest of the content that its evidence must hold for.
    pub scopes: BTreeMap<Digest, Digest>,
    /// What the run changed, so that its change can be recognised after a rebase or a squash.
    pub edits: Vec<PatchFingerprint>,
}

/// Short digests of a file's name, and of the lines added to it and removed from it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PatchFingerprint {
    pub file: String,
    pub patch: String,
}

/// A letter gate was decided on a commit's tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GateResult {
    pub gate: String,
    /// The digest of the gate's definition.
    pub definition: Digest,
    pub commit: Oid,
    pub base: Option<Oid>,
    /// The files that the command was given.
    #[serde(rename = "given")]
    pub files_digest: Digest,
    pub passed: bool,
    #[serde(default)]
    pub rewritten: Option<RewrittenTests>,
}

/// What may be shared of the notice that a change rewrote its tests: names, and nothing that they printed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RewrittenTests {
    /// The first few.
    pub files: Vec<RepoPath>,
    /// The first few old tests that fail. The key is one of free text.
    #[serde(rename = "test")]
    pub tests: Vec<String>,
    /// How many fail in all.
    pub failing: usize,
    pub compared: bool,
    /// From the `Test-Change` line.
    pub reason: Option<String>,
}

/// A judgment gate's verdict on a file or on a whole change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verdict {
    pub gate: String,
    /// The digest of the rubric, context and model.
    pub key: Digest,
    pub passed: bool,
    /// Given by hand rather than by the configured judge.
    pub manual: bool,
    pub paths: Vec<RepoPath>,
    pub head: Option<Oid>,
    pub items: Vec<ItemAnswer>,
    pub findings: Vec<FindingText>,
    pub reason: Option<String>,
    /// The model would not take temperature 0.
    #[serde(default)]
    pub sampled: bool,
}

/// The judge's answer to one item of a rubric.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ItemAnswer {
    pub item: usize,
    pub holds: bool,
    /// The text that the judge quoted in support.
    pub citation: String,
    /// The ledger has it in the finding that a fail opens.
    #[serde(skip)]
    pub explanation: String,
    pub remediation: String,
}

/// What asking the judge cost.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spend {
    pub run_id: Option<Oid>,
    pub input_tokens: u32,
    pub output_tokens: u32,
    /// The cost, in millionths of the price's currency.
    pub micros: u64,
}

/// A person's yes or no.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assent {
    pub on: AssentKind,
    pub gate: String,
    pub yes: bool,
    pub reason: Option<String>,
    pub paths: Vec<RepoPath>,
}

/// What an assent is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AssentKind {
    Change,
    Overrule,
    Policy,
    Action,
}

/// A review of one file. The record's subject is the reviewed blob.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Review {
    pub gate: String,
    /// The digest of what the gate asked.
    pub question: Digest,
    pub path: RepoPath,
    pub head: Option<Oid>,
    pub findings: Vec<FindingText>,
}

/// A finding as its reviewer or judge wrote it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FindingText {
    pub title: String,
    pub detail: String,
    /// The file, where a verdict is about several.
    pub path: Option<RepoPath>,
    /// In the content that was reviewed or judged.
    pub line: Option<usize>,
}

/// A step towards the end of a finding.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub finding: Digest,
    pub step: FindingStep,
    pub path: RepoPath,
    /// The target as it was at this step.
    pub blob: Option<Oid>,
    pub snapshot: Option<Oid>,
    /// The test that was run.
    pub command: Option<String>,
    pub reason: Option<String>,
}

impl Outcome {
    /// Its test, or else its reason.
    pub fn text(&self) -> &str {
        match &self.command {
            Some(command) => command,
            None => self.reason.as_deref().unwrap_or_default(),
        }
    }
}

/// What an [`Outcome`] says happened to a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FindingStep {
    /// The test was seen to fail.
    Failing,
    Resolved,
    Dismissed,
    /// The judge passed the changed target.
    Passed,
    Overruled,
}

/// A request to remove the free text of another record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Redact {
    pub record: Digest,
}

/// Says which work a commit is part of, so that any clone can tell. The record's subject is the commit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Link {
    pub runs: Vec<Oid>,
    pub findings: Vec<Digest>,
}
