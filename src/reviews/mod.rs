//! Reviews fall due by blob, and their findings end in a failing test and a fix, or a reason.

mod due;
mod findings;
mod history;
mod map;
mod measure;
mod record;
mod resolve;

use anyhow::Result;

pub use self::due::{count, diff, pending};
pub use self::findings::{dismiss, end_judged, findings};
pub use self::history::{about_commit, about_path, redact};
pub use self::map::map;
pub use self::record::{record, require_targets, targets};
pub use self::resolve::resolve;
use crate::model::policy::{Gate, Policy};
use crate::model::refusal::Kind;

/// The gates that ask a question: all of them, or the one with this name.
fn asking<'p>(policy: &'p Policy, name: Option<&str>) -> Result<Vec<&'p Gate>> {
    let gates = policy.gates.iter().filter(|gate| gate.ask.is_some());
    let chosen: Vec<&Gate> = gates.clone().filter(|gate| name.is_none_or(|name| gate.name == name)).collect();
    match name {
        Some(name) if chosen.is_empty() => Err(Kind::UnknownGate
            .because(format!("no gate `{name}` has a review"))
            .choices(name, gates.map(|gate| &gate.name))
            .suggest("a gate is reviewed once it has `review: { ask: QUESTION }`")
            .into()),
        _ => Ok(chosen),
    }
}
