//! Where a note lies in a ledger tree, and how it is read from there.

use anyhow::Result;

use crate::git::Repo;
use crate::model::content::Change;
use crate::model::id::Oid;
use crate::model::path::RepoPath;
use crate::model::record::Note;

/// A larger note is refused when written, and skipped when fetched.
pub const MAX_NOTE_BYTES: u64 = 64 << 20;

/// One note on both sides of a change. A side without the file is an empty note.
pub struct NoteChange {
    pub before: Note,
    pub after: Note,
}

impl NoteChange {
    /// `None` if the changed file is not a note.
    pub fn read(repo: &Repo, change: &Change) -> Result<Option<Self>> {
        let Some(subject) = subject_of(&change.path) else { return Ok(None) };
        let before = read_note(repo, subject, change.blob_before())?;
        let after = read_note(repo, subject, change.blob_after())?;
        Ok(Some(Self { before, after }))
    }
}

/// Two levels of fan-out, as git notes allow, keep each tree small at a million notes.
pub fn note_path(subject: Oid) -> RepoPath {
    let hex = subject.to_string();
    RepoPath::new(format!("{}/{}/{}", &hex[..2], &hex[2..4], &hex[4..]))
}

/// The inverse of [`note_path`]; `None` for any other path.
pub fn subject_of(path: &RepoPath) -> Option<Oid> {
    let hex = str::from_utf8(path.as_bytes()).ok()?.replace('/', "");
    let subject = hex.parse().ok()?;
    (note_path(subject) == *path).then_some(subject)
}

pub fn read_note_at(repo: &Repo, tree: Oid, subject: Oid) -> Result<Note> {
    let blob = repo.blob_at(tree, &note_path(subject))?;
    read_note(repo, subject, blob)
}

pub fn read_note(repo: &Repo, subject: Oid, blob: Option<Oid>) -> Result<Note> {
    if let Some(blob) = blob
        && repo.size(blob).is_some_and(|size| size > MAX_NOTE_BYTES)
    {
        let mut note = Note::parse(subject, &[]);
        note.malformed.push("its note is larger than 64 MiB".to_owned());
        return Ok(note);
    }
    Ok(Note::parse(subject, &repo.blob_or_empty(blob)?))
}
