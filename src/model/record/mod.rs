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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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

/// What a record says.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fact {
    #[serde(flatten)]
    pub body: Body,
    /// For display only.
    pub at: String,
    pub by: Actor,
    /// Absent from an anchor, which is its own subject.
    pub subject: Option<Oid>,
    /// The latest records on the subject that the writer had; through theirs, all the others.
    pub seen: Vec<Digest>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Record {
    pub id: Digest,
    #[serde(flatten)]
    pub fact: Fact,
    pub redacted: bool,
    /// The line without its text and signature: what the id hashes, and what is signed.
    #[serde(skip)]
    skeleton: String,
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
    Reviewed {
        blob: Oid,
        question: Digest,
    },
    ReviewedUnder {
        path: &'a RepoPath,
        question: Digest,
    },
    Findings,
    /// A run was closed on this base, or with this edit.
    ClosedOn(Option<Oid>),
    ClosedWith(&'a str),
    SpentOn(Oid),
    /// A run has evidence on this tree.
    ProvenOn(Oid),
}

impl Tag<'_> {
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

    /// The id of something that this record brought in: a criterion or a finding.
    pub fn part(&self, index: usize) -> Digest {
        Digest::of(&(self.id, index))
    }

    pub fn tags(&self) -> Vec<i64> {
        let by_id = |id: Digest| Tag::Id(&id.short()[..6]).number();
        let mut tags = vec![by_id(self.id)];
        tags.extend(self.body.paths().iter().map(|path| Tag::Path(path).number()));
        for index in 0..self.body.findings().len() {
            tags.extend([Tag::Findings.number(), by_id(self.part(index))]);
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
            Body::Spend(spend) => tags.extend(spend.run_id.map(|run| Tag::SpentOn(run).number())),
            _ => {}
        }
        tags
    }
}
