//! The hooks of pre-commit and prek.
//!
//! Those that we have built in, or that only start a program, need neither tool. For one that the tool must install,
//! the gate has the tool run that hook alone.

use anyhow::Result;

use super::commands::gate_for;
use super::plan::Switch;
use super::pre_commit_config::{Config, Hook, Repository};
use super::sources::Sources;
use crate::model::policy::{HookRunner, Stage};
use crate::model::text::shell_word;
use crate::system::shell::is_installed;

const FILE_NAMES: [&str; 3] = ["prek.toml", ".pre-commit-config.yaml", ".pre-commit-config.yml"];

pub(super) fn carry(sources: &Sources, switch: &mut Switch) -> Result<()> {
    let Some(source) = sources.first_of(&FILE_NAMES)? else { return Ok(()) };
    let mut config: Config = source.read(&source.value()?)?;
    let installed = sources.installed_hook("pre-commit");
    let uses_prek = source.is_toml()
        || installed.contains("prek")
        || (!installed.contains("pre_commit") && is_installed("prek"));
    let tool = if uses_prek { "prek" } else { "pre-commit" };

    let is_nested_config = |name: &[u8]| FILE_NAMES.iter().any(|known| known.as_bytes() == name);
    if let Some(nested) = sources.nested_files.iter().find(|path| is_nested_config(path.name()))
        && installed.contains("prek")
    {
        switch.leave(
            &source.name,
            format!("prek also reads {nested}; give each project an .anchors.yml, and list it in `projects`"),
        );
        return Ok(());
    }

    let has_other_stages = ["commit-msg", "pre-push"].iter().any(|stage| {
        config.default_install_hook_types.iter().any(|name| name == stage)
            || HookRunner::of_hook(&sources.installed_hook(stage)) == Some(HookRunner::PreCommit)
    });
    if let Some(id) = config.add_manifests()
        && has_other_stages
    {
        let why = format!(
            "only its repository says when {id} runs. Fetch that with `{tool} install-hooks`, remove .anchors.yml, and run `init` again"
        );
        switch.leave(&source.name, why);
        return Ok(());
    }

    let hooks: Vec<(&Repository, &Hook)> = config
        .repos
        .iter()
        .flat_map(|repository| repository.hooks.iter().map(move |hook| (repository, hook)))
        .collect();
    let mut delegated: Vec<(&str, Vec<Stage>)> = Vec::new();
    for (repository, hook) in &hooks {
        for stages in hook.stages(&config) {
            // The tool runs all hooks of one id together.
            let namesakes: Vec<_> = hooks.iter().filter(|(_, other)| other.id == hook.id).collect();
            let needs_tool = namesakes
                .iter()
                .any(|(repository, other)| other.own_gate(repository, &config, &stages).is_none());
            if !needs_tool && let Some(gate) = hook.own_gate(repository, &config, &stages) {
                switch.add(&source.name, hook.alias.as_ref().unwrap_or(&hook.id), gate);
            } else if !delegated.contains(&(&hook.id, stages.clone())) {
                let is_fixer = namesakes.iter().any(|(_, other)| other.rewrites_files());
                let mut gate =
                    gate_for(&delegating_command(tool, &hook.id, &stages), stages.clone(), is_fixer);
                if namesakes.len() == 1 && !hook.always_run && stages != [Stage::Message] {
                    gate.paths = hook.paths(&config).ok().flatten();
                }
                switch.add(&source.name, &hook.id, gate);
                delegated.push((&hook.id, stages));
            }
        }
    }
    switch.replaces.push(HookRunner::PreCommit);
    Ok(())
}

fn delegating_command(tool: &str, id: &str, stages: &[Stage]) -> String {
    let arguments = match stages {
        [Stage::Message] => "--hook-stage commit-msg --commit-msg-filename {message}",
        [Stage::Push] => "--hook-stage pre-push --files {files}",
        _ => "--files {files}",
    };
    format!("{tool} run {} {arguments}", shell_word(id))
}
