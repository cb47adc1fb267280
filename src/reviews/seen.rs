//! Which content a reviewer was shown, so that lines that came later do not count as reviewed.

use std::time::Duration;

use anyhow::Result;

use crate::model::actor::Actor;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::refusal::{Kind, Refusal};
use crate::model::report::Reviewed;
use crate::project::Project;
use crate::system::store::Store;

const LIFETIME: Duration = Duration::from_hours(7 * 24);

/// What each reader was last shown of one file, the latest last.
type Readers = Vec<(Actor, Oid)>;

pub fn note_as_seen(project: &Project, targets: &[Reviewed]) {
    let store = store(project);
    store.expire(LIFETIME);
    let reader = project.author();
    for target in targets {
        let mut readers: Readers = store.load(&name(&target.path)).unwrap_or_default();
        readers.retain(|(other, _)| *other != reader);
        readers.push((reader.clone(), target.blob));
        store.cache(&name(&target.path), &readers);
    }
}

/// Refuses a target that has changed since it was shown. A reader may give their name only when they record.
pub fn require_as_seen(project: &Project, targets: &[Reviewed]) -> Result<()> {
    let reviewer = project.author();
    for target in targets {
        let readers: Readers = store(project).load(&name(&target.path)).unwrap_or_default();
        let seen = readers.iter().find(|(reader, _)| *reader == reviewer).or(readers.last());
        if seen.is_some_and(|(_, blob)| *blob != target.blob) {
            let argument = target.path.as_argument_from(&project.locate(".".as_ref())?).as_shell_word();
            let refusal = changed_since_seen(&target.path);
            return Err(refusal
                .suggest(format!("read it again: git anchors review {argument} --diff"))
                .into());
        }
    }
    Ok(())
}

pub fn changed_since_seen(path: &RepoPath) -> Refusal {
    Kind::StaleSnapshot.because(format!("{path} has changed since it was shown, so nothing was recorded"))
}

/// A review has used up what its reader saw. Others who read an earlier version must still read again.
pub(super) fn forget(project: &Project, target: &Reviewed) {
    let store = store(project);
    if let Some(mut readers) = store.load::<Readers>(&name(&target.path)) {
        readers.retain(|(_, blob)| *blob != target.blob);
        store.cache(&name(&target.path), &readers);
    }
}

fn store(project: &Project) -> Store {
    project.repo.worktree_store().folder("seen")
}

fn name(path: &RepoPath) -> String {
    Digest::of(path).short()
}
