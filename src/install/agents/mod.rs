//! Our hooks and instructions in a coding agent's project settings.

mod layout;
mod settings;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use self::layout::settings_path;
use self::settings::Settings;
use crate::model::agent::Agent;
use crate::model::refusal::{Kind, Refusal};
use crate::model::report::SetupReport;
use crate::system::files::remove_empty_parents;
use crate::system::replace_file;

/// What `init --agent` is about to write.
pub struct Files {
    agent: Agent,
    /// The top of the worktree.
    root: PathBuf,
    /// The agent's project settings, with our hooks added.
    settings: String,
}

/// Works out the new settings without writing anything, so that `init` can still refuse.
pub fn prepare(root: &Path, agent: Agent) -> Result<Files> {
    let settings = read_settings(root, agent)?;
    settings.add_hooks().map_err(|problem| invalid(agent, &problem))?;
    Ok(Files { agent, root: root.to_owned(), settings: settings.text() })
}

impl Files {
    pub fn write(self, report: &mut SetupReport) -> Result<()> {
        let Self { agent, root, settings } = self;
        replace_file(&root.join(settings_path(agent)), settings.as_bytes(), 0o644)?;
        let condition = if agent == Agent::Codex {
            "once you approve them in /hooks"
        } else {
            "once it trusts this folder"
        };
        report.ok(format!(
            "added our hooks to {}, a skill and a validator; {} runs them {condition}",
            settings_path(agent),
            agent.name()
        ));

        for instructions in layout::instruction_files(agent) {
            let file = root.join(&instructions.path);
            if !file.exists() {
                replace_file(&file, instructions.content.as_bytes(), 0o644)?;
            } else if !holds(&file, &instructions.content) {
                report.warn(
                    format!("kept {}, which differs from this version's", instructions.path),
                    "unless you have edited it, delete it and run this again",
                );
            }
        }
        Ok(())
    }
}

pub fn remove(root: &Path, agent: Agent, report: &mut SetupReport) -> Result<()> {
    let mut files_to_delete = Vec::new();
    let file = root.join(settings_path(agent));
    match read_settings(root, agent) {
        Ok(settings) if settings.remove_hooks() => {
            if settings.is_empty() {
                files_to_delete.push(file);
            } else {
                replace_file(&file, settings.text().as_bytes(), 0o644)?;
            }
            report.ok(format!("took our hooks out of {}", settings_path(agent)));
        }
        Ok(_) => {}
        Err(error) => report.warn(format!("{error:#}"), "if it has our hooks, take them out by hand"),
    }

    // Instructions that the user has edited are theirs to keep.
    for instructions in layout::instruction_files(agent) {
        let file = root.join(&instructions.path);
        if holds(&file, &instructions.content) {
            files_to_delete.push(file);
        }
    }

    for file in files_to_delete {
        std::fs::remove_file(&file)?;
        remove_empty_parents(root, &file);
    }
    Ok(())
}

fn holds(file: &Path, content: &str) -> bool {
    std::fs::read_to_string(file).is_ok_and(|found| found.replace("\r\n", "\n") == content)
}

pub fn is_installed(root: &Path, agent: Agent) -> bool {
    read_settings(root, agent).is_ok_and(|settings| !settings.hooked_events().is_empty())
}

/// The events that lack our hook, as in settings that an earlier version wrote.
pub fn missing_events(root: &Path, agent: Agent) -> Result<Vec<&'static str>> {
    let hooked = read_settings(root, agent)?.hooked_events();
    Ok(layout::events(agent).iter().copied().filter(|event| !hooked.contains(event)).collect())
}

/// The events on which these settings have the agent run our hook.
pub fn hooked_events(agent: Agent, settings: &str) -> Vec<&'static str> {
    Settings::parse(agent, settings).map_or_default(|settings| settings.hooked_events())
}

/// A missing file counts as an empty one.
fn read_settings(root: &Path, agent: Agent) -> Result<Settings> {
    let file = root.join(settings_path(agent));
    let mut content = String::new();
    if file.exists() {
        content = std::fs::read_to_string(&file)
            .with_context(|| format!("cannot read {}", settings_path(agent)))?;
    }
    Ok(Settings::parse(agent, &content).map_err(|problem| invalid(agent, &problem))?)
}

fn invalid(agent: Agent, problem: &str) -> Refusal {
    Kind::InvalidConfig
        .because(format!("{}: {problem}", settings_path(agent)))
        .suggest("make it plain JSON, and run this again")
}
