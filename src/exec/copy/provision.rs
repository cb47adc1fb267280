//! Putting supplies in place, and running the commands that ready the copy.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::home::Home;
use super::moves::Moves;
use super::outputs::{self, Kept};
use super::state::{self, CopyState, PlacedSupply};
use super::supply::{Generator, SetupCommand, Step, Supply};
use super::transfer;
use crate::exec::environment::Environment;
use crate::exec::runner::{Purpose, Runner};
use crate::exec::{CommandResult, Executor, Job, JobState, Target};
use crate::git::ScratchRepo;
use crate::model::clause::Command;
use crate::model::id::{Digest, Oid};
use crate::model::path::RepoPath;
use crate::model::policy::CopySettings;
use crate::model::refusal::{Kind, Refusal};
use crate::model::text;
use crate::system::files;

const SHOWN_LINES: usize = 20;

pub(super) struct Provisioner<'a> {
    pub executor: Executor<'a>,
    pub home: &'a Home,
    pub scratch: &'a ScratchRepo,
    pub moves: &'a Moves,
    pub state: &'a mut CopyState,
}

impl Provisioner<'_> {
    /// Removes the supplies that are no longer as `wanted` has them. Says whether outputs depended on one.
    pub fn remove_outdated(&mut self, wanted: &[Supply], lost: &[&RepoPath]) -> Result<bool> {
        let mut outdated = Vec::new();
        for (name, placed) in &self.state.supplies {
            let is_wanted = wanted.iter().any(|supply| supply.name == *name && supply.key == placed.key);
            let is_there =
                placed.paths().all(|path| self.home.root.join(path.as_path()).symlink_metadata().is_ok())
                    && placed.outside.iter().all(|folder| self.home.store.has(folder));
            let may_hide_a_loss =
                !lost.is_empty() && outputs::was_built_from(&outputs::load_listing(self.home, name), lost);
            if !is_wanted || !is_there || may_hide_a_loss {
                outdated.push(name.clone());
            }
        }
        let removed: Vec<PlacedSupply> =
            outdated.iter().filter_map(|name| self.state.supplies.remove(name)).collect();
        if removed.is_empty() {
            return Ok(false);
        }
        self.save()?;
        self.state.generated.clear();
        for placed in &removed {
            self.clear(&placed.whole, placed.outside.as_deref())?;
        }
        Ok(removed.iter().any(|placed| placed.is_dependency))
    }

    pub fn remove_outputs(&mut self) -> Result<()> {
        self.state.generated.clear();
        Kept::load(self.home, self.state).remove_outputs(self.scratch)
    }

    /// For a dependency, the outputs must have been removed: all that is then new in the copy is its own.
    pub fn place(&mut self, supply: Supply, environment: &Environment) -> Result<()> {
        let Supply { name, key, is_dependency, paths, outside, steps } = supply;
        self.clear(&paths, outside.as_deref())?;
        if let Err(error) = steps().and_then(|steps| self.take_steps(&steps, environment)) {
            // On a full disk, what is half made is also in the way.
            let _ = self.clear(&paths, outside.as_deref());
            let _ = self.remove_outputs();
            return Err(error);
        }

        self.state.generated.clear();
        outputs::save_listing(self.home, &name, &[])?;
        let placed = PlacedSupply { key, is_dependency, whole: paths, partial: Vec::new(), outside };
        self.state.supplies.insert(name.clone(), placed);
        if is_dependency {
            let leavings = Kept::load(self.home, self.state).leavings(self.scratch)?;
            outputs::save_listing(self.home, &name, &leavings.all)?;
            self.state.supplies.entry(name).and_modify(|placed| {
                placed.whole.extend(leavings.packages);
                placed.partial = leavings.tops;
            });
        }
        self.save()
    }

    /// Says whether it ran. If it fails, the gates decide without any output, as in a clone where it failed.
    pub fn generate(&mut self, generator: &Generator, tree: Oid, environment: &Environment) -> Result<bool> {
        let SetupCommand { folder, script, .. } = &generator.command;
        let name = format!("{folder} {script}");
        let key = Digest::of(&generator.reads_content.then_some(tree));
        if self.state.generated.get(&name) == Some(&key) {
            return Ok(false);
        }
        let result = self.run("setting up", &generator.command, environment)?;
        if !result.has_passed() {
            let output = text::tail(&result.output, SHOWN_LINES);
            let summary = result.verdict.summary(0);
            self.executor.console.notice(&format!("`{script}` failed in the kept copy: {summary}\n{output}"));
            self.remove_outputs()?;
            return Ok(true);
        }
        self.state.generated.insert(name, key);
        Ok(true)
    }

    /// Runs the policy's `prepare` unless it has run for `tree`, and says whether it ran.
    pub fn prepare(&mut self, script: &str, tree: Oid, environment: &Environment) -> Result<bool> {
        let key = Digest::of(&(script, tree));
        if self.state.generated.get("prepare") == Some(&key) {
            return Ok(false);
        }
        let result = self.run("prepare", &SetupCommand::new(&RepoPath::default(), script), environment)?;
        if !result.has_passed() {
            return Err(failure("`prepare`", &result)
                .suggest("Correct that, or the policy's `prepare`, and try again")
                .into());
        }
        self.state.generated.insert("prepare".to_owned(), key);
        Ok(true)
    }

    /// The copies come first, and side by side. The other steps follow in their order.
    fn take_steps(&self, steps: &[Step], environment: &Environment) -> Result<()> {
        let mut copies = Vec::new();
        for step in steps {
            if let Step::Copy { from, to, transfer } = step {
                self.make_room(to)?;
                copies.push((from, to, *transfer));
            }
        }
        let moves = self.moves;
        self.executor.console.started("copying dependencies");
        let outcome = copies.par_iter().try_for_each(|(from, to, how)| transfer::copy(from, to, *how, moves));
        self.executor.console.finished("copying dependencies");
        outcome?;

        for step in steps {
            match step {
                Step::Copy { .. } => {}
                Step::Write { to, content } => {
                    self.make_room(to)?;
                    std::fs::write(to, content).with_context(|| format!("cannot write {}", to.display()))?;
                }
                Step::Run(command) => self.install(command, environment)?,
            }
        }
        Ok(())
    }

    fn install(&self, command: &SetupCommand, environment: &Environment) -> Result<()> {
        let shown = command.shown();
        if !command.is_quiet {
            self.executor.console.notice(&format!("the kept copy installs its own dependencies: {shown}"));
        }
        let result = self.run("install", command, environment)?;
        if result.has_passed() {
            return Ok(());
        }
        let next = "Remove the cause and try again; the install starts afresh. The policy's `install` sets its command";
        Err(failure(&format!("the install `{shown}`"), &result).suggest(next).into())
    }

    fn run(&self, name: &str, setup: &SetupCommand, environment: &Environment) -> Result<CommandResult> {
        let command = Command {
            dir: setup.folder.clone(),
            env: setup.env.clone(),
            ..Command::of_script(&setup.script)?
        };
        let runner = Runner {
            root: &self.home.root,
            environment,
            console: self.executor.console,
            watcher: None,
            colours: false,
            target: Target { message: None, ..self.executor.target },
            purpose: Purpose::Install,
        };
        let copy = &CopySettings::default();
        Ok(runner.run(&mut Job {
            name,
            command: &command,
            files: Vec::new(),
            message: None,
            copy,
            after: &[],
            state: JobState::Due,
        }))
    }

    fn clear(&self, paths: &[RepoPath], outside: Option<&str>) -> Result<()> {
        for path in paths.iter().filter(|path| !self.scratch.checkout.tracks(path)) {
            let file = self.home.root.join(path.as_path());
            if self.is_ours(&file) {
                files::remove(&file).with_context(|| format!("cannot remove {path}"))?;
            }
        }
        if let Some(folder) = outside {
            files::remove(&self.home.store.path(folder))?;
        }
        Ok(())
    }

    fn make_room(&self, file: &Path) -> Result<()> {
        ensure!(self.is_ours(file), "{} lies behind a link that leaves the kept copy", file.display());
        files::remove(file)?;
        let folder = file.parent().unwrap_or(file);
        std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))
    }

    /// The snapshot may have a link to the user's own files in place of a folder.
    fn is_ours(&self, file: &Path) -> bool {
        let existing = file.ancestors().skip(1).find_map(|folder| folder.canonicalize().ok());
        existing.is_some_and(|folder| folder.starts_with(self.home.store.path("")))
    }

    fn save(&self) -> Result<()> {
        self.home.store.save(state::FILE, self.state)
    }
}

fn failure(what: &str, result: &CommandResult) -> Refusal {
    let output = text::tail(&result.output, SHOWN_LINES);
    Kind::Io.because(format!("{what} failed in the kept copy: {}\n{output}", result.verdict.summary(0)))
}
