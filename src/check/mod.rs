//! Picks the clauses in force, and asks the layer of each.

pub mod act;
mod closed_run;
mod commands;
mod evaluator;
pub mod fix;
mod in_force;
pub mod judge;
pub mod people;
pub mod push;
pub mod receive;
mod scope;
pub mod verify;

use anyhow::Result;

pub use self::closed_run::prints_of;
pub use self::evaluator::Evaluator;
pub use self::in_force::{InForce, Selection, in_force};
pub use self::scope::Scope;
use crate::ledger::Draft;
use crate::model::clause::{Clause, Form, Layer};
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::policy::{Gate, Policy};
use crate::model::record::{Body, Book, GateResult};
use crate::model::report::{CheckReport, GateReport, Occasion, Origin, State};
use crate::model::run::CriterionSpec;
use crate::project::Project;

/// Decides the selected gates on the scope's snapshot.
pub fn check(
    project: &Project,
    scope: &Scope,
    selection: &Selection,
    occasion: Occasion,
) -> Result<CheckReport> {
    let gates = in_force(project, scope, selection)?;
    let mut reports = Evaluator::new(project, scope).evaluate(&gates)?;
    for report in reports.iter_mut().filter(|report| report.decision.state == State::Passed) {
        report.decision.output.clear();
    }
    let own = gates.iter().filter(|gate| gate.origin == Origin::Snapshot).map(|gate| &gate.gate);
    let warnings = if occasion == Occasion::Check {
        unused_patterns_once(project, scope, &own.collect::<Vec<_>>())?
    } else {
        Vec::new()
    };
    let Scope { snapshot, base, .. } = *scope;
    Ok(CheckReport {
        snapshot: snapshot.tree,
        commit: snapshot.commit(),
        base,
        gates: reports,
        to_review: 0,
        warnings,
        occasion,
    })
}

/// The policies whose grants bind the worktree: its own first, then HEAD's and the base's.
pub fn binding_policies(project: &Project) -> Result<Vec<std::rc::Rc<Policy>>> {
    let head = project.repo.head()?;
    let earlier = [head, project.upstream.base(head.as_slice())?]
        .map(|commit| project.policies.in_commit(commit).ok().flatten());
    Ok(project.policies.on_disk().ok().flatten().into_iter().chain(earlier.into_iter().flatten()).collect())
}

/// The `untouched` clause that forbids an edit of `path`. A file that is touched already may be put back.
pub fn protector(project: &Project, path: &RepoPath) -> Result<Option<String>> {
    let protects = |gate: &Gate| {
        gate.blocking && matches!(gate.clause, Some(Clause::Content(Form::Untouched))) && gate.covers(path)
    };
    // Most edits are nowhere near such a clause, and are let through without a look at any file.
    let in_policy = binding_policies(project)?.iter().flat_map(|policy| &policy.gates).any(protects);
    let guards = |spec: &CriterionSpec| {
        spec.untouched.is_some() && spec.scope().is_ok_and(|paths| paths.is_some_and(|it| it.matches(path)))
    };
    if !in_policy
        && !project.current_run()?.is_some_and(|run| run.active().any(|criterion| guards(&criterion.spec)))
    {
        return Ok(None);
    }
    let scope = Scope::of(project, project.workspace.worktree()?)?;
    let mut gates = in_force(
        project,
        &scope,
        &Selection { policy_optional: true, ..Selection::new(&Selection::ALL, &[]) },
    )?;
    gates.retain(|gate| protects(gate));
    let reports = Evaluator::new(project, &scope).evaluate(&gates)?;
    let binds = |(gate, report): &(&InForce, GateReport)| {
        let is_accepted = gate.replaced.is_some() && report.decision.state == State::Overruled;
        !is_accepted && report.decision.details.iter().all(|detail| detail.path != *path)
    };
    Ok(gates.iter().zip(reports).find(binds).map(|(gate, _)| gate.name.clone()))
}

/// Records the letter results of checks on commits, without their output.
///
/// The check stands whether or not this works, so a failure is only mentioned.
pub fn record(project: &Project, reports: &[&CheckReport]) {
    let write = || -> Result<()> {
        let (by, signs) = (project.by(), project.repo.config("anchors.signingKey").is_some());
        let mut drafts = Vec::new();
        for report in reports {
            let results: Vec<GateResult> =
                report.gates.iter().filter_map(|gate| result_of(report, gate)).collect();
            let known = if results.is_empty() {
                Vec::new()
            } else {
                project.ledger.records(Book::Evidence, report.snapshot)?
            };
            for result in results {
                let is_alike =
                    |known: &GateResult| GateResult { passed: result.passed, ..known.clone() } == result;
                let last = known.iter().rev().find(|record| {
                    record.by == by && matches!(&record.body, Body::Result(known) if is_alike(known))
                });
                let is_known = last.is_some_and(|last| {
                    matches!(&last.body, Body::Result(known) if *known == result)
                        && last.signatures().next().is_some() == signs
                });
                drafts.extend(
                    (!is_known).then(|| Draft::on(Book::Evidence, report.snapshot, Body::Result(result))),
                );
            }
        }
        project.ledger.append(&by, drafts, &[]).map(drop)
    };
    if let Err(error) = write() {
        project.console.notice(&format!("the results were not recorded: {error:#}"));
    }
}

fn result_of(report: &CheckReport, gate: &GateReport) -> Option<GateResult> {
    let is_own_fact = gate.layer == Layer::Letter
        && gate.decision.signed_by.is_none()
        && matches!(gate.decision.state, State::Passed | State::Failed);
    Some(GateResult {
        gate: gate.name.clone(),
        definition: gate.definition,
        commit: report.commit.filter(|_| is_own_fact)?,
        base: report.base,
        given: gate.given,
        passed: gate.decision.state == State::Passed,
    })
}

/// A pattern that matches no file may be a typo that turns its gate off.
pub fn unused_patterns(project: &Project, tree: Oid, gates: &[&Gate]) -> Result<Vec<String>> {
    let patterns = gates.iter().flat_map(|gate| {
        let (inputs, context) = (
            gate.command().and_then(|it| it.inputs.as_ref()),
            gate.judgment().and_then(|it| it.context.as_ref()),
        );
        [gate.paths.as_ref(), inputs, context].into_iter().flatten().map(|globs| (&gate.name, globs))
    });
    let patterns: Vec<_> = patterns.collect();
    let files = if patterns.is_empty() { Vec::new() } else { project.repo.files(tree)? };
    let unused = patterns.into_iter().flat_map(|(name, globs)| {
        globs.unused(files.iter().map(|(path, _)| path)).into_iter().map(move |pattern| (name, pattern))
    });
    Ok(unused.map(|(name, pattern)| format!("{name}: `{pattern}` matches no file")).collect())
}

/// Looks again only when the gates or the set of files may have changed.
fn unused_patterns_once(project: &Project, scope: &Scope, gates: &[&Gate]) -> Result<Vec<String>> {
    let head = project.repo.tree_of(scope.heads.first().copied())?;
    let mut changes = project.repo.diff(head, scope.snapshot.tree)?;
    changes.retain(|change| change.before.is_none() || change.after.is_none());
    let key = Digest::of(&(
        gates.iter().map(|gate| gate.digest).collect::<Vec<_>>(),
        head,
        changes.iter().map(|it| &it.path).collect::<Vec<_>>(),
    ));
    project.repo.cache().memo("patterns", key, || unused_patterns(project, scope.snapshot.tree, gates))
}
