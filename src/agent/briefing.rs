//! What an agent is told at the start of a conversation.

use anyhow::Result;

use super::unfinished;
use crate::check;
use crate::model::clause::{Clause, ContentRule, Layer};
use crate::model::policy::{Gate, Stage};
use crate::model::text;
use crate::project::Project;

const SHOWN_GATES: usize = 8;
const MAX_RULE_BYTES: usize = 120;

pub(super) fn describe(project: &Project) -> Result<Option<String>> {
    let policy = project.policies.on_disk_or_empty()?;
    let mut invariants = Vec::new();
    let mut at_stop = Vec::new();
    for gate in policy.gates.iter().filter(|gate| gate.blocking) {
        if gate.stages.contains(&Stage::Action) {
            invariants.push(text::shorten(&text::one_line(&rule_of(gate)), MAX_RULE_BYTES));
        } else if gate.layer() == Some(Layer::Letter)
            && gate.stages.iter().any(|stage| check::Selection::OF_CHECK.contains(stage))
        {
            at_stop.push(&gate.name);
        }
    }

    let mut lines = Vec::new();
    if !invariants.is_empty() {
        lines.push(format!(
            "After each action, these invariants must hold: {}.",
            text::list(&invariants, SHOWN_GATES)
        ));
    }
    if !at_stop.is_empty() && policy.agents.check_at_stop {
        let names = text::list(&at_stop, SHOWN_GATES);
        lines.push(format!("If you change anything, these gates must pass before you stop: {names}. To try them: git anchors check"));
    }
    if let Some(run) = project.current_run()? {
        let goal = text::shorten(&text::one_line(&run.anchor.goal), 200);
        lines.push(format!("The run `{}` is open here. Its goal: {goal}", run.anchor.slug));
        lines.extend(unfinished::objection(project, &run)?);
    }
    Ok(if lines.is_empty() { None } else { Some(lines.join("\n")) })
}

fn rule_of(gate: &Gate) -> String {
    let name = &gate.name;
    let paths = gate.paths.as_ref().map(ToString::to_string);
    match (&gate.clause, paths) {
        (Some(Clause::Content(ContentRule::Untouched)), Some(paths)) => {
            format!("{name} (do not change {paths})")
        }
        (Some(Clause::Content(ContentRule::Forbid(pattern))), _) => {
            format!("{name} (add no line that matches {})", pattern.as_str())
        }
        (Some(Clause::Assent(_)), Some(paths)) => {
            format!("{name} (a change to {paths} needs a person's assent)")
        }
        _ => name.clone(),
    }
}
