//! The files that are part of a command's tests because it, or a runner's settings, name them.

use anyhow::Result;
use bstr::ByteSlice;

use crate::git::Repo;
use crate::model::clause::Command;
use crate::model::globs::Globs;
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::script::Script;
use crate::model::suite::{
    Manifest, TestFiles, files_given_to_runners, files_loaded_by, package_test_scripts, scripts_run_by,
    test_patterns_in,
};

/// Package scripts that start so may well run the project's own code.
const BUILD_SCRIPTS: [&str; 5] = ["pre", "post", "build", "compile", "gen"];
const WORDS_FOR_TESTS: [&str; 5] = ["test", "spec", "check", "repro", "verify"];

/// Those of `tree`. Unless the command is known to run tests, a script that it starts may be the work itself.
pub(super) fn named_by<'a>(
    repo: &Repo,
    command: &Command,
    tree: Oid,
    runs_tests: bool,
) -> Result<TestFiles<'a>> {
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

    let mut settings = settings_in(repo, tree, dir)?;
    settings.push(script.invocations().concat().join(" "));
    let mut patterns = Vec::new();
    for text in &settings {
        named.extend(files_loaded_by(text).iter().filter_map(|name| dir.resolve(name.as_bytes())));
        patterns.extend(test_patterns_in(text).map(str::to_owned));
    }
    Ok(TestFiles { patterns: None, named, runners_patterns: Globs::new(&patterns).ok() })
}

/// The text of the runners' settings in `dir`.
fn settings_in(repo: &Repo, tree: Oid, dir: &RepoPath) -> Result<Vec<String>> {
    let Some(folder) = repo.entry(tree, dir)?.filter(|entry| entry.blob().is_none()) else {
        return Ok(Vec::new());
    };
    let mut blobs = Vec::from_iter(repo.blob_at(tree, &dir.join(b"tests/conftest.py"))?);
    repo.for_each_child(folder.id, |name, entry| {
        let path = dir.join(name);
        if entry.is_file() && (Manifest::at(&path).is_some() || TestFiles::is_usual_setting(&path)) {
            blobs.push(entry.id);
        }
    })?;
    blobs.into_iter().map(|blob| Ok(repo.blob(blob)?.to_str_lossy().into_owned())).collect()
}
