//! A pre-commit configuration, and what each of its hooks is in our terms.

use serde::Deserialize;

use super::commands::{gate_for, obstacle, rewrites_files};
use super::manifests;
use super::plan::list_or_none;
use crate::model::clause::LinePattern;
use crate::model::document::{List, Text};
use crate::model::file_check::FileCheck;
use crate::model::file_type::FileTypes;
use crate::model::globs::{Globs, REGEX_PREFIX};
use crate::model::policy::{GateSpec, Stage};
use crate::model::text::shell_word;

/// Hooks whose own manifests say that they read the message.
const MESSAGE_HOOKS: [&str; 5] =
    ["commitizen", "commitlint", "conventional-pre-commit", "gitlint", "committed"];

#[derive(Deserialize)]
pub(super) struct Config {
    pub repos: Vec<Repository>,
    #[serde(flatten)]
    filter: PathFilter,
    default_stages: Option<Vec<String>>,
    #[serde(default)]
    pub default_install_hook_types: Vec<String>,
}

#[derive(Deserialize)]
pub(super) struct Repository {
    repo: String,
    pub hooks: Vec<Hook>,
}

/// Regular expressions. prek also takes `{ glob: … }`.
#[derive(Deserialize)]
struct PathFilter {
    files: Option<serde_json::Value>,
    exclude: Option<serde_json::Value>,
}

#[derive(Deserialize)]
pub(super) struct Hook {
    pub id: String,
    pub alias: Option<String>,
    entry: Option<String>,
    language: Option<String>,
    #[serde(default)]
    args: Vec<Text>,
    #[serde(flatten)]
    filter: PathFilter,
    #[serde(default)]
    types: Vec<String>,
    #[serde(default)]
    types_or: Vec<String>,
    #[serde(default)]
    exclude_types: Vec<String>,
    stages: Option<Vec<String>>,
    env: Option<std::collections::BTreeMap<String, Text>>,
    pass_filenames: Option<serde_json::Value>,
    #[serde(default)]
    pub always_run: bool,
    #[serde(default)]
    require_serial: bool,
    /// The command that its manifest gives it, if that is known.
    #[serde(skip)]
    usual_command: Option<String>,
}

impl Config {
    /// Fills in what hooks leave to their manifests. Returns one whose stages remain unknown, if there is one.
    pub fn add_manifests(&mut self) -> Option<String> {
        let manifests = manifests::fetched();
        let mut unknown = None;
        for repository in self.repos.iter_mut().filter(|repository| repository.repo.contains('/')) {
            let has_our_checks = repository.has_our_checks();
            for hook in &mut repository.hooks {
                let Some(manifest) = manifests.iter().find(|manifest| manifest.id == hook.id) else {
                    if hook.stages.is_none() && !has_our_checks && !MESSAGE_HOOKS.contains(&hook.id.as_str())
                    {
                        unknown = Some(hook.id.clone());
                    }
                    continue;
                };
                let arguments = if hook.args.is_empty() { manifest.args.join(" ") } else { String::new() };
                hook.usual_command = Some(format!("{} {arguments}", manifest.entry));
                let is_for_commits = |stages: &Vec<String>| {
                    stages.iter().any(|stage| stage.trim_start_matches("pre-") == "commit")
                };
                if hook.stages.is_none() && !manifest.stages.as_ref().is_none_or(is_for_commits) {
                    hook.stages.clone_from(&manifest.stages);
                }
            }
        }
        unknown
    }
}

impl Repository {
    fn has_our_checks(&self) -> bool {
        let address = self.repo.trim_end_matches('/').trim_end_matches(".git");
        address == "builtin" || address.ends_with("pre-commit/pre-commit-hooks")
    }
}

/// A filter that we cannot say in `paths` or `types`.
pub(super) struct Untranslatable;

