//! The assent layer: a person's yes or no on one change, or on one action.

mod queue;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use self::queue::{AssentQueue, WaitMode};
use crate::git::Repo;
use crate::ledger::Ledger;
use crate::model::clause::Layer;
use crate::model::console::Question;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::policy::Transport;
use crate::model::record::{AssentKind, Body, LedgerRef};
use crate::model::report::{Decision, State};
use crate::model::trust::TrustPolicy;

/// A question that waits for a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// A new request in the same slot takes the place of the old one.
    pub slot: String,
    pub question: Question,
    pub purpose: Purpose,
    pub transport: Transport,
}

/// What the answer is recorded as.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    /// An assent on each subject, with the name of its gate.
    Assent {
        on: AssentKind,
        subjects: Vec<(Oid, String)>,
        paths: Vec<RepoPath>,
    },
    Criterion {
        run: Oid,
        criterion: Digest,
        snapshot: Oid,
        scope: Digest,
    },
}

impl Request {
    /// Binds an answer to exactly what was shown.
    pub fn id(&self) -> Digest {
        Digest::of(self)
    }
}

/// Where assents about `what` are filed: the id of a blob that spells it out.
pub fn subject(repo: &Repo, on: AssentKind, what: &impl Serialize) -> Result<Oid> {
    repo.hash_blob(&serde_json::to_vec(&(on, what))?)
}

/// What people said about `subject`. A no stands until a yes that had seen it.
pub fn standing(
    ledger: &Ledger,
    trust: &TrustPolicy,
    on: AssentKind,
    subject: Oid,
) -> Result<Option<Decision>> {
    if !trust.may_count(Layer::Assent) {
        return Ok(None);
    }
    let records = ledger.records(LedgerRef::Evidence, subject)?;
    let answers = records.iter().rev().filter_map(|record| match &record.body {
        Body::Assent(assent)
            if assent.on == on && !record.by.is_agent() && trust.counts(record, Layer::Assent) =>
        {
            Some((record, assent))
        }
        _ => None,
    });
    let (yeses, noes): (Vec<_>, Vec<_>) = answers.partition(|(_, assent)| assent.yes);
    let yes = yeses.iter().find(|(yes, _)| yes.has_seen(noes.iter().map(|(no, _)| *no), &records));
    Ok(yes.or(noes.first()).map(|(record, assent)| {
        let reason = assent.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        let (state, verb) = if assent.yes { (State::Passed, "allowed") } else { (State::Failed, "refused") };
        let signed_by = trust.signer(record, Layer::Assent).map(str::to_owned);
        Decision {
            signed_by,
            subjects: vec![subject],
            ..Decision::new(state, format!("{verb} by {}{reason}", record.by))
        }
    }))
}

/// What a person must run to be asked.
pub fn how_to_answer(transport: Transport, arguments: &str) -> String {
    match transport {
        Transport::Web => "A person answers on the page of: git anchors serve".to_owned(),
        Transport::Cli | Transport::Both => format!("A person answers with: git anchors assent{arguments}"),
    }
}
