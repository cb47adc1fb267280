//! Commits, and how they are related.

use anyhow::{Result, ensure};
use bstr::ByteSlice;
use gix::objs::{CommitRefIter, Kind};

use super::Repo;
use super::command::succeed;
use crate::model::content::{Change, Snapshot, Source};
use crate::model::id::Oid;

pub struct Commit {
    pub tree: Oid,
    /// As the commit names them; a shallow clone may lack them.
    pub parents: Vec<Oid>,
}

impl Repo {
    pub fn commit(&self, id: Oid) -> Result<Commit> {
        let data = self.read_cached(id, Kind::Commit)?;
        let tokens = || CommitRefIter::from_bytes(&data, self.gix.object_hash());
        Ok(Commit {
            tree: Self::oid(&tokens().tree_id()?),
            parents: tokens().parent_ids().map(|id| Self::oid(&id)).collect(),
        })
    }

    /// The tree of a commit, or the empty tree where there is none.
    pub fn tree_of(&self, commit: Option<Oid>) -> Result<Oid> {
        commit.map_or(Ok(self.empty_tree()), |commit| Ok(self.commit(commit)?.tree))
    }

    pub fn snapshot_of(&self, commit: Oid) -> Result<Snapshot> {
        Ok(Snapshot { tree: self.commit(commit)?.tree, source: Source::Commit(commit) })
    }

    /// What a commit changed. One whose parent is not here added all of its files.
    pub fn changes_of(&self, commit: Oid) -> Result<Vec<Change>> {
        let Commit { tree, parents } = self.commit(commit)?;
        self.diff(self.tree_of(parents.first().copied().filter(|parent| self.has(*parent)))?, tree)
    }

    pub fn message(&self, commit: Oid) -> Result<Vec<u8>> {
        Ok(self
            .read(commit, Kind::Commit)?
            .split_once_str("\n\n")
            .map_or(Vec::new(), |(_, message)| message.to_vec()))
    }

    /// The commit behind `id`, which may be a tag's. `None` if it is missing or leads elsewhere.
    pub fn peel_to_commit(&self, id: Oid) -> Option<Oid> {
        self.require_peeled(id).ok()?
    }

    /// The same, but `None` only for what is known to be no commit.
    pub fn require_peeled(&self, id: Oid) -> Result<Option<Oid>> {
        ensure!(self.could_hold(id), "{id} is an id of another kind of repository");
        let object = self.gix.find_object(Self::gix_id(id))?.peel_tags_to_end()?;
        Ok((object.kind == Kind::Commit).then(|| Self::oid(&object.id)))
    }

    /// The merge base of `tip` and a commit that would have `heads` as its parents.
    pub fn merge_base(&self, tip: Oid, heads: &[Oid]) -> Result<Option<Oid>> {
        if heads.is_empty() || heads.contains(&tip) {
            return Ok(heads.first().map(|_| tip));
        }
        let heads: Vec<_> = heads.iter().copied().map(Self::gix_id).collect();
        Ok(self.gix.merge_bases_many(Self::gix_id(tip), &heads)?.first().map(|id| Self::oid(id)))
    }

    pub fn is_ancestor(&self, ancestor: Oid, descendant: Oid) -> Result<bool> {
        Ok(self.merge_base(ancestor, &[descendant])? == Some(ancestor))
    }

    /// The commits that `tips` have and `hidden` lack, newest first.
    pub fn commits(&self, tips: &[Oid], hidden: &[Oid]) -> Result<Vec<Oid>> {
        let mut git = self.git(["rev-list"]);
        git.args(tips.iter().map(ToString::to_string)).args(hidden.iter().map(|id| format!("^{id}")));
        let listed = if tips.is_empty() { Vec::new() } else { succeed(&mut git)? };
        Ok(listed.to_str_lossy().lines().filter_map(|line| line.parse().ok()).collect())
    }

    pub fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").metadata().is_ok_and(|file| file.len() > 0)
    }
}
