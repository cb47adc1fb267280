//! What leaves the clone: the records that belong to pushed work, and no others.

mod push;
mod records;
mod sync;

use anyhow::Result;

pub use self::push::pre_push;
use self::records::OutgoingRecords;
pub use self::sync::{publish_redactions, sync};
use crate::ledger::Draft;
use crate::model::record::{Body, LedgerRef, Link};
use crate::project::{Belongings, Project};

/// A link names no more findings than this, so that its record stays small.
const MAX_LINKED_FINDINGS: usize = 5000;

/// Links each piece of work to its tip, and publishes the records. Returns how many went.
fn publish(project: &Project, outgoing: &OutgoingRecords) -> Result<usize> {
    let mut links = Vec::new();
    for (work, belongings) in &outgoing.works {
        let Belongings { own, linked, .. } = belongings;
        let link = Link {
            runs: own.runs.difference(&linked.runs).copied().collect(),
            findings: own.findings.difference(&linked.findings).take(MAX_LINKED_FINDINGS).copied().collect(),
        };
        let has_news = !link.runs.is_empty() || !link.findings.is_empty();
        if has_news && !belongings.commits.is_empty() {
            links.push(Draft::on(LedgerRef::Evidence, work.tip, Body::Link(link)));
        }
    }
    project.ledger.append_to_journal(&project.author(), links)?;

    let published = project.ledger.publish(&|ledger_ref, record| outgoing.includes(ledger_ref, record))?;
    for (_, belongings) in &outgoing.works {
        project.forget_finished(belongings)?;
    }
    Ok(published)
}
