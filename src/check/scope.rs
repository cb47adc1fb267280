//! What one check is about: a snapshot, and what it is compared with.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::assent::WaitMode;
use crate::exec::Reuse;
use crate::model::ci::Landing;
use crate::model::content::{Snapshot, Source};
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::push::PushedRef;
use crate::model::report::{GateReport, RefReport};
use crate::model::trust::TrustPolicy;
use crate::project::Project;

#[derive(Clone)]
pub struct Scope {
    pub snapshot: Snapshot,
    /// The commit itself, or those that the snapshot would have as parents.
    pub heads: Vec<Oid>,
    pub base: Option<Oid>,
    /// The commit whose gates bind the change: the base, or in `verify` the tip that it is to join.
    pub rules: Option<Oid>,
    /// What "changed" is measured from: the base, or at a commit HEAD.
    pub changed_from: Option<Oid>,
    /// At a push, the commit that the remote has for that ref.
    pub pushed_before: Option<Oid>,
    /// At a push, which ref this is about. It stands above a failure that is shown early.
    pub heading: Option<String>,
    pub landing: Landing,
    pub all_files: bool,
    /// If there are any, only the files within these paths are targets.
    pub only: Vec<RepoPath>,
    /// Whether the first failure that blocks ends the commands.
    pub fail_fast: bool,
    /// Whether the report keeps the output of commands that passed.
    pub verbose: bool,
    pub reuse: Reuse,
    /// Whether a command that has failed on this content counts as failed again, without running.
    pub reuses_failures: bool,
    /// Gates whose command has just failed on this content, as their fix.
    pub failed_checks: Vec<GateReport>,
    pub message: Option<PathBuf>,
    pub trust: TrustPolicy,
    /// Verdicts that this process got from the judge itself.
    pub own_verdicts: Vec<Digest>,
    /// `None` only reports what a person has yet to answer.
    pub asking: Option<AssentMode>,
    /// The forge's approval stands in for `assent --policy`.
    pub accept_policy: bool,
    pub run_commands: RunCommands,
}

/// Whether `verify` executes the commands of a closed run, which its author chose.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RunCommands {
    Never,
    IfApproved,
    Always,
}

#[derive(Clone, Copy)]
pub struct AssentMode {
    /// Keeps the requests of a commit, a push and an action apart.
    pub occasion: &'static str,
    pub wait: WaitMode,
}

impl Scope {
    /// Against the nearest protected branch; without one, against where the current run began or HEAD.
    pub fn of(project: &Project, snapshot: Snapshot) -> Result<Self> {
        let heads = heads_of(project, snapshot)?;
        let base = match project.upstream.base(&heads)? {
            Some(base) => Some(base),
            None => local_base(project, snapshot, &heads)?,
        };
        Ok(Self::new(snapshot, heads, base))
    }

    /// Against where the snapshot left `tip`.
    pub fn against(project: &Project, snapshot: Snapshot, tip: Oid) -> Result<Self> {
        let heads = heads_of(project, snapshot)?;
        let base = project.repo.merge_base(tip, &heads)?.unwrap_or(tip);
        Ok(Self::new(snapshot, heads, Some(base)))
    }

    /// What a pushed ref is compared with.
    ///
    /// `None` for a deletion, and for what only passes on protected commits: a tag, or a fork's catching up.
    pub fn of_pushed(project: &Project, pushed: &PushedRef, to_upstream: bool) -> Result<Option<Self>> {
        let Some(new) = pushed.new else { return Ok(None) };
        let unreadable = || format!("{} is to become {new}, which cannot be read", pushed.name);
        let Some(commit) = project.repo.require_peeled(new).with_context(unreadable)? else {
            return Ok(None);
        };
        let old = pushed.old.and_then(|old| project.repo.peel_to_commit(old));
        let branch = pushed.name.strip_prefix("refs/heads/");
        let upstream = &project.upstream;
        let base = match (branch, old) {
            (Some(branch), Some(old)) if to_upstream && upstream.is_protected(branch)? => {
                Some(upstream.base_of_update(old, commit)?)
            }
            _ => upstream.base(&[commit])?.or(old),
        };
        if base == Some(commit) && (pushed.name.starts_with("refs/tags/") || upstream.is_in_parent(commit)?) {
            return Ok(None);
        }
        Ok(Some(Self {
            pushed_before: old,
            heading: Some(RefReport::heading(&pushed.name, Some(commit))),
            ..Self::new(project.repo.snapshot_of(commit)?, vec![commit], base)
        }))
    }

    pub fn new(snapshot: Snapshot, heads: Vec<Oid>, base: Option<Oid>) -> Self {
        Self {
            snapshot,
            changed_from: if snapshot.source == Source::Index { heads.first().copied() } else { base },
            heads,
            base,
            rules: base,
            pushed_before: None,
            heading: None,
            landing: Landing::Proposed,
            all_files: false,
            only: Vec::new(),
            fail_fast: false,
            verbose: false,
            reuse: Reuse::Results,
            reuses_failures: false,
            failed_checks: Vec::new(),
            message: None,
            trust: TrustPolicy::Local,
            own_verdicts: Vec::new(),
            asking: None,
            accept_policy: false,
            run_commands: RunCommands::Never,
        }
    }

    #[must_use]
    pub fn asking(self, occasion: &'static str, wait: WaitMode) -> Self {
        Self { asking: Some(AssentMode { occasion, wait }), ..self }
    }
}

fn heads_of(project: &Project, snapshot: Snapshot) -> Result<Vec<Oid>> {
    if let Some(commit) = snapshot.commit() {
        return Ok(vec![commit]);
    }
    let mut heads = Vec::from_iter(project.repo.head()?);
    heads.extend(project.repo.merge_heads());
    Ok(heads)
}

/// The base where no protected branch gives one: where the current run began, or else HEAD.
fn local_base(project: &Project, snapshot: Snapshot, heads: &[Oid]) -> Result<Option<Oid>> {
    let run_start =
        project.current_run()?.and_then(|run| run.anchor.head).filter(|head| project.repo.has(*head));
    let Some(start) = run_start.or(project.repo.head()?) else { return Ok(None) };

    let base = project.repo.merge_base(start, heads)?;
    // A commit is never compared with itself.
    if base == snapshot.commit() {
        return Ok(None);
    }
    Ok(base)
}
