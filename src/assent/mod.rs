//! The assent layer: a person's yes or no on one change, or on one action.

mod queue;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use self::queue::{Asker, AssentQueue, WaitMode};
use crate::git::Repo;
use crate::ledger::Ledger;
use crate::model::clause::Layer;
use crate::model::console::Question;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::policy::Transport;
use crate::model::record::{Assent, AssentKind, Body, LedgerRef, Record};
use crate::model::report::{Decision, State};
use crate::model::trust::TrustPolicy;

/// A question that waits for a person.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// A new request in the same slot takes the place of the old one.
    pub slot: String,
    pub question: Question,
    pub purpose: Purpose,
    /// Where the person may answer.
    pub transport: Transport,
    /// The queue keeps this with the asker.
    #[serde(skip)]
    pub content: Option<WatchedContent>,
}

/// The files of a worktree that a request is about. It lapses when they change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WatchedContent {
    /// Empty for all files.
    pub patterns: Vec<String>,
    pub digest: Digest,
    pub is_staged: bool,
}

/// What the answer is recorded as.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    /// An assent on each subject, with the name of its gate.
    Assent { on: AssentKind, subjects: Vec<(Oid, String)>, paths: Vec<RepoPath> },
    /// Evidence on one criterion of a run, for the snapshot that was shown.
    Criterion { run: Oid, criterion: Digest, snapshot: Oid, scope: Digest },
}

impl Purpose {
    /// Whether both ask the same of a person, though perhaps about other content.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Criterion { criterion, .. }, Self::Criterion { criterion: other, .. }) => {
                criterion == other
            }
            (Self::Assent { on, subjects, .. }, Self::Assent { on: other_on, subjects: others, .. }) => {
                on == other_on
                    && subjects.iter().map(|(_, gate)| gate).eq(others.iter().map(|(_, gate)| gate))
            }
            _ => false,
        }
    }

    /// Whether it is about running a command once, and not about content.
    pub fn is_action(&self) -> bool {
        matches!(self, Self::Assent { on: AssentKind::Action, .. })
    }
}

impl Request {
    /// Binds an answer to exactly what was shown.
    pub fn id(&self) -> Digest {
        Digest::of(self)
    }
}

/// The subject that assents about `content` are filed under: the id of a blob that spells it out.
pub fn subject(repo: &Repo, kind: AssentKind, content: &impl Serialize) -> Result<Oid> {
    repo.hash_blob(&serde_json::to_vec(&(kind, content))?)
}

/// One person's answer, and the record that holds it.
struct RecordedAssent<'a> {
    record: &'a Record,
    assent: &'a Assent,
}

/// What people answered about `subject`. A no stands until a yes whose author had seen it.
pub fn standing(
    ledger: &Ledger,
    trust: &TrustPolicy,
    kind: AssentKind,
    subject: Oid,
) -> Result<Option<Decision>> {
    if !trust.may_count(Layer::Assent) {
        return Ok(None);
    }

    let records = ledger.records(LedgerRef::Evidence, subject)?;
    let mut approvals = Vec::new();
    let mut refusals = Vec::new();
    for record in records.iter().rev() {
        let Body::Assent(assent) = &record.body else { continue };
        if assent.on != kind || record.by.is_agent() || !trust.counts(record, Layer::Assent) {
            continue;
        }
        if assent.yes {
            approvals.push(RecordedAssent { record, assent });
        } else {
            refusals.push(RecordedAssent { record, assent });
        }
    }

    let informed_approval = approvals
        .iter()
        .find(|approval| approval.record.has_seen(refusals.iter().map(|refusal| refusal.record), &records));
    let deciding = informed_approval.or(refusals.first());
    Ok(deciding.map(|answer| decision_of(answer, trust, subject)))
}

fn decision_of(answer: &RecordedAssent, trust: &TrustPolicy, subject: Oid) -> Decision {
    let RecordedAssent { record, assent } = answer;
    let state = if assent.yes { State::Passed } else { State::Failed };
    let verb = answer_verb(assent.yes);
    let summary = match &assent.reason {
        Some(reason) => format!("{verb} by {}: {reason}", record.by),
        None => format!("{verb} by {}", record.by),
    };

    Decision {
        signed_by: trust.signer(record, Layer::Assent).map(str::to_owned),
        subjects: vec![subject],
        ..Decision::new(state, summary)
    }
}

fn answer_verb(yes: bool) -> &'static str {
    if yes { "allowed" } else { "refused" }
}

/// What a person must run to be asked.
pub fn how_to_answer(transport: Transport, arguments: &str) -> String {
    match transport {
        Transport::Web => "A person answers on the page of: git anchors serve".to_owned(),
        Transport::Cli | Transport::Both => format!("A person answers with: git anchors assent{arguments}"),
    }
}
