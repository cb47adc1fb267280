//! lint-staged's tasks. They come over together or not at all, since it has one configuration for them.

use anyhow::Result;
use serde_json::Value;

use super::commands::{gate_for, name_of, obstacle, package_script, rewrites_files};
use super::plan::{Switch, list_or_none};
use super::sources::{PACKAGE_FILE, Source, Sources};
use crate::model::document::List;
use crate::model::globs::Globs;
use crate::model::policy::{GateSpec, Stage};

const FILE_NAMES: [&str; 12] = [
    ".lintstagedrc",
    ".lintstagedrc.json",
    ".lintstagedrc.yaml",
    ".lintstagedrc.yml",
    ".lintstagedrc.mjs",
    ".lintstagedrc.js",
    ".lintstagedrc.cjs",
    ".lintstagedrc.ts",
    "lint-staged.config.mjs",
    "lint-staged.config.js",
    "lint-staged.config.cjs",
    "lint-staged.config.ts",
];
/// Flags that change nothing about what is checked.
const HARMLESS_FLAGS: &str = "--no-install --no -- --quiet -q --verbose -v --allow-empty --no-stash --relative -r \
    --concurrent --concurrent=false -p false true 1 --yes -y --silent -s";

pub(super) struct LintStaged {
    source: String,
    /// The gates for each pattern, in order; or why there can be none.
    tasks: Result<Vec<Vec<GateSpec>>, String>,
    is_used: bool,
}

impl LintStaged {
    pub fn find(sources: &Sources, switch: &Switch) -> Result<Self> {
        let in_package = &sources.package["lint-staged"];
        let (source, value) = match sources.first_of(&FILE_NAMES)? {
            _ if !in_package.is_null() => {
                (Source { name: PACKAGE_FILE.to_owned(), text: String::new() }, Some(in_package.clone()))
            }
            Some(source) => {
                let value =
                    if source.is_program() { source.exported_object() } else { Some(source.value()?) };
                (source, value)
            }
            None => {
                let tasks = Err("its configuration was not found".to_owned());
                return Ok(Self { source: String::new(), tasks, is_used: true });
            }
        };

        let tasks = match (value, nested_configuration(sources)) {
            (None, _) => Err(format!("{} is a program", source.name)),
            (_, Some(nested)) => Err(format!("it also reads {nested}")),
            (Some(value), None) => {
                let patterns: serde_json::Map<String, Value> = source.read(&value)?;
                let mut tasks = Vec::new();
                for (pattern, commands) in &patterns {
                    tasks.push(gates_of(pattern, &source.read::<List<String>>(commands)?, &sources.package));
                }
                tasks.into_iter().collect()
            }
        };
        let tasks = tasks.and_then(|tasks: Vec<Vec<GateSpec>>| {
            match tasks.iter().flatten().find_map(|gate| switch.missing_gate(gate)) {
                Some(why) => Err(format!("of one of its tasks: {why}")),
                None => Ok(tasks),
            }
        });
        Ok(Self { source: source.name, tasks, is_used: false })
    }

    /// `None` for a command that does not start lint-staged. Otherwise, whether its tasks can be gates; and it is
    /// noted as used.
    pub fn stands_for(&mut self, command: &str, package: &Value) -> Option<Result<(), String>> {
        let command = package_script(command, package).unwrap_or(command);
        let (before, flags) = command.split_once("lint-staged")?;
        self.is_used = true;
        let is_harmless = |flag: &str| HARMLESS_FLAGS.split(' ').any(|known| known == flag);
        if before.contains(['&', ';', '|', '=']) || !flags.split_whitespace().all(is_harmless) {
            return Some(Err("lint-staged is started in a way of its own".to_owned()));
        }
        Some(self.tasks.as_ref().map(drop).map_err(Clone::clone))
    }

    /// Only the first call adds gates.
    pub fn carry(&mut self, switch: &mut Switch) {
        for gates in self.tasks.iter_mut().flat_map(std::mem::take) {
            let mut earlier = None;
            for mut gate in gates {
                gate.after = list_or_none(earlier.into_iter().collect());
                let name = name_of(gate.run.as_deref().unwrap_or_default()).to_owned();
                earlier = Some(switch.add(&self.source, &name, gate));
            }
        }
    }

    /// For a configuration that no hook of those that we read starts.
    pub fn carry_if_unused(&mut self, switch: &mut Switch) {
        if self.is_used {
            return;
        }
        match &self.tasks {
            Ok(_) => self.carry(switch),
            Err(why) => switch.leave("lint-staged", why),
        }
    }
}

fn nested_configuration(sources: &Sources) -> Option<String> {
    let nested = sources.nested_files.iter().find(|path| {
        let has_key = || {
            let content = std::fs::read(sources.root.join(path.as_path())).unwrap_or_default();
            serde_json::from_slice::<Value>(&content).is_ok_and(|package| !package["lint-staged"].is_null())
        };
        FILE_NAMES.iter().any(|name| name.as_bytes() == path.name())
            || (path.name() == PACKAGE_FILE.as_bytes() && has_key())
    });
    nested.map(ToString::to_string)
}

fn gates_of(pattern: &str, commands: &[String], package: &Value) -> Result<Vec<GateSpec>, String> {
    let paths = with_braces(pattern).map(|glob| vec![glob]).filter(|paths| Globs::new(paths).is_ok());
    let paths = paths.ok_or_else(|| format!("`paths` cannot say `{pattern}`"))?;
    let mut gates = Vec::new();
    // Old versions needed `git add`, which `autofix` does.
    for command in commands.iter().filter(|command| command.trim() != "git add") {
        let run = format!("{} {{files}}", command.trim());
        if let Some(why) = obstacle(&run) {
            return Err(format!("of `{command}`: {why}"));
        }
        let is_fixer =
            rewrites_files(command) || package_script(command, package).is_some_and(rewrites_files);
        let paths = if pattern == "*" { None } else { Some(List(paths.clone())) };
        gates.push(GateSpec { paths, ..gate_for(&run, vec![Stage::Commit], is_fixer) });
    }
    Ok(gates)
}

/// Spells `?(a|b)`, `@(a|b)`, `+(a|b)` and `(a|b)` with braces. `None` for a negation or a repetition.
fn with_braces(pattern: &str) -> Option<String> {
    let Some((before, rest)) = pattern.split_once('(') else { return Some(pattern.to_owned()) };
    let (choices, after) = rest.split_once(')')?;
    if before.ends_with(['!', '*']) || choices.contains('(') {
        return None;
    }
    let nothing = if before.ends_with('?') { "," } else { "" };
    let before = before.strip_suffix(['?', '@', '+']).unwrap_or(before);
    Some(format!("{before}{{{nothing}{}}}{}", choices.replace('|', ","), with_braces(after)?))
}
