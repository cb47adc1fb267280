//! What needs a look among a branch's gates, and in its changes to the policy.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::Value;

use super::sources::Branch;
use crate::model::content::Change;
use crate::model::document::Document;
use crate::model::id::Oid;
use crate::model::policy::{Policy, is_policy_file};
use crate::model::refusal::Kind;
use crate::model::report::{Basis, BranchGate, Concern, ConcernKind, State};
use crate::model::text;

const SHOWN_NAMES: usize = 5;
/// The keys of a policy whose changes get concerns of their own.
const KEYS_WITH_OWN_CONCERNS: [&str; 4] = ["gates", "invariants", "trust", "branches"];

pub(super) fn concerns(gates: &[BranchGate]) -> Vec<Concern> {
    let mut concerns = Vec::new();
    for gate in gates {
        if let Some(rewritten) = &gate.rewritten {
            let mut details: Vec<String> = rewritten.tests.iter().take(SHOWN_NAMES).cloned().collect();
            details.push(format!("changed: {}", text::list(&rewritten.files, SHOWN_NAMES)));
            let concern = Concern::new(ConcernKind::RewrittenTests, &gate.name, rewritten.headline());
            concerns.push(Concern { reason: rewritten.reason.clone(), details, ..concern });
        }
        let kind = match gate.state {
            State::Passed | State::Skipped => continue,
            State::Failed => ConcernKind::FailedGate,
            State::Pending | State::Error => ConcernKind::UncheckedGate,
            State::Overruled => ConcernKind::OverruledGate,
        };
        let mut concern =
            Concern { details: gate.details.clone(), ..Concern::new(kind, &gate.name, &gate.summary) };
        if let Some(command) = &gate.run {
            concern.details.insert(0, format!("run: {command}"));
        }
        if !gate.blocks && kind != ConcernKind::OverruledGate {
            concern.summary = format!("{} (it does not block)", concern.summary);
        }
        match &gate.basis {
            Some(Basis::Signed(name)) => concern.by = Some(format!("{name}, signed")),
            Some(Basis::Said(name)) => concern.by = Some(format!("{name}, not signed")),
            Some(Basis::Executed) | None => {}
        }
        concerns.push(concern);
    }
    concerns
}

impl Branch<'_> {
    pub(super) fn policy_concerns(&self, changes: &[Change]) -> Result<Vec<Concern>> {
        if !changes.iter().any(|change| is_policy_file(&change.path)) {
            return Ok(Vec::new());
        }
        let policies = &self.project.policies;
        let old = policies.readable_in(self.scope.base).unwrap_or_default();
        let new = policies.readable_in(self.scope.snapshot.commit()).unwrap_or_default();
        let concern = |about: &str, summary: &str| Concern::new(ConcernKind::PolicyChange, about, summary);

        let mut concerns = Vec::new();
        for gate in old.gates.iter().filter(|gate| !new.has(gate)) {
            concerns.push(match new.gate(&gate.name) {
                Some(successor) => Concern {
                    details: differing_keys(&gate.definition, &successor.definition),
                    ..concern(&gate.name, "the gate is changed")
                },
                None => concern(&gate.name, "the gate is removed"),
            });
        }
        let added: Vec<&str> =
            new.gates.iter().map(|gate| gate.name.as_str()).filter(|name| old.gate(name).is_none()).collect();
        if !added.is_empty() {
            concerns.push(concern(&text::list(&added, SHOWN_NAMES), "new here"));
        }
        if trusted_keys(&old) != trusted_keys(&new) {
            concerns.push(concern("trust", "other keys are believed, or for other layers"));
        }
        if old.branches != new.branches {
            concerns.push(concern("branches", "other branches are protected"));
        }

        let summary = if concerns.is_empty() {
            "its settings are changed, and no gate is"
        } else {
            "its other settings are changed"
        };
        let details = self.changed_settings(changes)?;
        if concerns.is_empty() || !details.is_empty() {
            concerns.push(Concern { details, ..concern(".anchors.yml", summary) });
        }
        Ok(concerns)
    }

    /// A change to `grants`, `judge` or `agents` can weaken a policy as much as one to a gate.
    fn changed_settings(&self, changes: &[Change]) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for change in changes.iter().filter(|change| is_policy_file(&change.path)) {
            lines.extend(differing_keys(
                &self.settings_in(change.blob_before())?,
                &self.settings_in(change.blob_after())?,
            ));
        }
        Ok(lines)
    }

    /// A policy that is missing, or cannot be read, has none.
    fn settings_in(&self, policy: Option<Oid>) -> Result<Value> {
        let content = self.project.repo.blob_or_empty(policy)?;
        let mut settings = Document::parse("the policy", &content, Kind::InvalidConfig)
            .map_or_default(|document| document.value);
        if let Some(keys) = settings.as_object_mut() {
            keys.retain(|key, _| !KEYS_WITH_OWN_CONCERNS.contains(&key.as_str()));
        }
        Ok(settings)
    }
}

/// Such as `run: "pytest" becomes "true"`.
fn differing_keys(old: &Value, new: &Value) -> Vec<String> {
    let keys: BTreeSet<&String> =
        [old, new].into_iter().filter_map(Value::as_object).flat_map(|keys| keys.keys()).collect();
    let shown =
        |value: &Value, key: &str| value.get(key).map_or("the default".to_owned(), ToString::to_string);
    keys.into_iter()
        .filter(|key| old.get(key) != new.get(key))
        .map(|key| format!("{key}: {} becomes {}", shown(old, key), shown(new, key)))
        .collect()
}

fn trusted_keys(policy: &Policy) -> Vec<String> {
    policy.trust.iter().map(|key| format!("{:?} {:?}", key.key.0.key_data(), key.may)).collect()
}
