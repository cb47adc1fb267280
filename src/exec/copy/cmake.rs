//! The copy's build folders for `cmake`. They name their sources' path, so only their settings are taken.

use super::supply::{Generator, Needs, SetupCommand, Sites, Step, Supply};
use super::transfer::Transfer;
use crate::model::id::Digest;
use crate::model::path::RepoPath;
use crate::system::files::names_in;

const SETTINGS: &[u8] = b"CMakeCache.txt";
/// Presets put a build folder for each configuration below one of these.
const PARENTS: [&str; 3] = ["build", "out", "out/build"];

pub(super) fn add_needs<'a>(sites: &'a Sites<'a>, needs: &mut Needs<'a>) {
    for project in sites.manifests.outermost_folders_with("CMakeLists.txt") {
        for folder in candidates(sites, &project) {
            let path = folder.join(SETTINGS);
            let Ok(settings) = std::fs::read(sites.in_worktree(&path)) else { continue };
            if sites.copy.tracks(&path) {
                continue;
            }
            let step = Step::Copy {
                from: sites.in_worktree(&path),
                to: sites.in_copy(&path),
                transfer: Transfer::Settings,
            };
            needs.supplies.push(Supply {
                name: format!("cmake {folder}"),
                key: Digest::of_bytes(&settings),
                is_dependency: true,
                paths: vec![path],
                outside: None,
                steps: Box::new(|| Ok(vec![step])),
            });
            // A build configures itself again after an edit, but does not see a file that a glob now matches.
            let script = format!("cmake -S . -B {}", folder.as_argument_from(&project).as_shell_word());
            needs
                .generators
                .push(Generator { command: SetupCommand::new(&project, script), reads_content: false });
        }
    }
}

fn candidates(sites: &Sites, project: &RepoPath) -> Vec<RepoPath> {
    let mut parents = vec![project.clone()];
    parents.extend(PARENTS.map(|name| project.join(name.as_bytes())));
    let mut folders = vec![project.clone()];
    for parent in parents {
        folders.extend(
            names_in(&sites.in_worktree(&parent)).iter().map(|name| parent.join(name.as_encoded_bytes())),
        );
    }
    folders
}
