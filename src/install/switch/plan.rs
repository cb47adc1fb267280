//! The gates, edits and leftovers of a switch, as they are collected, and carrying them out.

use std::rc::Rc;

use anyhow::Result;

use super::edits::{self, FileEdit};
use crate::install::hook_files::calls_anchors;
use crate::model::document::{List, Text};
use crate::model::policy::{Gate, GateList, GateSpec, HookRunner, Policy, Stage};
use crate::model::report::SetupReport;
use crate::project::Project;

/// The git hooks whose commands can become gates, and the stage that each is.
pub(super) const STAGES: [(&str, Stage); 3] =
    [("pre-commit", Stage::Commit), ("commit-msg", Stage::Message), ("pre-push", Stage::Push)];

/// What `init` is to do about the hook runners that it found.
#[derive(Default)]
pub struct Switch {
    /// The policy that the project has already. No gate is added to it.
    pub(super) kept_policy: Option<Rc<Policy>>,
    pub gates: Vec<GateSpec>,
    /// The runners that have nothing left to do in our hooks.
    pub replaces: Vec<HookRunner>,
    /// The files that gates were made from.
    carried_from: Vec<String>,
    pub(super) left: Vec<Leftover>,
    pub(super) edits: Vec<FileEdit>,
}

/// A check that no gate takes over.
pub(super) struct Leftover {
    what: String,
    why: String,
}

impl Switch {
    /// For a project that has this policy already.
    pub(super) fn beside(policy: Rc<Policy>) -> Self {
        Self { kept_policy: Some(policy), ..Self::default() }
    }

    pub fn apply(self, project: &Project, report: &mut SetupReport) -> Result<()> {
        let changed = edits::apply(&project.repo, self.edits)?;
        let has_policy = self.kept_policy.is_some();
        if !self.carried_from.is_empty() {
            let files = self.carried_from.join(", ");
            report.ok(if has_policy {
                format!("checks in {files} that the policy has gates for now run only as those gates")
            } else {
                format!("made gates of the checks in {files}")
            });
        }
        if !changed.is_empty() {
            report.ok(format!("changed {}, to call git anchors; commit that too", changed.join(", ")));
        }
        let advice = if has_policy {
            "if a gate does the same, take it out there, or it runs twice; if none does, add one"
        } else {
            "it runs as before, but `verify` does not know of it"
        };
        for Leftover { what, why } in self.left {
            report.warn(format!("not carried over: {what}, since {why}"), advice);
        }
        Ok(())
    }

    /// Whether a runner's configuration calls us beside a policy. The checks in it were then left there on purpose.
    pub(super) fn is_already_switched(&self, configuration: &str) -> bool {
        self.kept_policy.is_some() && calls_anchors(configuration)
    }

    /// Why a runner must go on running the check that `spec` was made from, if it must.
    pub(super) fn missing_gate(&self, spec: &GateSpec) -> Option<String> {
        let policy = self.kept_policy.as_ref()?;
        let has_gate = Gate::new(spec, GateList::Gates)
            .is_ok_and(|check| policy.gates.iter().any(|gate| takes_the_place_of(gate, &check)));
        (!has_gate).then(|| "the policy has no gate just like it".to_owned())
    }

    /// Adds a gate under a name that is like `wanted` and still free, and returns that name.
    pub(super) fn add(&mut self, source: &str, wanted: &str, mut gate: GateSpec) -> String {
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

    pub(super) fn gate(&self, name: &str) -> Option<&GateSpec> {
        self.gates.iter().find(|gate| gate.name.as_deref().or(gate.builtin.as_deref()) == Some(name))
    }

    pub(super) fn leave(&mut self, what: impl Into<String>, why: impl Into<String>) {
        self.left.push(Leftover { what: what.into(), why: why.into() });
    }
}

/// Whether `gate` blocks on the same command as `check`, at all of its stages and for all of its files, and fixes them if that does.
fn takes_the_place_of(gate: &Gate, check: &Gate) -> bool {
    let is_same = |key: &str| gate.definition.get(key) == check.definition.get(key);
    let has_same_filter_or_none = |key: &str| is_same(key) || gate.definition.get(key).is_none();
    let has_autofix = |gate: &Gate| gate.fix.as_ref().is_some_and(|fix| fix.automatic);
    gate.blocking
        && ["run", "dir", "env", "exit"].into_iter().all(is_same)
        && (has_autofix(gate) || !has_autofix(check))
        && ["paths", "types"].into_iter().all(has_same_filter_or_none)
        && check.stages.iter().all(|stage| gate.stages.contains(stage))
}

pub(super) fn list_or_none<T>(items: Vec<T>) -> Option<List<T>> {
    (!items.is_empty()).then_some(List(items))
}
