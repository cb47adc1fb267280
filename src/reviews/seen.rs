//! Which content a reviewer was shown, so that lines that came later do not count as reviewed.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::model::actor::Actor;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::refusal::{Kind, Refusal};
use crate::model::report::Reviewed;
use crate::project::Project;
use crate::system::store::Store;

const LIFETIME: Duration = Duration::from_hours(7 * 24);

/// The version of a file that somebody was last shown.
#[derive(Serialize, Deserialize)]
struct Sight {
    reader: Actor,
    place: ReadingPlace,
    blob: Oid,
}

/// A look at the page says nothing of what was read by a command, which may have been an agent's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ReadingPlace {
    Command,
    Page,
}

pub fn note_as_seen(project: &Project, targets: &[Reviewed], place: ReadingPlace) {
    let store = store(project);
    store.expire(LIFETIME);
    let reader = project.author();
    for target in targets {
        let mut sights: Vec<Sight> = store.load(&name(&target.path)).unwrap_or_default();
        sights.retain(|sight| sight.reader != reader || sight.place != place);
        sights.push(Sight { reader: reader.clone(), place, blob: target.blob });
        store.cache(&name(&target.path), &sights);
    }
}

/// Refuses a target that has changed since it was shown. A reader may give their name at only one of the two steps.
pub fn require_as_seen(project: &Project, targets: &[Reviewed]) -> Result<()> {
    for target in targets {
        let sights: Vec<Sight> = store(project).load(&name(&target.path)).unwrap_or_default();
        let sight_of = |reader: Actor| {
            sights.iter().filter(|sight| sight.reader == reader).min_by_key(|sight| sight.place)
        };
        let is_stale = match sight_of(project.author()).or_else(|| sight_of(project.git_user())) {
            Some(own) => own.blob != target.blob,
            None => sights.iter().any(|other| other.blob != target.blob),
        };
        if is_stale {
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
    if let Some(mut sights) = store.load::<Vec<Sight>>(&name(&target.path)) {
        sights.retain(|sight| sight.blob != target.blob);
        store.cache(&name(&target.path), &sights);
    }
}

fn store(project: &Project) -> Store {
    project.repo.worktree_store().folder("seen")
}

fn name(path: &RepoPath) -> String {
    Digest::of(path).short()
}
