//! The files that are part of a command's tests because it, or a runner's settings, name them.

use anyhow::Result;
use bstr::ByteSlice;

use crate::git::Repo;
use crate::model::clause::Command;
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::script::Script;
use crate::model::suite::{TestFiles, files_given_to_runners, package_test_scripts, scripts_run_by};

/// Package scripts that start so may well run the project's own code.
const BUILD_SCRIPTS: [&str; 5] = ["pre", "post", "build", "compile", "gen"];
const WORDS_FOR_TESTS: [&str; 5] = ["test", "spec", "check", "repro", "verify"];

/// Those of `tree`. Unless the command is known to run tests, a script that it starts may be the work itself.
pub(super) fn named_by(repo: &Repo, command: &Command, tree: Oid, runs_tests: bool) -> Result<Vec<RepoPath>> {
    let Command { script, dir, .. } = command;
    let mut named = scripts_run_by(script, dir);
    if !runs_tests {
        named.retain(|path| WORDS_FOR_TESTS.iter().any(|word| path.as_bytes().contains_str(word)));
        named.extend(files_given_to_runners(script, dir));
    }
    let manifest = repo.blob_or_empty(repo.blob_at(tree, &dir.join(b"package.json"))?)?;
    for (name, text) in package_test_scripts(&manifest, &script.invocations().concat()) {
        let is_for_tests = name.starts_with("test")
            || (runs_tests && !BUILD_SCRIPTS.iter().any(|start| name.starts_with(start)));
        if is_for_tests && let Ok(script) = Script::parse(&text) {
            named.extend(scripts_run_by(&script, dir));
        }
    }
    named.extend(setup_files(repo, tree, dir)?);
    Ok(named)
}

/// The files that a runner's settings in `dir` have it load before the tests, as with `setupFiles`.
fn setup_files(repo: &Repo, tree: Oid, dir: &RepoPath) -> Result<Vec<RepoPath>> {
    let Some(folder) = repo.entry(tree, dir)?.filter(|entry| entry.blob().is_none()) else {
        return Ok(Vec::new());
    };
    let mut settings = Vec::new();
    repo.for_each_child(folder.id, |name, entry| {
        if entry.is_file() && (name == b"package.json" || TestFiles::is_usual_setting(&dir.join(name))) {
            settings.push(entry.id);
        }
    })?;
    let mut found = Vec::new();
    for blob in settings {
        let content = repo.blob(blob)?;
        for key in ["setupFiles", "globalSetup"] {
            for after in content.split_str(key).skip(1) {
                // The value is a list, or one name on the key's line.
                let line = after.lines().next().unwrap_or_default();
                let value =
                    if line.contains(&b'[') { after.split_str("]").next().unwrap_or(line) } else { line };
                let names = value.split(|byte| b"\"'`".contains(byte));
                found.extend(names.filter_map(|name| dir.resolve(&name.replace("<rootDir>", "."))));
            }
        }
    }
    Ok(found)
}
