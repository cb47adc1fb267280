//! Which runs and records belong to a piece of work: by this clone's own notes, and by the links that pushes left.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use anyhow::Result;

use super::matcher::{Matcher, Relation};
use super::places::Written;
use super::trails::{Tracker, Trail};
use super::{Project, Work};
use crate::model::id::{Digest, Oid};
use crate::model::record::{Body, LedgerRef, Tag};
use crate::system;

/// After this long, what is published and on no branch any more is no longer looked for.
const NOTE_LIFETIME: Duration = Duration::from_hours(30 * 24);

/// The runs, findings and records of one piece of work, and those that are known not to be its own.
#[derive(Default)]
pub struct Belongings {
    /// The commits after the base, newest first.
    pub commits: Vec<Oid>,
    /// What the work itself is about.
    pub own: Subjects,
    /// What is linked to one of its commits already.
    pub linked: Subjects,
    /// The runs that go with it: its own, and those of work that it builds on.
    pub runs: HashSet<Oid>,
    /// The same for other records.
    pub records: HashSet<Digest>,
    /// The runs that were written here for other work.
    pub other_runs: HashMap<Oid, Progress>,
    /// The same for other records.
    pub other_records: HashMap<Digest, Progress>,
    /// The findings in `other_records`.
    pub other_findings: HashSet<Digest>,
    /// The runs that were begun on a protected branch or a detached HEAD, and have no commit yet.
    pub unplaced_runs: HashSet<Oid>,
    /// Records that were written on a branch that is not protected.
    pub private_records: HashSet<Digest>,
    /// The notes that have served their purpose once their records are published.
    finished: Vec<(String, Written)>,
}

#[derive(Clone, Default)]
pub struct Subjects {
    pub runs: BTreeSet<Oid>,
    pub findings: BTreeSet<Digest>,
}

/// How far the work has come that a run or a record is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Committed,
    /// Its content may yet turn up on any branch.
    Uncommitted,
}

impl Belongings {
    fn add(&mut self, written: &Written, trail: &Trail, relation: Relation, matcher: &Matcher) -> Result<()> {
        let awaits_commit = written.places.last().is_some_and(|place| place.awaits_commit);
        let progress = if awaits_commit && trail.commits.is_empty() {
            Progress::Uncommitted
        } else {
            Progress::Committed
        };
        if let Some(run) = written.run {
            match relation {
                Relation::Own => _ = self.own.runs.insert(run),
                Relation::Landed => _ = self.runs.insert(run),
                Relation::Other => _ = self.other_runs.insert(run, progress),
            }
            if progress == Progress::Uncommitted && trail.branch.is_none() {
                self.unplaced_runs.insert(run);
            }
        }

        for record in &written.records {
            if written.is_private() {
                self.private_records.insert(record.id);
            }
            if relation == Relation::Other || !matcher.has_files_of(record, written)? {
                self.other_records.insert(record.id, progress);
                self.other_findings.extend(&record.findings);
                continue;
            }
            self.records.insert(record.id);
            if relation == Relation::Own {
                self.own.findings.extend(&record.findings);
            }
        }
        Ok(())
    }
}

impl Project {
    /// The work that ends in `tip`, as the branch `branch` or as a commit.
    pub fn work(&self, tip: Oid, base: Option<Oid>, branch: Option<String>) -> Result<Work> {
        let earlier_tip = match &branch {
            Some(branch) => self.upstream.tip(branch)?,
            None => None,
        };
        Ok(Work { tip, base, branch, earlier_tip, takes_waiting: false })
    }

    pub fn belongings(&self, work: &Work) -> Result<Belongings> {
        let commits = self.repo.commits_after(work.base, work.tip)?;
        let mut found = Belongings::default();
        self.read_links(&commits, &mut found.linked)?;
        found.own = found.linked.clone();
        self.inherit_links(work, &commits, &mut found.own)?;

        let noted = self.places.all();
        if !noted.is_empty() {
            self.add_noted(work, &commits, noted, &mut found)?;
        }
        found.runs.extend(&found.own.runs);
        found.commits = commits;
        Ok(found)
    }