impl Hook {
    /// The stages of each gate that it becomes. Other stages have hooks of their own, which stay.
    pub fn stages(&self, config: &Config) -> Vec<Vec<Stage>> {
        let own = self.stages.as_ref().filter(|stages| !stages.is_empty());
        if own.is_none() && MESSAGE_HOOKS.contains(&self.id.as_str()) {
            return vec![vec![Stage::Message]];
        }
        let Some(names) = own.or(config.default_stages.as_ref()) else { return vec![vec![Stage::Commit]] };
        let has = |name: &str| names.iter().any(|written| written.trim_start_matches("pre-") == name);
        let mut on_files = Vec::new();
        if has("commit") || has("merge-commit") {
            on_files.push(Stage::Commit);
        }
        if has("push") {
            on_files.push(Stage::Push);
        }

        let reads_message = has("commit-msg") && (own.is_some() || on_files.is_empty());
        let on_message = if reads_message { vec![Stage::Message] } else { Vec::new() };
        [on_files, on_message].into_iter().filter(|stages| !stages.is_empty()).collect()
    }

    pub fn rewrites_files(&self) -> bool {
        let words = [&self.id]
            .into_iter()
            .chain(self.entry.as_ref().or(self.usual_command.as_ref()))
            .chain(self.args.iter().map(|text| &text.0));
        let command = words.map(String::as_str).collect::<Vec<_>>().join(" ");
        // These two have `--write` in their manifests.
        rewrites_files(&command) || (matches!(self.id.as_str(), "prettier" | "typos") && self.entry.is_none())
    }

    /// A gate that needs neither tool, if there can be one.
    pub fn own_gate(&self, repository: &Repository, config: &Config, stages: &[Stage]) -> Option<GateSpec> {
        let mut gate = match self.language.as_deref() {
            _ if stages == [Stage::Message] && repository.repo != "local" => return None,
            _ if repository.has_our_checks() && self.entry.is_none() => self.builtin_gate()?,
            _ if repository.repo != "local" => return None,
            Some("system" | "unsupported") => self.command_gate("", stages)?,
            Some("script" | "unsupported_script") => self.command_gate("./", stages)?,
            Some("pygrep") if self.args.is_empty() && stages != [Stage::Message] => {
                let pattern = self.entry.clone().filter(|pattern| LinePattern::new(pattern).is_ok())?;
                GateSpec { forbid: Some(Text(pattern)), ..GateSpec::default() }
            }
            Some("fail") if stages != [Stage::Message] => {
                let complaint = shell_word(self.entry.as_deref()?.trim());
                gate_for(&format!("printf '%s\\n' {complaint} {{files}}; exit 1"), Vec::new(), false)
            }
            _ => return None,
        };

        // A key must not be pushed, even if no hook saw its commit.
        if gate.builtin.as_deref() != Some("detect-private-key") {
            gate.stages = Some(List(stages.to_vec()));
        }
        let takes_files = gate.run.as_ref().is_none_or(|run| run.contains("{files}"));
        if self.always_run && takes_files && gate.builtin.is_none() && stages != [Stage::Message] {
            return None;
        }
        if (takes_files || !self.always_run) && stages != [Stage::Message] && self.id != "no-commit-to-branch"
        {
            gate.paths = self.paths(config).ok()?;
            gate.types = self.types().ok()?;
        }
        Some(gate)
    }

    fn builtin_gate(&self) -> Option<GateSpec> {
        let arguments: Vec<String> = self.args.iter().map(|text| text.0.clone()).collect();
        let check = FileCheck::new(&self.id, &arguments).ok()?;
        Some(GateSpec {
            builtin: Some(self.id.clone()),
            args: list_or_none(self.args.clone()),
            autofix: check.has_fix().then_some(true),
            ..GateSpec::default()
        })
    }

