//! The shell commands that husky and simple-git-hooks run.

use anyhow::Result;
use serde_json::Value;

use super::commands::{gate_for, name_of, obstacle, package_script, rewrites_files};
use super::edits::FileEdit;
use super::lint_staged::LintStaged;
use super::plan::{STAGES, Switch, list_or_none};
use super::sources::{PACKAGE_FILE, Sources};
use crate::install::hook_files::{CLONE_HOOKS, HUSKY_LINE, call_of, calls_anchors};
use crate::model::policy::{GateSpec, HookRunner, Stage};

const ARGUMENTS: &str = "-- \"$@\"";
const SIMPLE_KEY: &str = "simple-git-hooks";
const SIMPLE_FILES: [&str; 2] = [".simple-git-hooks.json", "simple-git-hooks.json"];
const SIMPLE_PROGRAMS: [&str; 6] = [
    ".simple-git-hooks.cjs",
    ".simple-git-hooks.js",
    ".simple-git-hooks.mjs",
    "simple-git-hooks.cjs",
    "simple-git-hooks.js",
    "simple-git-hooks.mjs",
];
/// A script with one of these at the start of a command is more than a list of checks.
const SHELL_WORDS: &str =
    "if for while until case function read export cd source . set exec exit trap [ [[ test { (";

pub(super) fn carry(sources: &Sources, lint_staged: &mut LintStaged, switch: &mut Switch) -> Result<()> {
    for (hook, stage) in STAGES {
        let Some(source) = sources.first_of(&[format!(".husky/{hook}")])? else { continue };
        if switch.is_already_switched(&source.text) {
            continue;
        }
        let script =
            HookScript { source: &source.name, text: &source.text, stage, package: &sources.package };
        if let Some(left) = script.carry(lint_staged, switch) {
            let lines: String = left.iter().flat_map(|command| [command, "\n"]).collect();
            switch.edits.push(FileEdit::of(&source.name, format!("{HUSKY_LINE}{lines}")));
        }
    }
    if sources.package["husky"]["hooks"].is_object() && switch.kept_policy.is_none() {
        switch.leave(format!("`husky.hooks` in {PACKAGE_FILE}"), "that is for husky 4");
    }
    edit_simple_git_hooks(sources, switch, |script, switch| script.carry(lint_staged, switch))
}

pub(super) fn keep_calling_us(sources: &Sources, switch: &mut Switch) -> Result<()> {
    edit_simple_git_hooks(sources, switch, |_, _| None)
}

/// At each install, simple-git-hooks writes the hooks that it is told of, and deletes all others.
fn edit_simple_git_hooks(
    sources: &Sources,
    switch: &mut Switch,
    mut carry: impl FnMut(&HookScript, &mut Switch) -> Option<Vec<String>>,
) -> Result<()> {
    if let Some(program) = sources.first_of(&SIMPLE_PROGRAMS)?.filter(|program| !calls_anchors(&program.text))
    {
        let why = format!(
            "it is a program. It writes over our hooks, unless each of {} there ends in: && {}",
            CLONE_HOOKS.join(", "),
            call_of("NAME", ARGUMENTS)
        );
        switch.leave(program.name, why);
        return Ok(());
    }
    let own_file = sources.first_of(&SIMPLE_FILES)?;
    let in_package = own_file.is_none() && sources.package[SIMPLE_KEY].is_object();
    let Some(source) = (if in_package { sources.first_of(&[PACKAGE_FILE])? } else { own_file }) else {
        return Ok(());
    };
    let settings = if in_package { sources.package[SIMPLE_KEY].clone() } else { source.value()? };

    let document = source.syntax_tree()?;
    let top = document.object_value();
    let hooks = if in_package { top.and_then(|top| top.object_value(SIMPLE_KEY)) } else { top };
    let hooks = hooks.ok_or_else(|| source.refuse("expected a mapping from hooks to commands"))?;
    for hook in CLONE_HOOKS {
        let text: String = source.read::<Option<String>>(&settings[hook])?.unwrap_or_default();
        if switch.is_already_switched(&text) {
            continue;
        }
        let stage = STAGES.iter().find(|(name, _)| *name == hook).map(|(_, stage)| *stage);
        let own = own_commands(hook, &text);
        let script = stage.map(|stage| HookScript {
            source: &source.name,
            text: own,
            stage,
            package: &sources.package,
        });
        let left = match script.and_then(|script| carry(&script, switch)) {
            Some(left) => left.join(" && "),
            None if calls_anchors(&text) => continue,
            None => own.to_owned(),
        };

        let command = with_our_call(hook, &left);
        match hooks.get(hook) {
            Some(key) => key.set_value(command.clone().into()),
            None => drop(hooks.append(hook, command.clone().into())),
        }
        let installed = sources.installed_hook(hook);
        if installed.is_empty() || installed.contains("SIMPLE_GIT_HOOKS") {
            let content = format!("#!/bin/sh\n{command}\n");
            switch.edits.push(FileEdit {
                path: sources.hooks_folder.join(hook),
                content,
                is_generated: true,
            });
        }
    }
    let content = document.to_string();
    if content != source.text {
        switch.edits.push(FileEdit::of(&source.name, content));
    }
    Ok(())
}

/// What [`with_our_call`] puts before the user's commands and after them. Both need what git sends to `pre-push`.
fn wrapping(hook: &str) -> (&'static str, String) {
    if hook == "pre-push" {
        return (
            "refs=$(cat); echo \"$refs\" | (",
            format!("\n) && echo \"$refs\" | {}", call_of(hook, ARGUMENTS)),
        );
    }
    ("(", format!("\n) && {}", call_of(hook, ARGUMENTS)))
}

