//! What `verify` does beside an ordinary check.

use std::rc::Rc;

use anyhow::Result;

use super::judge::{JudgeOutcome, JudgeSession};
use super::{Evaluator, Requirement, Scope, Selection, in_force};
use crate::ci;
use crate::exec::Reuse;
use crate::model::clause::{Clause, Layer};
use crate::model::id::{Digest, Oid};
use crate::model::refusal::{Kind, Refusal};
use crate::model::report::State;
use crate::model::trust::TrustPolicy;
use crate::project::Project;

pub struct Options<'a> {
    /// What the user gave as `--base`.
    pub base: Option<&'a str>,
    pub selection: &'a Selection,
    pub all_files: bool,
    pub accept_policy: bool,
}

/// The scope in which `commit` is verified: nothing cached, and nothing believed without a signature.
pub fn scope(project: &Project, commit: Oid, options: &Options) -> Result<Scope> {
    let explain = with_step_for_shallow_clone(project);
    let comparison = ci::find_base(project, commit, options.base).map_err(&explain)?;
    let scope = Scope {
        rules: comparison.rules,
        all_files: comparison.all_files || options.all_files,
        landing: comparison.landing,
        reuse: Reuse::Dependencies,
        trust: TrustPolicy::Signed(project.policies.trust_in(comparison.rules)),
        accept_policy: options.accept_policy,
        ..Scope::new(project.repo.snapshot_of(commit)?, vec![commit], comparison.base)
    };
    // The summary for the forge looks for links on every commit.
    if ci::is_running()
        || in_force(project, &scope, options.selection)?.iter().any(Requirement::reads_every_commit)
    {
        comparison.fetch_new_commits(project, commit).map_err(&explain)?;
    }
    Ok(scope)
}

/// In CI, a report is about the same change as `verify`, but also shows what is only said.
pub fn scope_of_report(project: &Project, commit: Oid, base: Option<&str>) -> Result<Scope> {
    let options = Options { base, selection: &Selection::any(), all_files: false, accept_policy: false };
    let scope = scope(project, commit, &options)?;
    if project.upstream.remote.is_some() {
        ci::fetch_records(project)?;
    }
    Ok(Scope { trust: TrustPolicy::Local, ..scope })
}

/// A runner that keeps no credentials can never fetch, however often the job is tried again.
fn with_step_for_shallow_clone(project: &Project) -> impl Fn(anyhow::Error) -> anyhow::Error {
    move |error| {
        let refusal = Refusal::from_error(&error);
        if refusal.kind != Kind::RemoteUnreachable || !project.repo.is_shallow() {
            return error;
        }
        refusal
            .suggest("a full clone needs no fetch: `fetch-depth: 0` on GitHub, `GIT_DEPTH: 0` on GitLab")
            .into()
    }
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
    if project.upstream.remote.is_none() || !(has_trust || needs_ledger || has_reviews || ci::is_running()) {
        return Ok(());
    }

    match ci::fetch_records(project) {
        Err(error) if needs_ledger && project.ledger.is_unfetched()? => return Err(error),
        Err(error) => project.console.notice(&format!("{error:#}; going on with the records that are here")),
        Ok(()) => {}
    }
    Ok(())
}

/// Whether any gate asks for a closed run. Without one, `--prove` has nothing to execute.
pub fn requires_closed_run(project: &Project, scope: &Scope, selection: &Selection) -> Result<bool> {
    let requirements = in_force(project, scope, selection)?;
    Ok(requirements.iter().any(|requirement| matches!(requirement.condition.clause, Clause::ClosedRun)))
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
