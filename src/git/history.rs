//! Commits, and how they are related.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use bstr::ByteSlice;
use gix::objs::{CommitRefIter, Kind};

use super::Repo;
use super::command::run_with_input;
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
        self.diff(self.tree_of(self.first_parent(commit)?)?, self.commit(commit)?.tree)
    }

    /// `None` also if this clone lacks it.
    pub fn first_parent(&self, commit: Oid) -> Result<Option<Oid>> {
        Ok(self.commit(commit)?.parents.first().copied().filter(|parent| self.has(*parent)))
    }

    pub fn message(&self, commit: Oid) -> Result<Vec<u8>> {
        let data = self.read(commit, Kind::Commit)?;
        match data.split_once_str("\n\n") {
            Some((_headers, message)) => Ok(message.to_vec()),
            None => Ok(Vec::new()),
        }
    }

    /// The author, with the time of writing, and the message: what a rebase leaves as it is.
    pub fn authorship(&self, commit: Oid) -> Result<(Vec<u8>, Vec<u8>)> {
        let data = self.read_cached(commit, Kind::Commit)?;
        let author = data.lines().find(|line| line.starts_with(b"author ")).unwrap_or_default();
        Ok((author.to_vec(), self.message(commit)?))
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

        let lines = tips.iter().map(|id| format!("{id}\n")).chain(hidden.iter().map(|id| format!("^{id}\n")));
        let stdout =
            run_with_input(&mut self.git(["rev-list", "--stdin"]), lines.collect::<String>().as_bytes())?;
        Ok(stdout.to_str_lossy().lines().filter_map(|line| line.parse().ok()).collect())
    }

    /// Those of `commits` that this clone has, and that are one of `tips` or lead to one.
    pub fn reachable_among(&self, commits: impl Iterator<Item = Oid>, tips: &[Oid]) -> Result<HashSet<Oid>> {
        let mut reachable: HashSet<Oid> = commits.filter(|commit| self.has(*commit)).collect();
        let present: Vec<Oid> = reachable.iter().copied().collect();
        for unreachable in self.commits(&present, tips)? {
            reachable.remove(&unreachable);
        }
        Ok(reachable)
    }

    /// The commits that `tip` has and `base` lacks, newest first. A short, straight line needs no start of git.
    pub fn commits_after(&self, base: Option<Oid>, tip: Oid) -> Result<Vec<Oid>> {
        const SHORT: usize = 32;
        let mut commits = Vec::new();
        let mut next = tip;
        while base.is_some() && commits.len() < SHORT && self.has(next) {
            if Some(next) == base {
                return Ok(commits);
            }
            let [parent] = self.commit(next)?.parents[..] else { break };
            commits.push(next);
            next = parent;
        }
        self.commits(&[tip], base.as_slice())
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
