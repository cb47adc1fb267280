//! Taking in a remote's records: validated, then merged by union.

use anyhow::Result;

use super::note_file::{NoteChange, subject_of};
use super::{Ledger, REFS, Tip, ref_name, refspec, remote_name, tracking_prefix, tracking_ref_name};
use crate::git::RefUpdate;
use crate::model::id::Oid;
use crate::model::record::{Body, LedgerRef, Note, Record};
use crate::model::refusal::{Kind, Refusal};
use crate::model::text;

/// A file whose presence says that the remote has been asked, even if it had nothing.
const FETCHED_MARKER: &str = "fetched";

/// What stands for the fork among the remotes' refs.
const FORK: &str = "fork-of-request";

/// A local ledger ref, compared with what was fetched for it.
enum MergeState {
    UpToDate(Tip),
    Behind { local: Tip, fetched: Oid },
}

/// What was left out of a merge, for one notice at its end.
#[derive(Default)]
struct Malformed {
    count: usize,
    first_problem: Option<String>,
}

impl Malformed {
    fn add(&mut self, count: usize, problem: impl FnOnce() -> String) {
        self.count += count;
        self.first_problem.get_or_insert_with(problem);
    }
}

impl Ledger {
    /// Whether a remote may hold records that this clone has never asked for.
    pub fn is_unfetched(&self) -> Result<bool> {
        let Some(remote) = &self.remote else { return Ok(false) };
        if self.repo.store().has(FETCHED_MARKER) {
            return Ok(false);
        }
        Ok(self.repo.references(&tracking_prefix(remote))?.is_empty())
    }

    /// Refuses to let a ledger that was never fetched pass for an empty one.
    pub fn require_fetched(&self) -> Result<()> {
        if !self.is_unfetched()? {
            return Ok(());
        }

        let refusal = Kind::LedgerNotFetched.because("this clone has never fetched the ledger");
        if self.repo.references(REFS)?.is_empty() {
            return Err(refusal.suggest("fetch it: git anchors sync --fetch").into());
        }
        self.console
            .notice(&format!("{refusal}, so only its own records show. Fetch it: git anchors sync --fetch"));
        Ok(())
    }

    pub fn remote(&self) -> Result<&str, Refusal> {
        self.remote.as_deref().ok_or_else(|| {
            Kind::RemoteUnreachable
                .because(format!("there is no remote `{}` for the ledger", remote_name(&self.repo)))
                .suggest("add it, or name another: git config anchors.remote NAME")
        })
    }

    /// Returns whether anything new arrived.
    pub fn fetch(&self) -> Result<bool> {
        let remote = self.remote()?;

        // Reading the trees merges what an earlier fetch brought. That must happen first, in case
        // the remote has been rewound since.
        let trees_before = self.all_trees()?;
        let mut old_tips = Vec::new();
        for ledger_ref in LedgerRef::ALL {
            if let Some(tip) = self.fetched_tip(ledger_ref)? {
                old_tips.push((ledger_ref, tip));
            }
        }

        let tracking_refs = LedgerRef::ALL.map(|ledger_ref| tracking_ref_name(remote, ledger_ref));
        self.retry_while_locked(&tracking_refs.each_ref().map(String::as_str), || {
            self.repo.fetch(remote, &["--prune", "--no-filter"], &[refspec(remote)])
        })?;
        self.repo.store().cache(FETCHED_MARKER, &());

        for (ledger_ref, old_tip) in old_tips {
            if !self.remote_contains(ledger_ref, old_tip)? {
                self.console.notice(&format!(
                    "the remote's {} was rewound, deleted or redacted; no record here is lost",
                    ref_name(ledger_ref)
                ));
            }
        }

        self.drop_cached_tips();
        Ok(self.all_trees()? != trees_before)
    }

    /// Takes in the records of the fork that a pull request comes from. A stranger's redaction removes nothing here.
    pub fn fetch_from_fork(&self, url: &str) -> Result<()> {
        self.repo.fetch(url, &["--prune", "--no-filter"], &[refspec(FORK)])?;
        self.with_lock(|| {
            for ledger_ref in LedgerRef::ALL {
                let fetched = self.repo.reference(&tracking_ref_name(FORK, ledger_ref))?;
                let Some(fetched) = fetched.and_then(|id| self.repo.peel_to_commit(id)) else { continue };
                let local = self.tip(ledger_ref)?;
                let theirs = self.repo.tree_of(Some(fetched))?;
                let tree = self.union(ledger_ref, local.tree, theirs, |record| {
                    !matches!(record.body, Body::Redact(_))
                })?;
                if tree != local.tree {
                    let new = self.repo.new_commit(tree, local.merged_remote, "Unpublished records")?;
                    self.move_refs(&[RefUpdate { name: ref_name(ledger_ref), old: local.commit, new }])?;
                }
            }
            Ok(())
        })
    }

    fn all_trees(&self) -> Result<Vec<Oid>> {
        LedgerRef::ALL.into_iter().map(|ledger_ref| self.tree(ledger_ref)).collect()
    }

