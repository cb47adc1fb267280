//! Commits, and how they are related.

use anyhow::{Result, ensure};
use bstr::ByteSlice;
use gix::objs::{CommitRefIter, Kind};

use super::Repo;
use super::command::run_checked;
use crate::model::content::{Change, Snapshot, Source};
use crate::model::id::Oid;

/// The parts of a commit that place it in history.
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
        match commit {
            Some(commit) => Ok(self.commit(commit)?.tree),
            None => Ok(self.empty_tree()),
        }
    }

    pub fn snapshot_of(&self, commit: Oid) -> Result<Snapshot> {
        Ok(Snapshot { tree: self.commit(commit)?.tree, source: Source::Commit(commit) })
    }

    /// What a commit changed. One whose parent is not here added all of its files.
    pub fn changes_of(&self, commit: Oid) -> Result<Vec<Change>> {
        let Commit { tree, parents } = self.commit(commit)?;
        let first_parent = parents.first().copied().filter(|parent| self.has(*parent));
        self.diff(self.tree_of(first_parent)?, tree)
    }

    pub fn message(&self, commit: Oid) -> Result<Vec<u8>> {
        let data = self.read(commit, Kind::Commit)?;
        match data.split_once_str("\n\n") {
            Some((_headers, message)) => Ok(message.to_vec()),
            None => Ok(Vec::new()),
        }
    }

    pub fn committer_email(&self, commit: Oid) -> Result<String> {
        let data = self.read_cached(commit, Kind::Commit)?;
        Ok(CommitRefIter::from_bytes(&data, self.gix.object_hash()).committer()?.email.to_string())
    }

    /// The commit behind `id`, which may be a tag's. `None` if it is missing or leads elsewhere.
    pub fn peel_to_commit(&self, id: Oid) -> Option<Oid> {
        self.require_peeled(id).ok()?
    }

    /// Like [`Self::peel_to_commit`], but an object that cannot be read is an error.
    pub fn require_peeled(&self, id: Oid) -> Result<Option<Oid>> {
        ensure!(self.could_hold(id), "{id} is an id of another kind of repository");
        let object = self.gix.find_object(Self::gix_id(id))?.peel_tags_to_end()?;
        Ok((object.kind == Kind::Commit).then(|| Self::oid(&object.id)))
    }

    /// The merge base of `tip` and a commit that would have `heads` as its parents.
    pub fn merge_base(&self, tip: Oid, heads: &[Oid]) -> Result<Option<Oid>> {
        if heads.is_empty() {
            return Ok(None);
        }
        if heads.contains(&tip) {
            return Ok(Some(tip));
        }

        let heads: Vec<_> = heads.iter().copied().map(Self::gix_id).collect();
        let bases = self.gix.merge_bases_many(Self::gix_id(tip), &heads)?;
        Ok(bases.first().map(|id| Self::oid(id)))
    }

    pub fn is_ancestor(&self, ancestor: Oid, descendant: Oid) -> Result<bool> {
        Ok(self.merge_base(ancestor, &[descendant])? == Some(ancestor))
    }

    /// The commits that `tips` have and `hidden` lack, newest first.
    pub fn commits(&self, tips: &[Oid], hidden: &[Oid]) -> Result<Vec<Oid>> {
        if tips.is_empty() {
            return Ok(Vec::new());
        }

        let mut git = self.git(["rev-list"]);
        git.args(tips.iter().map(ToString::to_string));
        git.args(hidden.iter().map(|id| format!("^{id}")));
        let stdout = run_checked(&mut git)?;
        Ok(stdout.to_str_lossy().lines().filter_map(|line| line.parse().ok()).collect())
    }

    /// The commits of a shallow clone whose parents it does not follow.
    pub fn shallow_commits(&self) -> Vec<Oid> {
        let listed = std::fs::read_to_string(self.common_dir.join("shallow")).unwrap_or_default();
        listed.lines().filter_map(|line| line.parse().ok()).collect()
    }

    pub fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").metadata().is_ok_and(|file| file.len() > 0)
    }
}
