//! From the place where a record was written to the branch and the commits that hold its work now.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::Project;
use super::places::{Branch, Place, Written, id_key};
use super::rewrites::Span;
use crate::model::id::Oid;
use crate::model::lineage::{Line, RefMove, commits_from_branch, commits_from_head};
use crate::model::path::RepoPath;

/// What has become of the work that a record is about.
#[derive(Clone, Default)]
pub(super) struct Trail {
    /// The present name of the branch that it goes with, whatever that holds.
    pub branch: Option<String>,
    /// The commits that hold it, oldest first, with their later versions on its branch.
    pub commits: Vec<Oid>,
    /// The commits that made the work itself. `None` if there are none.
    pub span: Option<Span>,
    /// What the merges of its branch led to.
    pub merges: Vec<Oid>,
    /// For work that was begun on a protected branch or a detached HEAD, and has gone nowhere yet: that place.
    pub waiting_at: Option<Place>,
}

impl Trail {
    pub fn commits_and_merges(&self) -> impl Iterator<Item = &Oid> {
        self.commits.iter().chain(&self.merges)
    }
}

/// Follows places through the reflogs, which it reads once.
pub(super) struct Tracker<'a> {
    project: &'a Project,
    /// The reflog of each worktree's HEAD.
    head_logs: HashMap<String, Vec<RefMove>>,
    /// The local branches that have an id, by that id. A copy of a branch has the same one.
    branches: HashMap<String, Vec<String>>,
}

impl<'a> Tracker<'a> {
    pub fn new(project: &'a Project) -> Result<Self> {
        let repo = &project.repo;
        let mut head_logs = HashMap::new();
        for name in repo.head_names() {
            head_logs.insert(name.clone(), repo.reflog(&name)?);
        }
        let mut branches: HashMap<String, Vec<String>> = HashMap::new();
        for (name, _) in repo.local_branches()? {
            if let Some(id) = repo.config(&id_key(&name)) {
                branches.entry(id).or_default().push(name);
            }
        }
        Ok(Self { project, head_logs, branches })
    }

    /// For each commit that was made by amending, the one that it replaced.
    pub fn amended(&self) -> HashMap<Oid, Oid> {
        self.head_logs
            .values()
            .flatten()
            .filter(|step| step.amends())
            .map(|step| (step.new, step.old))
            .collect()
    }

    /// The commits that a rebase or a cherry-pick made after a conflict.
    pub fn resolved(&self) -> HashSet<Oid> {
        self.head_logs.values().flatten().filter(|step| step.ends_conflict()).map(|step| step.new).collect()
    }

    pub fn follow(&self, written: &Written) -> Result<Trail> {
        let paths: HashSet<&RepoPath> = written.records.iter().flat_map(|record| &record.paths).collect();
        let Some(last) = written.places.last() else { return Ok(Trail::default()) };
        let mut trails = Vec::new();
        for place in &written.places {
            // A run that closed on the very commit where it began was about that commit.
            let awaits_commit = place.awaits_commit && (last.awaits_commit || last.head != place.head);
            let mut trail = self.follow_place(&Place { awaits_commit, ..place.clone() }, &paths)?;
            trail.commits.retain(|commit| self.project.repo.has(*commit));
            trails.push(trail);
        }

        let home = home_of(written, &trails);
        let mut trail = trails[home].clone();
        let Some(reached) = trail.commits.first().copied().or(written.places[home].head) else {
            return Ok(trail);
        };
        // If an earlier place of the run led to that commit, the work began there.
        let earlier = trails[..home].iter().find(|earlier| earlier.commits.contains(&reached));
        if trail.commits.is_empty() && earlier.is_some() {
            trail.commits.push(reached);
        }

        let is_open_run = written.run.is_some() && !written.is_closed;
        let first = earlier.unwrap_or(&trail).commits.first().copied();
        let last = if is_open_run { trail.commits.last() } else { trail.commits.first() };
        if let Some(first) = first
            && let Some(&last) = last
        {
            trail.span = Some(Span { first, last });
        }
        Ok(trail)
    }

    fn follow_place(&self, place: &Place, paths: &HashSet<&RepoPath>) -> Result<Trail> {
        let moves = match self.head_logs.get(&place.head_name) {
            Some(log) => place.mark.after(log, place.head),
            None => &[],
        };
        let mut trail = match &place.branch {
            Some(branch) if !place.is_protected() => self.follow_branch(place, branch, moves)?,
            _ if place.awaits_commit => self.follow_first_commit(place, moves, paths)?,
            // Only what is about published content goes with the protected branch as such.
            Some(branch) if place.is_shared => {
                Trail { branch: Some(branch.name.clone()), ..Trail::default() }
            }
            _ => Trail::default(),
        };
        if let Some(head) = place.head
            && !place.is_shared
            && (!place.awaits_commit || trail.commits.is_empty())
        {
            trail.commits.insert(0, head);
        }
        Ok(trail)
    }

