//! A project's checks, and each tool's configuration for them.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::world::Repo;

/// Read from `FOLDER.yml`, beside the project's clone.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Project {
    #[serde(skip)]
    pub folder: PathBuf,
    /// The last commits of its history, oldest first, after the one that the day starts from.
    #[serde(skip)]
    pub commits: Vec<String>,
    pub install: String,
    /// The extension of its source files.
    extension: String,
    /// A source file, and a line that may be added at its end.
    pub source: String,
    pub comment: String,
    /// Those of a commit.
    checks: Vec<Check>,
    /// All that those checks may read.
    inputs: Vec<String>,
    pub tests: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Check {
    name: String,
    /// It may end in `{files}`.
    run: String,
    #[serde(default)]
    fixes: bool,
}

/// What our policy has beside the checks themselves.
#[derive(Clone, Copy)]
pub struct Extras {
    pub inputs: bool,
    pub old_tests: bool,
}

impl Project {
    pub fn read(folder: &Path, changes: usize) -> Self {
        let settings =
            std::fs::read(folder.with_added_extension("yml")).expect("FOLDER.yml lists the checks");
        let listed = Repo::empty().sh(&format!(
            "git -C '{}' rev-list --first-parent --reverse -n {} HEAD",
            folder.display(),
            changes + 1
        ));
        Self {
            folder: folder.to_owned(),
            commits: listed.lines().map(String::from).collect(),
            ..serde_yaml::from_slice(&settings).unwrap()
        }
    }

    pub fn anchors(&self, extras: Extras) -> Value {
        let gate = |check: &Check| {
            let mut gate = json!({ "name": check.name, "run": check.run, "paths": format!("*.{}", self.extension), "stages": ["commit"] });
            if check.fixes {
                gate["fix"] = json!(check.run);
                gate["autofix"] = json!(true);
            }
            if extras.inputs {
                gate["inputs"] = json!(self.inputs);
            }
            gate
        };
        let tests =
            json!({ "name": "tests", "run": self.tests, "stages": ["push"], "tests": extras.old_tests });
        json!({ "gates": self.checks.iter().map(gate).chain([tests]).collect::<Vec<_>>() })
    }

    /// Fixers take turns, as they must if they share files. The other checks then run side by side.
    pub fn prek(&self) -> Value {
        let hook = |(index, check): (usize, &Check)| {
            json!({
                "id": check.name, "name": check.name, "language": "system", "require_serial": true,
                "entry": check.run.trim_end_matches(" {files}"), "pass_filenames": check.run.ends_with("{files}"),
                "files": format!("[.]{}$", self.extension), "stages": ["pre-commit"],
                "priority": if check.fixes { index } else { self.checks.len() },
            })
        };
        let tests = json!({
            "id": "tests", "name": "tests", "language": "system", "entry": self.tests,
            "pass_filenames": false, "always_run": true, "stages": ["pre-push"],
        });
        let hooks: Vec<Value> = self.checks.iter().enumerate().map(hook).chain([tests]).collect();
        json!({ "repos": [{ "repo": "local", "hooks": hooks }] })
    }

    /// The fixers take turns here too, but beside the other checks.
    pub fn lefthook(&self) -> Value {
        let job = |check: &Check| {
            json!({
                "name": check.name, "run": check.run.replace("{files}", "{staged_files}"),
                "glob": format!("*.{}", self.extension), "stage_fixed": check.fixes,
            })
        };
        let fixers: Vec<Value> = self.checks.iter().filter(|check| check.fixes).map(job).collect();
        let mut jobs: Vec<Value> = self.checks.iter().filter(|check| !check.fixes).map(job).collect();
        jobs.push(json!({ "name": "fixers", "group": { "piped": true, "jobs": fixers } }));
        let tests = json!({ "name": "tests", "run": self.tests });
        json!({
            "no_auto_install": true,
            "pre-commit": { "parallel": true, "jobs": jobs },
            "pre-push": { "jobs": [tests] },
            "check": { "parallel": true, "jobs": jobs.iter().chain([&tests]).collect::<Vec<_>>() },
        })
    }
}
