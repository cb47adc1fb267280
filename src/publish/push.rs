//! A push: every ref is checked, and the records of its work go with it.

use anyhow::Result;

use super::records::OutgoingRecords;
use crate::assent::WaitMode;
use crate::check::{Scope, Selection, check, record};
use crate::ledger;
use crate::model::push::{PushedRef, is_dry_run};
use crate::model::record::LedgerRef;
use crate::model::refusal::Exit;
use crate::model::report::{CheckReport, Occasion, PushReport, RefReport, Report};
use crate::model::text::counted;
use crate::project::{Project, Work};
use crate::system::ancestry;

pub fn pre_push(project: &Project, remote: &str, refs: &[PushedRef]) -> Result<PushReport> {
    let is_upstream = project.upstream.source().is_some_and(|source| project.repo.is_remote(&source, remote));
    let mut report = PushReport::default();
    let mut scopes: Vec<Scope> = Vec::new();
    let mut works = Vec::new();
    for pushed in refs.iter().filter(|pushed| pushed.holds_code()) {
        let Some(scope) = Scope::of_pushed(project, pushed, is_upstream)? else { continue };
        works.push(work_of(project, pushed, &scope)?);
        if scopes.iter().any(|checked| checked.snapshot == scope.snapshot && checked.base == scope.base) {
            continue;
        }
        let scope = scope.asking("push", WaitMode::Unlimited);
        let check = check(project, &scope, &Selection::of_push(), Occasion::Push)?;
        report.refs.push(RefReport { name: pushed.name.clone(), check: Some(check), objection: None });
        scopes.push(scope);
    }
    let objections = objections_to_own_refs(project, refs, &works)?;

    let checks: Vec<&CheckReport> = report.refs.iter().filter_map(|pushed| pushed.check.as_ref()).collect();
    for check in &checks {
        record(project, check);
    }

    // A push of the ledger's own refs carries the records itself, and must find the remote as git has seen it.
    let pushes_ledger = refs.iter().any(|pushed| pushed.name.starts_with(ledger::REFS));
    if report.exit() == Exit::Yes
        && objections.is_empty()
        && !works.is_empty()
        && !pushes_ledger
        && may_publish(project, remote)
    {
        match OutgoingRecords::collect(project, works, &checks)
            .and_then(|outgoing| super::publish(project, &outgoing))
        {
            Ok(published) => report.published = published,
            Err(error) => project.console.notice(&format!(
                "warning: no records were published: {error:#}. Try later: git anchors sync"
            )),
        }
    }
    report.refs.extend(objections);
    Ok(report)
}

fn work_of(project: &Project, pushed: &PushedRef, scope: &Scope) -> Result<Work> {
    let branch = match &pushed.source {
        Some(source) => project.repo.local_branch_named(source)?,
        None => None,
    };
    Ok(Work {
        tip: scope.heads[0],
        base: scope.base,
        branch,
        earlier_tip: scope.pushed_before,
        takes_waiting: false,
    })
}

/// `git push --mirror` sends our refs as they are, and a hook can only stop that.
fn objections_to_own_refs(project: &Project, refs: &[PushedRef], works: &[Work]) -> Result<Vec<RefReport>> {
    let mut objections = Vec::new();
    let mut outgoing = None;
    for pushed in refs {
        let (Some(source), Some(new)) = (&pushed.source, pushed.new) else { continue };
        let mut object = |objection: String| {
            objections.push(RefReport { name: pushed.name.clone(), check: None, objection: Some(objection) });
        };
        if source.starts_with("refs/anchors-local/") {
            project.kept.take_over_former_ref()?;
            object(
                "it held files and outputs that are only for this clone. They are moved now, so push again"
                    .to_owned(),
            );
            continue;
        }
        let ledger_ref =
            LedgerRef::ALL.into_iter().find(|ours| source.strip_prefix(ledger::REFS) == Some(ours.name()));
        let Some(ledger_ref) = ledger_ref else { continue };
        let outgoing = match &mut outgoing {
            Some(outgoing) => outgoing,
            // Git does not name the branches that the remote has already.
            none => none.insert(super::sync::outgoing_records(project, works.to_vec())?),
        };
        let unpublished = project.ledger.unpublished_in(ledger_ref, new)?;
        let others = unpublished.iter().filter(|record| !outgoing.includes(ledger_ref, record)).count();
        if others > 0 {
            object(format!(
                "it has {} of work that is not pushed. Use `git push --all` and `git push --tags`, or publish everything first: git anchors sync --all",
                counted(others, "record")
            ));
        }
    }
    Ok(objections)
}

fn may_publish(project: &Project, remote: &str) -> bool {
    let is_ours = project.upstream.remote.as_ref().is_some_and(|ours| project.repo.is_remote(ours, remote));
    // Git does not tell its hook of a dry run, so look for `git push` among our parent processes.
    // If there is none, publish nothing.
    is_ours
        && project.repo.config_flag("anchors.publish") != Some(false)
        && ancestry::command_lines().find_map(|words| is_dry_run(&words)) == Some(false)
}