    fn follow_branch(&self, place: &Place, branch: &Branch, moves: &[RefMove]) -> Result<Trail> {
        let repo = &self.project.repo;
        let present_name = self.present_name(branch)?;
        let name_is_reused = present_name != Some(&branch.name)
            && repo.reference(&format!("refs/heads/{}", branch.name))?.is_some();
        let commits = match present_name {
            Some(name) => {
                let log = repo.reflog(&format!("refs/heads/{name}"))?;
                let moves = branch.mark.after(&log, place.head);
                if let Some(restart) = self.find_restart(place, moves)? {
                    let commits = commits_from_branch(&moves[..restart], !place.is_shared);
                    return Ok(Trail { commits, ..Trail::default() });
                }
                commits_from_branch(moves, !place.is_shared)
            }
            None => {
                commits_from_head(moves, Line { name: Some(&branch.name), tip: place.head, name_is_reused })
            }
        };

        let mut merges = Vec::new();
        if commits.is_empty() && (present_name.is_some() || !name_is_reused) {
            merges = self.merges_of(present_name.unwrap_or(&branch.name), place, moves);
        }
        Ok(Trail { branch: present_name.cloned(), commits, merges, ..Trail::default() })
    }

    /// What merging `branch` has led to since `place`: in its worktree, whose later moves are `moves`, or in another.
    fn merges_of(&self, branch: &str, place: &Place, moves: &[RefMove]) -> Vec<Oid> {
        let mut later: Vec<&RefMove> = moves.iter().collect();
        for (head_name, log) in &self.head_logs {
            if *head_name != place.head_name {
                later.extend(log.iter().filter(|step| step.time >= place.mark.time));
            }
        }
        later.iter().filter(|step| step.merges(branch)).map(|step| step.new).collect()
    }

    /// What the branch is called now. `None` if it is gone.
    fn present_name(&self, branch: &Branch) -> Result<Option<&String>> {
        let Some(names) = branch.id.as_ref().and_then(|id| self.branches.get(id)) else { return Ok(None) };
        if let [only] = names.as_slice() {
            return Ok(Some(only));
        }
        if let Some(name) = names.iter().find(|name| **name == branch.name) {
            return Ok(Some(name));
        }
        for name in names {
            let log = self.project.repo.reflog(&format!("refs/heads/{name}"))?;
            if log.iter().any(|step| step.renames(&branch.name)) {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    /// Where a branch was reset to published history, and went on with other files. Its name then means other work.
    fn find_restart(&self, place: &Place, moves: &[RefMove]) -> Result<Option<usize>> {
        let Project { repo, upstream, .. } = self.project;
        for (index, step) in moves.iter().enumerate() {
            let has_work = !place.is_shared || moves[..index].iter().any(RefMove::makes_commit);
            if !step.is_reset() || !has_work || !repo.has(step.old) || !repo.has(step.new) {
                continue;
            }
            let next = moves[index..].iter().find(|later| later.makes_commit() && repo.has(later.new));
            let Some(next) = next else { continue };
            if upstream.base(&[step.new])? != Some(step.new) {
                continue;
            }
            let fork_point = repo.merge_base(step.old, &[step.new])?;
            let dropped = repo.diff(repo.tree_of(fork_point)?, repo.commit(step.old)?.tree)?;
            let dropped: HashSet<&RepoPath> = dropped.iter().map(|change| &change.path).collect();
            let goes_on = repo.changes_of(next.new)?.iter().any(|change| dropped.contains(&change.path));
            if !dropped.is_empty() && !goes_on {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    /// Work that was begun on main is in the next commit that goes on from there, on whichever branch.
    fn follow_first_commit(
        &self,
        place: &Place,
        moves: &[RefMove],
        paths: &HashSet<&RepoPath>,
    ) -> Result<Trail> {
        let Project { repo, upstream, .. } = self.project;
        let began_on = place.branch.as_ref().map(|branch| branch.name.as_str());
        let mut name = began_on;
        for (index, step) in moves.iter().enumerate() {
            name = step.switches_to().or(name);
            // The next commit may be about anything. The run's next proof will show where it is.
            if step.clears_worktree() && paths.is_empty() {
                return Ok(Trail::default());
            }
            if !step.makes_commit() || step.is_in_rebase() || !repo.has(step.new) {
                continue;
            }
            let goes_on = name == began_on
                || step.old.is_zero()
                || Some(step.old) == place.head
                || upstream.base(&[step.old])? == Some(step.old);
            if !goes_on {
                continue;
            }
            if !paths.is_empty()
                && !repo.changes_of(step.new)?.iter().any(|change| paths.contains(&change.path))
            {
                continue;
            }
            // Later commits on a protected branch are other work.
            if name == began_on && place.is_protected() {
                return Ok(Trail { commits: vec![step.new], ..Trail::default() });
            }
            let commits =
                commits_from_head(&moves[index..], Line { name, tip: Some(step.old), name_is_reused: false });
            return Ok(Trail { commits, ..Trail::default() });
        }
        let has_stayed = name == began_on && self.head_logs.contains_key(&place.head_name);
        Ok(Trail { waiting_at: has_stayed.then(|| place.clone()), ..Trail::default() })
    }
}

/// The index of the place that decides. A closed run is at home where it closed. An open one is in the first place that
/// has led to commits, where a branch of its own counts before a guess from main.
fn home_of(written: &Written, trails: &[Trail]) -> usize {
    let last = trails.len() - 1;
    if written.is_closed {
        return last;
    }
    let with_commits: Vec<usize> =
        (0..trails.len()).filter(|index| !trails[*index].commits.is_empty()).collect();
    let on_own_branch = with_commits.iter().find(|index| written.places[**index].is_on_unprotected_branch());
    on_own_branch.or(with_commits.first()).copied().unwrap_or(last)
}
