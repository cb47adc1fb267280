//! Switching from another hook runner: its checks become gates, and it stops running them itself.
//!
//! Everything is read and worked out before anything is written.

mod commands;
mod edits;
mod lefthook;
mod lefthook_jobs;
mod lint_staged;
mod manifests;
mod node_hooks;
mod pre_commit;
mod pre_commit_config;
mod sources;

use anyhow::Result;

use self::edits::FileEdit;
pub use self::edits::restore;
pub use self::lefthook::file_names as lefthook_files;
use self::sources::Sources;
use crate::model::document::{List, Text};
use crate::model::policy::{GateSpec, HookRunner, Stage};
use crate::model::report::SetupReport;
use crate::project::Project;

/// The git hooks whose commands can become gates, and the stage that each is.
const STAGES: [(&str, Stage); 3] =
    [("pre-commit", Stage::Commit), ("commit-msg", Stage::Message), ("pre-push", Stage::Push)];

/// What `init` is to do about the hook runners that it found.
#[derive(Default)]
pub struct Switch {
    pub gates: Vec<GateSpec>,
    /// The runners that have nothing left to do in our hooks.
    pub replaces: Vec<HookRunner>,
    /// The files that gates were made from.
    carried_from: Vec<String>,
    left: Vec<Leftover>,
    edits: Vec<FileEdit>,
}

/// A check that no gate takes over.
struct Leftover {
    what: String,
    why: String,
}

impl Switch {
    /// Makes gates of all that can be carried over.
    pub fn plan(project: &Project) -> Result<Self> {
        let sources = Sources::of(project)?;
        let mut switch = Self::default();
        pre_commit::carry(&sources, &mut switch)?;
        let mut lint_staged = lint_staged::LintStaged::find(&sources)?;
        lefthook::carry(&sources, &mut lint_staged, &mut switch)?;
        node_hooks::carry(&sources, &mut lint_staged, &mut switch)?;
        lint_staged.carry_if_unused(&mut switch);
        Ok(switch)
    }

    /// Carries nothing over. It only has those runners call us that would otherwise write over our hooks.
    pub fn plan_to_coexist(project: &Project) -> Result<Self> {
        let sources = Sources::of(project)?;
        let mut switch = Self::default();
        lefthook::keep_calling_us(&sources, &mut switch)?;
        node_hooks::keep_calling_us(&sources, &mut switch)?;
        Ok(switch)
    }

    pub fn apply(self, project: &Project, report: &mut SetupReport) -> Result<()> {
        let changed = edits::apply(&project.repo, self.edits)?;
        if !self.carried_from.is_empty() {
            report.ok(format!("made gates of the checks in {}", self.carried_from.join(", ")));
        }
        if !changed.is_empty() {
            report.ok(format!("changed {}, to call git anchors; commit that too", changed.join(", ")));
        }
        for Leftover { what, why } in self.left {
            report.warn(
                format!("not carried over: {what}, since {why}"),
                "it runs as before, but `verify` does not know of it",
            );
        }
        Ok(())
    }

    /// Adds a gate under a name that is like `wanted` and still free, and returns that name.
    fn add(&mut self, source: &str, wanted: &str, mut gate: GateSpec) -> String {
        let words: Vec<&str> = wanted
            .split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c))
            .filter(|word| !word.is_empty())
            .collect();
        let stem = words.join("-").trim_start_matches('-').to_owned();
        let stem = if stem.is_empty() { "check".to_owned() } else { stem };
        let mut name = stem.clone();
        for number in 2.. {
            if self.gate(&name).is_none() {
                break;
            }
            name = format!("{stem}-{number}");
        }

        // Fixes come first anyway, and a gate that is waited for would run once more.
        let is_fixer = |name: &String| self.gate(name).is_some_and(|earlier| earlier.autofix.is_some());
        gate.after.take_if(|after| after.iter().all(is_fixer));
        if gate.builtin.as_ref() != Some(&name) {
            gate.name = Some(Text(name.clone()));
        }
        self.gates.push(gate);
        if !self.carried_from.iter().any(|known| known == source) {
            self.carried_from.push(source.to_owned());
        }
        name
    }

    pub fn has_found_checks(&self) -> bool {
        !self.gates.is_empty() || !self.left.is_empty()
    }

    fn gate(&self, name: &str) -> Option<&GateSpec> {
        self.gates.iter().find(|gate| gate.name.as_deref().or(gate.builtin.as_deref()) == Some(name))
    }

    fn leave(&mut self, what: impl Into<String>, why: impl Into<String>) {
        self.left.push(Leftover { what: what.into(), why: why.into() });
    }
}

fn list_or_none<T>(items: Vec<T>) -> Option<List<T>> {
    (!items.is_empty()).then_some(List(items))
}
