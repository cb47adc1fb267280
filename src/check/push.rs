//! A push: every ref is checked, and the records about what it carries go with it.

use std::collections::HashSet;

use anyhow::Result;

use super::{Evaluator, Scope, Selection, check, record};
use crate::assent::Patience;
use crate::model::id::Oid;
use crate::model::policy::Stage;
use crate::model::push::{PushedRef, is_dry_run};
use crate::model::record::{Body, Book, Note, Record};
use crate::model::refusal::Exit;
use crate::model::report::{CheckReport, Occasion, PushReport, RefReport, Report};
use crate::model::run::Run;
use crate::project::Project;
use crate::system::ancestry;

pub fn pre_push(project: &Project, remote: &str, refs: &[PushedRef]) -> Result<PushReport> {
    let (mut report, mut scopes) = (PushReport::default(), Vec::<Scope>::new());
    let is_upstream = project.upstream.source().is_some_and(|source| project.repo.is_remote(&source, remote));
    for pushed in refs.iter().filter(|pushed| pushed.holds_code()) {
        let Some(scope) = scope_of(project, pushed, is_upstream)? else { continue };
        if scopes.iter().all(|known| (known.snapshot, known.base) != (scope.snapshot, scope.base)) {
            let scope = scope.asking("push", Patience::Unlimited);
            let check = check(project, &scope, &Selection::of_hook(Stage::Push), Occasion::Push)?;
            report.refs.push(RefReport { name: pushed.name.clone(), check: Some(check), objection: None });
            scopes.push(scope);
        }
    }
    let checks: Vec<&CheckReport> = report.refs.iter().filter_map(|pushed| pushed.check.as_ref()).collect();
    for check in &checks {
        record(project, check);
    }
    if report.exit() == Exit::Yes && !scopes.is_empty() && may_publish(project, remote) {
        match publish(project, &scopes, &checks) {
            Ok(published) => report.published = published,
            Err(error) => project.console.notice(&format!(
                "warning: no records were published: {error:#}. Try later: git anchors sync"
            )),
        }
    }
    Ok(report)
}

/// What a pushed ref is compared with. `None` for a deletion, or a tag of something that is no commit.
pub(super) fn scope_of(project: &Project, pushed: &PushedRef, to_upstream: bool) -> Result<Option<Scope>> {
    if let Some(missing) = pushed.new.filter(|new| !project.repo.has(*new)) {
        anyhow::bail!("{} is to become {missing}, which cannot be read", pushed.name);
    }
    let Some(commit) = pushed.new.and_then(|new| project.repo.peel_to_commit(new)) else { return Ok(None) };
    let old = pushed.old.and_then(|old| project.repo.peel_to_commit(old));
    let branch = pushed.name.strip_prefix("refs/heads/");
    let base = match branch {
        Some(branch) if to_upstream && old.is_some() && project.upstream.is_protected(branch)? => old,
        _ => project.upstream.base(&[commit])?.or(old),
    };
    Ok(Some(Scope::new(project.repo.snapshot_of(commit)?, vec![commit], base)))
}

fn may_publish(project: &Project, remote: &str) -> bool {
    let is_ours = project.upstream.remote.as_ref().is_some_and(|ours| project.repo.is_remote(ours, remote));
    // Git does not tell its hook of a dry run. Where no push can be seen at all, nothing leaves.
    is_ours
        && project.repo.config_flag("anchors.publish") != Some(false)
        && ancestry::command_lines().find_map(|words| is_dry_run(&words)) == Some(false)
}

fn publish(project: &Project, scopes: &[Scope], checks: &[&CheckReport]) -> Result<usize> {
    let (repo, ledger) = (&project.repo, &project.ledger);
    let mut about: HashSet<Oid> = checks
        .iter()
        .flat_map(|check| &check.gates)
        .flat_map(|gate| gate.decision.subjects.clone())
        .collect();
    let (mut commits, mut runs) = (HashSet::new(), HashSet::new());
    for scope in scopes {
        commits.extend(repo.commits(&scope.heads, scope.base.as_slice())?);
        if ledger.has_unpublished(Book::Reviews)? {
            about.extend(repo.files(scope.snapshot.tree)?.into_iter().map(|(_, entry)| entry.id));
        }
        if ledger.has_unpublished(Book::Runs)? {
            let evaluator = Evaluator::new(project, scope);
            for run in evaluator.closed_runs()? {
                runs.extend((run.is_certain && evaluator.not_done(&run)?.is_empty()).then_some(run.id));
            }
        }
    }
    let trees: HashSet<Oid> =
        commits.iter().map(|commit| repo.tree_of(Some(*commit))).collect::<Result<_>>()?;
    // What was reviewed on the way, or proven before later work on the same branch, is about the push too.
    if ledger.has_unpublished(Book::Reviews)? {
        for commit in &commits {
            let commit = repo.commit(*commit)?;
            let parent = repo.tree_of(commit.parents.first().copied().filter(|parent| repo.has(*parent)))?;
            about.extend(
                repo.diff(parent, commit.tree)?
                    .iter()
                    .flat_map(|change| [change.blob_before(), change.blob_after()])
                    .flatten(),
            );
        }
    }
    for note in ledger.unpublished(Book::Runs)? {
        let run = Run::fold(&note);
        let close = run.as_ref().and_then(|run| run.closed()).map(|(_, close)| close);
        runs.extend(
            close
                .is_some_and(|close| close.reason.is_none() && trees.contains(&close.snapshot))
                .then_some(note.subject()),
        );
    }
    // A test's command belongs to the content that it ran on, which may be a private branch's.
    // Once any of its steps goes, all do: a pass resolves nothing without the failure before it.
    let mut steps = HashSet::new();
    for record in ledger.unpublished(Book::Reviews)?.iter().flat_map(Note::records) {
        if let Body::Outcome(step) = record.fact.body
            && (step.blob.is_some_and(|blob| about.contains(&blob))
                || step.snapshot.is_some_and(|tree| trees.contains(&tree)))
        {
            steps.insert((step.finding, step.command));
        }
    }
    ledger.publish(&|book, record: &Record| match (book, &record.body) {
        (Book::Runs, _) => runs.contains(&record.subject()),
        (_, Body::Result(result)) => {
            commits.contains(&result.commit) || scopes.iter().any(|scope| scope.heads == [result.commit])
        }
        (_, Body::Outcome(step)) => steps.contains(&(step.finding, step.command.clone())),
        _ => about.contains(&record.subject()),
    })
}
