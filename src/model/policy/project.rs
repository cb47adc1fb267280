//! The policy of one project among several. Its gates become what they would be if written at the top.

use serde::Deserialize;

use super::gate::default_paths;
use super::gate_spec::TestsSpec;
use super::{GateSpec, inside_repository};
use crate::model::document::{DocumentError, List};
use crate::model::globs::from_top;
use crate::model::path::RepoPath;
use crate::model::script::Script;

/// The policy file of a folder that `projects` lists.
pub struct ProjectFile {
    pub path: RepoPath,
    pub bytes: Vec<u8>,
}

/// Settings, such as the judge and the keys that are trusted, are the whole repository's.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with `gates` or `invariants`")]
pub(super) struct ProjectSpec {
    pub gates: Option<Vec<GateSpec>>,
    pub invariants: Option<Vec<GateSpec>>,
}

pub(super) fn gate_name(folder: &RepoPath, name: &str) -> String {
    format!("{folder}:{name}")
}

/// `own_names` are the gates of the same file, which `after` may name without their folder.
pub(super) fn as_at_top(
    mut spec: GateSpec,
    folder: &RepoPath,
    own_names: &[String],
) -> Result<GateSpec, DocumentError> {
    if spec.untouched.is_none() && spec.paths.is_none() {
        spec.paths = default_paths(&spec).or(Some(List(vec!["./".to_owned()])));
    }
    add_outside_inputs(&mut spec);

    for patterns in
        [&mut spec.paths, &mut spec.untouched, &mut spec.context, &mut spec.inputs].into_iter().flatten()
    {
        if patterns.first().is_some_and(|first| first.starts_with('!')) {
            patterns.0.insert(0, "./".to_owned());
        }
        move_to_top(patterns, folder);
    }
    if let Some(TestsSpec::Patterns(patterns)) = &mut spec.tests {
        move_to_top(patterns, folder);
    }

    if spec.run.is_some() || spec.fix.is_some() {
        let dir = format!("{folder}/{}", spec.dir.as_deref().unwrap_or(""));
        spec.dir = Some(inside_repository(&dir).map_err(|error| error.under("dir"))?.to_string());
    }
    for name in spec.after.iter_mut().flat_map(|after| &mut after.0).filter(|name| own_names.contains(name)) {
        *name = gate_name(folder, name);
    }
    Ok(spec)
}

/// `inputs: ../shared` means "that too": the project's own files still count, and a change there starts the gate.
fn add_outside_inputs(spec: &mut GateSpec) {
    let Some(inputs) = &mut spec.inputs else { return };
    let outside: Vec<String> = inputs.iter().filter(|pattern| pattern.starts_with("..")).cloned().collect();
    if !outside.is_empty() && outside.len() == inputs.len() {
        inputs.0.insert(0, "./".to_owned());
    }

    let takes_files =
        spec.run.as_ref().is_some_and(|run| Script::parse(run).is_ok_and(|script| script.takes_files()));
    if let Some(paths) = &mut spec.paths
        && !takes_files
    {
        paths.0.extend(outside);
    }
}

fn move_to_top(patterns: &mut List<String>, folder: &RepoPath) {
    for pattern in &mut patterns.0 {
        *pattern = from_top(pattern, folder);
    }
}
