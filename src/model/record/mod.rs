//! Immutable facts in the ledger. `docs/format.md` describes their bytes.

mod body;
mod line;
mod note;

use serde::{Deserialize, Serialize};

pub use self::body::*;
pub use self::line::{REDACTED, Unreadable};
pub use self::note::Note;
use super::actor::Actor;
use super::id::{Digest, Oid};
use super::path::RepoPath;

/// One of the ledger's refs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum LedgerRef {
    Runs,
    Evidence,
    Reviews,
}

impl LedgerRef {
    pub const ALL: [Self; 3] = [Self::Runs, Self::Evidence, Self::Reviews];

    pub fn name(self) -> &'static str {
        match self {
            Self::Runs => "runs",
            Self::Evidence => "evidence",
            Self::Reviews => "reviews",
        }
    }
}

/// What a record says, who said it, and what they had seen.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fact {
    #[serde(flatten)]
    pub body: Body,
    /// When it was written. For display only: the time decides nothing.
    pub at: String,
    pub by: Actor,
    /// Absent from an anchor, which is its own subject.
    pub subject: Option<Oid>,
    /// The latest records on the subject that the writer had. Their own `seen` leads to all the others.
    pub seen: Vec<Digest>,
}

/// A [`Fact`] as the ledger stores it, with its id and signatures.
#[derive(Clone, Debug, Serialize)]
pub struct Record {
    /// The digest of `skeleton`.
    pub id: Digest,
    #[serde(flatten)]
    pub fact: Fact,
    /// Whether its free text has been removed.
    pub redacted: bool,
    /// The line without its text and signature: what the id hashes, and what is signed.
    #[serde(skip)]
    skeleton: String,
    /// Armoured SSH signatures, not yet verified.
    #[serde(skip)]
    signatures: Vec<String>,
}

impl std::ops::Deref for Record {
    type Target = Fact;

    fn deref(&self) -> &Fact {
        &self.fact
    }
}

/// A way to look up the notes that hold some record, other than by their subject.
#[derive(Clone, Copy, Debug, Serialize)]
pub enum Tag<'a> {
    /// The first six digits of a record's or a finding's id.
    Id(&'a str),
    Slug(&'a str),
    Path(&'a RepoPath),
    /// This blob was reviewed under this question.
    Reviewed {
        blob: Oid,
        question: Digest,
    },
    /// Some version of this path was reviewed under this question.
    ReviewedUnder {
        path: &'a RepoPath,
        question: Digest,
    },
    /// A record has findings.
    Findings,
    /// A run was closed on this base.
    ClosedOn(Option<Oid>),
    /// A run was closed with this patch fingerprint.
    ClosedWith(&'a str),
    /// The judge was paid for this run.
    SpentOn(Oid),
    /// A run has evidence on this tree.
    ProvenOn(Oid),
    /// A commit is linked to this run.
    Linked(Oid),
}

impl Tag<'_> {
    /// The key of this tag in the local index.
    pub fn number(&self) -> i64 {
        Digest::of(self).number()
    }
}

impl Record {
    pub fn subject(&self) -> Oid {
        self.fact.subject.unwrap_or(self.id.subject())
    }

    /// Each signature, with the bytes that it must be over.
    pub fn signatures(&self) -> impl Iterator<Item = (&[u8], &str)> {
        self.signatures.iter().map(|signature| (self.skeleton.as_bytes(), signature.as_str()))
    }

    pub fn signable(&self) -> &[u8] {
        self.skeleton.as_bytes()
    }

    /// The id of the criterion or finding at `index` in this record.
    pub fn part(&self, index: usize) -> Digest {
        Digest::of(&(self.id, index))
    }

    /// The findings that it opens, or is a step of.
    pub fn finding_ids(&self) -> Vec<Digest> {
        match &self.body {
            Body::Outcome(outcome) => vec![outcome.finding],
            body => (0..body.findings().len()).map(|index| self.part(index)).collect(),
        }
    }

    /// The [`Tag::number`] of each tag that leads to this record.
    pub fn tags(&self) -> Vec<i64> {
        let id_tag = |id: Digest| Tag::Id(&id.short()[..6]).number();
        let mut tags = vec![id_tag(self.id)];
        tags.extend(self.body.paths().iter().map(|path| Tag::Path(path).number()));
        for index in 0..self.body.findings().len() {
            tags.extend([Tag::Findings.number(), id_tag(self.part(index))]);
        }

        match &self.body {
            Body::Anchor(anchor) => tags.push(Tag::Slug(anchor.slug.as_str()).number()),
            Body::Review(review) => {
                tags.push(Tag::Reviewed { blob: self.subject(), question: review.question }.number());
                tags.push(Tag::ReviewedUnder { path: &review.path, question: review.question }.number());
            }
            Body::Evidence(evidence) => tags.push(Tag::ProvenOn(evidence.snapshot).number()),
            Body::Close(close) => {
                tags.push(Tag::ClosedOn(close.base).number());
                tags.extend(close.edits.iter().map(|edit| Tag::ClosedWith(&edit.patch).number()));
            }
            Body::Link(link) => tags.extend(link.runs.iter().map(|run| Tag::Linked(*run).number())),
            Body::Spend(spend) => {
                if let Some(run) = spend.run_id {
                    tags.push(Tag::SpentOn(run).number());
                }
            }
            _ => {}
        }
        tags
    }
}
