//! Deciding criteria on one snapshot, and recording what was seen.

use anyhow::Result;

use super::{reload, report};
use crate::check::{Evaluator, Requirement, Scope};
use crate::exec::Reuse;
use crate::git::Blobs;
use crate::ledger::{Draft, LocalObject};
use crate::model::clause::Layer;
use crate::model::content::{Snapshot, Source};
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::record::{Body, Evidence, Grounded, LedgerRef, Note};
use crate::model::report::{Decision, GateReport, RunReport, State};
use crate::model::run::{Criterion, Proof, Run};
use crate::model::text;
use crate::project::Project;
use crate::system;

/// How much of a passing command's output goes into the ledger.
const KEPT_LINES: usize = 20;

pub struct Prover<'a> {
    pub project: &'a Project,
    pub run: &'a Run,
    /// The run as it was before anything was executed.
    pub note: &'a Note,
    pub snapshot: Snapshot,
    pub reuse: Reuse,
}

impl Prover<'_> {
    /// `due` has each criterion with its command, if a command decides it.
    pub fn decide(
        &self,
        due: &[(&Criterion, Option<&str>)],
        verdict: Option<&str>,
    ) -> Result<Vec<GateReport>> {
        let Self { project, run, snapshot, .. } = *self;
        let scope = Scope { reuse: self.reuse, ..Scope::of(project, snapshot)? };
        let (policy, start) = (project.policies.on_disk_or_empty()?, project.start_of(run, scope.base)?);
        let gates = due.iter().map(|(criterion, command)| {
            Requirement::criterion(run, criterion, *command, policy.clone(), start)
        });
        let mut reports = Evaluator::new(project, &scope).evaluate(&gates.collect::<Result<Vec<_>>>()?)?;
        let left = self.left_behind()?;
        let (mut drafts, mut kept) = (Vec::new(), vec![LocalObject::Snapshot(snapshot.tree)]);
        for ((criterion, command), report) in due.iter().zip(&mut reports) {
            let decision = &mut report.decision;
            if decision.state == State::Error && criterion.spec.proof() == Proof::Frozen {
                decision.next = Some(self.how_to_replace(criterion)?);
            }
            // A command that cannot start, or that has nothing to look at, has failed to prove.
            let passed = decision.state == State::Passed;
            (decision.state, report.blocks) = (if passed { State::Passed } else { State::Failed }, !passed);
            drafts.push(self.draft(Evidence {
                grounded: Some(grounded(criterion, *command, decision)),
                verdict: if passed { verdict.map(str::to_owned) } else { Some(decision.summary.clone()) },
                left: left.clone(),
                ..self.evidence(criterion, Layer::Letter, passed)?
            }));
            kept.push(LocalObject::Output(decision.output.clone()));
            if passed {
                decision.output.clear();
            }
        }
        project.ledger.append(&project.author(), drafts, &kept)?;
        Ok(reports)
    }

    pub fn opine(&self, criterion: &Criterion, verdict: Option<String>) -> Result<Vec<GateReport>> {
        let draft = self.draft(Evidence { verdict, ..self.evidence(criterion, Layer::Judgment, true)? });
        self.project.ledger.append(
            &self.project.author(),
            vec![draft],
            &[LocalObject::Snapshot(self.snapshot.tree)],
        )?;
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
        Ok(if is_worktree { self.project.worktree.scan(Blobs::Keep)?.tree } else { self.snapshot.tree })
    }

    fn left_behind(&self) -> Result<Vec<RepoPath>> {
        let changes = self.project.repo.diff(self.snapshot.tree, self.tree_now()?)?.into_iter();
        Ok(changes.filter(|change| change.before.is_none()).map(|change| change.path).take(20).collect())
    }

    fn how_to_replace(&self, criterion: &Criterion) -> Result<String> {
        let (id, name) = (self.run.name_of(criterion), self.project.name_of_run(self.run)?);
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

/// What the tool saw. Output is kept only of a pass, and with secrets masked.
fn grounded(criterion: &Criterion, command: Option<&str>, decision: &Decision) -> Grounded {
    let passed = decision.state == State::Passed;
    let (command, exit, shown) = match command {
        Some(command) => (command.to_owned(), decision.exit, &decision.output),
        None => (criterion.spec.form(), Some(i32::from(!passed)), &decision.summary),
    };
    let own = criterion.spec.env.iter().flatten().map(|(name, value)| (name.clone(), value.0.clone()));
    let output =
        passed.then(|| text::tail(&text::mask(shown, system::variables().chain(own)), KEPT_LINES).to_owned());
    Grounded { command, exit, output }
}
