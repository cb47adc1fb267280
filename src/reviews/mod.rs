//! A file is due for review whenever its content is new. A finding ends with a test that failed and
//! then passed, or with a reason to dismiss it.

mod due;
mod findings;
mod history;
mod map;
mod measure;
mod record;
mod resolve;
mod seen;

use anyhow::Result;

pub use self::due::{count, diff, due_among, pending, questions_about};
pub use self::findings::{close_judge_findings, dismiss, finding, findings, findings_on, findings_with_ids};
pub use self::history::{about_commit, about_path, about_range, redact};
pub use self::map::map;
pub use self::record::{place_findings, record, require_targets, targets};
pub use self::resolve::resolve;
pub use self::seen::{ReadingPlace, changed_since_seen, note_as_seen, require_as_seen};
use crate::model::policy::{Gate, Policy};
use crate::model::record::Tag;
use crate::model::refusal::Kind;

/// How many digits of an id its tag holds.
const ID_TAG_LENGTH: usize = 6;

/// The gates that ask a question: all of them, or the one with this name.
fn review_gates<'p>(policy: &'p Policy, name: Option<&str>) -> Result<Vec<&'p Gate>> {
    let gates: Vec<&Gate> = policy.gates.iter().filter(|gate| gate.ask.is_some()).collect();
    let Some(name) = name else { return Ok(gates) };

    let named: Vec<&Gate> = gates.iter().copied().filter(|gate| gate.name == name).collect();
    if named.is_empty() {
        return Err(Kind::UnknownGate
            .because(format!("no gate `{name}` has a review"))
            .choices(name, gates.iter().map(|gate| &gate.name))
            .suggest("a gate is reviewed once it has `review: { ask: QUESTION }`")
            .into());
    }
    Ok(named)
}

/// The tag under which the index files the ids that start like `id`. `None` if `id` is too short.
fn id_tag(id: &str) -> Option<Tag<'_>> {
    id.get(..ID_TAG_LENGTH).map(Tag::Id)
}
