//! Taking in a remote's records: validated, then merged by union.

use anyhow::Result;

use super::{Ledger, Tip, both_sides, ref_name, refspec, subject_of, tracking_refs};
use crate::git::RefUpdate;
use crate::model::id::Oid;
use crate::model::record::LedgerRef;
use crate::model::refusal::{Kind, Refusal};
use crate::model::text;

/// A file whose presence says that the remote has been asked, even if it had nothing.
pub(super) const FETCHED: &str = "fetched";

impl Ledger {
    pub fn remote(&self) -> Result<&str, Refusal> {
        self.remote.as_deref().ok_or_else(|| {
            Kind::RemoteUnreachable
                .because(format!("there is no remote `{}` for the ledger", super::remote_name(&self.repo)))
                .suggest("add it, or name another: git config anchors.remote NAME")
        })
    }

    /// Says whether anything new arrived.
    pub fn fetch(&self) -> Result<bool> {
        let remote = self.remote()?;
        let trees =
            || LedgerRef::ALL.iter().map(|ledger_ref| self.tree(*ledger_ref)).collect::<Result<Vec<_>>>();
        // What an earlier fetch brought is merged first, in case this one is of a rewound remote.
        let before = trees()?;
        let seen = LedgerRef::ALL
            .iter()
            .map(|ledger_ref| self.fetched_tip(*ledger_ref))
            .collect::<Result<Vec<_>>>()?;
        let names = LedgerRef::ALL.map(|ledger_ref| tracking_refs(remote) + ledger_ref.name());
        let fetch = || self.repo.fetch(remote, &["--prune", "--no-filter"], &[refspec(remote)]);
        self.despite_locks(&names.each_ref().map(String::as_str), fetch)?;
        self.repo.store().cache(FETCHED, &());
        for (ledger_ref, seen) in LedgerRef::ALL.into_iter().zip(seen) {
            let Some(seen) = seen else { continue };
            if !self.fetched_tip(ledger_ref)?.map_or(Ok(false), |now| self.repo.is_ancestor(seen, now))? {
                self.console.notice(&format!(
                    "the remote's {} was rewound, deleted or redacted; no record here is lost",
                    ref_name(ledger_ref)
                ));
            }
        }
        self.drop_cached_tips();
        Ok(trees()? != before)
    }

    /// The remote's commit for `ledger_ref`, as last fetched.
    pub(super) fn fetched_tip(&self, ledger_ref: LedgerRef) -> Result<Option<Oid>> {
        let Some(remote) = &self.remote else { return Ok(None) };
        Ok(self
            .repo
            .reference(&(tracking_refs(remote) + ledger_ref.name()))?
            .filter(|tip| self.repo.peel_to_commit(*tip) == Some(*tip)))
    }

    /// Merges what was fetched, if that is still to do.
    pub(super) fn absorb(&self, ledger_ref: LedgerRef) -> Result<Tip> {
        let look = || -> Result<(Tip, Option<Oid>)> {
            let (commit, fetched) =
                (self.repo.reference(&ref_name(ledger_ref))?, self.fetched_tip(ledger_ref)?);
            let parent =
                commit.map(|id| self.repo.commit(id)).transpose()?.and_then(|it| it.parents.first().copied());
            let tip = Tip { commit, tree: self.repo.tree_of(commit)?, absorbed: fetched };
            Ok((tip, fetched.filter(|_| fetched != commit && fetched != parent)))
        };
        if let (tip, None) = look()? {
            return Ok(tip);
        }
        self.exclusively(|| {
            let (tip, waiting) = look()?;
            let Some(fetched) = waiting else { return Ok(tip) };
            let theirs = self.repo.tree_of(waiting)?;
            let tree = self.union(ledger_ref, tip.tree, theirs)?;
            let new = if tree == theirs {
                fetched
            } else {
                self.repo.new_commit(tree, waiting, "Unpublished records")?
            };
            self.move_refs(&[RefUpdate { name: ref_name(ledger_ref), old: tip.commit, new }])?;
            Ok(Tip { commit: Some(new), tree, ..tip })
        })
    }

    /// Built as edits to `theirs`, which is nearly always right as it stands.
    fn union(&self, ledger_ref: LedgerRef, ours: Oid, theirs: Oid) -> Result<Oid> {
        let (mut edits, mut malformed, mut problem) = (Vec::new(), 0_usize, None);
        self.repo.for_each_change(ours, theirs, &mut |change| {
            if change.after.is_none() && subject_of(&change.path).is_some() {
                edits.push((change.path, change.before));
                return Ok(());
            }
            let Some((mut note, fetched)) = both_sides(&self.repo, &change)? else {
                malformed += 1;
                problem.get_or_insert_with(|| format!("{} is no note", change.path));
                edits.push((change.path, None));
                return Ok(());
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
            self.console.notice(&format!(
                "the remote's {} has {count}, left out here: {problem}",
                ref_name(ledger_ref)
            ));
        }
        self.repo.edit(theirs, &edits)
    }
}
