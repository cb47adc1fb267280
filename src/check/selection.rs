//! Which of the gates in force a check takes.

use anyhow::Result;

use super::Requirement;
use crate::model::policy::{Gate, Stage};
use crate::model::refusal::Kind;
use crate::model::text::shell_word;

#[derive(Clone, Default)]
pub struct Selection {
    pub stages: Vec<Stage>,
    /// Only these gates, and those that they wait for.
    pub names: Vec<String>,
    /// Leave out gates that need a command.
    pub without_commands: bool,
    /// A hook also runs on branches that have no policy.
    pub policy_optional: bool,
    /// Also the gates of `.anchors.local.yml`.
    pub with_local_gates: bool,
    /// Leave out the gates that `SKIP` names.
    pub honours_skip: bool,
}

impl Selection {
    pub const OF_CHECK: [Stage; 3] = [Stage::Action, Stage::Commit, Stage::Push];
    pub const OF_VERIFY: [Stage; 4] = [Stage::Commit, Stage::Message, Stage::Push, Stage::Ci];

    pub fn new(stages: &[Stage], names: &[String]) -> Self {
        Self { stages: stages.to_vec(), names: names.to_vec(), ..Self::default() }
    }

    #[must_use]
    pub fn and_local_gates(self) -> Self {
        Self { with_local_gates: true, ..self }
    }

    pub fn of_hook(stage: Stage) -> Self {
        Self {
            stages: vec![stage],
            policy_optional: true,
            with_local_gates: true,
            honours_skip: stage != Stage::Action,
            ..Self::default()
        }
    }

    /// Rebase, cherry-pick and `--no-verify` run no hook on a message, so the push does.
    pub fn of_push() -> Self {
        Self { stages: vec![Stage::Message, Stage::Push], ..Self::of_hook(Stage::Push) }
    }

    /// The gates with these names, or all, whatever their stages.
    pub fn named(names: &[String]) -> Self {
        Self::new(&[Stage::Action, Stage::Commit, Stage::Message, Stage::Push, Stage::Ci], names)
    }

    /// Every gate that there is, if any.
    pub fn any() -> Self {
        Self { policy_optional: true, ..Self::named(&[]) }
    }

    /// Whether the gate has something to decide at these stages.
    pub(super) fn takes(&self, gate: &Gate) -> bool {
        gate.clause.is_some()
            && gate.stages.iter().any(|stage| self.stages.contains(stage))
            && !(self.without_commands && gate.command().is_some())
    }

    /// The named requirements and those that they wait for, each after those that it waits for.
    pub(super) fn pick(&self, mut requirements: Vec<Requirement>) -> Vec<Requirement> {
        if !self.names.is_empty() {
            let mut wanted = self.names.clone();
            for named in requirements.iter().filter(|found| self.names.contains(&found.condition.name)) {
                wanted.extend_from_slice(named.waits_for());
            }
            requirements.retain(|requirement| wanted.contains(&requirement.condition.name));
        }
        in_order(requirements)
    }

    /// Refuses a name under which none of `gates` has anything to decide here.
    pub(super) fn require(&self, name: &str, gates: &[&Gate]) -> Result<()> {
        let named: Vec<&&Gate> = gates.iter().filter(|gate| gate.name == name).collect();
        if named.iter().any(|gate| self.takes(gate)) {
            return Ok(());
        }
        let flag = format!("--gate {}", shell_word(name));
        let refusal = match named.first() {
            None => Gate::unknown(name, gates.iter().copied()),
            Some(gate) if gate.clause.is_none() => Kind::UnknownGate
                .because(format!("`{name}` is only reviewed, and has nothing to decide"))
                .suggest(format!("git anchors review --pending {flag}")),
            Some(gate) => Kind::UnknownGate
                .because(format!("`{name}` has nothing to decide at this stage"))
                .suggest(format!("git anchors check {flag} --stage {}", gate.stages[0])),
        };
        Err(refusal.into())
    }
}

fn in_order(mut waiting: Vec<Requirement>) -> Vec<Requirement> {
    let mut ordered = Vec::with_capacity(waiting.len());
    while !waiting.is_empty() {
        let is_ready = |requirement: &Requirement| {
            requirement.waits_for().iter().all(|name| waiting.iter().all(|other| other.name() != name))
        };
        // Two policies may order the same gates in opposite ways.
        ordered.push(waiting.remove(waiting.iter().position(is_ready).unwrap_or(0)));
    }
    ordered
}