    /// The remote's commit for `ledger_ref`, as last fetched. `None` if that is not a commit.
    pub(super) fn fetched_tip(&self, ledger_ref: LedgerRef) -> Result<Option<Oid>> {
        let Some(remote) = &self.remote else { return Ok(None) };
        let tip = self.repo.reference(&tracking_ref_name(remote, ledger_ref))?;
        Ok(tip.filter(|tip| self.repo.peel_to_commit(*tip) == Some(*tip)))
    }

    /// Whether `commit` is in the remote's history, as last fetched.
    pub(super) fn remote_contains(&self, ledger_ref: LedgerRef, commit: Oid) -> Result<bool> {
        match self.fetched_tip(ledger_ref)? {
            Some(tip) => self.repo.is_ancestor(commit, tip),
            None => Ok(false),
        }
    }

    /// Merges what was fetched into the local ref, unless that is done already.
    pub(super) fn merge_fetched(&self, ledger_ref: LedgerRef) -> Result<Tip> {
        let (local, fetched) = match self.merge_state(ledger_ref)? {
            MergeState::UpToDate(tip) => return Ok(tip),
            MergeState::Behind { local, fetched } => (local, fetched),
        };
        if self.repo.is_read_only() {
            let tree = self.union(ledger_ref, local.tree, self.repo.tree_of(Some(fetched))?, |_| true)?;
            return Ok(Tip { tree, ..local });
        }

        // Look again under the lock, since another process may have merged meanwhile.
        self.with_lock(|| match self.merge_state(ledger_ref)? {
            MergeState::UpToDate(tip) => Ok(tip),
            MergeState::Behind { local, fetched } => self.rebase_onto(ledger_ref, local, fetched),
        })
    }

    fn merge_state(&self, ledger_ref: LedgerRef) -> Result<MergeState> {
        let commit = self.repo.reference(&ref_name(ledger_ref))?;
        let fetched = self.fetched_tip(ledger_ref)?;
        let parent = match commit {
            Some(commit) => self.repo.commit(commit)?.parents.first().copied(),
            None => None,
        };
        let local = Tip { commit, tree: self.repo.tree_of(commit)?, merged_remote: fetched };

        if let Some(fetched) = fetched
            && commit != Some(fetched)
            && parent != Some(fetched)
        {
            return Ok(MergeState::Behind { local, fetched });
        }
        Ok(MergeState::UpToDate(local))
    }

    /// Moves the local ref to `fetched`, with one commit on top for the records that only we have.
    fn rebase_onto(&self, ledger_ref: LedgerRef, local: Tip, fetched: Oid) -> Result<Tip> {
        let fetched_tree = self.repo.tree_of(Some(fetched))?;
        let tree = self.union(ledger_ref, local.tree, fetched_tree, |_| true)?;
        self.remember_remote(ledger_ref, local.commit, fetched)?;
        let commit = if tree == fetched_tree {
            fetched
        } else {
            self.repo.new_commit(tree, Some(fetched), "Unpublished records")?
        };

        self.move_refs(&[RefUpdate { name: ref_name(ledger_ref), old: local.commit, new: commit }])?;
        Ok(Tip { commit: Some(commit), tree, merged_remote: Some(fetched) })
    }

    /// The tree with the valid records of both. It is built as edits to `theirs`, which nearly
    /// always needs few or none.
    fn union(
        &self,
        ledger_ref: LedgerRef,
        ours: Oid,
        theirs: Oid,
        wanted: fn(&Record) -> bool,
    ) -> Result<Oid> {
        let mut edits = Vec::new();
        let mut malformed = Malformed::default();
        self.repo.for_each_change(ours, theirs, &mut |change| {
            let is_only_ours = change.after.is_none() && subject_of(&change.path).is_some();
            if is_only_ours {
                edits.push((change.path, change.before));
                return Ok(());
            }

            let Some(notes) = NoteChange::read(&self.repo, &change)? else {
                malformed.add(1, || format!("{} is no note", change.path));
                edits.push((change.path, None));
                return Ok(());
            };
            let NoteChange { before: mut merged, after: fetched } = notes;
            if let Some(problem) = fetched.malformed.first() {
                malformed
                    .add(fetched.malformed.len(), || format!("on {}, {problem}", merged.subject().short()));
            }

            merged.merge(&fetched, wanted);
            self.redact(&mut merged);
            if merged.is_empty() {
                edits.push((change.path, None));
            } else if !fetched.malformed.is_empty() || !have_same_lines(&fetched, &merged) {
                edits.push(self.edit_for(&merged)?);
            }
            Ok(())
        })?;

        if let Some(problem) = malformed.first_problem {
            let count = text::counted(malformed.count, "malformed record");
            self.console.notice(&format!(
                "the remote's {} has {count}, left out here: {problem}",
                ref_name(ledger_ref)
            ));
        }
        self.repo.edit(theirs, &edits)
    }
}

fn have_same_lines(a: &Note, b: &Note) -> bool {
    a.contains_all_of(b) && b.contains_all_of(a)
}
