//! What a server lets a push do to the ledger.

use anyhow::Result;

use super::both_sides;
use crate::git::Repo;
use crate::model::id::Oid;
use crate::model::trust::{TrustedKey, may_redact};

/// Why a ledger ref may not move from `old` to `new`, if it may not.
pub fn check_update(
    repo: &Repo,
    old: Option<Oid>,
    new: Option<Oid>,
    trust: &[TrustedKey],
) -> Result<Option<String>> {
    let Some(new) = new.filter(|new| repo.peel_to_commit(*new) == Some(*new)) else {
        return Ok(Some("the ledger cannot be deleted".to_owned()));
    };
    let (mut objection, mut redacts) = (None, false);
    repo.for_each_change(repo.tree_of(old)?, repo.tree_of(Some(new))?, &mut |change| {
        let Some((before, after)) = both_sides(repo, &change)? else {
            objection = objection.take().or(change.after.map(|_| format!("{} is no note", change.path)));
            return Ok(());
        };
        let subject = before.subject().short();
        let mut allowed = before.clone();
        allowed.merge(&after, |_| true);
        allowed.apply_redactions(|redaction| may_redact(trust, redaction));
        if !after.contains_all_of(&allowed) {
            objection = Some(format!("it would remove or alter records on {subject}"));
        } else if after.malformed.len() > before.malformed.len() {
            objection = Some(format!("a record on {subject} is malformed: {}", after.malformed.join("; ")));
        }
        redacts |= !after.contains_all_of(&before);
        Ok(())
    })?;
    match old {
        Some(old) if objection.is_none() && !redacts && !repo.is_ancestor(old, new)? => {
            Ok(Some("it would rewrite the ledger's history without a redaction".to_owned()))
        }
        _ => Ok(objection),
    }
}
