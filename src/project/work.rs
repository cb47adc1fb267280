//! A piece of work, to which records may belong.

use crate::model::id::Oid;

/// A branch, or a commit with those that lead to it.
#[derive(Clone)]
pub struct Work {
    pub tip: Oid,
    pub base: Option<Oid>,
    /// The local branch, if it is one.
    pub branch: Option<String>,
    /// What the remote has under that name. A rebase leaves its links behind.
    pub earlier_tip: Option<Oid>,
    /// Whether what was begun right here counts, although none of it is committed yet.
    pub takes_waiting: bool,
}
