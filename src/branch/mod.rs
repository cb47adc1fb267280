//! The report on a branch: what was promised, what was proven, and what needs a look. It executes nothing.

mod gates;
mod runs;
mod sources;

use std::collections::BTreeSet;

use anyhow::Result;

use self::sources::Branch;
use crate::check::{self, Evaluator, Scope};
use crate::model::content::Change;
use crate::model::finding::{Finding, FindingState};
use crate::model::id::Oid;
use crate::model::report::{BranchGate, BranchReport, CheckReport, Concern, ConcernKind, EndedFinding};
use crate::project::{Belongings, Project, Work};
use crate::reviews;

/// From the records and the cache. `scope` is that of a commit, and `name` that of its local branch.
pub fn report(project: &Project, scope: &Scope, name: Option<String>) -> Result<BranchReport> {
    let branch = Branch::new(project, scope, &[])?;
    let gates = Evaluator::new(project, scope).recall(&branch.requirements, &branch.trust)?;
    branch.report(name, gates, &[], &[])
}

/// With the gates as `verify` has just decided them, which were those called `names`, or all.
pub fn report_on_check(
    project: &Project,
    scope: &Scope,
    names: &[String],
    check: &CheckReport,
) -> Result<BranchReport> {
    let branch = Branch::new(project, scope, names)?;
    let gates = branch
        .requirements
        .iter()
        .zip(&check.gates)
        .map(|(requirement, report)| check::branch_gate(requirement, report));
    let verified_runs: Vec<Oid> =
        check.gates.iter().flat_map(|gate| &gate.decision.subjects).copied().collect();
    branch.report(project.repo.branch_of(scope.snapshot)?, gates.collect(), &verified_runs, &check.warnings)
}

impl Branch<'_> {
    fn report(
        &self,
        name: Option<String>,
        gates: Vec<BranchGate>,
        verified_runs: &[Oid],
        warnings: &[String],
    ) -> Result<BranchReport> {
        let Self { project, scope, .. } = *self;
        let commit = scope.heads[0];
        let work = Work { takes_waiting: true, ..project.work(commit, scope.base, name.clone())? };
        let belongings = project.belongings(&work)?;
        let changes = project.repo.diff(project.repo.tree_of(scope.base)?, scope.snapshot.tree)?;

        let mut attention = gates::concerns(&gates);
        attention.extend(self.policy_concerns(&changes)?);
        let mut runs = Vec::new();
        for run in self.runs(&belongings)? {
            let summary = self.summarise(&run, verified_runs.contains(&run.id))?;
            attention.extend(runs::concerns(&run, &summary, commit));
            runs.push(summary);
        }
        let mut ended_findings = Vec::new();
        for finding in self.findings(&belongings, &changes)? {
            let concern = |kind| Concern {
                finding: Some(finding.id.clone()),
                ..Concern::new(kind, &finding.path.to_string(), &finding.title)
            };
            match finding.state {
                FindingState::Open => {
                    attention.push(Concern {
                        by: Some(finding.by.to_string()),
                        ..concern(ConcernKind::OpenFinding)
                    });
                }
                FindingState::Dismissed => attention.push(Concern {
                    reason: Some(how_it_ended(&finding)),
                    by: finding.ended_by.as_ref().map(ToString::to_string),
                    ..concern(ConcernKind::DismissedFinding)
                }),
                FindingState::Overruled | FindingState::Resolved => ended_findings.push(EndedFinding {
                    how: how_it_ended(&finding),
                    id: finding.id,
                    path: finding.path,
                    title: finding.title,
                    state: finding.state,
                }),
            }
        }
        attention.extend(warnings.iter().map(|warning| Concern::new(ConcernKind::Warning, "", warning)));
        attention.sort_by_key(|concern| concern.kind);

        Ok(BranchReport {
            branch: name,
            commit,
            base: scope.base,
            commits: belongings.commits.len(),
            files: changes.len(),
            attention,
            runs,
            gates,
            ended_findings,
            reviews_due: reviews::due_among(project, scope.snapshot.tree, &changes)?,
        })
    }

    /// The work's own, and any that another clone has written on its files as they are.
    fn findings(&self, belongings: &Belongings, changes: &[Change]) -> Result<Vec<Finding>> {
        let mut findings = reviews::findings_with_ids(self.project, &belongings.own.findings)?;
        let mut seen: BTreeSet<_> = findings.iter().map(|finding| finding.hash).collect();
        seen.extend(&belongings.other_findings);
        for change in changes {
            let Some(blob) = change.blob_after() else { continue };
            let on_blob = reviews::findings_on(self.project, blob)?;
            findings.extend(
                on_blob
                    .into_iter()
                    .filter(|finding| finding.path == change.path && seen.insert(finding.hash)),
            );
        }
        Ok(findings)
    }
}

fn how_it_ended(finding: &Finding) -> String {
    finding.steps.last().map_or_default(|step| step.text().to_owned())
}
