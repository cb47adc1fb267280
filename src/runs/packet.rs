//! What one validator is handed.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{current_snapshot, report};
use crate::model::policy::{Policy, Setup, Validator};
use crate::model::refusal::Kind;
use crate::model::report::{NamedSetup, Packet};
use crate::project::Project;

pub fn packet(project: &Project, name: &str, gate: Option<String>, expected: Option<&str>) -> Result<Packet> {
    let policy = project.policies.on_disk_or_empty()?;
    let (run, _) = project.find_run(name)?;
    run.require_provable()?;
    let snapshot = current_snapshot(project, name, expected)?.tree;
    let mut criteria = report(project, &run, Some(snapshot))?.criteria;
    let labels: BTreeSet<String> = criteria.iter().filter_map(|criterion| criterion.gate.clone()).collect();
    criteria.retain(|it| it.status.is_unproven() && (gate.is_none() || it.gate == gate));
    let Some(setup) = criteria.first().map(|criterion| criterion.setup.clone()) else {
        run.require_open()?;
        let refusal = Kind::NothingToValidate.because("no criterion is left to prove there");
        return Err(match gate.filter(|gate| !labels.contains(gate)) {
            Some(unknown) => refusal.choices(&unknown, labels).suggest("leave out --gate"),
            None => refusal.suggest(format!("see how the run stands: git anchors status {name}")),
        }
        .into());
    };
    if criteria.iter().any(|criterion| criterion.setup != setup) {
        let refusal =
            Kind::MixedGate.because("these criteria have different setups, and one validator takes one");
        return Err(refusal
            .choices("", labels)
            .suggest("give each setup's criteria a `gate` label of their own, and pass --gate")
            .into());
    }
    let flags = format!("--snapshot {} --by agent:VENDOR/MODEL", snapshot.short());
    let instructions = vec![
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
    ];
    let setup = NamedSetup { setup: setup_of(&policy, setup.as_deref()), name: setup };
    let (slug, rigor, goal) = (run.anchor.slug, run.anchor.rigor, run.anchor.goal);
    Ok(Packet {
        slug,
        gate,
        snapshot,
        rigor,
        goal,
        criteria,
        setup,
        fields: policy.fields.clone(),
        instructions,
    })
}

/// The named setup, with the defaults for what it leaves out.
pub(super) fn setup_of(policy: &Policy, name: Option<&str>) -> Setup {
    let (own, defaults) =
        (name.and_then(|name| policy.setups.get(name)).cloned().unwrap_or_default(), policy.defaults.clone());
    let validator = match (own.validator, defaults.validator) {
        (Some(own), Some(default)) => Some(Validator {
            instructions: own.instructions.or(default.instructions),
            require: own.require.or(default.require),
        }),
        (own, default) => own.or(default),
    };
    Setup { validator, before: own.before.or(defaults.before), after: own.after.or(defaults.after) }
}