    /// Whether a run is known to belong to other work than that of `belongings`.
    pub fn is_of_other_work(&self, run: Oid, belongings: &Belongings) -> Result<bool> {
        if belongings.own.runs.contains(&run) {
            return Ok(false);
        }
        let is_noted = belongings.other_runs.contains_key(&run) || belongings.runs.contains(&run);
        Ok(is_noted || !self.ledger.tagged(LedgerRef::Evidence, Tag::Linked(run))?.is_empty())
    }

    /// Drops the notes on work that has landed or is gone, and whose records the remote has.
    pub fn forget_finished(&self, belongings: &Belongings) -> Result<()> {
        for (name, written) in &belongings.finished {
            if self.is_published(written)? {
                self.places.store().remove(name);
            }
        }
        Ok(())
    }

    fn is_published(&self, written: &Written) -> Result<bool> {
        if let Some(run) = written.run
            && !self.ledger.is_note_published(LedgerRef::Runs, run)?
        {
            return Ok(false);
        }
        for record in &written.records {
            if !self.ledger.is_record_published(record.ledger_ref, record.subject, record.id)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn read_links(&self, commits: &[Oid], subjects: &mut Subjects) -> Result<()> {
        for commit in commits {
            for record in self.ledger.note(LedgerRef::Evidence, *commit)?.records() {
                if let Body::Link(link) = record.fact.body {
                    subjects.runs.extend(link.runs);
                    subjects.findings.extend(link.findings);
                }
            }
        }
        Ok(())
    }

    /// Whoever rebases a branch may not be who wrote its records. Their links count if the work is still there.
    fn inherit_links(&self, work: &Work, commits: &[Oid], subjects: &mut Subjects) -> Result<()> {
        let is_replaced = |tip: &Oid| {
            *tip != work.tip && Some(*tip) != work.base && !commits.contains(tip) && self.repo.has(*tip)
        };
        let Some(earlier_tip) = work.earlier_tip.filter(is_replaced) else { return Ok(()) };
        let mut replaced = self.repo.commits(&[earlier_tip], &[work.tip])?;
        replaced.reverse();
        if Matcher::new(self, work, commits, &Tracker::new(self)?).continues(&replaced)? {
            self.read_links(&replaced, subjects)?;
        }
        Ok(())
    }

    /// Adds what this clone has written, each by its relation to `work`.
    fn add_noted(
        &self,
        work: &Work,
        commits: &[Oid],
        noted: Vec<(String, Written)>,
        found: &mut Belongings,
    ) -> Result<()> {
        let tracker = Tracker::new(self)?;
        let trails: Vec<Trail> =
            noted.iter().map(|(_, written)| tracker.follow(written)).collect::<Result<_>>()?;
        let matcher = Matcher::new(self, work, commits, &tracker);
        let landed = matcher.landed(&trails)?;

        for ((name, written), trail) in noted.into_iter().zip(&trails) {
            let mut relation = matcher.relation(trail, &landed)?;
            // Adding to another branch's run does not make it this one's.
            if let Some(run) = written.run
                && relation == Relation::Own
                && !written.is_anchored_here
                && self.is_of_other_work(run, found)?
            {
                relation = Relation::Landed;
            }
            found.add(&written, trail, relation, &matcher)?;

            let is_about_main = relation == Relation::Own
                && !written.is_private()
                && trail.commits.is_empty()
                && trail.waiting_at.is_none();
            if relation == Relation::Landed
                || is_about_main
                || (trail.branch.is_none() && self.is_old_note(&name))
            {
                found.finished.push((name, written));
            }
        }
        Ok(())
    }

    fn is_old_note(&self, name: &str) -> bool {
        system::age(&self.places.store().path(name)).is_some_and(|age| age > NOTE_LIFETIME)
    }
}
