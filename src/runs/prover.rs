//! Deciding criteria on one snapshot, and recording what was seen.

use anyhow::Result;

use super::{reload, report};
use crate::check::{Evaluator, Requirement, Scope};
use crate::exec::Reuse;
use crate::git::Blobs;
use crate::ledger::Draft;
use crate::model::clause::Layer;
use crate::model::content::{Snapshot, Source};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::record::{Body, Evidence, Grounded, LedgerRef, Note};
use crate::model::report::{Decision, GateReport, RunReport, State};
use crate::model::run::{Criterion, Proof, Run};
use crate::project::Project;

/// Evidence lists no more new files than this.
const MAX_LEFT_BEHIND: usize = 20;

/// A criterion to decide.
pub struct Attempt<'a> {
    pub criterion: &'a Criterion,
    /// `None` if it is decided from git objects alone.
    pub command: Option<&'a str>,
}

/// Proves criteria of one run on one snapshot.
pub struct Prover<'a> {
    pub project: &'a Project,
    pub run: &'a Run,
    /// The run as it was before anything was executed.
    pub note: &'a Note,
    pub snapshot: Snapshot,
    pub reuse: Reuse,
}

impl Prover<'_> {
    /// Decides each criterion, and records the outcome as evidence.
    pub fn decide(&self, attempts: &[Attempt], verdict: Option<&str>) -> Result<Vec<GateReport>> {
        let mut reports = self.evaluate(attempts)?;
        let left = self.left_behind()?;

        let mut drafts = Vec::new();
        let mut outputs = Vec::new();
        for (&Attempt { criterion, command }, report) in attempts.iter().zip(&mut reports) {
            let decision = &mut report.decision;
            if decision.state == State::Error && criterion.spec.proof() == Proof::Frozen {
                decision.next = Some(self.how_to_replace(criterion)?);
            }
            // A command that cannot start, or that has nothing to look at, has failed to prove.
            let passed = decision.state == State::Passed;
            decision.state = if passed { State::Passed } else { State::Failed };
            report.blocks = !passed;

            drafts.push(self.draft(Evidence {
                grounded: Some(grounded(criterion, command, decision)),
                verdict: if passed { verdict.map(str::to_owned) } else { Some(shared_failure(decision)) },
                left: left.clone(),
                ..self.evidence(criterion, Layer::Letter, passed)?
            }));
            let is_content = criterion.spec.proof() == Proof::Content;
            outputs.push(if is_content { decision.summary.clone() } else { decision.output.clone() });
            if passed {
                decision.output.clear();
            }
        }

        let records = self.project.ledger.append(&self.project.author(), drafts)?;
        for (record, output) in records.iter().zip(outputs) {
            self.project.kept.save_output(record.id, &output)?;
        }
        Ok(reports)
    }

    fn evaluate(&self, attempts: &[Attempt]) -> Result<Vec<GateReport>> {
        let Self { project, run, snapshot, .. } = *self;
        let scope = Scope { reuse: self.reuse, ..Scope::of(project, snapshot)? };
        let policy = project.policies.on_disk_or_empty()?;
        let start = project.start_of(run, scope.base)?;

        let mut requirements = Vec::new();
        for &Attempt { criterion, command } in attempts {
            requirements.push(Requirement::criterion(run, criterion, command, policy.clone(), start)?);
        }
        Evaluator::new(project, &scope).evaluate(&requirements)
    }

    pub fn record_opinion(&self, criterion: &Criterion, verdict: Option<String>) -> Result<Vec<GateReport>> {
        let draft = self.draft(Evidence { verdict, ..self.evidence(criterion, Layer::Judgment, true)? });
        self.project.ledger.append(&self.project.author(), vec![draft])?;
        let decision = Decision::new(State::Passed, "a validator's opinion");
        Ok(vec![GateReport::of(&criterion.label, Layer::Judgment, decision)])
    }

    pub fn finish(&self, attempts: Vec<GateReport>) -> Result<RunReport> {
        let run = reload(self.project, self.run)?;
        Ok(RunReport { attempts, ..report(self.project, &run, Some(self.tree_now()?))? })
    }

    /// A worktree may have changed while commands ran.
    fn tree_now(&self) -> Result<Oid> {
        let is_worktree = self.snapshot.source == Source::Worktree;
        Ok(if is_worktree { self.project.worktree.scan(Blobs::Refer)?.tree } else { self.snapshot.tree })
    }

    /// The files that the commands created in the worktree.
    fn left_behind(&self) -> Result<Vec<RepoPath>> {
        let mut changes = self.project.repo.diff(self.snapshot.tree, self.tree_now()?)?;
        changes.retain(|change| change.before.is_none());
        Ok(changes.into_iter().take(MAX_LEFT_BEHIND).map(|change| change.path).collect())
    }

    fn how_to_replace(&self, criterion: &Criterion) -> Result<String> {
        let id = self.run.name_of(criterion);
        let name = self.project.name_of_run(self.run)?;
        let body = format!("{{reason: TEXT, add: [{{run: CMD}}], supersede: [{{id: {id}, by: 1}}]}}");
        Ok(format!("If the command itself is wrong: echo '{body}' | git anchors amend {name}"))
    }

    fn evidence(&self, criterion: &Criterion, layer: Layer, passed: bool) -> Result<Evidence> {
        let tree = self.snapshot.tree;
        Ok(Evidence::new(criterion.id, layer, passed, tree, self.project.content_digest(criterion, tree)?))
    }

    fn draft(&self, evidence: Evidence) -> Draft {
        Draft::on(LedgerRef::Runs, self.run.id, Body::Evidence(evidence)).having_seen(self.note)
    }
}

/// What the tool saw. What the command printed stays in this clone.
fn grounded(criterion: &Criterion, command: Option<&str>, decision: &Decision) -> Grounded {
    let (command, exit) = match command {
        Some(command) => (command.to_owned(), decision.exit),
        None => (criterion.spec.form(), Some(i32::from(decision.state != State::Passed))),
    };
    Grounded { command, exit, output: None, tests: decision.tests, before: decision.before }
}

/// Why it failed, without the words of a test or a program, which follow a colon.
fn shared_failure(decision: &Decision) -> String {
    decision.summary.split(": ").next().unwrap_or_default().to_owned()
}