fn with_our_call(hook: &str, own: &str) -> String {
    let (before, after) = wrapping(hook);
    if own.trim().is_empty() { call_of(hook, ARGUMENTS) } else { format!("{before}{own}{after}") }
}

fn own_commands<'a>(hook: &str, command: &'a str) -> &'a str {
    let (before, after) = wrapping(hook);
    match command.strip_prefix(before).and_then(|rest| rest.strip_suffix(&after)) {
        Some(own) => own,
        None if command == call_of(hook, ARGUMENTS) => "",
        None => command,
    }
}

fn starts_pre_commit(command: &str) -> bool {
    command.contains("pre-commit run") || command.contains("prek run")
}

struct HookScript<'a> {
    source: &'a str,
    text: &'a str,
    stage: Stage,
    package: &'a Value,
}

impl HookScript<'_> {
    /// Returns the commands that are left, or `None` if the script is to stay as it is.
    fn carry(&self, lint_staged: &mut LintStaged, switch: &mut Switch) -> Option<Vec<String>> {
        let Some(commands) = self.commands() else {
            // If this script starts lint-staged, its tasks must not become gates as well.
            for line in self.text.lines() {
                lint_staged.stands_for(line, self.package);
            }
            switch.leave(
                format!("the {} script in {}", self.stage, self.source),
                "it is more than a list of commands",
            );
            return None;
        };

        // A command that stays runs before the gates, and may need what another command makes. So those stay too.
        let shared_obstacle = commands.iter().find(|command| {
            let has_own_rule =
                lint_staged.stands_for(command, self.package).is_some() || starts_pre_commit(command);
            self.obstacle_to(command).is_some()
                || (!has_own_rule && switch.missing_gate(&self.gate(command)).is_some())
        });
        let mut left = Vec::new();
        let mut earlier = None;
        for command in &commands {
            let carried = match lint_staged.stands_for(command, self.package) {
                Some(Ok(())) if self.stage != Stage::Commit => {
                    Err("lint-staged runs in another hook than pre-commit".to_owned())
                }
                Some(verdict) => verdict.map(|()| lint_staged.carry(switch)),
                None if starts_pre_commit(command) && switch.replaces.contains(&HookRunner::PreCommit) => {
                    Ok(())
                }
                None if shared_obstacle.is_some_and(|other| other != command) => {
                    Err("a command beside it stays there".to_owned())
                }
                None => self.carry_command(command, earlier.clone(), switch).map(|name| earlier = Some(name)),
            };
            if let Err(why) = carried {
                switch.leave(format!("`{command}` in {}", self.source), why);
                left.push((*command).to_owned());
            }
        }
        (left.len() < commands.len()).then_some(left)
    }

    /// Why a command, or the package script that it starts, cannot be a gate.
    fn obstacle_to(&self, command: &str) -> Option<String> {
        obstacle(command).or_else(|| obstacle(package_script(command, self.package)?))
    }

    /// Returns the gate's name. It waits for the gate `earlier`, which may build something for it.
    fn carry_command(
        &self,
        command: &str,
        earlier: Option<String>,
        switch: &mut Switch,
    ) -> Result<String, String> {
        if let Some(why) = self.obstacle_to(command) {
            return Err(why);
        }
        if self.stage != Stage::Message
            && ["$1", "$2", "$@", "${1", "${2"].iter().any(|argument| command.contains(argument))
        {
            return Err("it takes git's arguments".to_owned());
        }
        let gate = GateSpec { after: list_or_none(earlier.into_iter().collect()), ..self.gate(command) };
        if let Some(why) = switch.missing_gate(&gate) {
            return Err(why);
        }
        Ok(switch.add(self.source, name_of(command), gate))
    }

    fn gate(&self, command: &str) -> GateSpec {
        let script = package_script(command, self.package).unwrap_or(command);
        gate_for(command, vec![self.stage], rewrites_files(script))
    }

    /// The script's commands, or `None` unless each of them can run by itself.
    fn commands(&self) -> Option<Vec<&str>> {
        let is_noise = |line: &&str| {
            let is_remark = line.starts_with("echo ") && !line.contains(['&', '|', ';', '>', '$']);
            line.is_empty()
                || line.starts_with('#')
                || line.contains("_/husky.sh")
                || *line == "set -e"
                || is_remark
                || *line == HUSKY_LINE.trim()
        };
        let mut commands = Vec::new();
        for line in self.text.lines().map(str::trim).filter(|line| !is_noise(line)) {
            // What follows a comment's `&&` must not become a command.
            let mut comment = line.split_whitespace().skip_while(|word| !word.starts_with('#'));
            if comment.any(|word| word.contains("&&")) {
                return None;
            }
            commands.extend(line.split("&&").map(str::trim));
        }
        let stands_alone = |command: &&str| {
            let words = shlex::split(command).unwrap_or_default();
            let starts_program = words.iter().any(|word| !word.contains('='));
            starts_program
                && !SHELL_WORDS.split(' ').any(|word| word == words[0])
                && !["||", ";", "$(", "`", "<<", "()"].iter().any(|syntax| command.contains(syntax))
                && !command.ends_with(['\\', '|', '&'])
                && !calls_anchors(command)
        };
        commands.iter().all(stands_alone).then_some(commands)
    }
}
