//! What `verify` does beside an ordinary check.

use std::rc::Rc;

use anyhow::Result;

use super::judge::{JudgeOutcome, JudgeSession};
use super::{Evaluator, Requirement, Scope, Selection, in_force};
use crate::ci;
use crate::exec::Reuse;
use crate::model::clause::{Clause, Layer};
use crate::model::id::{Digest, Oid};
use crate::model::report::State;
use crate::model::trust::TrustPolicy;
use crate::project::Project;

/// The scope in which `commit` is verified: nothing cached, and nothing believed without a signature.
pub fn scope(project: &Project, commit: Oid, named_base: Option<&str>) -> Result<Scope> {
    let ci::Comparison { base, rules, all_files } = ci::find_base(project, commit, named_base)?;
    Ok(Scope {
        rules,
        all_files,
        reuse: Reuse::Dependencies,
        trust: TrustPolicy::Signed(project.policies.trust_in(rules)),
        ..Scope::new(project.repo.snapshot_of(commit)?, vec![commit], base)
    })
}

/// Fetches the ledger only if something in it could count or is to be shown.
pub fn fetch_ledger_if_needed(
    project: &Project,
    scope: &Scope,
    selection: &Selection,
    will_judge: bool,
) -> Result<()> {
    let has_trust = matches!(&scope.trust, TrustPolicy::Signed(keys) if !keys.is_empty());
    let reads_ledger = |requirement: &Requirement| match requirement.condition.clause {
        Clause::ClosedRun => true,
        Clause::Judgment(_) => will_judge,
        _ => false,
    };
    let needs_ledger = in_force(project, scope, selection)?.iter().any(reads_ledger);
    let has_reviews = project
        .policies
        .in_tree(scope.snapshot.tree)?
        .is_some_and(|policy| policy.gates.iter().any(|gate| gate.ask.is_some()));
    if project.upstream.remote.is_none() || !(has_trust || needs_ledger || has_reviews) {
        return Ok(());
    }

    match project.ledger.fetch() {
        Err(error) if needs_ledger && project.ledger.is_unfetched()? => return Err(error),
        Err(error) => project.console.notice(&format!("{error:#}; going on with the records that are here")),
        Ok(_) => {}
    }
    Ok(())
}

/// Asks each gate's own judge for the verdicts that are missing, and returns their ids.
pub fn judge(project: &Project, scope: &Scope, selection: &Selection) -> Result<Vec<Digest>> {
    let mut requirements = in_force(project, scope, selection)?;
    requirements.retain(|requirement| requirement.condition.layer() == Layer::Judgment);
    let runs =
        if requirements.is_empty() { Vec::new() } else { Evaluator::new(project, scope).closed_runs()? };
    let run = runs.iter().find(|closed| closed.is_certain()).map(|closed| &closed.run);

    let mut scope = scope.clone();
    for same_policy in requirements.chunk_by(|a, b| Rc::ptr_eq(&a.policy, &b.policy)) {
        let session = JudgeSession {
            project,
            scope: &scope,
            requirements: same_policy,
            paths: &[],
            run,
            runs_no_code: false,
        };
        let JudgeOutcome { report, verdict_ids } = session.judge(&same_policy[0].policy)?;
        for verdict in report.verdicts.iter().filter(|verdict| verdict.decision.state == State::Error) {
            project.console.notice(&format!("{}: {}", verdict.gate, verdict.decision.summary));
        }
        scope.own_verdicts.extend(verdict_ids);
    }
    Ok(scope.own_verdicts)
}
