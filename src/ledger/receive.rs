//! What a server lets a push do to the ledger.

use anyhow::Result;

use super::note_file::NoteChange;
use crate::git::Repo;
use crate::model::id::Oid;
use crate::model::trust::{TrustedKey, may_redact};

/// Why a ledger ref may not move from `old` to `new`, if it may not.
pub fn check_update(
    repo: &Repo,
    old: Option<Oid>,
    new: Option<Oid>,
    trusted_keys: &[TrustedKey],
) -> Result<Option<String>> {
    let Some(new) = new.filter(|new| repo.peel_to_commit(*new) == Some(*new)) else {
        return Ok(Some("the ledger cannot be deleted".to_owned()));
    };

    let mut objection = None;
    let mut has_redaction = false;
    repo.for_each_change(repo.tree_of(old)?, repo.tree_of(Some(new))?, &mut |change| {
        let Some(notes) = NoteChange::read(repo, &change)? else {
            // A file that is not a note may be deleted, but not added or changed.
            if objection.is_none() && change.after.is_some() {
                objection = Some(format!("{} is no note", change.path));
            }
            return Ok(());
        };

        if let Some(problem) = check_note(&notes, trusted_keys) {
            objection = Some(problem);
        }
        if !notes.after.contains_all_of(&notes.before) {
            has_redaction = true;
        }
        Ok(())
    })?;
    if objection.is_some() {
        return Ok(objection);
    }

    if let Some(old) = old
        && !has_redaction
        && !repo.is_ancestor(old, new)?
    {
        return Ok(Some("it would rewrite the ledger's history without a redaction".to_owned()));
    }
    Ok(None)
}

/// A note may gain valid records, and lose only what a trusted redaction removes.
fn check_note(notes: &NoteChange, trusted_keys: &[TrustedKey]) -> Option<String> {
    let NoteChange { before, after } = notes;
    let subject = before.subject().short();

    let mut required = before.clone();
    required.merge(after, |_| true);
    required.apply_redactions(|redaction| may_redact(trusted_keys, redaction));

    if !after.contains_all_of(&required) {
        return Some(format!("it would remove or alter records on {subject}"));
    }
    if after.malformed.len() > before.malformed.len() {
        return Some(format!("a record on {subject} is malformed: {}", after.malformed.join("; ")));
    }
    None
}
