//! Taking in a remote's records: validated, then merged by union.

use anyhow::Result;

use super::{Ledger, both_sides, ref_name, refspec, subject_of, tracking_refs};
use crate::git::RefUpdate;
use crate::model::id::Oid;
use crate::model::record::Book;
use crate::model::refusal::Kind;
use crate::model::text;

/// A file whose presence says that the remote has been asked, even if it had nothing.
pub(super) const FETCHED: &str = "fetched";

impl Ledger {
    pub fn remote(&self) -> Result<&str> {
        let refusal = || {
            Kind::RemoteUnreachable
                .because("there is no remote for the ledger")
                .suggest("add one named origin, or name another: git config anchors.remote NAME")
        };
        Ok(self.remote.as_deref().ok_or_else(refusal)?)
    }

    /// Says whether anything new arrived.
    pub fn fetch(&self) -> Result<bool> {
        let remote = self.remote()?;
        let trees = || Book::ALL.iter().map(|book| self.tree(*book)).collect::<Result<Vec<_>>>();
        // What an earlier fetch brought is merged first, in case this one is of a rewound remote.
        let before = trees()?;
        let names = Book::ALL.map(|book| tracking_refs(remote) + book.name());
        let fetch = || self.repo.fetch(remote, &["--prune", "--no-filter"], &[refspec(remote)]);
        self.despite_locks(&names.each_ref().map(String::as_str), fetch)?;
        self.repo.store().cache(FETCHED, &());
        self.refresh();
        Ok(trees()? != before)
    }

    /// The remote's commit for `book`, as last fetched.
    pub(super) fn fetched_tip(&self, book: Book) -> Result<Option<Oid>> {
        let Some(remote) = &self.remote else { return Ok(None) };
        Ok(self
            .repo
            .reference(&(tracking_refs(remote) + book.name()))?
            .filter(|tip| self.repo.peel_to_commit(*tip) == Some(*tip)))
    }

    /// Merges what was fetched, if that is still to do. Returns the local commit.
    pub(super) fn absorb(&self, book: Book) -> Result<Option<Oid>> {
        let tips = || -> Result<(Option<Oid>, Option<Oid>)> {
            let (local, fetched) = (self.repo.reference(&ref_name(book))?, self.fetched_tip(book)?);
            let parent = local
                .map(|local| self.repo.commit(local))
                .transpose()?
                .and_then(|commit| commit.parents.first().copied());
            Ok((local, fetched.filter(|_| fetched != local && fetched != parent)))
        };
        if let (local, None) = tips()? {
            return Ok(local);
        }
        self.exclusively(|| match tips()? {
            (local, None) => Ok(local),
            (local, Some(fetched)) => {
                let theirs = self.repo.tree_of(Some(fetched))?;
                let merged = self.union(book, self.repo.tree_of(local)?, theirs)?;
                let new = if merged == theirs {
                    fetched
                } else {
                    self.repo.new_commit(merged, Some(fetched), "Unpublished records")?
                };
                self.move_refs(&[RefUpdate { name: ref_name(book), old: local, new }])?;
                Ok(Some(new))
            }
        })
    }

    /// Built as edits to `theirs`, which is nearly always right as it stands.
    fn union(&self, book: Book, ours: Oid, theirs: Oid) -> Result<Oid> {
        let (mut edits, mut malformed, mut problem) = (Vec::new(), 0_usize, None);
        self.repo.for_each_change(ours, theirs, &mut |change| {
            if change.after.is_none() && subject_of(&change.path).is_some() {
                return Ok(edits.push((change.path, change.before)));
            }
            let Some((mut note, fetched)) = both_sides(&self.repo, &change)? else {
                malformed += 1;
                problem.get_or_insert_with(|| format!("{} is no note", change.path));
                return Ok(edits.push((change.path, None)));
            };
            malformed += fetched.malformed.len();
            problem = problem
                .take()
                .or_else(|| Some(format!("on {}, {}", note.subject().short(), fetched.malformed.first()?)));
            note.merge(&fetched, |_| true);
            self.redact(&mut note);
            if note.is_empty() {
                edits.push((change.path, None));
            } else if !fetched.malformed.is_empty()
                || !fetched.contains_all_of(&note)
                || !note.contains_all_of(&fetched)
            {
                edits.push(self.edit_for(&note)?);
            }
            Ok(())
        })?;
        if let Some(problem) = problem {
            let count = text::counted(malformed, "malformed record");
            self.console
                .notice(&format!("the remote's {} has {count}, left out here: {problem}", ref_name(book)));
        }
        self.repo.edit(theirs, &edits)
    }
}