    /// The tool splits `entry` into words, and starts no shell.
    fn command_gate(&self, folder: &str, stages: &[Stage]) -> Option<GateSpec> {
        let mut words = shlex::split(self.entry.as_ref()?)?;
        words.extend(self.args.iter().map(|text| text.0.clone()));
        let program = words.first_mut()?;
        if !program.contains('/') {
            program.insert_str(0, folder);
        }
        let quoted = |(index, word): (usize, &String)| {
            let is_plain_option = index > 0 && shell_word(&word.replace('=', "")) == word.replace('=', "");
            if is_plain_option { word.clone() } else { shell_word(word) }
        };
        let mut command = words.iter().enumerate().map(quoted).collect::<Vec<_>>().join(" ");
        // Only the tool sets those variables.
        if command.contains("PRE_COMMIT")
            || ["{files}", "{base}", "{message}", "{report}"].iter().any(|name| command.contains(name))
        {
            return None;
        }

        let passes_files = self.pass_filenames.as_ref().map_or(Some(true), serde_json::Value::as_bool)?;
        if passes_files {
            command += if stages == [Stage::Message] { " {message}" } else { " {files}" };
        }
        if obstacle(&command).is_some() {
            return None;
        }
        let split = (command.ends_with("{files}") && !self.require_serial).then_some(true);
        Some(GateSpec {
            split,
            env: self.env.clone(),
            ..gate_for(&command, stages.to_vec(), self.rewrites_files())
        })
    }

    pub fn paths(&self, config: &Config) -> Result<Option<List<String>>, Untranslatable> {
        let for_all_hooks = patterns(config.filter.files.as_ref())?;
        let for_this_hook = patterns(self.filter.files.as_ref())?;
        // A file would have to match both, but `paths` takes one that matches either.
        if !for_all_hooks.is_empty() && !for_this_hook.is_empty() {
            return Err(Untranslatable);
        }
        let included = [for_all_hooks, for_this_hook].concat();
        let excluded =
            [patterns(config.filter.exclude.as_ref())?, patterns(self.filter.exclude.as_ref())?].concat();
        let paths: Vec<String> =
            included.into_iter().chain(excluded.iter().map(|pattern| format!("!{pattern}"))).collect();
        if !paths.is_empty() && Globs::new(&paths).is_err() {
            return Err(Untranslatable);
        }
        Ok(list_or_none(paths))
    }

    /// In our `types`, a file must be of every kind that is listed, such as `text`, and in any one of the languages.
    fn types(&self) -> Result<Option<List<String>>, Untranslatable> {
        let mut words: Vec<String> = self.types.iter().filter(|name| *name != "file").cloned().collect();
        let languages = words.iter().filter(|name| FileTypes::is_language(name)).count();
        let are_alternatives =
            self.types_or.len() == 1 || self.types_or.iter().all(|name| FileTypes::is_language(name));
        if languages + usize::from(!self.types_or.is_empty()) > 1 || !are_alternatives {
            return Err(Untranslatable);
        }
        words.extend(self.types_or.iter().filter(|name| *name != "file").cloned());
        words.extend(self.exclude_types.iter().map(|name| format!("!{name}")));
        FileTypes::new(&words).map_err(|_| Untranslatable)?;
        Ok(list_or_none(words))
    }
}

fn patterns(filter: Option<&serde_json::Value>) -> Result<Vec<String>, Untranslatable> {
    let Some(filter) = filter else { return Ok(Vec::new()) };
    match filter.as_str().map(str::trim) {
        Some("" | "^$") => Ok(Vec::new()),
        Some(regex) if regex.starts_with("(?x)") && !regex.contains(['#', '[']) && !regex.contains("\\ ") => {
            Ok(vec![format!(
                "{REGEX_PREFIX}{}",
                regex["(?x)".len()..].split_whitespace().collect::<String>()
            )])
        }
        Some(regex) => Ok(vec![format!("{REGEX_PREFIX}{regex}")]),
        None => {
            let globs: List<String> =
                serde_json::from_value(filter["glob"].clone()).map_err(|_| Untranslatable)?;
            Ok(globs
                .iter()
                .map(|glob| if glob.contains('/') { format!("/{glob}") } else { glob.clone() })
                .collect())
        }
    }
}
