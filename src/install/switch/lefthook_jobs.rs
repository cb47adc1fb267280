//! One of lefthook's jobs as a gate.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::commands::{gate_for, name_of, obstacle, rewrites_files};
use super::lint_staged::LintStaged;
use super::plan::{Switch, list_or_none};
use super::sources::Source;
use crate::model::document::{List, Text};
use crate::model::globs::{Globs, REGEX_PREFIX};
use crate::model::policy::{GateSpec, Stage};

/// Keys that only label a job.
const LABELS: [&str; 3] = ["tags", "fail_text", "priority"];

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Job {
    name: Option<String>,
    run: Option<Text>,
    root: Option<String>,
    glob: List<String>,
    /// Globs, or one regular expression.
    exclude: Value,
    file_types: List<String>,
    env: BTreeMap<String, Text>,
    stage_fixed: bool,
    timeout: Option<Text>,
    skip: Value,
    group: Option<Group>,
    #[serde(flatten)]
    other_keys: Map<String, Value>,
}

#[derive(Clone, Deserialize)]
struct Group {
    jobs: Vec<Job>,
    #[serde(default)]
    piped: bool,
}

/// What a job comes to.
enum Carried {
    Gate { name: String, gate: Box<GateSpec>, waits: bool },
    LintStaged,
}

/// Takes the jobs of one hook.
pub(super) struct JobReader<'a> {
    pub source: &'a Source,
    pub stage: Stage,
    pub package: &'a Value,
    /// Whether `*` stops at a slash, which by default it does not.
    pub has_doublestar: bool,
    pub is_piped: bool,
    /// Why none of them can be a gate.
    pub obstacle: Option<String>,
    pub last_gate: Option<String>,
    pub lint_staged: &'a mut LintStaged,
    pub switch: &'a mut Switch,
}

impl JobReader<'_> {
    /// Removes from `hook` the jobs that became gates. The command named `ours` stays.
    pub fn take_jobs(&mut self, hook: &mut Map<String, Value>, ours: &str) -> Result<()> {
        if !is_always_run(hook.get("skip").unwrap_or(&Value::Null)) {
            self.obstacle = Some("its hook has `skip`".to_owned());
        }
        let key = |name: &str| hook.get(name).cloned().unwrap_or_default();
        let jobs: Option<Vec<Value>> = self.source.read(&key("jobs"))?;
        let commands: Option<Map<String, Value>> = self.source.read(&key("commands"))?;
        let scripts: Option<Map<String, Value>> = self.source.read(&key("scripts"))?;

        let mut left_jobs = Vec::new();
        for job in jobs.unwrap_or_default() {
            if !self.take(&self.source.read(&job)?) {
                left_jobs.push(job);
            }
        }
        let mut left_commands = commands.unwrap_or_default();
        let mut names: Vec<String> = left_commands.keys().filter(|name| *name != ours).cloned().collect();
        names
            .sort_by_key(|name| (left_commands[name]["priority"].as_u64().unwrap_or(u64::MAX), name.clone()));
        for name in names {
            if self.take(&Job { name: Some(name.clone()), ..self.source.read(&left_commands[&name])? }) {
                left_commands.shift_remove(&name);
            }
        }
        for name in scripts.unwrap_or_default().keys() {
            self.switch.leave(
                format!("the script {name} in {}", self.source.name),
                "lefthook gives it git's arguments",
            );
        }

        for (key, is_empty, left) in [
            ("jobs", left_jobs.is_empty(), Value::Array(left_jobs)),
            ("commands", left_commands.is_empty(), Value::Object(left_commands)),
        ] {
            if is_empty {
                hook.shift_remove(key);
            } else {
                hook.insert(key.to_owned(), left);
            }
        }
        Ok(())
    }

    /// Returns whether gates take the place of `job`. A group comes over whole, or not at all.
    fn take(&mut self, job: &Job) -> bool {
        let parts = match (self.carry(job, self.is_piped), self.obstacle.clone()) {
            (Ok(parts), None) => parts,
            (Err(why), _) | (Ok(_), Some(why)) => {
                let name = job.name.as_deref().or(job.run.as_deref()).unwrap_or("a job");
                self.switch.leave(format!("`{name}` in {}", self.source.name), why);
                return false;
            }
        };
        for carried in parts {
            let Carried::Gate { name, mut gate, waits } = carried else {
                self.lint_staged.carry(self.switch);
                continue;
            };
            if waits {
                gate.after = list_or_none(self.last_gate.take().into_iter().collect());
            }
            self.last_gate = Some(self.switch.add(&self.source.name, &name, *gate));
        }
        true
    }

    /// `waits` says that it runs only once the job before it has passed. The error is why it cannot be carried over.
    fn carry(&mut self, job: &Job, waits: bool) -> Result<Vec<Carried>, String> {
        let as_lint_staged = job.run.as_ref().and_then(|run| self.lint_staged.stands_for(run, self.package));
        if let Some(key) = job.other_keys.keys().find(|key| !LABELS.contains(&key.as_str())) {
            return Err(format!("it has `{key}`"));
        }
        if !is_always_run(&job.skip) {
            return Err("it has `skip`".to_owned());
        }
        if let Some(verdict) = as_lint_staged {
            return verdict.map(|()| vec![Carried::LintStaged]);
        }
        let Some(group) = &job.group else {
            let gate = self.gate(job)?;
            if let Some(why) = self.switch.missing_gate(&gate) {
                return Err(why);
            }
            let name = job
                .name
                .clone()
                .unwrap_or_else(|| name_of(gate.run.as_deref().unwrap_or_default()).to_owned());
            return Ok(vec![Carried::Gate { name, gate: Box::new(gate), waits }]);
        };

        let mut all = Vec::new();
        for (index, inner) in group.jobs.iter().enumerate() {
            all.extend(
                self.carry(&inner.inheriting(job)?, if index == 0 { waits } else { waits || group.piped })?,
            );
        }
        Ok(all)
    }

    fn gate(&self, job: &Job) -> Result<GateSpec, String> {
        let mut run = job.run.as_deref().ok_or("it has no `run`")?.trim().to_owned();
        let (theirs, ours) = match self.stage {
            Stage::Message => ("{1}", "{message}"),
            Stage::Push => ("{push_files}", "{files}"),
            _ => ("{staged_files}", "{files}"),
        };
        if let Some(template) = templates(&run).find(|template| *template != theirs) {
            return Err(format!("it uses {template}"));
        }
        for quote in ["\"", "'", ""] {
            run = run.replace(&format!("{quote}{theirs}{quote}"), ours);
        }
        // `autofix` stages what was fixed.
        let without_staging =
            run.strip_suffix("git add {files}").map(|rest| rest.trim_end_matches([' ', '\n', '&', ';']));
        let command = without_staging.unwrap_or(&run);
        if let Some(why) = obstacle(command) {
            return Err(why);
        }

        let is_fixer = job.stage_fixed || without_staging.is_some() || rewrites_files(command);
        let root = job
            .root
            .as_deref()
            .map(|root| root.trim_start_matches("./").trim_matches('/'))
            .filter(|root| !matches!(*root, "" | "."));
        Ok(GateSpec {
            paths: self.paths(job, root)?,
            types: types(&job.file_types)?,
            dir: root.map(str::to_owned),
            env: (!job.env.is_empty()).then(|| job.env.clone()),
            timeout: job.timeout.clone(),
            ..gate_for(command, vec![self.stage], is_fixer)
        })
    }

    fn paths(&self, job: &Job, root: Option<&str>) -> Result<Option<List<String>>, String> {
        let mut paths = Vec::new();
        for glob in job.glob.iter().map(|glob| self.pattern(glob)) {
            paths.push(match root {
                None => glob,
                Some(root) if glob.starts_with(&format!("/{root}/")) => glob,
                Some(root) if glob.starts_with("/**/") => format!("/{root}{glob}"),
                Some(root) if !glob.contains('/') => format!("/{root}/**/{glob}"),
                Some(_) => return Err("its `glob` and its `root` differ".to_owned()),
            });
        }
        if paths.is_empty()
            && let Some(root) = root
        {
            paths.push(format!("/{root}/"));
        }
        match &job.exclude {
            Value::String(regex) => paths.push(format!("!{REGEX_PREFIX}{regex}")),
            globs => {
                let globs = globs.as_array().into_iter().flatten().filter_map(Value::as_str);
                paths.extend(globs.map(|glob| format!("!{}", self.pattern(glob))));
            }
        }
        if !paths.is_empty() {
            Globs::new(&paths)?;
        }
        Ok(list_or_none(paths))
    }

    /// lefthook matches a whole path.
    fn pattern(&self, glob: &str) -> String {
        let glob = glob.trim_start_matches("./");
        match glob.rsplit_once('/') {
            _ if self.has_doublestar => format!("/{glob}"),
            None if glob.starts_with('*') || glob.starts_with("{*") => glob.to_owned(),
            Some((folder, name))
                if name.starts_with('*')
                    && name != "**"
                    && !folder.ends_with("**")
                    && !folder.contains('{') =>
            {
                format!("/{folder}/**/{name}")
            }
            _ => format!("/{glob}"),
        }
    }
}

