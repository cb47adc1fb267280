//! Freezing a goal and its criteria.

use std::rc::Rc;

use anyhow::{Context, Result};

use super::report;
use crate::check::{Evaluator, Requirement, Scope};
use crate::exec::Reuse;
use crate::ledger::Draft;
use crate::model::content::{Edit, Snapshot};
use crate::model::id::Oid;
use crate::model::policy::Policy;
use crate::model::record::{Anchor, Body, LabelledCriterion, LedgerRef, Record, Tag};
use crate::model::refusal::{Kind, Refusal};
use crate::model::report::{RunReport, State};
use crate::model::run::{AnchorBody, CriterionSpec, Slug};
use crate::model::text;
use crate::project::Project;

/// An anchor lists no more changes to protected files than this, so that its record stays small.
const MAX_PROTECTED_EDITS: usize = 1000;

pub fn anchor(project: &Project, slug: &Slug, body: AnchorBody) -> Result<RunReport> {
    let policy = project.policies.on_disk_or_empty()?;
    let goal = text::required(&body.goal, "`goal`")?;
    if body.criteria.is_empty() {
        return Err(Kind::NoCriteria
            .because("a run needs at least one criterion")
            .suggest("add --run CMD or --test NAME, or `criteria` in the body")
            .into());
    }
    for spec in &body.criteria {
        spec.check(&policy)?;
    }
    require_unused(project, slug)?;
    let snapshot = project.worktree_snapshot()?;
    require_failing(project, &policy, snapshot, &body.criteria)?;

    let head = project.repo.head()?;
    let base = project.upstream.base(head.as_slice())?;
    let protected = protected_edits(project, &body.criteria, base.or(head), snapshot.tree)?;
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
        protected,
        model: project.agent_model(),
    };

    let run = project.ledger.with_lock(|| {
        // Another process may have taken the slug while the commands ran.
        require_unused(project, slug)?;
        let records = project.ledger.append(&project.author(), vec![Draft::anchor(Body::Anchor(anchor))])?;
        approve_commands(project, &records[0], &criteria)?;
        let run = project.run_by_id(records[0].subject())?.context("the run was not stored")?;
        project.track_run(&run)?;
        Ok(run)
    })?;
    report(project, &run, Some(snapshot.tree))
}

/// How the files that `untouched` criteria protect already differ from the commit `from`.
fn protected_edits(
    project: &Project,
    specs: &[CriterionSpec],
    from: Option<Oid>,
    tree: Oid,
) -> Result<Vec<Edit>> {
    let mut protected = Vec::new();
    for spec in specs {
        if spec.untouched.is_some()
            && let Ok(Some(globs)) = spec.scope()
        {
            protected.push(globs);
        }
    }
    if protected.is_empty() {
        return Ok(Vec::new());
    }

    let mut changes = project.repo.diff(project.repo.tree_of(from)?, tree)?;
    changes.retain(|change| protected.iter().any(|globs| globs.matches_change(change)));
    changes.truncate(MAX_PROTECTED_EDITS);
    Ok(changes.into_iter().map(|change| (change.path, change.after)).collect())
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
    for (index, criterion) in criteria.iter().enumerate() {
        if let Some(command) = &criterion.spec.run {
            project.approve_command(record.part(index), command.trim())?;
        }
    }
    Ok(())
}

/// A test that passes before the work shows nothing about it; nor does one that cannot start.
pub(super) fn require_failing(
    project: &Project,
    policy: &Rc<Policy>,
    snapshot: Snapshot,
    specs: &[CriterionSpec],
) -> Result<()> {
    let mut requirements = Vec::new();
    for spec in specs.iter().filter(|spec| spec.fails_before == Some(true)) {
        let condition = spec.condition(&spec.form(), None).map_err(Refusal::from)?;
        requirements.push(Requirement::proof(condition, policy.clone(), Some(snapshot.tree)));
    }
    if requirements.is_empty() {
        return Ok(());
    }

    let scope = Scope { reuse: Reuse::Outputs, ..Scope::of(project, snapshot)? };
    for report in Evaluator::new(project, &scope).evaluate(&requirements)? {
        let name = report.name;
        let refusal = match report.decision.state {
            State::Failed => continue,
            State::Passed => Kind::AlreadyPasses
                .because(format!("`{name}` passes already, although its criterion says `fails_before`"))
                .suggest("write a test that fails without the work")
.suggest("a runner may pass when it finds no such test yet; then write the test first, or name it with --test"),
            _ => Kind::SchemaViolation
                .because(format!("`{name}` is no failing test: {}", report.decision.summary))
                .suggest("give a command that runs and fails"),
        };
        return Err(refusal.into());
    }
    Ok(())
}
