//! lefthook's configuration: the jobs that became gates go, and one that calls us comes in.
//!
//! lefthook writes its hooks anew at each install. That job keeps the gates running, also in a teammate's clone.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::edits::FileEdit;
use super::lefthook_jobs::JobReader;
use super::lint_staged::LintStaged;
use super::plan::{STAGES, Switch};
use super::sources::{Source, Sources};
use crate::install::hook_files::{CLONE_HOOKS, call_of, calls_anchors};
use crate::model::policy::HookRunner;

const OUR_JOB: &str = "git-anchors";
/// The keys of a hook that change nothing about what its jobs do.
const PLAIN_HOOK_KEYS: [&str; 10] = [
    "setup",
    "commands",
    "jobs",
    "scripts",
    "parallel",
    "piped",
    "follow",
    "skip",
    "fail_on_changes",
    "fail_on_changes_diff",
];

/// The names that its configuration may have.
pub fn file_names() -> Vec<String> {
    let mut names = Vec::new();
    for stem in ["lefthook", ".lefthook", ".config/lefthook"] {
        names.extend(["yml", "yaml", "json", "jsonc", "toml"].map(|extension| format!("{stem}.{extension}")));
    }
    names
}

fn find(sources: &Sources) -> Result<Option<(Source, Map<String, Value>)>> {
    let Some(source) = sources.first_of(&file_names())? else { return Ok(None) };
    let config: Option<Map<String, Value>> = source.read(&source.value()?)?;
    // What `lefthook install` writes at first is all comments.
    Ok(config.map(|config| (source, config)))
}

pub(super) fn carry(sources: &Sources, lint_staged: &mut LintStaged, switch: &mut Switch) -> Result<()> {
    let Some((source, original)) = find(sources)? else { return Ok(()) };
    if switch.is_already_switched(&source.text) {
        return write(&source, &original, original.clone(), switch);
    }
    let left_before = switch.left.len();
    for key in ["extends", "remotes"].into_iter().filter(|key| original.contains_key(*key)) {
        switch.leave(format!("`{key}` in {}", source.name), "it brings in jobs from elsewhere");
    }
    if original.get("pre-merge-commit").is_some_and(|hook| !calls_anchors(&hook.to_string())) {
        switch.leave(format!("pre-merge-commit in {}", source.name), "no stage is for merges alone");
    }

    let mut config = original.clone();
    for (name, stage) in STAGES {
        let Some(hook) = config.get_mut(name).filter(|hook| !hook.is_null()) else { continue };
        let mut keys: Map<String, Value> = source.read(hook)?;
        if keys.contains_key("setup") {
            switch.leave(format!("the `setup` of {name} in {}", source.name), "it is no check");
        }
        let mut reader = JobReader {
            source: &source,
            stage,
            package: &sources.package,
            has_doublestar: original.get("glob_matcher").is_some_and(|matcher| matcher == "doublestar"),
            is_piped: keys.get("piped") == Some(&Value::Bool(true)),
            obstacle: keys
                .keys()
                .find(|key| !PLAIN_HOOK_KEYS.contains(&key.as_str()))
                .map(|key| format!("{name} has `{key}`")),
            last_gate: None,
            lint_staged,
            switch,
        };
        reader.take_jobs(&mut keys, OUR_JOB)?;
        *hook = Value::Object(keys);
    }
    let has_local_jobs = sources.first_of(&["lefthook-local.yml", ".lefthook-local.yml"])?.is_some();
    if switch.left.len() == left_before && !has_local_jobs {
        switch.replaces.push(HookRunner::Lefthook);
    }
    write(&source, &original, config, switch)
}

pub(super) fn keep_calling_us(sources: &Sources, switch: &mut Switch) -> Result<()> {
    let Some((source, original)) = find(sources)? else { return Ok(()) };
    write(&source, &original, original.clone(), switch)
}

fn write(
    source: &Source,
    original: &Map<String, Value>,
    mut config: Map<String, Value>,
    switch: &mut Switch,
) -> Result<()> {
    for name in CLONE_HOOKS {
        let hook = config.entry(name).or_insert(Value::Null);
        if calls_anchors(&hook.to_string()) {
            continue;
        }
        let mut keys = source.read::<Option<Map<String, Value>>>(hook)?.unwrap_or_default();
        let mut commands = source.read::<Option<Map<String, Value>>>(&hook["commands"])?.unwrap_or_default();
        let arguments = if matches!(name, "pre-push" | "commit-msg") {
            "--inside-runner -- {1}"
        } else {
            "--inside-runner"
        };
        // lefthook skips a job when it sees no changed files, unless the job has files of its own.
        let run = format!("{} # {{files}}", call_of(name, arguments));
        let mut job = json!({ "run": run, "files": format!("echo {}", source.name) });
        if name == "pre-push" {
            job["use_stdin"] = json!(true);
        }
        commands.insert(OUR_JOB.to_owned(), job);
        keys.insert("commands".to_owned(), Value::Object(commands));
        *hook = Value::Object(keys);
    }
    if config == *original {
        return Ok(());
    }

    let content = if source.is_toml() {
        toml::to_string(&config)?
    } else if source.is_json() {
        serde_json::to_string_pretty(&config)? + "\n"
    } else {
        edited_yaml(source, original, &config)?
    };
    switch.edits.push(FileEdit::of(&source.name, content));
    Ok(())
}

/// Keeps the text of the top-level keys that did not change, with their comments.
fn edited_yaml(
    source: &Source,
    original: &Map<String, Value>,
    config: &Map<String, Value>,
) -> Result<String> {
    let block = |key: &str| serde_yaml::to_string(&json!({ key: config[key] }));
    let mut text = String::new();
    let mut is_replaced = false;
    for line in source.text.lines() {
        if line.starts_with(|c: char| !c.is_whitespace()) && !(is_replaced && line.starts_with('#')) {
            let key = line.split(':').next().unwrap_or_default().trim_matches(['"', '\'']);
            is_replaced = original.get(key).is_some_and(|value| *value != config[key]);
            if is_replaced {
                text += &(block(key)? + "\n");
            }
        }
        if !is_replaced {
            text.extend([line, "\n"]);
        }
    }
    for key in config.keys().filter(|key| !original.contains_key(*key)) {
        text = format!("{}\n\n{}", text.trim_end(), block(key)?);
    }

    // The rest may use an anchor that went with a replaced block.
    let edited = Source { name: source.name.clone(), text: format!("{}\n", text.trim_end()) };
    if edited.value().is_ok_and(|value| value.as_object() == Some(config)) {
        return Ok(edited.text);
    }
    Ok(serde_yaml::to_string(config)?)
}