impl Job {
    fn inheriting(&self, group: &Self) -> Result<Self, String> {
        if (!self.glob.is_empty() && !group.glob.is_empty())
            || (!self.exclude.is_null() && !group.exclude.is_null())
        {
            return Err("a job and its group both pick files".to_owned());
        }
        Ok(Self {
            root: self.root.clone().or(group.root.clone()),
            glob: List([&group.glob[..], &self.glob[..]].concat()),
            exclude: if self.exclude.is_null() { group.exclude.clone() } else { self.exclude.clone() },
            file_types: List([&group.file_types[..], &self.file_types[..]].concat()),
            env: group.env.clone().into_iter().chain(self.env.clone()).collect(),
            stage_fixed: self.stage_fixed || group.stage_fixed,
            ..self.clone()
        })
    }
}

/// A gate is decided in a merge too, and git runs no hook in a rebase.
fn is_always_run(skip: &Value) -> bool {
    let is_state = |value: &Value| matches!(value.as_str(), Some("merge" | "rebase" | "merge-commit"));
    match skip {
        Value::Null | Value::Bool(false) => true,
        Value::Array(conditions) => conditions.iter().all(is_state),
        other => is_state(other),
    }
}

/// Such as `{all_files}` or `{2}`, but not a shell's `${name}`.
fn templates(run: &str) -> impl Iterator<Item = &str> {
    run.match_indices('{').filter(|(start, _)| !run[..*start].ends_with('$')).filter_map(|(start, _)| {
        let template = &run[start..=start + run[start..].find('}')?];
        let name = &template[1..template.len() - 1];
        (!name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')).then_some(template)
    })
}

fn types(file_types: &[String]) -> Result<Option<List<String>>, String> {
    let mut types = Vec::new();
    for file_type in file_types {
        match file_type.as_str() {
            "text" | "binary" | "executable" => types.push(file_type.clone()),
            "not executable" => types.push("!executable".to_owned()),
            // No gate is given a link.
            "not symlink" => {}
            _ => return Err(format!("it has the file type `{file_type}`")),
        }
    }
    Ok(list_or_none(types))
}
