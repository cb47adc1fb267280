//! What one validator is handed.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{current_snapshot, report};
use crate::model::id::Oid;
use crate::model::policy::{Policy, Setup, Validator};
use crate::model::refusal::{Kind, Refusal};
use crate::model::report::{CriterionReport, NamedSetup, Packet};
use crate::model::run::Run;
use crate::project::Project;

const LISTED_FILES: usize = 100;

pub fn packet(project: &Project, name: &str, gate: Option<String>, expected: Option<&str>) -> Result<Packet> {
    let policy = project.policies.on_disk_or_empty()?;
    let (run, _) = project.find_run(name)?;
    run.require_provable()?;
    let snapshot = current_snapshot(project, name, expected)?.tree;

    let mut criteria = report(project, &run, Some(snapshot))?.criteria;
    let gate_labels: BTreeSet<String> =
        criteria.iter().filter_map(|criterion| criterion.gate.clone()).collect();
    criteria.retain(|criterion| criterion.status.is_unproven());
    if gate.is_some() {
        criteria.retain(|criterion| criterion.gate == gate);
    }

    let Some(first) = criteria.first() else {
        run.require_open()?;
        return Err(nothing_to_validate(name, gate.as_deref(), &gate_labels).into());
    };
    let setup_name = first.setup.clone();
    if criteria.iter().any(|criterion| criterion.setup != setup_name) {
        return Err(Kind::MixedGate
            .because("these criteria have different setups, and one validator takes one")
            .choices("", gate_labels)
            .suggest("give each setup's criteria a `gate` label of their own, and pass --gate")
            .into());
    }

    criteria.iter_mut().for_each(CriterionReport::shorten);
    let base = project.upstream.base(project.repo.head()?.as_slice())?;
    let changes = project.repo.diff(project.start_of(&run, base)?, snapshot)?;
    let first_commit = run.anchor.head.filter(|head| project.repo.has(*head));
    let instructions = validator_instructions(&run, name, snapshot);
    Ok(Packet {
        slug: run.anchor.slug,
        gate,
        snapshot,
        rigor: run.anchor.rigor,
        goal: run.anchor.goal,
        criteria,
        changed_count: changes.len(),
        changed: changes.into_iter().take(LISTED_FILES).map(|change| change.path).collect(),
        diff: first_commit.map(|commit| format!("git diff {}", commit.short())),
        setup: NamedSetup { setup: setup_of(&policy, setup_name.as_deref()), name: setup_name },
        fields: policy.fields.clone(),
        instructions,
    })
}

fn nothing_to_validate(name: &str, gate: Option<&str>, gate_labels: &BTreeSet<String>) -> Refusal {
    let refusal = Kind::NothingToValidate.because("no criterion is left to prove there");
    match gate {
        Some(gate) if !gate_labels.contains(gate) => {
            refusal.choices(gate, gate_labels).suggest("leave out --gate")
        }
        _ => refusal.suggest(format!("see how the run stands: git anchors status {name}")),
    }
}

fn validator_instructions(run: &Run, name: &str, snapshot: Oid) -> Vec<String> {
    let flags = format!("--snapshot {} --by agent:VENDOR/MODEL-validator", snapshot.short());
    vec![
        format!(
            "You are a validator, not the holder ({}). Do not edit any file, and take none of its claims on \
             trust.",
            run.holder
        ),
        format!("For a criterion with `run`: git anchors evidence {name} ID {flags}"),
        format!(
            "For one without, choose a command that fails unless the criterion holds: git anchors evidence \
             {name} ID --run CMD {flags}"
        ),
        format!(
            "Only where `judgment` is true, words will do: git anchors evidence {name} ID --verdict TEXT \
             {flags}"
        ),
        format!("If a criterion does not hold: git anchors fail {name} ID --verdict WHY {flags}"),
    ]
}

/// The named setup, with the defaults for what it leaves out.
pub(super) fn setup_of(policy: &Policy, name: Option<&str>) -> Setup {
    let named = name.and_then(|name| policy.setups.get(name)).cloned().unwrap_or_default();
    let defaults = policy.defaults.clone();
    let validator = match (named.validator, defaults.validator) {
        (Some(named), Some(default)) => Some(Validator {
            instructions: named.instructions.or(default.instructions),
            require: named.require.or(default.require),
        }),
        (named, default) => named.or(default),
    };
    Setup { validator, before: named.before.or(defaults.before), after: named.after.or(defaults.after) }
}
