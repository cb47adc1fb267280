//! The gates that hold after each action, and how a broken gate is put to an agent.

use std::fmt::Write;
use std::time::Duration;

use anyhow::Result;

use crate::assent::WaitMode;
use crate::check::{self, Scope, Selection};
use crate::model::clause::Layer;
use crate::model::policy::Stage;
use crate::model::report::{GateReport, Occasion, State};
use crate::model::{excerpt, text};
use crate::project::Project;

/// How long to wait for an answer on the local page. It is within the timeout that `init` gives the hook.
const ASSENT_TIMEOUT: Duration = Duration::from_mins(9);
const SHOWN_DETAILS: usize = 10;
/// For the outputs of all the gates in one message.
const OUTPUT_BYTES: usize = 2400;

pub(super) fn objection_after_action(project: &Project) -> Result<Option<String>> {
    let broken = broken(project, WaitMode::AtMost(ASSENT_TIMEOUT))?;
    if broken.is_empty() {
        return Ok(None);
    }
    Ok(Some(describe(&broken)))
}

/// The gates of the `action` stage that block the worktree.
pub(super) fn broken(project: &Project, wait: WaitMode) -> Result<Vec<GateReport>> {
    // A broken policy is an error, even if no invariant is in force.
    project.policies.on_disk()?;

    let has_invariants = check::binding_policies(project)?
        .iter()
        .flat_map(|policy| &policy.gates)
        .any(|gate| gate.stages.contains(&Stage::Action));
    if !has_invariants && project.current_run()?.is_none() {
        return Ok(Vec::new());
    }

    let scope = Scope::of(project, project.worktree_snapshot()?)?.asking("action", wait);
    let report = check::check(project, &scope, &Selection::of_hook(Stage::Action), Occasion::Commit)?;
    Ok(report.gates.into_iter().filter(|gate| gate.blocks).collect())
}

pub(super) fn awaits_assent(gate: &GateReport) -> bool {
    gate.layer == Layer::Assent && gate.decision.state == State::Pending
}

pub(super) fn describe(broken: &[GateReport]) -> String {
    let mut message = String::new();
    for gate in broken {
        let GateReport { name, layer, decision, .. } = gate;
        let _ = writeln!(message, "The invariant {name} ({layer}) does not hold: {}", decision.summary);
        message += &evidence_against(gate, broken.len());

        if awaits_assent(gate) {
            let next = decision.next.as_deref().unwrap_or_default();
            let _ = writeln!(message, "Undo that change, or stop and tell the user. {next}");
        } else {
            message.push_str("Undo or repair that before you go on.\n");
        }
    }
    message
}

/// Each gate with why it blocks, and what to do about it.
pub(super) fn describe_gates(gates: &[GateReport]) -> String {
    let mut message = String::new();
    for gate in gates {
        let _ = writeln!(message, "✗ {}: {}", gate.name, gate.decision.summary);
        let new = &gate.decision.new_failures;
        if new.is_empty() {
            message += &evidence_against(gate, gates.len());
        } else {
            // Its output may be all about the older failures.
            let _ = writeln!(message, "  It failed before too. New are {}:", new.len());
            for failure in new.iter().take(SHOWN_DETAILS) {
                let _ = writeln!(message, "  {}", text::shorten(failure, 200));
            }
        }
        if let Some(next) = &gate.decision.next {
            let _ = writeln!(message, "  {next}");
        }
    }
    message
}

/// The details and the output of one of `gate_count` gates, which share the room.
fn evidence_against(gate: &GateReport, gate_count: usize) -> String {
    let decision = &gate.decision;
    let mut lines = String::new();
    for detail in decision.details.iter().take(SHOWN_DETAILS) {
        let _ = writeln!(lines, "  {}", text::shorten(&detail.to_string(), 200));
    }
    let excerpt = excerpt::cut(&decision.output, OUTPUT_BYTES / gate_count);
    for line in excerpt.clone().unwrap_or_else(|| text::plain(&decision.output)).lines() {
        let _ = writeln!(lines, "  | {line}");
    }
    if excerpt.is_some() || decision.details.len() > SHOWN_DETAILS {
        let _ = writeln!(lines, "  All of it: git anchors check --gate {}", text::shell_word(&gate.name));
    }
    lines
}
