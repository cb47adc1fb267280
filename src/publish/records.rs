//! The records that go with some pieces of work. Nothing of other work may leave.

use std::collections::HashSet;

use anyhow::Result;

use crate::check::{Evaluator, Scope};
use crate::model::content::Change;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::record::{Body, LedgerRef, Note, Outcome, Record};
use crate::model::report::CheckReport;
use crate::model::run::Run;
use crate::project::{Belongings, Progress, Project, Work};

/// Says of each unpublished record whether it goes with `works`.
pub(super) struct OutgoingRecords<'a> {
    project: &'a Project,
    pub works: Vec<(Work, Belongings)>,
    /// The commits whose results and links go.
    commits: HashSet<Oid>,
    /// The subjects of the assents and verdicts that the gates' decisions rest on.
    subjects: HashSet<Oid>,
    runs: HashSet<Oid>,
    records: HashSet<Digest>,
}

/// The content of one piece of work, by which records are matched that have no note of a branch.
struct Content<'a> {
    project: &'a Project,
    tip_tree: Oid,
    trees: HashSet<Oid>,
    /// What its commits add.
    blobs: HashSet<Oid>,
}

impl<'a> OutgoingRecords<'a> {
    pub fn collect(project: &'a Project, works: Vec<Work>, checks: &[&CheckReport]) -> Result<Self> {
        let gates = checks.iter().flat_map(|check| &check.gates);
        let mut outgoing = Self {
            project,
            works: Vec::new(),
            commits: HashSet::new(),
            subjects: gates.flat_map(|gate| &gate.decision.subjects).copied().collect(),
            runs: HashSet::new(),
            records: HashSet::new(),
        };
        let runs: Vec<Run> =
            project.ledger.unpublished(LedgerRef::Runs)?.iter().filter_map(Run::fold).collect();
        let reviews: Vec<Record> =
            project.ledger.unpublished(LedgerRef::Reviews)?.iter().flat_map(Note::records).collect();
        for work in works {
            let mut belongings = project.belongings(&work)?;
            outgoing.add_runs_by_content(&work, &mut belongings, &runs)?;
            outgoing.add_reviews(&work, &mut belongings, &reviews)?;
            outgoing.commits.extend(belongings.commits.iter().chain([&work.tip]));
            outgoing.runs.extend(&belongings.runs);
            outgoing.records.extend(&belongings.records);
            outgoing.works.push((work, belongings));
        }
        Ok(outgoing)
    }

    /// Also takes the results and links on any commit that leads to one of `tips`.
    pub fn add_commits_under(&mut self, tips: &[Oid]) -> Result<()> {
        let Project { repo, ledger, .. } = self.project;
        let records = ledger.unpublished(LedgerRef::Evidence)?.into_iter().flat_map(|note| note.records());
        self.commits.extend(repo.reachable_among(records.filter_map(|record| commit_of(&record)), tips)?);
        Ok(())
    }

    pub fn includes(&self, ledger_ref: LedgerRef, record: &Record) -> bool {
        if ledger_ref == LedgerRef::Runs {
            return self.runs.contains(&record.subject());
        }
        if let Some(commit) = commit_of(record) {
            return self.commits.contains(&commit);
        }
        self.records.contains(&record.id) || (ledger_ref == LedgerRef::Evidence && self.is_relied_on(record))
    }

    /// A verdict is filed under its file's content, which a private file may share with a pushed one.
    fn is_relied_on(&self, record: &Record) -> bool {
        let repo = &self.project.repo;
        let is_in = |commit, path: &RepoPath| repo.commit_has_path(commit, path).unwrap_or(false);
        let is_pushed = |path: &RepoPath| {
            self.works.iter().any(|(work, _)| is_in(Some(work.tip), path) || is_in(work.base, path))
        };
        self.subjects.contains(&record.subject()) && record.body.paths().iter().all(is_pushed)
    }

    /// The runs that closed on this very change, wherever they were written; and those of format 1 that closed on a commit.
    fn add_runs_by_content(
        &self,
        work: &Work,
        belongings: &mut Belongings,
        unpublished: &[Run],
    ) -> Result<()> {
        let project = self.project;
        let is_candidate = |run: &&Run| {
            run.closed().is_some_and(|(_, close)| close.reason.is_none())
                && !belongings.runs.contains(&run.id)
                && belongings.other_runs.get(&run.id) != Some(&Progress::Committed)
        };
        let candidates: Vec<&Run> = unpublished.iter().filter(is_candidate).collect();
        if candidates.is_empty() {
            return Ok(());
        }

        let scope = Scope::new(project.repo.snapshot_of(work.tip)?, vec![work.tip], work.base);
        let closed_here = Evaluator::new(project, &scope).closed_runs()?;
        let content = Content::of(project, work, belongings)?;
        for run in candidates {
            let is_on_a_commit =
                run.closed().is_some_and(|(_, close)| content.trees.contains(&close.snapshot));
            if is_on_a_commit
                || closed_here.iter().any(|closed| closed.run.id == run.id && closed.is_certain())
            {
                belongings.runs.insert(run.id);
                belongings.own.runs.insert(run.id);
            }
        }
        Ok(())
    }

