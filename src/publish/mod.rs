//! A push: every ref is checked, and the records about what it carries go with it.

mod records;

use anyhow::Result;

use self::records::PushedRecords;
use crate::assent::WaitMode;
use crate::check::{Scope, Selection, check, record};
use crate::model::push::{PushedRef, is_dry_run};
use crate::model::refusal::Exit;
use crate::model::report::{CheckReport, Occasion, PushReport, RefReport, Report};
use crate::project::Project;
use crate::system::ancestry;

pub fn pre_push(project: &Project, remote: &str, refs: &[PushedRef]) -> Result<PushReport> {
    let is_upstream = project.upstream.source().is_some_and(|source| project.repo.is_remote(&source, remote));
    let mut report = PushReport::default();
    let mut scopes: Vec<Scope> = Vec::new();
    for pushed in refs.iter().filter(|pushed| pushed.holds_code()) {
        let Some(scope) = Scope::of_pushed(project, pushed, is_upstream)? else { continue };
        if scopes.iter().any(|checked| checked.snapshot == scope.snapshot && checked.base == scope.base) {
            continue;
        }
        let scope = scope.asking("push", WaitMode::Unlimited);
        let check = check(project, &scope, &Selection::of_push(), Occasion::Push)?;
        report.refs.push(RefReport { name: pushed.name.clone(), check: Some(check), objection: None });
        scopes.push(scope);
    }

    let checks: Vec<&CheckReport> = report.refs.iter().filter_map(|pushed| pushed.check.as_ref()).collect();
    for check in &checks {
        record(project, check);
    }

    if report.exit() == Exit::Yes && !scopes.is_empty() && may_publish(project, remote) {
        match publish_records(project, &scopes, &checks) {
            Ok(published) => report.published = published,
            Err(error) => project.console.notice(&format!(
                "warning: no records were published: {error:#}. Try later: git anchors sync"
            )),
        }
    }
    Ok(report)
}

/// Returns how many records were published.
fn publish_records(project: &Project, scopes: &[Scope], checks: &[&CheckReport]) -> Result<usize> {
    let records = PushedRecords::collect(project, scopes, checks)?;
    project.ledger.publish(&|ledger_ref, record| records.includes(ledger_ref, record))
}

fn may_publish(project: &Project, remote: &str) -> bool {
    let is_ours = project.upstream.remote.as_ref().is_some_and(|ours| project.repo.is_remote(ours, remote));
    // Git does not tell its hook of a dry run, so look for `git push` among our parent processes.
    // If there is none, publish nothing.
    is_ours
        && project.repo.config_flag("anchors.publish") != Some(false)
        && ancestry::command_lines().find_map(|words| is_dry_run(&words)) == Some(false)
}
