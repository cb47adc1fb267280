//! Freezing a goal and its criteria.

use std::rc::Rc;

use anyhow::{Context, Result};

use super::report;
use crate::check::{Evaluator, Requirement, Scope};
use crate::exec::Reuse;
use crate::ledger::{Draft, LocalObject};
use crate::model::content::Snapshot;
use crate::model::policy::Policy;
use crate::model::record::{Anchor, Body, LabelledCriterion, LedgerRef, Record, Tag};
use crate::model::refusal::{Kind, Refusal};
use crate::model::report::{RunReport, State};
use crate::model::run::{AnchorBody, CriterionSpec, Slug};
use crate::model::text;
use crate::project::Project;

pub fn anchor(project: &Project, slug: &Slug, body: AnchorBody) -> Result<RunReport> {
    let policy = project.policies.on_disk_or_empty()?;
    let goal = text::required(&body.goal, "`goal`")?;
    if body.criteria.is_empty() {
        return Err(Kind::NoCriteria
            .because("a run needs at least one criterion")
            .suggest("add `criteria`, or --criterion TEXT")
            .into());
    }
    body.criteria.iter().try_for_each(|spec| spec.check(&policy))?;
    require_unused(project, slug)?;
    let snapshot = project.worktree_snapshot()?;
    require_failing(project, &policy, snapshot, &body.criteria)?;

    let head = project.repo.head()?;
    let base = project.upstream.base(head.as_slice())?;
    let guarded: Vec<_> = body
        .criteria
        .iter()
        .filter(|spec| spec.untouched.is_some())
        .filter_map(|spec| spec.scope().ok()?)
        .collect();
    let changes = if guarded.is_empty() {
        Vec::new()
    } else {
        project.repo.diff(project.repo.tree_of(base.or(head))?, snapshot.tree)?
    };
    let protected = changes
        .into_iter()
        .filter(|change| guarded.iter().any(|paths| paths.matches(&change.path)))
        .map(|change| (change.path, change.after));
    let criteria = LabelledCriterion::after(0, &body.criteria);
    let anchor = Anchor {
        slug: slug.clone(),
        goal,
        plan: body.plan,
        rigor: body.rigor,
        criteria: criteria.clone(),
        snapshot: snapshot.tree,
        head,
        base,
        protected: protected.take(1000).collect(),
        model: project.agent_model(),
    };
    let run = project.ledger.with_lock(|| {
        require_unused(project, slug)?;
        let records = project.ledger.append(
            &project.author(),
            vec![Draft::anchor(Body::Anchor(anchor))],
            &[LocalObject::Snapshot(snapshot.tree)],
        )?;
        approve_commands(project, &records[0], &criteria)?;
        let run = project.run_by_id(records[0].subject())?.context("the run was not stored")?;
        project.track_run(&run).map(|()| run)
    })?;
    report(project, &run, Some(snapshot.tree))
}

fn require_unused(project: &Project, slug: &Slug) -> Result<()> {
    if project.ledger.tagged(LedgerRef::Runs, Tag::Slug(slug.as_str()))?.is_empty() {
        return Ok(());
    }
    Err(Kind::RunExists
        .because(format!("there is a run `{slug}` already"))
        .suggest(format!("choose another slug, or see: git anchors status {slug}"))
        .into())
}

/// Commands that were written here need no confirmation here.
pub(super) fn approve_commands(
    project: &Project,
    record: &Record,
    criteria: &[LabelledCriterion],
) -> Result<()> {
    let commands = criteria
        .iter()
        .enumerate()
        .filter_map(|(index, criterion)| Some((index, criterion.spec.run.as_ref()?)));
    commands
        .into_iter()
        .try_for_each(|(index, command)| project.approve_command(record.part(index), command.trim()))
}

/// A test that passes before the work shows nothing about it; nor does one that cannot start.
pub(super) fn require_failing(
    project: &Project,
    policy: &Rc<Policy>,
    snapshot: Snapshot,
    specs: &[CriterionSpec],
) -> Result<()> {
    let in_force = |spec: &CriterionSpec| {
        let condition = spec.condition(&spec.form(), None).map_err(Refusal::from)?;
        Ok(Requirement::proof(condition, policy.clone(), Some(snapshot.tree)))
    };
    let gates = specs
        .iter()
        .filter(|spec| spec.fails_before == Some(true))
        .map(in_force)
        .collect::<Result<Vec<_>>>()?;
    if gates.is_empty() {
        return Ok(());
    }
    let scope = Scope { reuse: Reuse::Outputs, ..Scope::of(project, snapshot)? };
    match Evaluator::new(project, &scope)
        .evaluate(&gates)?
        .into_iter()
        .find(|report| report.decision.state != State::Failed)
    {
        None => Ok(()),
        Some(report) if report.decision.state == State::Passed => Err(Kind::AlreadyPasses
            .because(format!("`{}` passes already, although its criterion says `fails_before`", report.name))
            .suggest("write a test that fails without the work")
            .into()),
        Some(report) => Err(Kind::SchemaViolation
            .because(format!("`{}` is no failing test: {}", report.name, report.decision.summary))
            .suggest("give a command that runs and fails")
            .into()),
    }
}
