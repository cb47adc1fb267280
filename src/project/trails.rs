//! From the place where a record was written to the branch and the commits that hold its work now.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::Project;
use super::places::{Branch, Place, Written, id_key};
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
    /// What the merges of its branch led to.
    pub merges: Vec<Oid>,
    /// For work that was begun on a protected branch or a detached HEAD, and has gone nowhere yet: that place.
    pub waiting_at: Option<Place>,
}

pub(super) struct Tracker<'a> {
    project: &'a Project,
    /// The reflog of each worktree's HEAD.
    head_logs: HashMap<String, Vec<RefMove>>,
    /// Each local branch that has an id, by that id.
    branches: HashMap<String, String>,
}

impl<'a> Tracker<'a> {
    pub fn new(project: &'a Project) -> Result<Self> {
        let repo = &project.repo;
        let mut head_logs = HashMap::new();
        for name in repo.head_names() {
            head_logs.insert(name.clone(), repo.reflog(&name)?);
        }
        let mut branches = HashMap::new();
        for (name, _) in repo.references("refs/heads/")? {
            let name = &name["refs/heads/".len()..];
            branches.extend(repo.config(&id_key(name)).map(|id| (id, name.to_owned())));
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

    pub fn resolved(&self) -> HashSet<Oid> {
        self.head_logs.values().flatten().filter(|step| step.ends_conflict()).map(|step| step.new).collect()
    }

    /// A run is at home in the first of its places that has led to commits, or else in the last.
    pub fn follow(&self, written: &Written) -> Result<Trail> {
        let paths: Vec<&RepoPath> = written.records.iter().flat_map(|record| &record.paths).collect();
        let Some(last) = written.places.last() else { return Ok(Trail::default()) };
        let mut trail = Trail::default();
        for place in &written.places {
            // A run that closed on the very commit where it began was about that commit.
            let awaits_commit = place.awaits_commit && (last.awaits_commit || last.head != place.head);
            trail = self.follow_place(&Place { awaits_commit, ..place.clone() }, &paths)?;
            if !trail.commits.is_empty() {
                break;
            }
        }
        trail.commits.retain(|commit| self.project.repo.has(*commit));
        Ok(trail)
    }

    fn follow_place(&self, place: &Place, paths: &[&RepoPath]) -> Result<Trail> {
        let moves =
            self.head_logs.get(&place.head_name).map_or(&[][..], |log| place.mark.after(log, place.head));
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
        let present_name = branch.id.as_ref().and_then(|id| self.branches.get(id));
        let name_is_reused = present_name != Some(&branch.name)
            && repo.reference(&format!("refs/heads/{}", branch.name))?.is_some();
        let commits = match present_name {
            Some(name) => {
                let log = repo.reflog(&format!("refs/heads/{name}"))?;
                commits_from_branch(branch.mark.after(&log, place.head), !place.is_shared)
            }
            None => {
                commits_from_head(moves, Line { name: Some(&branch.name), tip: place.head, name_is_reused })
            }
        };

        let mut merges = Vec::new();
        if commits.is_empty() && (present_name.is_some() || !name_is_reused) {
            let others =
                self.head_logs.iter().filter(|(name, _)| **name != place.head_name).flat_map(|(_, log)| log);
            let later = moves.iter().chain(others.filter(|step| step.time >= place.mark.time));
            merges.extend(
                later.filter(|step| step.merges(present_name.unwrap_or(&branch.name))).map(|step| step.new),
            );
        }
        Ok(Trail { branch: present_name.cloned(), commits, merges, waiting_at: None })
    }

    /// Work that was begun on main is in the next commit that goes on from there, on whichever branch.
    fn follow_first_commit(&self, place: &Place, moves: &[RefMove], paths: &[&RepoPath]) -> Result<Trail> {
        let Project { repo, upstream, .. } = self.project;
        let began_on = place.branch.as_ref().map(|branch| branch.name.as_str());
        let mut name = began_on;
        for (index, step) in moves.iter().enumerate() {
            name = step.switches_to().or(name);
            if !step.makes_commit() || step.is_in_rebase() || !repo.has(step.new) {
                continue;
            }
            let goes_on = name == began_on
                || step.old.is_zero()
                || Some(step.old) == place.head
                || upstream.base(&[step.old])? == Some(step.old);
            if !goes_on
                || !(paths.is_empty()
                    || repo.changes_of(step.new)?.iter().any(|change| paths.contains(&&change.path)))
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