    /// The reviews and steps that are about the content of `work`, unless they are of other, committed work.
    fn add_reviews(&self, work: &Work, belongings: &mut Belongings, unpublished: &[Record]) -> Result<()> {
        let is_candidate = |record: &&Record| {
            !belongings.records.contains(&record.id)
                && belongings.other_records.get(&record.id) != Some(&Progress::Committed)
        };
        let candidates: Vec<&Record> = unpublished.iter().filter(is_candidate).collect();
        if !candidates.is_empty() {
            let content = Content::of(self.project, work, belongings)?;
            for record in candidates {
                let is_unclaimed = !belongings.other_records.contains_key(&record.id);
                if content.has(record, is_unclaimed)? {
                    belongings.records.insert(record.id);
                }
            }
        }
        self.keep_findings_whole(belongings, unpublished)
    }

    /// A step goes with its finding, and with the other steps of its test: a pass resolves nothing without the failure.
    fn keep_findings_whole(&self, belongings: &mut Belongings, unpublished: &[Record]) -> Result<()> {
        for note in unpublished.chunk_by(|a, b| a.subject() == b.subject()) {
            for record in note {
                let Body::Outcome(step) = &record.body else { continue };
                if let Some(review) = self.unpublished_review_with(step.finding, note)? {
                    let review_stays =
                        belongings.private_records.contains(&review) && !belongings.records.contains(&review);
                    if review_stays {
                        belongings.records.remove(&record.id);
                        belongings.own.findings.remove(&step.finding);
                    } else if belongings.records.contains(&record.id) {
                        belongings.records.insert(review);
                    }
                }
                if belongings.records.contains(&record.id) && step.command.is_some() {
                    let steps = note.iter().filter(|other| is_step_of_same_test(other, step));
                    belongings.records.extend(steps.map(|other| other.id));
                }
            }
        }
        Ok(())
    }

    /// The id of the review among `note` that reported `finding`, unless the remote has it.
    fn unpublished_review_with(&self, finding: Digest, note: &[Record]) -> Result<Option<Digest>> {
        let reports_it = |record: &&Record| {
            matches!(record.body, Body::Review(_)) && record.finding_ids().contains(&finding)
        };
        let Some(review) = note.iter().find(reports_it) else { return Ok(None) };
        if self.project.ledger.is_record_published(LedgerRef::Reviews, review.subject(), review.id)? {
            return Ok(None);
        }
        Ok(Some(review.id))
    }
}

fn is_step_of_same_test(record: &Record, step: &Outcome) -> bool {
    let Body::Outcome(other) = &record.body else { return false };
    other.finding == step.finding && other.command == step.command
}

impl<'a> Content<'a> {
    fn of(project: &'a Project, work: &Work, belongings: &Belongings) -> Result<Self> {
        let repo = &project.repo;
        let mut content = Self {
            project,
            tip_tree: repo.commit(work.tip)?.tree,
            trees: HashSet::new(),
            blobs: HashSet::new(),
        };
        for commit in &belongings.commits {
            content.trees.insert(repo.commit(*commit)?.tree);
            content.blobs.extend(repo.changes_of(*commit)?.iter().filter_map(Change::blob_after));
        }
        // Any two empty files are alike, and say nothing of each other.
        content.blobs.remove(&repo.hash_blob(&[])?);
        Ok(content)
    }

    /// Whether a review or a step is about this content. What the work leaves alone counts only if `takes_unchanged`.
    fn has(&self, record: &Record, takes_unchanged: bool) -> Result<bool> {
        let (path, blob) = match &record.body {
            Body::Review(review) => (&review.path, Some(record.subject())),
            Body::Outcome(step) if step.snapshot.is_some_and(|tree| self.trees.contains(&tree)) => {
                return Ok(true);
            }
            Body::Outcome(step) => (&step.path, step.blob),
            _ => return Ok(false),
        };
        let Some(blob) = blob else { return Ok(false) };
        let at_tip = self.project.repo.blob_at(self.tip_tree, path)?;
        Ok((self.blobs.contains(&blob) && at_tip.is_some()) || (takes_unchanged && at_tip == Some(blob)))
    }
}

/// The commit that a gate result or a link goes with.
fn commit_of(record: &Record) -> Option<Oid> {
    match &record.body {
        Body::Result(result) => Some(result.commit),
        Body::Link(_) => Some(record.subject()),
        _ => None,
    }
}
